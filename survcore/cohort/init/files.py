"""The files that `init` is given. Of a large one only the beginning is read."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import pandas as pd

from survcore.cohort.init.file_sets import with_patterns
from survcore.cohort.init.guesses import id_columns
from survcore.errors import InputError, Problems
from survcore.readers import Table, read_table
from survcore.readers.file_table import LongTable
from survcore.readers.formats import format_of
from survcore.readers.glimpse import glimpse
from survcore.readers.layouts.maf import is_maf
from survcore.study.patterns import is_pattern, matching_files
from survcore.study.sources import MatrixSource, TableSource

_WIDEST_OTHER_TABLE = 2_000  # a wider one is an assay


class InitFiles:
    def __init__(
        self, clinical: Sequence[Path], others: Sequence[Path], encoding: str | None, scratch: Path, study_folder: Path
    ) -> None:
        """The `others` need not be tables."""
        self.study_folder = study_folder
        self.tables: dict[Path, Table] = {}
        self.all_ids = cache(self._all_ids)
        self._encoding = encoding
        self._glimpses = {path: path for path in clinical}
        problems = Problems()
        for path in clinical:
            with problems.collect():
                self._glimpses[path] = glimpse(self._source(path), scratch)
                self.tables[path] = read_table(self._source(self._glimpses[path]))
        ids: set[str] = set()
        for table in self.tables.values():
            for column in id_columns(table):
                ids.update(table.ids(column))
        self.others = with_patterns(others, ids)
        for path in self.others:
            self._glimpses[path] = path
            if is_pattern(path):
                with problems.collect():
                    matching_files(path)
                continue
            if not path.exists():
                problems.add(f"{path} does not exist.")
            with suppress(InputError):
                self._glimpses[path] = glimpse(self._source(path), scratch)
                source = self._source(self._glimpses[path])
                grid = format_of(source).grid()
                names = list(filter(None, grid.header))  # Firehose repeats each sample's for its measures
                if len(set(names)) == len(names) <= _WIDEST_OTHER_TABLE and not is_maf(grid):
                    self.tables[path] = read_table(source)
        problems.raise_if_any()
        self.cut = [path for path, read in self._glimpses.items() if read != path]

    def encoding_of(self, path: Path) -> str | None:
        """The given one, if the file's format has any."""
        with suppress(InputError):
            source = TableSource.model_validate({"path": matching_files(path)[0]})
            return self._encoding if self._encoding and "encoding" in format_of(source).keys else None
        return None

    def matrix(self, path: Path) -> MatrixSource:
        return MatrixSource.model_validate({"path": self._glimpses[path], "encoding": self.encoding_of(path)})

    def ids(self, path: Path, column: str) -> pd.Series:
        return self.tables[path].ids(column).drop_duplicates()

    def _all_ids(self, path: Path, column: str) -> pd.Series:
        if path not in self.cut:
            return self.ids(path, column)
        source = self._source(path)
        return LongTable(format_of(source).grid(), source, [column]).column(column).each_value().ids().dropna()

    def _source(self, path: Path) -> TableSource:
        return TableSource.model_validate({"path": path, "encoding": self.encoding_of(path)})
