"""A table whose columns are asked for by name, as IDs, text, numbers or dates."""

import re
from collections.abc import Iterator
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from survcore.errors import InputError
from survcore.readers import cells as spelling
from survcore.readers import limits
from survcore.readers.dates import parse_dates
from survcore.readers.grid import Grid
from survcore.readers.layouts.olink import failed_rows
from survcore.readers.numbers import NumberParser, evident_mark, marked_numbers, not_a_number
from survcore.study.sources import TableSource

# A number with a unit, a currency, a bound or an accountant's sign: 51 kg, <0.1, (4.5), 12%.
_DECORATED = re.compile(r"[<>≤≥~$€£(]?\s*[-+−]?\d[\d.,]*(?:\s+[^\d\s]\S*|[%)€-]|[^\W\d_]{1,6})?")
_HELD_COLUMNS = 32
_MOST_LEVELS = 10  # more distinct decorated numbers than this are measurements, not levels such as 2a


class Table:
    """Series share a RangeIndex; `place` turns a position in it into the row that the user sees."""

    def __init__(self, grid: Grid, source: TableSource) -> None:
        limits.enforce(grid.name, "columns in a table", len(grid.header), limits.TABLE_COLUMNS, "Keep those needed.")
        self.name, self.notes = grid.name, grid.notes
        self._names = grid.names()
        self.columns = [name for name in self._names if name]
        self._grid, self._source = grid, source
        # A biobank's table has thousands of columns, of which an analysis needs a few.
        self._row_numbers, first = grid.text(range(1 if grid.by_column else len(grid.header)))
        self._kept: np.ndarray | None = None
        self._read = (
            lru_cache(_HELD_COLUMNS)(lambda column: grid.text([column])[1][0]) if grid.by_column else first.__getitem__
        )
        self._parsed: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        self._drop_empty_rows()
        self._refuse_summary_row()

    def __len__(self) -> int:
        return len(self._row_numbers)

    def has(self, column: str) -> bool:
        return bool(self._grid.matches(column))

    def find(self, column: str) -> str:
        """The column's name as the file spells it."""
        return self._names[self._grid.find(column)]

    def place(self, row: int, column: str | None = None) -> str:
        return self._grid.place(self._row_numbers[row], None if column is None else self._grid.find(column))

    def ids(self, column: str) -> pd.Series:
        """Opaque text: only an empty cell is missing."""
        cells = self._column(column)
        return self._series(column, pc.if_else(pc.equal(cells, ""), None, cells))

    def text(self, column: str) -> pd.Series:
        return self._series(column, self._without(column, spelling.MISSING))

    def numbers(self, column: str) -> pd.Series:
        values, unread = self._parse(column)
        if len(unread):
            raise not_a_number(self.place(unread[0], column), self._column(column)[unread[0]].as_py(), len(unread) - 1)
        return pd.Series(values, name=column, copy=True)

    def dates(self, column: str) -> pd.Series:
        cells = self._series(column, self._without(column, spelling.MISSING_QUANTITY))
        return parse_dates(cells, self._source, lambda row: self.place(row, column))

    def failed_quality_control(self, sample: str, feature: str) -> np.ndarray:
        """Which rows the instrument rejected, if the table is an Olink export."""
        return np.isin(self._row_numbers, failed_rows(self._grid, sample, feature))

    def is_duration(self, column: str) -> bool:
        """Whether the file itself says that the column's numbers are days."""
        return self._grid.is_duration(self._grid.find(column))

    def is_numeric(self, column: str) -> bool:
        """Whether the column is meant to hold numbers. A stray word does not change that: `numbers` names it."""
        values, unread = self._parse(column)
        numbers = int(np.count_nonzero(~np.isnan(values)))
        if numbers >= len(unread):
            return bool(numbers)
        words = self._column(column).take(unread).value_counts()
        counts = dict(zip(words.field(0).to_pylist(), words.field(1).to_pylist(), strict=True))
        meant = {word for word in counts if spelling.is_number(word)}
        decorated = set(filter(_DECORATED.fullmatch, counts))
        distinct = len(np.unique(values[~np.isnan(values)]))
        if len(decorated) + distinct > _MOST_LEVELS:
            meant |= decorated
        # Many different numbers beside one frequent word, such as "<LOD", are measurements too.
        if distinct > _MOST_LEVELS and distinct > len(counts):
            return True
        return 2 * (numbers + sum(counts[word] for word in meant)) >= numbers + len(unread)

    def _column(self, column: str) -> pa.Array:
        return self._at(self._grid.find(column))

    def _at(self, position: int) -> pa.Array:
        cells = self._read(position)
        return cells if self._kept is None else cells.take(self._kept)

    def _first(self, count: int | None = None) -> Iterator[pa.Array]:
        return map(self._at, range(len(self._grid.header))[:count])

    def _without(self, column: str, missing: tuple[str, ...]) -> pa.Array:
        cells = self._column(column)
        absent = spelling.spelled_as(cells, (*missing, *self._source.missing))
        if codes := spelling.numeric_codes(self._source.missing):
            plain = pc.if_else(pc.match_substring_regex(cells, f"^{spelling.PLAIN}$"), cells, None)
            absent |= np.isin(plain.cast(pa.float64()).to_numpy(zero_copy_only=False), codes)
        return pc.if_else(absent, None, cells)

    @staticmethod
    def _series(column: str, cells: pa.Array) -> pd.Series:
        return pd.Series(cells, dtype="str", name=column)

    def _parse(self, column: str) -> tuple[np.ndarray, np.ndarray]:
        position = self._grid.find(column)
        values = self._grid.stored_numbers(position)
        if values is None or np.isinf(values).any():
            return self._parse_text(position)
        values[np.isin(values, spelling.numeric_codes(self._source.missing))] = np.nan
        return values if self._kept is None else values[self._kept], np.zeros(0, int)

    def _parse_text(self, position: int) -> tuple[np.ndarray, np.ndarray]:
        if position not in self._parsed:
            if self._grid.by_column:  # such a table is not held whole
                self._parsed.clear()
            mark = (lambda _: ".") if self._grid.is_typed(position) else self._usual_mark
            self._parsed[position] = NumberParser(self._source, mark).parse(self._at(position))
        return self._parsed[position]

    @cached_property
    def _evident_marks(self) -> set[str | None]:
        return {
            evident_mark(marked_numbers(cells[:1000]))
            for cells in self._first(_HELD_COLUMNS if self._grid.by_column else 1000)
        } - {None}

    def _usual_mark(self, cells: pa.Array) -> str | None:
        """The other columns settle a column whose numbers are all like 1.234."""
        if len(self._evident_marks) != 1:
            return self._grid.usual_mark(cells)
        return next(iter(self._evident_marks))

    def _drop_empty_rows(self) -> None:
        """Rows of nothing but dashes or NA, as under a header or from R."""
        empty = np.arange(len(self))
        for cells in self._first():
            empty = empty[spelling.spelled_as(cells.take(empty), (*spelling.MISSING, "-"))]
            if not len(empty):
                return
        if len(empty) == len(self):
            raise InputError(f"{self.name} has no rows of data.")
        self.notes.append(f"{self.place(empty[0])} and {len(empty) - 1:,} more hold no values and are skipped.")
        self._kept = np.delete(np.arange(len(self)), empty)
        self._row_numbers = self._row_numbers[self._kept]

    def _refuse_summary_row(self) -> None:
        for cells in self._first(3):
            label = cells[-1].as_py()
            if pc.equal(cells, label).true_count == 1:
                self._grid.refuse_summary_row(self._row_numbers[-1], label)
            if label:
                break
