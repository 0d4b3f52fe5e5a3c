"""Follow-up cut into stretches (entry, time], within each of which nothing changes and nobody is out of sight.

A value holds strictly after its time, so what happens on the day of an event never explains that event.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from survcore.arrays import Codes, Floats
from survcore.errors import InputError
from survcore.estimators.outcome import Outcome, merged_times, moment
from survcore.estimators.sample import Sample, aligned
from survcore.estimators.subcohort import cohort_sd
from survcore.estimators.visits import numeric_columns, whose_and_when


@dataclass(frozen=True)
class TimeVarying:
    """Covariates that change: these columns of `visits`, and a 0/1 variable for each column of `onsets`."""

    visits: pd.DataFrame | None = None
    covariates: Sequence[Hashable] = ()
    id: Hashable = "sample"
    time: Hashable = "time"
    onsets: pd.DataFrame = field(default_factory=pd.DataFrame)  # a row for each of the outcome's; NaN is never

    @classmethod
    def of(cls, outcome: Outcome, time_varying: pd.DataFrame | None, onsets: Any) -> Self:
        """From the library's keywords."""
        names = [] if time_varying is None else [name for name in time_varying if name not in ("sample", "time")]
        times = aligned(outcome, onsets, "onsets")
        for name, values in times.items():
            if values.dtype.kind not in "iuf":
                raise InputError(f"onsets: {name!r} is not numeric. Give times like the outcome's, and NaN for never.")
        return cls(time_varying, names, onsets=times)

    @property
    def names(self) -> list[Hashable]:
        return [*self.covariates, *self.onsets]


def stretched(sample: Sample, varying: TimeVarying | None = None) -> Sample:
    """The sample itself, if nothing changes and its follow-up has no gaps."""
    varying = varying or TimeVarying()
    if varying.visits is None and not varying.names and sample.outcome.gaps is None:
        return sample
    return Stretches(sample, varying).sample


class Stretches:
    """`sample` has a row for each stretch in which every covariate has a value. `subjects` has one for each subject."""

    def __init__(self, subjects: Sample, varying: TimeVarying) -> None:
        outcome = subjects.outcome
        self._index = outcome.index
        self._design_weights = subjects.design_weights
        self._visits = pd.DataFrame() if varying.visits is None else varying.visits
        visitor = np.zeros(0, int)
        visited = np.zeros(0)
        if varying.visits is not None:
            visitor, visited = whose_and_when(outcome.index, varying.visits, varying.id, varying.time)
        onsets = pd.DataFrame(index=outcome.index) if varying.onsets.empty else varying.onsets.iloc[subjects.subject]
        absentee, left, returned = _gaps(outcome)
        entry = _entries(outcome, at_first_visit=varying.visits is not None)
        exits, entry, visited, begun, left, returned = merged_times(
            outcome.time, entry, visited, onsets.to_numpy(float, na_value=np.nan).ravel(), left, returned
        )
        self._keep_visits_before(exits, visitor, visited)

        # Follow-up is cut at each visit, each onset, and both ends of each gap.
        onset_owner = np.repeat(np.arange(len(outcome)), onsets.shape[1])
        whose_cut = np.concatenate([self._visitor, onset_owner, absentee, absentee])
        cut_times = np.concatenate([self._visited, begun, left, returned])
        subject, begin, end = _cut(entry, exits, whose_cut, cut_times)

        # A stretch counts if its subject is in sight, and has a value of every covariate.
        gap = _latest(absentee, left, subject, begin)
        is_absent = begin < np.append(returned, -np.inf)[gap]  # a `gap` of -1, for none, finds the -inf
        latest = _latest(self._visitor, self._visited, subject, begin)
        changing = self._carried_forward(self._measured(varying.covariates)).reindex(latest)
        kept = ~is_absent
        if varying.visits is not None:
            kept &= (latest >= 0) & changing.notna().all(axis=1).to_numpy()
            _refuse_no_stretch(kept, varying)
        for name, times in zip(onsets, begun.reshape(onsets.shape).T, strict=True):
            has_begun = times[subject] <= begin
            changing.insert(changing.shape[1], name, has_begun.astype(float), allow_duplicates=True)

        self._latest = latest[kept]
        self._fitted = np.isin(self._visitor, subject[kept])
        rows = _as_rows(subjects, subject[kept], begin[kept], end[kept], exits)
        covariates = pd.concat([rows.covariates, changing[kept].set_axis(rows.outcome.index)], axis=1)
        self.sample = replace(rows, covariates=covariates, varying=tuple(varying.names), interrupted=bool(len(left)))

    def _keep_visits_before(self, exits: Floats, visitor: Codes, visited: Floats) -> None:
        """In order of subject and time. A `visitor` of -1 is none of the subjects."""
        used = np.flatnonzero((visitor >= 0) & (visited < exits[visitor]))
        self._used = used[np.lexsort((visited[used], visitor[used]))]
        self._visitor = visitor[self._used]
        self._visited = visited[self._used]

    def carried(self, markers: Sequence[Hashable]) -> tuple[Floats, Floats]:
        """Each marker's last value at the start of each stretch, and the SD of its measurements."""
        measured = self._measured(markers, factors=False)
        weights = None if self._design_weights is None else self._design_weights[self._visitor[self._fitted]]
        values = self._carried_forward(measured).to_numpy(float)[self._latest]
        return values, cohort_sd(measured[self._fitted].to_numpy(), weights)

    def count_subjects(self, values: Floats) -> NDArray[np.int64]:
        """How many subjects have a value, in each column of `carried`. One with any has one in its last stretch."""
        is_last = np.append(np.diff(self.sample.subject) != 0, True)
        return (~np.isnan(values[is_last])).sum(axis=0)

    def _measured(self, names: Sequence[Hashable], *, factors: bool = True) -> pd.DataFrame:
        """These columns of the visits that are in use. Anything that is not a number is a factor."""
        visits = self._visits
        is_factor = [factors and name in visits and visits[name].dtype.kind not in "biuf" for name in names]
        numeric = [name for name, factor in zip(names, is_factor, strict=True) if not factor]
        values = pd.DataFrame(numeric_columns(visits, numeric)[self._used], columns=numeric)
        for place in np.flatnonzero(is_factor).tolist():
            values.insert(place, names[place], visits[names[place]].astype("category").array[self._used])
        self._refuse_two_values(values, names)
        return values

    def _refuse_two_values(self, values: pd.DataFrame, names: Sequence[Hashable]) -> None:
        """Rows of one subject and time may repeat a value, or fill each other's gaps, but must not disagree."""
        is_new_visit = (np.diff(self._visitor, prepend=-1) != 0) | (np.diff(self._visited, prepend=np.nan) != 0)
        if is_new_visit.all():
            return
        clashes = np.argwhere(values.groupby(np.cumsum(is_new_visit)).nunique().to_numpy() > 1)
        if len(clashes):
            visit, column = clashes[0]
            row = np.flatnonzero(is_new_visit)[visit]
            raise InputError(
                f"Sample {self._index[self._visitor[row]]} has two values of {names[column]!r} at time "
                f"{self._visited[row]:g}. Keep one, or average them."
            )

    def _carried_forward(self, values: pd.DataFrame) -> pd.DataFrame:
        return values.groupby(self._visitor).ffill() if values.shape[1] else values


