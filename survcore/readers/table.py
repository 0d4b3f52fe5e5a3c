"""A table whose columns are asked for by name, as IDs, text, numbers or dates."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa

from survcore.errors import InputError, Problems
from survcore.readers.column import Column
from survcore.readers.expressions import rows_passing
from survcore.study.expression import columns_of
from survcore.study.parser import parse

HELD_COLUMNS = 32  # a biobank's table has thousands, of which an analysis needs a few


class Table(ABC):
    """Series share a RangeIndex; `place` turns a position in it into the row that the user sees."""

    def __init__(self, name: str, columns: list[str], notes: list[str]) -> None:
        self.name = name
        self.columns = columns
        self.notes = notes
        self.column = lru_cache(HELD_COLUMNS)(self._column)

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def has(self, column: str) -> bool: ...

    @abstractmethod
    def find(self, column: str) -> str:
        """The column's name as the file spells it."""

    @abstractmethod
    def place(self, row: int, column: str | None = None) -> str: ...

    @abstractmethod
    def _column(self, name: str) -> Column: ...

    def note(self, message: str) -> None:
        if f"{self.name}: {message}" not in self.notes:
            self.notes.append(f"{self.name}: {message}")

    def ids(self, column: str) -> pd.Series:
        return self.column(column).ids()

    def text(self, column: str, declared: Collection[str] = ()) -> pd.Series:
        return self.column(column).text(declared)

    def numbers(self, column: str) -> pd.Series:
        return self.column(column).numbers()

    def dates(self, column: str) -> pd.Series:
        return self.column(column).dates()

    def is_numeric(self, column: str) -> bool:
        return self.column(column).is_numeric()

    def categories(self, column: str) -> pd.CategoricalDtype | None:
        return self.column(column).categories()

    def unit(self, column: str) -> str | None:
        """The unit of the column's numbers, if the file itself says it."""
        return self.column(column).unit()

    def failed_quality_control(self, sample: str, feature: str) -> np.ndarray:
        """Which rows the instrument rejected, if the table is an Olink export."""
        return np.zeros(len(self), bool)

    def take(self, rows: np.ndarray) -> "Table":
        return Selection(self, rows)

    def passing(self, where: str) -> np.ndarray:
        """Which rows pass a test. It is evaluated once for each combination of the cells that it reads."""
        problems = Problems()
        with problems.collect("where"):
            combination = np.zeros(len(self), np.int32)
            for name in filter(self.has, columns_of(parse(where))):
                combination = crossed(combination, self.column(name).codes)
            passes = rows_passing(where, self.take(first_rows(combination)))[combination]
        problems.raise_if_any()
        if not passes.any():
            raise InputError(f"where: no row of {self.name} passes {where!r}.")
        self.note(f"`where` keeps {np.count_nonzero(passes):,} of its {len(self):,} rows.")
        return passes


class Selection(Table):
    """Some rows of another table."""

    def __init__(self, whole: Table, rows: np.ndarray) -> None:
        super().__init__(whole.name, whole.columns, whole.notes)
        self.whole = whole
        self.rows = rows

    def __len__(self) -> int:
        return len(self.rows)

    def has(self, column: str) -> bool:
        return self.whole.has(column)

    def find(self, column: str) -> str:
        return self.whole.find(column)

    def place(self, row: int, column: str | None = None) -> str:
        return self.whole.place(self.rows[row]) if column is None else self.column(column).place(row)

    def _column(self, name: str) -> Column:
        return self.whole.column(name).take(self.rows)

    def failed_quality_control(self, sample: str, feature: str) -> np.ndarray:
        return self.whole.failed_quality_control(sample, feature)[self.rows]


def crossed(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A code for each combination of two codes, counted from 0 without gaps if `second` is."""
    if not first.any():
        return second
    pairs = first.astype(np.int64)
    pairs *= int(second.max()) + 1
    pairs += second
    return pa.array(pairs).dictionary_encode().indices.to_numpy()


def first_rows(codes: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
    """For each code, the first of the `rows` that has it, or -1."""
    first = np.full(int(codes.max(initial=-1)) + 1, len(codes))
    if rows is None:
        np.minimum.at(first, codes, np.arange(len(codes)))
    else:
        np.minimum.at(first, codes[rows], rows)
    return np.where(first < len(codes), first, -1)
