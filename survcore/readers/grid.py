"""A header above rows of cells: what text files, workbooks and Parquet files have in common."""

import difflib
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from survcore.errors import InputError
from survcore.readers import limits
from survcore.readers.cells import fold, is_number, tidy, tidy_name
from survcore.readers.numbers import NumberParser, marked_numbers, not_a_number
from survcore.study.sources import Source
from survcore.study.wording import examples

HEAD_ROWS = 200
ROW_NAMES = "row_names"
TEXT = pa.large_string()
_SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average")


def is_summary(label: str) -> bool:
    return label.lower().rstrip(":") in _SUMMARIES


class NoRows(InputError):
    """A file with a header and nothing under it."""


class Rows(NamedTuple):
    numbers: np.ndarray  # as the user's editor counts them
    text: list[pa.Array]
    values: np.ndarray  # rows × columns


class CellGrid(ABC):
    """Columns are addressed by position, because names may be empty or repeated."""

    row_word = "row"
    by_column = False  # whether one column can be read without the others
    hint = ""  # added when a column is not found
    column_remedy = ""  # added when a word stands among numbers

    def __init__(self, source: Source, header: Sequence[str], name: str | None = None) -> None:
        self.source = source
        self.name = name or source.path.name
        self.header = [tidy_name(name) for name in header]
        self.notes: list[str] = []

    @abstractmethod
    def head(self, columns: Sequence[int]) -> list[list[str]]:
        """The first tidy cells of each column."""

    @abstractmethod
    def wordy(self, columns: Sequence[int]) -> np.ndarray:
        """Whether each column has, among its first cells, one that is neither a number nor missing."""

    @abstractmethod
    def row_blocks(self, text: Sequence[int], values: Sequence[int] = ()) -> Iterator[Rows]:
        """Some columns as untidied text and others as numbers, a block of rows at a time."""

    @abstractmethod
    def column_blocks(self, columns: Sequence[int]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Positions of columns with their values (rows × columns), leaving out wholly non-numeric ones."""

    def is_typed(self, column: int) -> bool:
        """Whether the file holds the column as numbers, so that its decimal mark is not in doubt."""
        return False

    def is_duration(self, column: int) -> bool:
        """Whether the file holds the column as lengths of time, which are read in days."""
        return False

    def labels(self, column: int) -> dict[str, str]:
        """The words that the file gives to the column's codes, in its own order."""
        return {}

    def stored_numbers(self, column: int) -> np.ndarray | None:
        """The whole column, if it need not go through text."""
        return None

    def text(self, columns: Sequence[int]) -> tuple[np.ndarray, list[pa.Array]]:
        """The row numbers, and these columns whole, as tidy text."""
        numbers = []
        cells = 0
        size = 0
        pieces: list[list[pa.Array]] = [[] for _ in columns]
        for rows in self.row_blocks(columns):
            numbers.append(rows.numbers)
            for column, piece in zip(pieces, rows.text, strict=True):
                column.append(piece)
            added = len(rows.numbers) * len(columns)
            cells += added
            size += sum(piece.nbytes for piece in rows.text) - 8 * added  # without the offsets
            limits.enforce(self.name, "cells in a table", cells, limits.TABLE_CELLS, "Keep only the columns needed.")
            limits.enforce(self.name, "bytes of text", size, limits.TEXT_BYTES, "Keep only the columns needed.")
        # Each column's pieces are let go as it is joined, so that the table is not held twice.
        return np.concatenate(numbers), [tidy(pa.concat_arrays(pieces.pop(0))) for _ in columns]

    def refuse_summary_row(self, number: int, label: str) -> None:
        if is_summary(label):
            raise InputError(f"{self.place(number)} is a summary row ({label!r}), not a sample. Delete it.")

    def usual_mark(self, cells: pa.Array) -> str | None:
        """The decimal mark to assume when all numbers among these cells are like 1.234 or 1,234."""
        return "." if any("." in cell for cell in marked_numbers(cells)) else None

    def parser(self) -> NumberParser:
        return NumberParser(self.source, self.usual_mark)

    def words(self, cells: pa.Array) -> np.ndarray:
        """The positions of cells that are not missing, and not numbers under either decimal mark."""
        unread = self.parser().parse(cells)[1]
        odd = cells.take(unread).dictionary_encode()
        is_word = np.array([not is_number(cell) for cell in odd.dictionary.to_pylist()], bool)
        return unread[is_word[odd.indices]]

    def place(self, row_number: int, column: int | None = None) -> str:
        place = f"{self.name}, {self.row_word} {row_number}"
        return place if column is None else f"{place}, column {self.label(column)}"

    def label(self, column: int) -> str:
        return examples([self.header[column]]) if self.header[column] else str(column + 1)

    def unreadable(self, row_number: int, column: int, cell: str, others: int) -> InputError:
        remedy = "" if is_number(cell) else self.column_remedy
        return not_a_number(self.place(row_number, column), cell, others, remedy)

    def names(self) -> list[str]:
        """The header, with a name for the column of row names that R and pandas write without one."""
        unnamed = [column for column, name in enumerate(self.header) if not name][:5]
        filled = [column for column, cells in zip(unnamed, self.head(unnamed), strict=True) if all(cells)]
        if not filled or ROW_NAMES in self.header:
            return self.header
        return [*self.header[: filled[0]], ROW_NAMES, *self.header[filled[0] + 1 :]]

    @cached_property
    def _by_folded_name(self) -> dict[str, list[int]]:
        found = defaultdict(list)
        for position, name in enumerate(self.names()):
            if name:
                found[fold(name)].append(position)
        return dict(found)

    def matches(self, name: str) -> list[int]:
        """Columns spelled exactly so or, if there are none, alike but for letter case and spacing."""
        alike = self._by_folded_name.get(fold(name), [])
        return [position for position in alike if self.header[position] == tidy_name(name)] or alike

    def find(self, name: str) -> int:
        found = self.matches(name)
        if len(found) > 1:
            places = ", ".join(str(position + 1) for position in found[:5])
            raise InputError(f"{self.name} has more than one column {name!r} (columns {places}). Rename all but one.")
        if found:
            return found[0]
        close = difflib.get_close_matches(fold(name), list(self._by_folded_name)[:5000], n=1)
        if close:
            nearest = self._by_folded_name[close[0]][0]
            advice = f"Did you mean {examples([self.names()[nearest]])}?"
        else:
            advice = f"Its columns are {examples(filter(None, self.names()), 12)}.{self.hint}"
        raise InputError(f"{self.name} has no column {name!r}. {advice}")
