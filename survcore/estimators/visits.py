"""Follow-up cut at each visit, so that time-varying values are constant within a stretch."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from survcore.errors import InputError
from survcore.estimators.outcome import merge_near_ties
from survcore.estimators.sample import Sample
from survcore.estimators.wald import Floats


def refuse_fine_gray(model: str) -> None:
    if model == "fine_gray":
        raise InputError(
            "fine_gray cannot use values measured during follow-up: its risk sets keep samples after a competing "
            "event, when such a value no longer exists. Use cause_specific."
        )


class Stretches:
    """`sample` has a row for each stretch (visit, next visit] in which all of `covariates` have a value."""

    def __init__(
        self,
        subjects: Sample,
        visits: pd.DataFrame,
        id: Hashable,
        time: Hashable,
        covariates: Sequence[Hashable],
    ) -> None:
        self._visits, outcome = visits, subjects.outcome
        subject, when = whose_and_when(outcome.index, visits, id, time)
        entry = np.full(len(outcome), -np.inf) if outcome.entry is None else outcome.entry
        exits, entry, when = merged_times(outcome.time, entry, when)
        used = np.flatnonzero((subject >= 0) & (when < exits[subject]))
        self._used = used = used[np.lexsort((when[used], subject[used]))]
        subject, when = subject[used], when[used]
        self._subject, self._when, self._index = subject, when, outcome.index

        last = np.append(np.diff(subject) != 0, True)[: len(used)]
        begin, end = np.maximum(when, entry[subject]), np.where(last, exits[subject], np.roll(when, -1))
        varying = self._carry(self._measured(covariates))
        self._kept = kept = np.flatnonzero((begin < end) & ~np.isnan(varying).any(axis=1))
        if not len(kept):
            raise InputError(
                f"No sample has a value from before its exit. Check that {id!r} holds the outcome's sample IDs, "
                f"and that {time!r} has the outcome's origin and unit."
            )
        rows = subjects.take(subject[kept])
        split = rows.outcome
        split.entry, split.time, split.codes = begin[kept], end[kept], np.where(last[kept], split.codes, 0)
        added = pd.DataFrame(varying[kept], index=split.index, columns=list(covariates))
        self.sample = replace(rows, covariates=pd.concat([rows.covariates, added], axis=1))

    def carried(self, markers: Sequence[Hashable]) -> tuple[Floats, Floats]:
        """Each marker's last value at the start of each stretch, and the SD of its measurements."""
        measured = self._measured(markers)
        fitted = np.isin(self._subject, self._subject[self._kept])
        return self._carry(measured)[self._kept], pd.DataFrame(measured[fitted]).std().to_numpy()

    def count_subjects(self, values: Floats) -> NDArray[np.int64]:
        """For each column of `carried`. A subject with any value has one in its last stretch."""
        return (~np.isnan(values[np.append(np.diff(self.sample.subject) != 0, True)])).sum(axis=0)

    def _measured(self, markers: Sequence[Hashable]) -> Floats:
        values = numeric_columns(self._visits, markers)[self._used]
        moment = np.cumsum(np.append(True, (np.diff(self._subject) != 0) | (np.diff(self._when) != 0)))[: len(values)]
        if len(values) and moment[-1] < len(values):
            together = pd.DataFrame(values).groupby(moment)
            clash = np.argwhere(values < together.transform("max").to_numpy())
            if len(clash):
                row, column = clash[0]
                raise InputError(
                    f"Sample {self._index[self._subject[row]]} has two values of {markers[column]!r} at time "
                    f"{self._when[row]:g}. Keep one, or average them."
                )
        return values

    def _carry(self, values: Floats) -> Floats:
        return pd.DataFrame(values).groupby(self._subject).ffill().to_numpy(float)


def numeric_columns(visits: pd.DataFrame, markers: Sequence[Hashable]) -> Floats:
    for name in markers:
        if name not in visits or visits[name].dtype.kind not in "biuf":
            raise InputError(f"The visits have no numeric column {name!r}. Convert it, or leave it out.")
    return visits[list(markers)].to_numpy(float, na_value=np.nan)


def whose_and_when(samples: pd.Index, visits: pd.DataFrame, id: Hashable, time: Hashable) -> tuple[NDArray, Floats]:
    for name in (id, time):
        if name not in visits:
            raise InputError(f"The visits have no column {name!r}. Name their columns with id= and time=.")
    if samples.has_duplicates:
        raise InputError(f"The outcome has sample {samples[samples.duplicated()][0]} twice. Keep one.")
    numeric = visits[time].dtype.kind in "iuf"
    when = visits[time].to_numpy(float, na_value=np.nan) if numeric else np.full(len(visits), np.nan)
    if not np.isfinite(when).all():
        first = visits.iloc[int(np.isfinite(when).argmin())]
        raise InputError(
            f"A visit of sample {first[id]} has {time!r} = {first[time]}. Give every visit a numeric time."
        )
    return samples.get_indexer(visits[id]), when


def merged_times(*times: Floats) -> list[Floats]:
    together = np.concatenate(times)
    finite = np.isfinite(together)
    together[finite] = merge_near_ties(together[finite])
    return np.split(together, np.cumsum([len(part) for part in times[:-1]]))
