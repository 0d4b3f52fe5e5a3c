"""Delimited text, which covers CSV, TSV, R's write.table, cBioPortal and UCSC Xena."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from copy import copy
from itertools import islice
from pathlib import Path

import pyarrow as pa

from survcore.errors import InputError
from survcore.readers import limits
from survcore.readers.cells import tidy
from survcore.readers.delimited import may_be_comment, read_columns, split_columns, split_records
from survcore.readers.files import UNPACKERS, Piece, read_lines, read_pieces, reading, suffix
from survcore.readers.formats.base import Format
from survcore.readers.grid import TEXT
from survcore.readers.numbers import points_may_group
from survcore.readers.records import RecordGrid
from survcore.readers.rows import FullColumns, RaggedRows
from survcore.readers.unused_keys import LAYOUT_KEYS, TABLE_KEYS, TEXT_KEYS
from survcore.study.sources import Source

_SEPARATORS = "\t;,| "  # of two that fit equally well, the first
_QUOTED_CELL = re.compile(rf'(?<![^{_SEPARATORS}\n])"(?:[^"]++|"")*+"')
_CHARACTERS_A_CELL = 6  # a guess, which only sets the size of a block
_MOST_ROWS = 100_000
_EXPORTS = {
    **dict.fromkeys((".zip", ".tar", ".tgz", ".7z"), "Unpack it, and name the file inside."),
    **dict.fromkeys((".ods", ".xlsb", ".numbers"), "Save it as .xlsx or CSV."),
    **dict.fromkeys((".pgen", ".bgen", ".bcf"), "Convert it to VCF or to PLINK's .bed."),
}


class Text(Format):
    name = "text"
    keys = (*TEXT_KEYS, *LAYOUT_KEYS, *TABLE_KEYS)

    @classmethod
    def recognises(cls, path: Path) -> bool:
        advice = _EXPORTS.get(suffix(path))
        if advice:
            raise InputError(f"{path.name} is in a format that is not read. {advice}")
        return True

    def grid(self) -> "TextGrid":
        named = {"tab": "\t", "space": " "}.get(self.source.separator or "", self.source.separator)
        return TextGrid(self.source, named or _find_separator(self.source))


class TextGrid(RecordGrid):
    row_word = "line"

    def __init__(self, source: Source, separator: str, header_line: int | None = None) -> None:
        self._separator = separator
        super().__init__(source, None, header_line)

    def _pieces(self, size: int, first_line: int) -> Iterator[Piece]:
        return read_pieces(self.source.path, size, first_line, self.source.encoding)

    def _records(self, first_row: int) -> Iterator[RaggedRows]:
        pieces = self._pieces(limits.BATCH_CHARACTERS, first_row)
        on_top = first_row == 1
        for piece in pieces:
            yield split_records(piece, pieces, self._separator, self.name, on_top)
            on_top = on_top and all(map(may_be_comment, piece.lines()))

    def _blocks(self, columns: Sequence[int]) -> Iterator[FullColumns | RaggedRows]:
        width = len(self.header)
        size = _CHARACTERS_A_CELL * width * min(limits.per_block(width), _MOST_ROWS)
        pieces = self._pieces(size, self._first_row)
        for piece in pieces:
            regular = split_columns(piece, self._separator, width, columns)
            yield regular or split_records(piece, pieces, self._separator, self.name)

    def twin(self, path: Path) -> tuple["TextGrid", list[str]]:
        """Another file as if it were laid out like this one, and the cells that it has on the header's line."""
        other = copy(self)
        other.source = self.source.model_copy(update={"path": path})
        other.name = path.name
        other.__dict__.pop("_head", None)
        pieces = other._pieces(1, self.header_number)
        line = next(pieces, Piece(self.header_number, 1, "\n"))
        return other, tidy(split_records(line, pieces, self._separator, path.name).row(0)).to_pylist()

    def counts(self, names: int, values: int) -> pa.Table | None:
        """These two columns in one step, if the file is plain and the values are whole numbers, which read one way."""
        path = self.source.path
        if path.suffix.lower() in UNPACKERS or self.source.encoding or self.source.missing:
            return None
        with reading(path, "text"):
            if path.stat().st_size > 8 * limits.BLOCK_CELLS:
                return None
            data = path.read_bytes()
        types = {names: TEXT, values: pa.int64()}
        return read_columns(data, self._separator, len(self.header), types, b'"' in data, self._first_row - 1)

    def usual_mark(self, cells: pa.Array) -> str | None:
        # Spreadsheets write semicolons where a point groups thousands.
        is_unclear = self._separator == ";" or self.source.holds_counts or points_may_group(cells)
        return None if is_unclear else super().usual_mark(cells)


def _find_separator(source: Source) -> str:
    """The one that splits most of the first lines into the same number of fields."""
    size = 0
    top = []
    first_lines = islice(read_lines(source.path, source.encoding), 2000)
    for line in islice((text for _, text in first_lines if text.strip() and text[0] != "#"), 60):
        top.append(line)
        size += len(line)
        if size > 2**22 and len(top) > 3:
            break
    lines = _QUOTED_CELL.sub("x", "\n".join(top)).split("\n")
    counts = {separator: [line.count(separator) for line in lines] for separator in _SEPARATORS}
    counts[" "] = [len(line.split()) - 1 if " " in line else 0 for line in lines]

    def fit(separator: str) -> float:
        tally = Counter(count for count in counts[separator] if count)
        # R's header is one field short.
        agreeing = max((often + min(tally[count - 1], 1) / 2 for count, often in tally.items()), default=0)
        # Tabs are rare within cells: even uneven ones are the separator.
        return tally.total() if separator == "\t" else agreeing

    return max(_SEPARATORS, key=fit)
