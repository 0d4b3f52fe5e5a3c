"""Several rows for one ID, as one: those of a person's treatments, forms or visits."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from survcore.errors import InputError
from survcore.readers.cells import MISSING_QUANTITY
from survcore.readers.column import Column
from survcore.readers.dates import look_like_dates
from survcore.readers.grid import TEXT
from survcore.readers.table import Selection, Table, first_rows
from survcore.study.sources import ColumnRule
from survcore.study.wording import spelling

REMEDY = (
    "Choose one row with `where`, or say how to combine them with `summarise`. Start–stop rows need the endpoint's "
    "`interval_start`, and may then differ in the outcome, the covariates and group_by."
)


class MergedTable(Selection):
    """A row for each group. A column is merged when it is used, so the others may differ."""

    def __init__(
        self, whole: Table, groups: np.ndarray, id_column: str, summarise: Mapping[str, str], remedy: str = REMEDY
    ) -> None:
        """`groups` numbers each row's ID, from 0."""
        super().__init__(whole, first_rows(groups))
        self.groups = groups
        self._id_column = id_column
        self._summaries = {whole.find(name): how for name, how in summarise.items()}
        self._remedy = remedy
        if len(self) < len(whole):
            self.note("rows with one ID are merged.")

    def is_count(self, column: str) -> bool:
        return self.summary(column) == "count"

    def summary(self, column: str) -> str | None:
        return self._summaries.get(self.find(column))

    def differs_when_sorted(self, column: str, time: str) -> np.ndarray:
        """The groups whose last value in the file is not the last in time. Only rows that have both count."""
        values = _comparable(self.whole.column(column), "last")
        times = _comparable(self.whole.column(time), "max")
        rows = pd.DataFrame({"group": self.groups, "value": values, "time": times}).dropna()
        in_file = rows.groupby("group")["value"].last()
        in_time = rows.sort_values("time", kind="stable").groupby("group")["value"].last()
        return np.isin(np.arange(len(self)), in_file.index[in_file != in_time])

    def _column(self, name: str) -> Column:
        column = self.whole.column(name)
        how = self._summaries.get(self.find(name))
        values = _comparable(column, how)
        filled = np.flatnonzero(~np.isnan(values))
        if how in ("count", "sum", "mean"):
            return self._computed(column, pd.Series(values).groupby(self.groups), how)
        if how in ("min", "max"):
            extremes = pd.Series(values).groupby(self.groups).transform(how).to_numpy()
            filled = np.flatnonzero(values == extremes)
        if how == "last":
            chosen = np.full(len(self), -1)
            np.maximum.at(chosen, self.groups[filled], filled)
        else:
            chosen = first_rows(self.groups, filled)
        if how is None:
            chosen_values = values[chosen[self.groups[filled]]]
            self._refuse_differences(column, filled[values[filled] != chosen_values], chosen)
        # Where no row has a value, a word such as NA still says more than an empty cell.
        is_written = column.each_value().ids().notna().to_numpy()[column.codes]
        written = first_rows(self.groups, np.flatnonzero(is_written))
        return column.take(np.select([chosen >= 0, written >= 0], [chosen, written], self.rows))

    def _computed(self, column: Column, grouped: "pd.api.typing.SeriesGroupBy", how: str) -> Column:
        results = grouped.sum(min_count=1) if how == "sum" else grouped.agg(how)
        coded = pa.array(results, pa.float64()).cast(TEXT).fill_null("").dictionary_encode()
        return replace(
            column.take(self.rows),
            distinct=coded.dictionary,
            codes=coded.indices.to_numpy(),
            source=column.source.model_copy(update={"decimal": ".", "missing": []}),
            rule=ColumnRule(),
            labels={},
            stored_unit=None if how == "count" else column.unit(),
        )

    def _refuse_differences(self, column: Column, differing: np.ndarray, chosen: np.ndarray) -> None:
        if not len(differing):
            return
        row = int(differing[0])
        earlier = int(chosen[self.groups[row]])
        cell, other = column.take(np.array([row, earlier])).text()
        (who,) = self.whole.column(self._id_column).take(np.array([row])).ids()
        raise InputError(
            f"{column.place(row)}: the ID {who!r} is repeated, with {cell!r} here and {other!r} in "
            f"{self.whole.place(earlier)}. The rows of {len(np.unique(self.groups[differing])):,} ID(s) differ in "
            f"{column.name!r}. {self._remedy}"
        )


def one_row_each(table: Table, id_column: str, summarise: Mapping[str, str]) -> tuple[Table, pd.Index]:
    """The table with a row for each ID, and those IDs."""
    ids = table.ids(id_column)
    if ids.isna().any():
        raise InputError(f"{table.place(int(ids.isna().argmax()), id_column)}: the ID is empty. Fill it in.")
    groups, distinct = pd.factorize(ids)
    if len(distinct) < len(ids) or summarise:
        table = MergedTable(table, groups, id_column, summarise)
    return table, pd.Index(distinct.array)


def _comparable(column: Column, how: str | None) -> np.ndarray:
    """A number for each row that is equal where the cells mean the same, and NaN for a gap."""
    distinct = column.each_value()
    text = distinct.text()
    is_dated = look_like_dates(text)
    is_numeric = column.is_numeric()
    if how in ("min", "max") and is_dated and not is_numeric:
        values = (distinct.dates() - pd.Timestamp(0)).dt.total_seconds()
    elif how in ("min", "max", "sum", "mean"):
        values = distinct.numbers()
    else:
        if is_numeric or is_dated:
            text = text.mask(text.str.lower().isin(MISSING_QUANTITY))
        codes = pd.factorize(text.map(spelling, na_action="ignore"))[0]
        values = pd.Series(codes).where(codes >= 0)
    return values.to_numpy(float)[column.codes]
