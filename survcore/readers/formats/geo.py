"""GEO's files: a series matrix as an assay or a table of its samples, and a platform as a table of its probes."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, pairwise, takewhile
from pathlib import Path

from survcore.errors import InputError
from survcore.readers.cells import fold
from survcore.readers.files import Piece, read_lines, read_pieces
from survcore.readers.formats.base import Format
from survcore.readers.formats.text import TextGrid
from survcore.readers.grid import CellGrid
from survcore.readers.layouts.wide import features_in_rows
from survcore.readers.matrix import IsSample, Matrix
from survcore.readers.records import ListGrid
from survcore.readers.unused_keys import TABLE_KEYS
from survcore.study.sources import MatrixSource, Source

_BEGIN = "!series_matrix_table_begin"
_PLATFORM_STARTS = ("^PLATFORM", "^Annotation", "^DATABASE")
_ASIDE = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
_KEY = r"\s*[^\W\d_][^:=;,|]{0,80}"
SampleLine = tuple[int, str, list[str]]  # its number, its field, and a cell for each sample


class Geo(Format):
    name = "geo"
    keys = ("encoding", "decimal", *TABLE_KEYS)

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return _starts(_first_line(path), ("!Series_", *_PLATFORM_STARTS))

    def matrix(self, source: MatrixSource, is_sample: IsSample) -> Matrix:
        if _starts(_first_line(self.path), _PLATFORM_STARTS):
            raise InputError(
                f"{self.path.name} describes a platform. Name it in `annotations`, beside a series matrix."
            )
        grid = _Marked(source, "series_matrix")
        if fold(grid.header[0]) != "id ref":
            raise InputError(
                f"{self.path.name}: the values do not stand under a header with ID_REF. Download it again."
            )
        return features_in_rows(grid, 0, [], list(range(1, len(grid.header))))

    def grid(self) -> CellGrid:
        if _starts(_first_line(self.path), _PLATFORM_STARTS):
            return _Marked(self.source, "platform")
        lines = self._sample_lines()
        accessions = next((cells for _, field, cells in lines if field == "geo_accession"), [])
        samples = range(len(list(filter(None, accessions))))
        if not samples:
            raise InputError(f"{self.path.name} has no !Sample_geo_accession line with IDs. Download it again.")
        for number, _, cells in lines:
            if len(cells) < len(samples) or any(cells[len(samples) :]):
                raise InputError(
                    f"{self.path.name}, line {number} does not have a cell for each of the {len(samples):,} samples. "
                    "Download it again."
                )
        columns = _columns(lines)
        rows = [list(columns), *([cells.get(sample, "") for cells in columns.values()] for sample in samples)]
        grid = ListGrid(self.source, rows, header_line=1)
        grid.row_word = "field"
        grid.hint = ""
        return grid

    def _sample_lines(self) -> list[SampleLine]:
        """GEO does not double a quote within a cell, so tabs alone part the cells."""
        above = takewhile(lambda line: not _starts(line[1], _BEGIN), read_lines(self.path, self.source.encoding))
        split = ((number, line.split("\t")) for number, line in above if _starts(line, "!Sample_"))
        return [
            (number, _bare(field).removeprefix("!Sample_"), list(map(_bare, cells)))
            for number, (field, *cells) in split
        ]


def _bare(cell: str) -> str:
    """The cell without the quotes around it."""
    cell = cell.strip()
    return cell[1:-1] if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell


def _first_line(path: Path) -> str:
    with suppress(InputError):  # the text format says what is wrong
        first = next(read_pieces(path, 1, encoding="latin-1"), None)  # any byte reads
        return first.text.removeprefix("ï»¿") if first else ""
    return ""


def _starts(line: str, word: str | tuple[str, ...]) -> bool:
    return line.lstrip(' "').startswith(word)


def _columns(lines: list[SampleLine]) -> dict[str, dict[int, str]]:
    """Characteristics go by their keys, because samples need not list them in the same order."""
    columns: dict[str, dict[int, str]] = {}
    for _, field, cells in lines:
        for sample, cell in enumerate(cells):
            pairs = _characteristics(cell) if field.startswith("characteristics") else []
            channel = "" if field.endswith("ch1") else " " + field.rpartition("_")[2]
            for key, value in [(key + channel, value) for key, value in pairs] or [(f"!{field}", cell)]:
                value = value.strip()
                if value:
                    column = columns.setdefault(key.strip(), {})
                    column[sample] = f"{column[sample]}; {value}" if sample in column else value
    # Some submitters put all of theirs under one key, as in `clinical info: age=61; sex=F`.
    for outer in [key for key in columns if not key.startswith("!")]:
        inner = {sample: _characteristics(cell) for sample, cell in columns[outer].items()}
        if all(len(pairs) > 1 for pairs in inner.values()):
            known = set(map(fold, columns))
            for sample, pairs in inner.items():
                for key, value in ((key, value) for key, value in pairs if fold(key) not in known):
                    columns.setdefault(key.strip(), {})[sample] = value.strip()
    # GEO's own fields, such as status, yield their names to the submitter's characteristics.
    taken = {fold(key) for key in columns}
    named = {}
    for key, cells_by_sample in columns.items():
        if key.startswith("!"):
            field = key.removeprefix("!")
            key = f"Sample_{field}" if fold(field) in taken else field
        named[key] = cells_by_sample
    return named


def _characteristics(cell: str) -> list[tuple[str, str]]:
    """The keys and values of `age: 61`, or of several in one cell, as in `age: 61; sex: F` or `age=61, sex=F`."""
    # Marks within brackets part nothing, as in `event (1: dead, 0: alive): 1`.
    plain = _ASIDE.sub(lambda found: "x" * len(found[0]), cell)
    mark = ":" if ":" in plain or plain.count("=") < 2 else "="
    if mark not in plain:
        return []
    cuts: list[int] = []
    for separator in ";|,":
        cuts = cuts or [found.start() for found in re.finditer(f"[{separator}](?={_KEY}{mark})", plain)]
    cuts = [cut for cut in cuts if cut > plain.index(mark)]
    pairs = []
    for start, end in pairwise([-1, *cuts, len(cell)]):
        at = plain.index(mark, start + 1)
        pairs.append((cell[start + 1 : at], cell[at + 1 : end].rstrip(" ;")))
    return pairs


class _Marked(TextGrid):
    """The table between the two marker lines."""

    def __init__(self, source: Source, kind: str) -> None:
        self._end = f"!{kind}_table_end"
        lines = read_lines(source.path, source.encoding)
        self._begin = next((number for number, line in lines if _starts(line, f"!{kind}_table_begin")), 0)
        top = [line for _, line in islice(lines, 2)]
        if any(_starts(line, self._end) for line in top):
            raise InputError(
                f"{source.path.name} holds no values. GEO keeps those of sequencing in supplementary files."
            )
        if not top:
            raise _cut_short(source.path, self._end)
        super().__init__(source, "\t")

    def _pieces(self, size: int, first_line: int) -> Iterator[Piece]:
        for piece in super()._pieces(size, max(first_line, self._begin + 1)):
            end = piece.text.find(self._end)
            if end < 0:
                yield piece
                continue
            text = piece.text[: piece.text.rfind("\n", 0, end) + 1]
            if text:
                yield Piece(piece.first_line, text.count("\n"), text)
            return
        raise _cut_short(self.source.path, self._end)


def _cut_short(path: Path, end: str) -> InputError:
    return InputError(f"{path.name} ends before its {end} line. Download it again.")
