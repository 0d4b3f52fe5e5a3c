"""GEO series matrices: the values as an assay, and the samples' characteristics as a table."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from survcore.errors import InputError
from survcore.readers.cells import fold
from survcore.readers.files import read_lines
from survcore.readers.formats.base import Format
from survcore.readers.formats.text import TextGrid, records
from survcore.readers.grid import Grid
from survcore.readers.keys import DATE_KEYS
from survcore.readers.layouts.wide import features_in_rows
from survcore.readers.matrix import IsSample, Matrix
from survcore.readers.records import JOINT, Record, RecordGrid
from survcore.study.sources import MatrixSource

_BEGIN, _END = "!series_matrix_table_begin", "!series_matrix_table_end"


class Geo(Format):
    name = "geo"
    keys = ("decimal", *DATE_KEYS)

    @classmethod
    def recognises(cls, path: Path) -> bool:
        with suppress(InputError):  # the text format says what is wrong
            return next(read_lines(path), (0, ""))[1].startswith("!Series_")
        return False

    def matrix(self, source: MatrixSource, is_sample: IsSample) -> Matrix:
        grid = TextGrid(source, "\t", _value_lines)
        return features_in_rows(grid, 0, [], list(range(1, len(grid.header))))

    def grid(self) -> Grid:
        columns = self._sample_fields()
        if "geo_accession" not in columns:
            raise InputError(f"{self.path.name} has no !Sample_geo_accession line. Download it again.")
        samples = range(len(columns["geo_accession"]))
        rows = [list(columns), *([cells.get(sample, "") for cells in columns.values()] for sample in samples)]
        grid = RecordGrid(self.source, lambda: enumerate(map(JOINT.join, rows), 1), header_line=1)
        grid.row_word, grid.hint = "field", ""
        return grid

    def _sample_fields(self) -> dict[str, dict[int, str]]:
        """Characteristics go by their keys, because samples need not list them in the same order."""
        columns: dict[str, dict[int, str]] = {}
        above = takewhile(lambda line: not line[1].startswith(_BEGIN), read_lines(self.path))
        for _, record in records(self.path, (line for line in above if line[1].startswith("!Sample_")), "\t"):
            field, *cells = record.removeprefix("!Sample_").split(JOINT)
            for sample, cell in enumerate(cells):
                key, colon, value = cell.partition(":")
                if not (colon and field.startswith("characteristics")):
                    key, value = f"!{field}", cell
                elif not field.endswith("ch1"):
                    key += " " + field.rpartition("_")[2]
                if value.strip():
                    column = columns.setdefault(key.strip(), {})
                    column[sample] = f"{column[sample]}; {value.strip()}" if sample in column else value.strip()
        # GEO's own fields, such as status, yield their names to the submitter's characteristics.
        taken = {fold(key) for key in columns}
        return {
            key.replace("!", "Sample_" if fold(key[1:]) in taken else "", 1) if key.startswith("!") else key: cells
            for key, cells in columns.items()
        }


def _value_lines(path: Path) -> Iterator[Record]:
    lines = read_lines(path)
    start = next((number for number, line in lines if line.startswith(_BEGIN)), 0)
    for number, line in lines:
        if line.startswith(_END):
            if number <= start + 2:
                raise InputError(f"{path.name} holds no values. GEO keeps those of sequencing in supplementary files.")
            return
        yield number, line
    raise InputError(f"{path.name} ends before its {_END} line. Download it again.")
