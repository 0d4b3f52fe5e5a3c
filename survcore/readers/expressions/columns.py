"""What an expression sees of a table."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, TypeAlias

import numpy as np
import pandas as pd

from survcore.readers.cells import MISSING_QUANTITY
from survcore.readers.dates import look_like_dates
from survcore.study.wording import spelling

Kind = Literal["number", "date", "text"]
Values: TypeAlias = np.ndarray | pd.Categorical  # floats, datetimes or text; a test gives 0, 1 or NaN


class AnyTable(Protocol):
    def __len__(self) -> int: ...
    def has(self, column: str) -> bool: ...
    def is_numeric(self, column: str) -> bool: ...
    def numbers(self, column: str) -> pd.Series: ...
    def dates(self, column: str) -> pd.Series: ...
    def text(self, column: str, declared: Collection[str] = ()) -> pd.Series: ...
    def place(self, row: int, column: str | None = None) -> str: ...


@dataclass(frozen=True)
class Fault:
    """Rows that have no value because the expression is undefined there. It matters only if they are used."""

    rows: np.ndarray
    problem: str  # with {} for the first such row's operand
    operand: Values


def holds_dates(table: AnyTable, column: str) -> bool:
    return look_like_dates(table.text(column))


def kind_of(values: Values) -> Kind:
    if isinstance(values, pd.Categorical):
        return "text"
    return "date" if values.dtype.kind == "M" else "number"


class ExpressionColumns:
    def __init__(self, table: AnyTable) -> None:
        self.table = table

    def has(self, name: str) -> bool:
        return self.table.has(name)

    def kind(self, name: str) -> Kind:
        if self.table.is_numeric(name):
            return "number"
        return "date" if holds_dates(self.table, name) else "text"

    def numbers(self, name: str) -> np.ndarray:
        return self.table.numbers(name).to_numpy(float)

    def dates(self, name: str) -> np.ndarray:
        return self.table.dates(name).to_numpy("datetime64[us]")

    def text(self, name: str, named: Sequence[str] = ()) -> pd.Categorical:
        """Spellings of one value are one level. A value that the expression has `named`, even NA, is not missing."""
        codes, spelled = pd.factorize(self.table.text(name, named))
        first_spelling: dict[str, str] = {}
        levels = pd.Categorical([first_spelling.setdefault(spelling(value), value) for value in spelled])
        return levels.take(codes, allow_fill=True)

    def ranked(self, name: str) -> pd.Categorical | None:
        """The column, if its levels have an order."""
        return None

    def gaps(self, name: str) -> np.ndarray:
        text = self.table.text(name)
        if self.kind(name) != "text":
            text = text.mask(text.str.lower().isin(MISSING_QUANTITY))
        return text.isna().to_numpy()

    def faults(self, name: str) -> list[Fault]:
        """Those of a column that is itself derived."""
        return []
