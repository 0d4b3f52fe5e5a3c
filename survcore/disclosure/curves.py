"""Curves at round times, with no step of fewer than `min_count` events."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from survcore.analyses.round_steps import round_step
from survcore.arrays import Floats
from survcore.estimators.grouping import EVERYONE

MOST_TIMES = 30
HEIGHTS = ("cif", "probability", "event_free")
_GROUPS = ["group", "name", "state"]  # curves that differ only in these share their times
_SLICES = ["endpoint", "feature", "model", "cohort", "predictors", "target", "method", "landmark", "cause"]
_OF_ALL_CAUSES = ["event_free", "event_free_low", "event_free_high"]
_VALUES = [*HEIGHTS, *_OF_ALL_CAUSES[1:], "se", "ci_low", "ci_high", "at_risk"]


@dataclass
class TimeGrid:
    """The times at which an analysis's curves may be shown."""

    times: Floats  # the horizons first, so that they are the last to be withheld
    min_count: int
    weighted: bool
    by_cause: dict[str, Floats]  # those that are safe in `incidence`
    followed: dict[str, float] = field(default_factory=dict)  # until when each of its groups is known to be followed

    @classmethod
    def up_to(cls, end: float, horizons: Sequence[float], min_count: int, weighted: bool) -> "TimeGrid":
        others = np.setdiff1d(_round_times(end), horizons)
        return cls(np.r_[sorted(horizons), others], min_count, weighted, {})

    @classmethod
    def of(cls, incidence: pd.DataFrame, horizons: Sequence[float], min_count: int, weighted: bool) -> "TimeGrid":
        grid = cls.up_to(incidence["time"].max(), horizons, min_count, weighted)
        for cause, curves in incidence.groupby("cause"):
            # Everyone's times come first, so that two analyses of the same people choose among the same.
            grid.by_cause[str(cause)] = grid._safe(curves, grid._safe_in_total(curves))
        return grid

    def allowed(self, cause: Any) -> Floats:
        """Other curves keep to the times of `incidence`, or a difference of two tables could show a few events."""
        if cause in self.by_cause:
            return self.by_cause[cause]
        return np.array([time for time in self.times if all(time in safe for safe in self.by_cause.values())])

    def applied(self, table: pd.DataFrame) -> pd.DataFrame:
        """A row for each curve and time, which is empty where it is withheld."""
        if "endpoint" in table:  # an atlas has no `incidence`
            endpoints = (self._of_first_feature(rows)._applied(rows) for rows in _split(table, ["endpoint"]))
            return pd.concat([table[:0], *endpoints], ignore_index=True)
        return self._applied(table)

    def _of_first_feature(self, rows: pd.DataFrame) -> "TimeGrid":
        """Each feature divides the endpoint's people anew, so all must keep to times that are safe in total."""
        first = rows[rows["feature"] == rows["feature"].iloc[0]]
        by_cause = {str(cause): self._safe_in_total(curves) for cause, curves in first.groupby("cause")}
        return replace(self, by_cause=by_cause)

    def _applied(self, table: pd.DataFrame) -> pd.DataFrame:
        shown = []
        in_order = np.sort(self.times)
        for_all_causes = self.allowed(None)
        for curves in _split(table, _SLICES):
            cause = curves["cause"].iloc[0] if "cause" in curves else None
            safe = self._safe(curves, self.times if "state" in curves else self.allowed(cause))
            rows = pd.concat([_at_times(curve, in_order, self._end(curve)) for curve in _split(curves, _GROUPS)])
            rows = blanked(rows, ~rows["time"].isin(safe), _VALUES)
            shown.append(blanked(rows, ~rows["time"].isin(for_all_causes), _OF_ALL_CAUSES))
        return pd.concat(shown or [table[:0]], ignore_index=True)

    def _end(self, curve: pd.DataFrame) -> float:
        """The last row of a group of `incidence` is at an event. Its curve stays level while it is followed."""
        last = curve["time"].max()
        if "at_risk" not in curve or not set(_SLICES) & set(curve) <= {"cause"}:
            return last
        return max(last, self.followed.get(curve["group"].iloc[0], last))

    def _safe(self, curves: pd.DataFrame, times: Floats) -> Floats:
        """The times between which every group has no event or enough, since a total would give a hidden one away."""
        events = np.array([self._events_by(curve, times) for curve in _split(curves, _GROUPS)])
        return self._far_apart(events.T, times)

    def _safe_in_total(self, curves: pd.DataFrame) -> Floats:
        everyone = curves[curves["group"] == EVERYONE]
        parts = _split(everyone if len(everyone) else curves, _GROUPS)
        events = np.sum([self._events_by(curve, self.times) for curve in parts], axis=0)
        return self._far_apart(events[:, None], self.times)

    def _far_apart(self, events: Floats, times: Floats) -> Floats:
        """The times at which each group's `events` (time × group) differ by 0 or enough from those kept before."""
        origin = np.zeros((1, events.shape[1]))
        kept: list[int] = []
        for place in range(len(times)):
            between = np.abs(np.vstack([origin, events[kept]]) - events[place])
            if ((between == 0) | (between >= self.min_count)).all():
                kept.append(place)
        return times[kept]

    def _events_by(self, curve: pd.DataFrame, times: Floats) -> Floats:
        """A lower bound on the number of events by each time.

        A step is at least one event, and without weights at least its height × the number at risk.
        """
        height = next(name for name in HEIGHTS if name in curve)
        curve = curve.dropna(subset=height).sort_values("time", kind="stable")
        heights = curve[height].to_numpy(float)
        start = {"cif": 0.0, "event_free": 1.0}.get(height, heights[:1])
        steps = np.abs(np.diff(heights, prepend=start))
        events = (steps > 1e-12).astype(float)
        if "at_risk" in curve and not self.weighted:
            events = np.fmax(events, np.floor(steps * curve["at_risk"].to_numpy(float, na_value=0) + 1e-6))
        return np.r_[0, events.cumsum()][np.searchsorted(curve["time"], times, side="right")]


def blanked(table: pd.DataFrame, rows: pd.Series, columns: Sequence[str]) -> pd.DataFrame:
    if not rows.any():
        return table
    return table.assign(**{name: table[name].mask(rows.to_numpy()) for name in columns if name in table})


def _split(table: pd.DataFrame, keys: Sequence[str]) -> Iterator[pd.DataFrame]:
    present = [key for key in keys if key in table]
    if present:
        yield from (rows for _, rows in table.groupby(present, dropna=False, sort=False))
    elif len(table):
        yield table


def _round_times(end: float) -> Floats:
    if not end > 0:
        return np.array([])
    step = round_step(end / MOST_TIMES)
    return np.round(step * np.arange(1, int(end // step) + 1), 12)


def _at_times(curve: pd.DataFrame, times: Floats, end: float) -> pd.DataFrame:
    """Its last row up to each of the times that lie within it."""
    curve = curve.sort_values("time", kind="stable")
    within = times[(times >= curve["time"].iloc[0]) & (times <= end)]
    rows = curve.iloc[np.searchsorted(curve["time"], within, side="right") - 1]
    # A height holds until the next step, but a number at risk does not.
    return blanked(rows, rows["time"] < within, ["at_risk"]).assign(time=within)
