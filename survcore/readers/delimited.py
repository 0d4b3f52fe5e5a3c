"""Delimited text as cells. PyArrow splits regular rows, and Python's `csv` the rest, by the same rules for quotes."""

import csv
import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from survcore.errors import InputError
from survcore.readers import limits
from survcore.readers.cells import is_blank
from survcore.readers.files import Piece
from survcore.readers.grid import TEXT
from survcore.readers.rows import CELLS, FullColumns, RaggedRows

_WIDEST = 2_000  # PyArrow pays for each column of each block


def split_columns(piece: Piece, separator: str, width: int, wanted: Sequence[int]) -> FullColumns | None:
    """None unless each line is one filled row of `width` cells."""
    text = piece.text
    if width > _WIDEST or not _means_the_same_to_arrow(text, separator):
        return None
    # An empty line is added, which a quote that is still open would swallow.
    quoted = '"' in text
    data = (text + "\n" if quoted else text).encode()
    positions = list(dict.fromkeys(wanted))
    table = read_columns(data, separator, width, dict.fromkeys(positions, TEXT), quoted)
    if table is None or len(table) != piece.height + quoted:
        return None
    (batch,) = table.slice(0, piece.height).combine_chunks().to_batches()
    columns = batch.columns
    if _has_blank_row(columns):
        return None
    return FullColumns(piece.first_line + np.arange(piece.height), dict(zip(positions, columns, strict=True)))


def read_columns(
    data: bytes, separator: str, width: int, types: Mapping[int, pa.DataType], quoted: bool, skipped_lines: int = 0
) -> pa.Table | None:
    """None if a row has not `width` cells, or a cell is not of its column's type."""
    names = list(map(str, range(width)))
    included = {names[position]: kind for position, kind in types.items()}
    reading = pyarrow.csv.ReadOptions(
        column_names=names, skip_rows=skipped_lines, use_threads=False, block_size=len(data) + 1
    )
    parsing = pyarrow.csv.ParseOptions(
        delimiter=separator, quote_char=quoted and '"', ignore_empty_lines=False, newlines_in_values=quoted
    )
    converting = pyarrow.csv.ConvertOptions(
        column_types=included, include_columns=list(included), check_utf8=False, null_values=[]
    )
    try:
        return pyarrow.csv.read_csv(pa.BufferReader(data), reading, parsing, converting)
    except pa.ArrowInvalid:
        return None


def _means_the_same_to_arrow(text: str, separator: str) -> bool:
    """PyArrow takes no run of spaces for one separator, and sees no quote after a space."""
    if separator == " ":
        return not (text.startswith(" ") or any(gap in text for gap in ("  ", "\t", "\n ", " \n")))
    return '"' not in text or ' "' not in text or not re.search(f'(?:^|[{separator}\n]) +"', text)


def _has_blank_row(columns: Sequence[pa.Array]) -> bool:
    blank = np.flatnonzero(is_blank(columns[0]))
    for cells in columns[1:]:
        if not len(blank):
            break
        blank = blank[is_blank(cells.take(blank))]
    return bool(len(blank))


def split_records(
    piece: Piece, following: Iterator[Piece], separator: str, file: str, on_top: bool = False
) -> RaggedRows:
    """The piece's rows, however long. If its last cell runs on, further pieces are taken from `following`.

    A comment `on_top` of the file may hold a stray quote. Further down, such a line is a row, as with #N/A.
    """
    if '"' not in piece.text:
        lines = pa.array(piece.lines(), TEXT)
        if separator == " ":
            rows = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
        else:
            rows = pc.split_pattern(lines, separator)
        return RaggedRows(piece.first_line + np.arange(piece.height), rows.cast(CELLS))
    waiting = deque(piece.lines())
    taken: list[str] = []  # the lines of the row that is being read

    def feed() -> Iterator[str]:
        while waiting or (more := next(following, None)):
            if not waiting and more:
                waiting.extend(more.lines())
            line = waiting.popleft()
            taken.append((line.replace("\t", " ").strip() if separator == " " else line) + "\n")
            yield taken[-1]
        taken.append("\n")  # only an open quote asks for more

    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_CHARACTERS))
    reader = csv.reader(feed(), delimiter=separator, skipinitialspace=True)
    number = piece.first_line
    numbers = []
    records = []
    while waiting:
        taken.clear()
        on_top = on_top and may_be_comment(waiting[0])
        try:
            stray = on_top and waiting[0].count('"') % 2
            cells = waiting.popleft().split(separator) if stray else next(reader)
            if len(taken) > 1:
                _vet_row_of_several_lines(taken, separator)
        except csv.Error as error:
            raise InputError(
                f"{file}, line {number} has a quote that does not close where its cell ends ({error}). "
                'Remove the quote, or write it as "" within a quoted cell.'
            ) from None
        numbers.append(number)
        records.append(cells)
        number += max(1, len(taken))
    return RaggedRows.of(numbers, records)


def may_be_comment(line: str) -> bool:
    return not line or line[0] == "#"


def _vet_row_of_several_lines(lines: list[str], separator: str) -> None:
    """A stray quote here would hide whole rows, so the rules are strict."""
    cells = next(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    # Two stray quotes, such as ditto marks, enclose exactly one row's separators for each line between them.
    if any(0 < cell.count(separator) == cell.count("\n") * (len(cells) - 1) for cell in cells):
        raise csv.Error("it would swallow the rows below")
