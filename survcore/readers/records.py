"""A grid over rows of text, from a delimited file or a sheet."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TypeVar, cast

import numpy as np

from survcore.errors import InputError
from survcore.readers import limits
from survcore.readers.cells import is_number, tidy
from survcore.readers.grid import HEAD_ROWS, CellGrid, NoRows, Rows
from survcore.readers.header import JUDGED_COLUMNS, find_header
from survcore.readers.numbers import NumberParser
from survcore.readers.rows import FullColumns, RaggedRows
from survcore.readers.spill import transposed
from survcore.study.sources import Source

Words = dict[int, tuple[int, str]]  # for each column, the row and text of its first word
Block = TypeVar("Block", bound=FullColumns | RaggedRows)
_FEWEST_TOP_ROWS = 6


class RecordGrid(CellGrid):
    def __init__(self, source: Source, name: str | None = None, header_line: int | None = None) -> None:
        super().__init__(source, [], name)
        top = self._top(1, 1000 + HEAD_ROWS)
        if not len(top.numbers):
            raise InputError(f"{self.name} is empty.")
        position = self._header_position(top, header_line or source.header_line)
        self.header_number = int(top.numbers[position])
        self._header_fields = int(top.lengths()[position])
        self.header = self._names(top[position : position + 1], top[position + 1 :])
        self._first_row = int(top.numbers[position + 1])
        self._last_row: int | None = None
        # Some layouts are known by what stands at the start of their first rows.
        self.top_labels = [next(filter(None, map(str.strip, row)), "").lower() for row in top[:20].first_cells(5)]
        self.hint = f" If {self.row_word} {self.header_number} is not the header, set `header_line`."

    @abstractmethod
    def _records(self, first_row: int) -> Iterator[RaggedRows]:
        """The rows from this number on, as they stand in the file."""

    def _blocks(self, columns: Sequence[int]) -> Iterator[FullColumns | RaggedRows]:
        """The rows of data. Only these columns will be asked for."""
        return self._records(self._first_row)

    def _top(self, first_row: int, count: int) -> RaggedRows:
        """The first filled rows: `count` of them, or fewer if they are long."""
        parts = [RaggedRows.of([], [])]
        height = size = empty = 0
        for records in self._records(first_row):
            parts.append(records.without_blank_rows())
            height += len(parts[-1].numbers)
            size += parts[-1].rows.nbytes
            empty += len(records.numbers) - len(parts[-1].numbers)
            limits.enforce(self.name, "empty rows", empty, limits.EMPTY_ROWS, "Delete them.")
            if height >= count or (size > 8 * limits.BLOCK_CELLS and height >= _FEWEST_TOP_ROWS):
                break
        return RaggedRows.joined(parts)[:count]

    def _header_position(self, top: RaggedRows, line: int | None) -> int:
        if line is None:
            return find_header([[cell.strip() for cell in row] for row in top.first_cells(JUDGED_COLUMNS)])
        if line not in top.numbers:
            raise InputError(f"{self.place(line)} is empty, so it cannot be the `header_line`.")
        return top.numbers.tolist().index(line)

    def _names(self, header: RaggedRows, below: RaggedRows) -> list[str]:
        place = self.place(self.header_number)
        if not len(below.numbers):
            raise NoRows(f"{place} is taken for the header, and no rows of data follow it.")
        limits.enforce(place, "columns", self._header_fields, limits.COLUMNS, "Put the features in rows.")
        names = tidy(header.row(0)).to_pylist()
        names[0] = names[0].lstrip("# ") or names[0]
        named = int(header.extents()[0])
        extents = below.extents()
        if extents.max() == named + 1:
            if (below.lengths() == len(names) + 1).all() and len(names) == named:
                return ["", *names]  # R writes no header over its row names
            if extents.min() > named:
                raise InputError(
                    f"{place}: column {named + 1} is full of values but has no name. Name it or, if the header "
                    "stands one cell too far left, as after opening a table from R in a spreadsheet, move it right."
                )
        return names[: max(named, extents.max())]

    def filled_rows(self) -> Iterator[tuple[int, list[str]]]:
        """Every row from the top of the file, with its number and its tidy cells."""
        for records in self._records(1):
            filled = records.without_blank_rows()
            for position, number in enumerate(filled.numbers.tolist()):
                yield number, tidy(filled.row(position)).to_pylist()

    def set_header(self, names: list[str], first_row: int, last_row: int | None = None) -> None:
        """For a layout whose table is not where a header is looked for."""
        self.header = names
        self._header_fields = len(names)
        self._first_row = first_row
        self._last_row = last_row
        self.hint = ""
        for cached in ("_head", "_by_folded_name"):
            self.__dict__.pop(cached, None)

    def _in_table(self, block: Block) -> Block:
        if self._last_row is None:
            return block
        return cast(Block, block[: int(block.numbers.searchsorted(self._last_row, "right"))])

    def skip(self, count: int) -> list[list[str]]:
        """Take rows of annotation from under the header."""
        skipped: list[list[str]] = []
        while len(skipped) < count:
            top = self._top(self._first_row, count - len(skipped) + 1)
            if len(top.numbers) < 2:
                raise InputError(f"{self.name} has no rows of data.")
            rows = self._vetted(top[:-1])
            cells = rows.shaped(np.array(tidy(rows.cells(np.arange(len(self.header)))).to_pylist(), object))
            skipped += cells.tolist()
            self._first_row = int(top.numbers[-1])
        self.__dict__.pop("_head", None)
        return skipped

    def _rows(self, columns: Sequence[int]) -> Iterator[FullColumns | RaggedRows]:
        """Blocks of filled rows that fit the header."""
        empty = 0
        for block in map(self._in_table, self._blocks(columns)):
            if isinstance(block, RaggedRows):
                filled = block.without_blank_rows()
                empty += len(block.numbers) - len(filled.numbers)
                limits.enforce(self.name, "empty rows", empty, limits.EMPTY_ROWS, "Delete them.")
                block = self._vetted(filled)
            if len(block.numbers):
                yield block

    def _vetted(self, records: RaggedRows) -> RaggedRows:
        width = len(self.header)
        fields = records.lengths()
        if (fields == width).all():
            return records
        named = max((position for position, name in enumerate(self.header, 1) if name), default=0)
        extents = records.extents()
        # A margin may hold notes, but a row that is also longer than the header was pushed into it.
        pushed = (fields > max(width, self._header_fields)) & (extents > named)
        wrong = (fields < named) | (extents > width) | pushed
        if wrong.any():
            row = wrong.argmax()
            raise InputError(
                f"{self.place(records.numbers[row])} has {fields[row]:,} field(s) where the header has {width:,}. "
                f"Complete or delete the row, or put quotes around a cell that holds the separator.{self.hint}"
            )
        return records

    @cached_property
    def _head(self) -> RaggedRows:
        return self._vetted(self._in_table(self._top(self._first_row, HEAD_ROWS)))

    def head(self, columns: Sequence[int]) -> list[list[str]]:
        return [tidy(self._head.column(column)).to_pylist() for column in columns]

    def wordy(self, columns: Sequence[int]) -> np.ndarray:
        if not len(columns):
            return np.zeros(0, bool)
        words = self.words(self._head.cells(np.asarray(columns)))
        return np.bincount(words % len(columns), minlength=len(columns)) > 0

    def row_blocks(self, text: Sequence[int], values: Sequence[int] = ()) -> Iterator[Rows]:
        parser = self.parser()
        columns = np.asarray(values, int)
        for block in self._rows([*text, *values]):
            parsed, unread = _parse(block, columns, parser)
            if unread:
                column, (number, cell) = min(unread.items(), key=lambda found: found[1][0])
                raise self.unreadable(number, column, cell, len(unread) - 1)
            yield Rows(block.numbers, [block.column(column) for column in text], parsed)

    def column_blocks(self, columns: Sequence[int]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        positions = np.asarray(columns, int)
        words: Words = {}
        for part, values in transposed(self._numeric_rows(positions, words)):
            kept = np.array([column not in words for column in positions[part].tolist()])
            yield positions[part][kept], (values if kept.all() else values[kept]).T

    def _numeric_rows(self, columns: np.ndarray, words: Words) -> Iterator[np.ndarray]:
        # Columns of text are parsed apart, to keep the others on the fast path.
        wordy = self.wordy(columns.tolist())
        groups = [(np.flatnonzero(chosen), self.parser()) for chosen in (~wordy, wordy) if chosen.any()]
        numeric = np.zeros(len(self.header), bool)
        for block in self._rows(columns.tolist()):
            values = np.empty((len(block.numbers), len(columns)))
            for group, parser in groups:
                parsed, unread = _parse(block, columns[group], parser)
                places = group if len(groups) > 1 else slice(None)  # a slice is quicker to fill
                values[:, places] = parsed
                for column, first_word in unread.items():
                    words.setdefault(column, first_word)
            numeric[columns] |= ~np.isnan(values).all(axis=0)
            strays = [column for column, (_, word) in words.items() if numeric[column] or is_number(word)]
            if strays:
                number, word = words[strays[0]]
                raise self.unreadable(number, strays[0], word, len(strays) - 1)
            yield values


class ListGrid(RecordGrid):
    """Rows that a library has already split into cells, numbered from 1."""

    def __init__(
        self, source: Source, rows: Iterable[Sequence[str]], name: str | None = None, header_line: int | None = None
    ) -> None:
        self._parts = list(_in_blocks(rows))
        super().__init__(source, name, header_line)

    def _records(self, first_row: int) -> Iterator[RaggedRows]:
        return (part[int(np.searchsorted(part.numbers, first_row)) :] for part in self._parts)


def _in_blocks(rows: Iterable[Sequence[str]]) -> Iterator[RaggedRows]:
    block: list[Sequence[str]] = []
    first = 1
    for row in rows:
        block.append(row)
        if len(block) >= limits.per_block(len(row)):
            yield RaggedRows.of(range(first, first + len(block)), block)
            first += len(block)
            block = []
    yield RaggedRows.of(range(first, first + len(block)), block)


def _parse(block: FullColumns | RaggedRows, columns: np.ndarray, parser: NumberParser) -> tuple[np.ndarray, Words]:
    """These columns as numbers (rows × columns), and the first cell of each that cannot be read."""
    if not len(columns):
        return np.empty((len(block.numbers), 0)), {}
    cells = block.cells(columns)
    values, unread = parser.parse(cells)
    words: Words = {}
    if len(unread):
        places = block.shaped(np.arange(len(cells)))
        failed = np.isin(places, unread)
        for column in np.flatnonzero(failed.any(axis=0)):
            row = failed[:, column].argmax()
            words[int(columns[column])] = (int(block.numbers[row]), cells[places[row, column]].as_py())
    return block.shaped(values), words
