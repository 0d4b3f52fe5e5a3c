"""A table with a row for each sample and interval (start, stop], read as the follow-up of people."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from survcore.arrays import Mask
from survcore.cohort.clinical.derived import Learned
from survcore.cohort.clinical.samples import SampleTable
from survcore.cohort.clinical.variables import factor, variable
from survcore.cohort.endpoints.clock import Clock, later
from survcore.cohort.endpoints.status import Code, decode
from survcore.cohort.endpoints.time_columns import first_filled
from survcore.estimators.intervals import Intervals
from survcore.study.endpoints import Endpoint
from survcore.study.wording import spelling


class StartStop:
    """Faults are refused only among the samples of `rows`."""

    def __init__(self, table: SampleTable, endpoint: Endpoint, meanings: Mapping[Code, str | None], rows: Mask) -> None:
        assert endpoint.interval_start
        self._endpoint = endpoint
        self._column = endpoint.interval_start
        self._ids = table.ids
        self._rows, self._person = table.by_row(self._column)
        clock = Clock(self._rows, endpoint)
        start = clock.read(self._rows, self._column)
        stop = first_filled({name: clock.read(self._rows, name) for name in endpoint.time}, len(start))
        self._intervals = Intervals(self._person, start, stop)
        self.entry = start[self._intervals.first]
        self.untimed = self._anyone(np.isnan(start) | np.isnan(stop))

        judged = (rows & ~self.untimed)[self._person]
        event = decode(self._rows, endpoint.status, meanings, judged).isin(endpoint.cause_names).to_numpy()
        for wrong, problem, remedy in self._intervals.faults(event):
            self._rows.refuse(wrong & judged, self._column, problem, remedy)

    def of_people(self, table: SampleTable, variables: Collection[str] = ()) -> SampleTable:
        """The table with each sample's outcome from its last row, and these variables from its first."""
        first = self._recorded([self._column, *(name for name in variables if not self._is_summary(name))])
        last = self._recorded([*self._endpoint.time, *self._endpoint.status])
        table = table.with_chosen_rows(self._column, self._rows, self._intervals.first, first)
        table = table.with_chosen_rows(self._column, self._rows, self._intervals.last, last)
        # An expression may test for a level that no first row has.
        tested = self._rows.derived.learned([*variables, *self._endpoint.status]).levels
        given = table.derived.given
        return table.learning(replace(given, levels={name: [] for name in tested} | given.levels))

    def changing(self, people: SampleTable, name: str, rows: Mask, *, as_factor: bool) -> pd.Series | None:
        """A variable's value in each interval, if it differs within any sample of `rows`. A later gap is no change."""
        if self._is_summary(name):
            return None
        table = self._rows.learning(Learned(people.derived.learned([name]).constants))
        table.derived.refuse_faults([name], rows[self._person])
        values = (factor if as_factor else variable)(table, name, rows[self._person]).reset_index(drop=True)
        codes = pd.factorize(values)[0]
        differs = (codes >= 0) & (codes != codes[self._intervals.first][self._person])
        return values if (differs & rows[self._person]).any() else None

    def known(self, values: pd.Series, exits: np.ndarray) -> Mask:
        """Which samples have one of these values before their follow-up ends."""
        begun = later(np.minimum(self._intervals.stop, exits[self._person]), self._intervals.start)
        return self._anyone(begun & values.notna().to_numpy())

    def table(self, changing: Mapping[str, pd.Series], kept: Mask) -> pd.DataFrame:
        """By sample, the intervals that have a length, and what changes between them."""
        start = self._intervals.start
        stop = self._intervals.stop
        frame = pd.DataFrame({"start": start, "stop": stop, **changing}).set_axis(self._ids[self._person])
        order = np.lexsort((start, self._person))
        return frame.iloc[order[(kept[self._person] & later(stop, start))[order]]]

    def note(self, kept: Mask) -> str:
        gaps = np.count_nonzero(self._anyone(self._intervals.after_gap) & kept)
        rows = f"{kept[self._person].sum():,} start–stop rows make up the follow-up of {kept.sum():,} samples"
        return f"{rows}. {gaps:,} of them have a gap, in which they are not at risk." if gaps else f"{rows}."

    def _anyone(self, rows: Mask) -> Mask:
        return np.bincount(self._person, rows, len(self._ids)) > 0

    def _recorded(self, variables: Iterable[str]) -> list[str]:
        settings = self._rows.settings
        return [settings.column_of(name) for name in settings.variables_behind(variables)]

    def _is_summary(self, name: str) -> bool:
        """Whether the study says how to combine a sample's rows of it."""
        settings = self._rows.settings
        summarised = [*settings.summarise, *(each.prefix + own for each in settings.join for own in each.summarise)]
        return not set(map(spelling, summarised)).isdisjoint(map(spelling, self._recorded([name])))