def _refuse_no_stretch(kept: NDArray[np.bool_], varying: TimeVarying) -> None:
    if not kept.any():
        raise InputError(
            f"No sample has a value from before its exit. Check that {varying.id!r} holds the outcome's sample "
            f"IDs, and that {varying.time!r} has the outcome's origin and unit."
        )


def _as_rows(subjects: Sample, subject: Codes, begin: Floats, end: Floats, exits: Floats) -> Sample:
    """A copy of its subject's row for each stretch. Only the one that ends at the exit keeps the event."""
    rows = subjects.take(subject)
    outcome = rows.outcome
    outcome.entry = begin
    outcome.time = end
    outcome.gaps = None
    outcome.codes = np.where(end == exits[subject], outcome.codes, 0)
    return rows


def _entries(outcome: Outcome, *, at_first_visit: bool) -> Floats:
    """Without delayed entry, follow-up opens at 0, or a moment before if that lets an event at 0 count."""
    if outcome.entry is not None:
        return outcome.entry
    if at_first_visit:
        return np.full(len(outcome), -np.inf)
    return np.full(len(outcome), 0.0 if outcome.time.min() > 0 else -moment(outcome.time))


def _gaps(outcome: Outcome) -> tuple[Codes, Floats, Floats]:
    """In order: whose each gap is, and when it begins and ends."""
    if outcome.gaps is None:
        return np.zeros(0, int), np.zeros(0), np.zeros(0)
    subject = outcome.index.get_indexer(outcome.gaps.index)
    begin, end = outcome.gaps[["from", "to"]].to_numpy(float).T
    order = np.lexsort((begin, subject))
    order = order[subject[order] >= 0]
    return subject[order], begin[order], end[order]


def _cut(entry: Floats, exits: Floats, subject: Codes, when: Floats) -> tuple[Codes, Floats, Floats]:
    """The subject, beginning and end of each stretch, once the subjects' follow-up is cut at these times."""
    inside = (entry[subject] < when) & (when < exits[subject])
    subject = np.concatenate([np.arange(len(entry)), subject[inside]])
    begin = np.concatenate([entry, when[inside]])
    order = np.lexsort((begin, subject))
    subject = subject[order]
    begin = begin[order]
    last = np.append(np.diff(subject) != 0, True)
    end = np.where(last, exits[subject], np.roll(begin, -1))
    return subject[begin < end], begin[begin < end], end[begin < end]


def _latest(owner: Codes, times: Floats, subject: Codes, when: Floats) -> Codes:
    """Among sorted (`owner`, `times`): the place of each subject's last that is not after `when`, or -1."""
    rank = np.unique(np.concatenate([times, when]), return_inverse=True)[1]
    key = np.concatenate([owner, subject]) * len(rank) + rank
    place = np.searchsorted(key[: len(times)], key[len(times) :], "right") - 1
    return np.where(np.append(owner, -1)[place] == subject, place, -1)
