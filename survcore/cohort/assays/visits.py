"""Repeated measurements, on an endpoint's time scale."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from survcore.arrays import Mask
from survcore.cohort import VISIT_ID, VISIT_TIME
from survcore.cohort.assays.cleaning import refuse_outside_domain, transformed
from survcore.cohort.assays.store import find_names
from survcore.cohort.clinical.id_matching import refuse_few_matches
from survcore.cohort.clinical.missing_codes import code_notes
from survcore.cohort.clinical.samples import SampleTable
from survcore.cohort.endpoints.clock import later
from survcore.cohort.endpoints.follow_up import FollowUp
from survcore.cohort.init.guesses import long_layout
from survcore.errors import InputError, Problems
from survcore.estimators.outcome import merge_near_ties
from survcore.readers import limits, read_table
from survcore.study.assays import Markers


class Visits:
    """The rows of one table of markers that belong to a sample."""

    def __init__(self, name: str, settings: Markers, samples: SampleTable, follow_up: FollowUp) -> None:
        self.key = f"markers.{name}"
        self.settings = settings
        self.ids = samples.ids
        if bool(settings.feature_column) != bool(settings.value_column):
            raise InputError("Give both feature_column and value_column, or neither.")
        self.table = read_table(settings)
        theirs = self.table.ids(settings.id)
        if theirs.isna().any():
            raise InputError(f"{self.table.place(int(theirs.isna().argmax()), settings.id)}: the ID is empty.")
        remedy = f"Set {self.key}.id to the column with the samples' IDs."
        refuse_few_matches(theirs.unique().tolist(), samples.ids.tolist(), 0.5, self.table.name, remedy)
        self.rows = samples.ids.get_indexer(theirs)
        self.strays: list[str] = theirs[self.rows < 0].unique().tolist()
        self.times = follow_up.clock.read(self.table, settings.time, self.rows, settings.recorded_in)
        if settings.feature_column:
            self._gather_long_rows(settings.feature_column)
        self.exits = follow_up.exits[self.rows]

    def marker_names(self) -> tuple[list[str], list[str]]:
        """The markers, and the columns that are none because they hold text."""
        if self.settings.feature_column:
            return self._names.dropna().unique().tolist(), []
        own = {self.table.find(self.settings.id), self.table.find(self.settings.time)}
        numeric = {column: self.table.is_numeric(column) for column in self.table.columns if column not in own}
        if not any(numeric.values()):
            raise InputError(f"{self.table.name} has no numeric column beside the ID and the time.")
        long = long_layout(self.table, self.settings.id, self.settings.time)
        if long:
            of_names, of_values = long
            raise InputError(
                f"{self.table.name} seems to hold several markers in its column {of_values!r}. If so, set "
                f"feature_column to {of_names!r} and value_column to {of_values!r}. If not, name the markers in the "
                "analysis's features."
            )
        return [name for name in numeric if numeric[name]], [name for name in numeric if not numeric[name]]

    def _gather_long_rows(self, column: str) -> None:
        """Let the rows of one sample and time be one visit. A marker that is there twice opens a second visit."""
        self._names = self.table.ids(column)
        rows = pd.DataFrame({"sample": self.rows, "time": self.times, "name": self._names})
        rows["again"] = rows.groupby(["sample", "time", "name"], dropna=False).cumcount()
        self._visit = rows.groupby(["sample", "time", "again"], dropna=False).ngroup().to_numpy()
        first = np.unique(self._visit, return_index=True)[1]
        self.rows = self.rows[first]
        self.times = self.times[first]

    def _long_values(self, column: str, names: Sequence[str]) -> pd.DataFrame:
        failed = self.table.failed_quality_control(self.settings.id, str(self.settings.feature_column))
        values = self.table.numbers(column).mask(failed)
        known = pd.Index(self._names.dropna().unique())
        unnamed = values.notna() & self._names.isna()
        if unnamed.any():
            place = self.table.place(int(unnamed.argmax()), self.settings.feature_column)
            raise InputError(f"{place}: the marker's name is empty.")
        remedy = "Name fewer markers in the analysis's features."
        limits.enforce(self.table.name, "visits × markers", len(self.rows) * len(names), limits.TABLE_CELLS, remedy)
        found = known[find_names(names, known, self.table.name)].unique()
        cells = np.full((len(self.rows), len(found)), np.nan)
        marker = found.get_indexer(self._names)
        cells[self._visit[marker >= 0], marker[marker >= 0]] = values[marker >= 0]
        return pd.DataFrame(cells, columns=found)

    def values(self, names: Sequence[str]) -> pd.DataFrame:
        if self.settings.value_column:
            return self._long_values(self.settings.value_column, names)
        problems = Problems()
        columns = {}
        for name in names:
            with problems.collect():
                columns[self.table.find(name)] = self.table.numbers(name)
        problems.raise_if_any()
        return pd.DataFrame(columns)

    def measured(self, values: pd.DataFrame, at_exit: bool) -> Mask:
        """Which samples have any of these values before their follow-up ends, or with `at_exit` also then."""
        early = np.isfinite(self.times) & ~later(self.times, self.exits) if at_exit else later(self.exits, self.times)
        useful = (self.rows >= 0) & early & values.notna().any(axis=1).to_numpy()
        return np.bincount(self.rows[useful], minlength=len(self.ids)) > 0

    def cleaned(self, values: pd.DataFrame, eligible: Mask, kept: Mask) -> tuple[pd.DataFrame, list[str]]:
        """The kept samples' values, indexed by sample and time, and notes on the eligible samples' visits."""
        ours = (self.rows >= 0) & eligible[self.rows]
        undated = ours & np.isnan(self.times)
        late = ours & later(self.times, self.exits)
        used = ours & kept[self.rows] & ~undated & ~late & values.notna().any(axis=1).to_numpy()
        times = merge_near_ties(self.times[used]) if used.any() else self.times[used]
        index = pd.MultiIndex.from_arrays([self.ids[self.rows[used]], times], names=[VISIT_ID, VISIT_TIME])
        values = values[used].set_axis(index)
        refuse_outside_domain(self.settings.transform, values.min(), self.table.name, self.key)
        # The mean, unlike the last row, does not depend on the file's order.
        visits = values.groupby(level=[0, 1]).mean()
        averaged = values.count().sum() - visits.count().sum()
        counts = {
            "visit(s) after the end of follow-up were dropped": late.sum(),
            "visit(s) without a time were dropped": undated.sum(),
            "value(s) were averaged with another of the same sample and time": averaged,
        }
        notes = [f"{self.table.name}: {count} {what}." for what, count in counts.items() if count]
        notes += [f"{name}: {note}" for name, note in zip(values, code_notes(values, self.key), strict=True) if note]
        cells = transformed(visits.to_numpy().T, self.settings.transform).T
        return pd.DataFrame(cells, visits.index, visits.columns), [*self.table.notes, *notes]
