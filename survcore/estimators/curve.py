"""One Aalen-Johansen curve: its values at any times, and where it cannot be trusted."""

from collections.abc import Hashable, Sequence
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from survcore.errors import InputError
from survcore.estimators.grouping import too_few_clusters
from survcore.estimators.jackknife import EventCounts, standard_errors
from survcore.estimators.outcome import TIE_TOLERANCE, Outcome
from survcore.estimators.sample import Sample
from survcore.estimators.subcohort import Subcohort
from survcore.estimators.wald import Z_95

FEW_AT_RISK = 10
LONGEST_THIN_SHARE = 0.1


def just_after(times: ArrayLike) -> NDArray[np.float64]:
    """The largest times that count as tied with these."""
    return np.asarray(times, float) + TIE_TOLERANCE * np.abs(times)


def just_before(times: ArrayLike) -> NDArray[np.float64]:
    return -just_after(np.negative(times))


def with_horizons(events: NDArray[np.float64], horizons: NDArray[np.float64]) -> NDArray[np.float64]:
    """The event times and the sorted horizons; a horizon stands for an event time that is tied with it."""
    tied = np.searchsorted(horizons, just_after(events), "right") > np.searchsorted(horizons, just_before(events))
    return np.union1d(events[~tied], horizons)


class Curve:
    """The estimate for one set of samples, each of which is at risk at some time."""

    def __init__(
        self,
        outcome: Outcome,
        weights: NDArray | None = None,
        cluster: NDArray | None = None,
        subcohort: Subcohort | None = None,
    ) -> None:
        if not outcome.causes:
            raise InputError("Every sample is censored and no cause is named. Give the outcome its `causes`.")
        self.causes = outcome.causes
        self.subcohort = subcohort
        self._withheld = outcome.withheld
        entry = np.full(len(outcome), -np.inf) if outcome.entry is None else outcome.entry
        self.entries = np.sort(entry)
        self.exits = np.sort(outcome.time)
        sizes = np.ones(len(outcome)) if weights is None else weights
        self.counts = EventCounts(entry, outcome.time, outcome.codes, sizes, len(self.causes))
        self.cluster = cluster
        self.has_errors = cluster is None or not too_few_clusters(cluster)
        # Once everyone at risk has had an event, those who enter later can no longer move the curve.
        emptied = (self.counts.surviving == 0) & (self.counts.times <= self.entries[-1])
        self.withheld_from = self.counts.times[emptied].min(initial=np.inf)
        if outcome.withheld:
            self.withheld_from = -np.inf

    @classmethod
    def of(cls, sample: Sample) -> Self:
        return cls(sample.outcome, sample.weights, sample.units, sample.subcohort)

    def at_risk(self, times: NDArray[np.float64]) -> NDArray[np.intp]:
        before = just_before(times)
        return np.searchsorted(self.entries, before) - np.searchsorted(self.exits, before)

    def at(self, times: NDArray[np.float64], causes: Sequence[Hashable] | None = None) -> pd.DataFrame:
        """A row for each cause and time, with the columns that `aalen_johansen` describes."""
        step = np.searchsorted(self.counts.times, just_after(times), "right")
        note, unknown = self.notes(times)
        blank = np.where(unknown, np.nan, 0.0)  # added to a column, it blanks the unknown times
        tables = []
        for cause in causes or self.causes:
            column = self.causes.index(cause)
            cif = self.counts.cif[step, column] + blank
            se = standard_errors(self.counts, column, self.cluster, self.subcohort)[step]
            se += blank if self.has_errors else np.nan
            low, high = np.where(np.isnan(se), np.nan, cloglog_interval(cif, se))
            estimates = {"cif": cif, "se": se, "ci_low": low, "ci_high": high}
            context = {"event_free": self.counts.event_free[step] + blank, "at_risk": self.at_risk(times), "note": note}
            tables.append(pd.DataFrame({"cause": [cause] * len(times), "time": times, **estimates, **context}))
        return pd.concat(tables, ignore_index=True)

    def notes(
        self, times: NDArray[np.float64], end: float | None = None
    ) -> tuple[NDArray[np.object_], NDArray[np.bool_]]:
        """For each time: any doubt about the curve there, and whether it is unknown. `end` is that of follow-up."""
        end = self.exits[-1] if end is None else end
        note = np.full(len(times), "", object)
        unknown = np.zeros(len(times), bool)
        note[:] = self.thin_beginning() if self.has_errors else "These samples lie in too few clusters for an interval."
        for where, reason in (
            (just_after(times) >= self.withheld_from, self.withholding()),
            (just_after(times) < self.entries[0], f"Nobody enters before {self.entries[0]:g}."),
            (times > just_after(end), f"Follow-up ends at {end:g}."),
        ):
            note[where] = reason
            unknown |= where
        return note, unknown

    def withholding(self) -> str:
        """Why the curve is withheld, in part or whole; empty if it is not."""
        if self.withheld_from == np.inf:
            return ""
        return self._withheld or (
            f"Event-free survival reaches zero at {self.withheld_from:g}, before others enter, so the curve is "
            f"withheld from there on. {self._advice(self.withheld_from)}"
        )

    def thin_beginning(self) -> str:
        """A caution if, before the risk set fills, an event or a long stretch of time has very few at risk."""
        if self.entries[0] == self.entries[-1]:
            return ""
        edges, present = self._present_after_edges()
        peak = int(present.argmax())
        thin = np.flatnonzero(present[:peak] < min(FEW_AT_RISK, present[peak] / 2))
        lasts = (edges[thin + 1] - edges[thin]).sum() > LONGEST_THIN_SHARE * (edges[-1] - edges[0])
        if not lasts and not np.isin(edges[thin + 1], self.counts.times).any():
            return ""
        return (
            f"Fewer than {FEW_AT_RISK} are at risk at times before {edges[thin[-1] + 1]:g}, which makes the whole "
            f"curve unstable. {self._advice(edges[thin[-1] + 1])}"
        )

    def _advice(self, earliest: float) -> str:
        edges, present = self._present_after_edges()
        present = present[edges >= earliest]
        edges = edges[edges >= earliest]
        start = edges[np.argmax(present >= np.minimum(FEW_AT_RISK, present.max()))]
        return f"Set `start` to {start:g} or later, to describe those who are event-free then."

    def _present_after_edges(self) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
        """The times at which the risk set changes, and its size just after each."""
        edges = np.union1d(self.entries, self.exits)
        return edges, np.searchsorted(self.entries, edges, "right") - np.searchsorted(self.exits, edges, "right")


def cloglog_interval(
    cif: NDArray[np.float64], se: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The 95% interval that is symmetric in log(-log(1 - cif)). At 0 and 1 it is the estimate itself."""
    inside = (cif > 0) & (cif < 1)
    safe = np.where(inside, cif, 0.5)
    hazard = -np.log1p(-safe)
    spread = np.exp(np.minimum(Z_95 * se / ((1 - safe) * hazard), 100))
    return np.where(inside, -np.expm1(-hazard / spread), cif), np.where(inside, -np.expm1(-hazard * spread), cif)
