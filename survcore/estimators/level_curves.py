"""Aalen-Johansen curves by level of many features at once. `Curve` gives one of them, with its interval."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from survcore.arrays import Floats
from survcore.estimators.curve import FEW_AT_RISK, just_after, just_before
from survcore.estimators.outcome import Outcome
from survcore.estimators.product_limit import ratio_or_zero

LEVELS = 3
UNKNOWN = LEVELS  # the code of a missing value


@dataclass(frozen=True)
class Levels:
    """Each feature's thirds, or its own values if it has no more than three. A level may be empty."""

    codes: NDArray[np.intp]  # features x samples
    sizes: NDArray[np.intp]  # features x levels
    highest: Floats  # likewise, each level's largest value
    cuts: Floats  # likewise, halfway from there to the next value, if there is one
    are_values: NDArray[np.bool_]  # for each feature

    @classmethod
    def of(cls, values: Floats) -> "Levels":
        """`values` is features x samples. The thirds are those of `quantile_codes`."""
        missing = np.isnan(values)
        ordered = np.sort(values, axis=1)  # with the missing ones last
        known = (~missing).sum(axis=1, keepdims=True)
        are_values = (ordered[:, 1:] > ordered[:, :-1]).sum(axis=1, keepdims=True) < LEVELS

        def at_rank(ranks: NDArray[np.intp]) -> Floats:
            return np.take_along_axis(ordered, ranks.clip(0, values.shape[1] - 1), axis=1)

        ends = [np.zeros_like(known)]  # how many lie in each level or below it
        for level in range(1, LEVELS):
            value = at_rank(np.where(are_values, ends[-1], level * known // LEVELS))
            below = (ordered < value).sum(axis=1, keepdims=True)
            up_to = (ordered <= value).sum(axis=1, keepdims=True)
            # Equal values go together, to the third that holds their middle rank.
            goes_down = are_values | ((below + up_to) * LEVELS < 2 * level * known)
            ends.append(np.maximum(np.where(goes_down, up_to, below), ends[-1]))
        bounds = np.hstack([*ends, known])
        highest = np.where(bounds[:, 1:] > 0, at_rank(bounds[:, 1:] - 1), -np.inf)
        cuts = np.where(bounds[:, 1:] < known, (highest + at_rank(bounds[:, 1:])) / 2, np.nan)
        codes = (values > highest[:, :1]).astype(np.intp) + (values > highest[:, 1:2])
        codes[missing] = UNKNOWN
        return cls(codes, np.diff(bounds, axis=1), highest, cuts, are_values[:, 0])


class _Ticks:
    """Some times, and how many of them each sample's exit and entry have reached."""

    def __init__(self, times: Floats, outcome: Outcome) -> None:
        self.count = len(times)
        self.exits = np.searchsorted(times, outcome.time, "right")
        self.entries = None if outcome.entry is None else np.searchsorted(times, outcome.entry, "right")


class LevelCurves:
    """The first of `times` is where follow-up begins. An incidence is missing once few remain to be followed."""

    def __init__(self, outcome: Outcome, weights: Floats | None, times: Floats) -> None:
        self._outcome = outcome
        self._weights = weights
        # The first tick has no event, so that every curve begins at zero.
        event_times = np.r_[-np.inf, np.unique(outcome.time[outcome.codes > 0])]
        self._events = _Ticks(event_times, outcome)
        self._steps = np.searchsorted(event_times, just_after(times), "right") - 1
        moments = np.r_[np.nextafter(just_after(times[:1]), np.inf), just_before(times[1:])]
        if outcome.entry is None:
            moments[0] = -np.inf
        self._moments = _Ticks(moments, outcome)

    def by(self, levels: Levels) -> tuple[Floats, NDArray[np.intp]]:
        """The incidence (features x levels x causes x times) and the numbers at risk (features x levels x times)."""
        outcome = self._outcome
        weights = self._weights
        ticks = self._events
        features = len(levels.codes)
        causes = len(outcome.causes)
        groups = levels.codes + (LEVELS + 1) * np.arange(features)[:, None]

        def sums(bins: NDArray[np.intp], count: int, values: Floats | None = None) -> NDArray:
            """Of the samples' values, or else their number: features x levels x bins."""
            repeated = None if values is None else np.tile(values, features)
            flat = np.bincount((groups * count + bins).ravel(), repeated, features * (LEVELS + 1) * count)
            return flat.reshape(features, LEVELS + 1, count)[:, :LEVELS]

        def from_then_on(reached: NDArray[np.intp], count: int, values: Floats | None = None) -> Floats:
            """The sums over the samples whose moment is at or after each tick."""
            by_last_tick = sums(reached, count + 1, values)[..., 1:]
            return by_last_tick[..., ::-1].cumsum(axis=-1)[..., ::-1]

        def present(at: _Ticks, values: Floats | None = None) -> Floats:
            waiting = 0 if at.entries is None else from_then_on(at.entries, at.count, values)
            return from_then_on(at.exits, at.count, values) - waiting

        bins = outcome.codes * ticks.count + ticks.exits - 1
        events = sums(bins, (causes + 1) * ticks.count, weights).reshape(features, LEVELS, causes + 1, -1)[:, :, 1:]
        hazards = ratio_or_zero(events, present(ticks, weights)[:, :, None])
        # F_k(t) = sum over s <= t of S(s-) h_k(s), where S(t) = product over s <= t of (1 - sum of h_k(s))
        event_free = (1 - hazards.sum(axis=2)).cumprod(axis=-1)
        hazards[..., 1:] *= event_free[:, :, None, :-1]
        cif = hazards.cumsum(axis=-1)[..., self._steps].clip(0, 1)

        followed = from_then_on(self._moments.exits, self._moments.count)
        unknown = followed < np.minimum(FEW_AT_RISK, 1 + levels.sizes // 5)[..., None]
        at_risk = followed
        if ticks.entries is not None:
            at_risk = present(self._moments)
            # Once everyone at risk has had an event, those who enter later can no longer move the curve.
            emptied = (event_free < 1e-12) & (from_then_on(ticks.entries, ticks.count) > 0)
            unknown |= np.logical_or.accumulate(emptied, axis=-1)[..., self._steps]
        return np.where(unknown[:, :, None], np.nan, cif), at_risk.astype(np.intp)
