"""GCT 1.2 and 1.3, whose second line gives the numbers of features, samples and annotations."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from survcore.errors import InputError
from survcore.readers.files import read_lines
from survcore.readers.formats.base import Format
from survcore.readers.formats.text import TextGrid
from survcore.readers.layouts.wide import features_in_rows, ignored_columns
from survcore.readers.matrix import Block, IsSample, Matrix
from survcore.study.sources import MatrixSource

_COUNT = re.compile("[0-9]{1,12}")


class Gct(Format):
    name = "gct"
    suffixes = (".gct",)
    keys = ("encoding", "decimal", "feature_column", "ignore_columns", "annotation_columns")

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return super().recognises(path) or path.name.lower().endswith(".gct.txt")

    def matrix(self, source: MatrixSource, is_sample: IsSample) -> Matrix:
        features, samples, annotation_columns, annotation_rows = self._dimensions()
        grid = TextGrid(source, "\t", header_line=3)
        grid.skip(annotation_rows)
        first = 1 + annotation_columns
        self._check_count("samples", samples, len(grid.header) - first)
        ignored = ignored_columns(grid, source)
        columns = [column for column in range(len(grid.header)) if column not in ignored]
        matrix = features_in_rows(
            grid,
            grid.find(source.feature_column) if source.feature_column else 0,
            [column for column in columns if column < first],
            [column for column in columns if column >= first],
        )

        def blocks() -> Iterator[Block]:
            found = 0
            for block in matrix.blocks():
                found += len(block.features)
                yield block
            self._check_count("features", features, found)

        return replace(matrix, blocks=blocks)

    def _dimensions(self) -> list[int]:
        match [line.split() for _, line in islice(read_lines(self.path, self.source.encoding), 2)]:
            case [["#1.2"], [_, _] as sizes] if all(map(_COUNT.fullmatch, sizes)):
                return [*map(int, sizes), 1, 0]
            case [["#1.3"], [_, _, _, _] as sizes] if all(map(_COUNT.fullmatch, sizes)):
                return [*map(int, sizes)]
        raise InputError(
            f"{self.path.name} does not start with #1.2 or #1.3 and a line of dimensions, as a GCT file does. "
            "For a plain table, set `format: text`."
        )

    def _check_count(self, what: str, declared: int, found: int) -> None:
        if declared != found:
            raise InputError(
                f"{self.path.name}, line 2 declares {declared:,} {what}, but the file has {found:,}. "
                "If it was cut on purpose, correct that line; otherwise copy it again."
            )
