"""A DataFrame that reads like a table from a file."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from survcore.errors import InputError
from survcore.readers.cells import MISSING, fold
from survcore.study.wording import suggestion
from survcore.text import STR


class FrameTable:
    """Columns hold numbers, datetimes, categories or text. Text may spell numbers, or dates such as 2020-12-31."""

    def __init__(self, frame: pd.DataFrame, name: str) -> None:
        self.name = name
        self.columns = [str(column) for column in frame]
        self.notes: list[str] = []
        self._labels = frame.index
        self._frame = frame.set_axis(self.columns, axis=1).reset_index(drop=True)
        self._by_folded_name = {fold(column): column for column in self.columns}

    def __len__(self) -> int:
        return len(self._frame)

    def has(self, column: str) -> bool:
        return fold(column) in self._by_folded_name

    def find(self, column: str) -> str:
        if not self.has(column):
            raise InputError(f"There is no column {column!r} in {self.name}. {suggestion(column, self.columns)}")
        return column if column in self._frame else self._by_folded_name[fold(column)]

    def place(self, row: int, column: str | None = None) -> str:
        label = "" if isinstance(self._labels, pd.RangeIndex) else f", {self._labels[row]!r}"
        return self.name + label + (f", {column}" if column else "")

    def categories(self, column: str) -> pd.CategoricalDtype | None:
        kind = self._column(column).dtype
        if not isinstance(kind, pd.CategoricalDtype):
            return None
        return pd.CategoricalDtype(kind.categories.astype(STR), kind.ordered)

    def unit(self, column: str) -> str | None:
        return None

    def is_numeric(self, column: str) -> bool:
        values = self._column(column)
        if isinstance(values.dtype, pd.CategoricalDtype) or values.dtype.kind == "M":
            return False
        if values.dtype.kind in "biuf":
            return True
        text = self.text(column).dropna()
        return bool(len(text)) and bool(pd.to_numeric(text, errors="coerce").notna().all())

    def numbers(self, column: str) -> pd.Series:
        values = self._column(column)
        if values.dtype.kind in "biuf":
            return values.astype(float)
        return self._parsed(column, pd.to_numeric(self.text(column), errors="coerce").astype(float), "a number")

    def dates(self, column: str) -> pd.Series:
        values = self._column(column)
        if values.dtype.kind == "M":
            return values
        return self._parsed(column, pd.to_datetime(self.text(column), errors="coerce", format="ISO8601"), "a date")

    def ids(self, column: str) -> pd.Series:
        codes, distinct = pd.factorize(self._column(column))
        if distinct.dtype.kind == "f":
            texts = [np.format_float_positional(number, trim="-") for number in distinct]
        else:
            texts = distinct.astype(STR).tolist()
        return pd.Series(pd.array([*texts, None], STR)[codes], name=column)

    def text(self, column: str, declared: Collection[str] = ()) -> pd.Series:
        text = self.ids(column)
        if self.categories(column) is not None:
            return text
        return text.mask(text.str.lower().isin(set(MISSING) - {value.lower() for value in declared}))

    def _column(self, column: str) -> pd.Series:
        return self._frame[self.find(column)]

    def _parsed(self, column: str, values: pd.Series, wanted: str) -> pd.Series:
        text = self.text(column)
        unread = (values.isna() & text.notna()).to_numpy()
        if unread.any():
            row = int(unread.argmax())
            raise InputError(f"{self.place(row, column)}: {text[row]!r} is not {wanted}.")
        return values
