"""Absolute risk of each sample, from fitted hazards."""

import warnings
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from survcore.estimators.accumulation import accumulate
from survcore.estimators.curve import just_after
from survcore.estimators.jackknife import running_sum
from survcore.estimators.outcome import Outcome

# Beyond this a risk is 0 or 1 in any case, and products of relative hazards would overflow.
LARGEST_LOG_HAZARD = 300.0


@dataclass(frozen=True)
class Hazard:
    """One fit's view of some samples: their linear predictors, and its baseline's jumps (stratum, time, hazard)."""

    linear_predictor: NDArray[np.float64]
    baseline: pd.DataFrame


def cause_specific_risk(
    outcome: Outcome,
    hazards: Mapping[Hashable, Hazard],
    cause: Hashable,
    horizons: ArrayLike,
    strata: NDArray[np.integer] | None = None,
) -> NDArray[np.float64]:
    """Samples x horizons: the probability of `cause` by then, given the hazards of all the causes that occur.

    `outcome` and the codes in `strata` are those of the fits. Past the follow-up of its stratum, a risk is missing.
    """
    return risk_until(np.where(outcome.at_risk, just_after(outcome.time), -np.inf), hazards, cause, horizons, strata)


def risk_until(
    ends: NDArray[np.float64],
    hazards: Mapping[Hashable, Hazard],
    cause: Hashable,
    horizons: ArrayLike,
    strata: NDArray[np.integer] | None,
) -> NDArray[np.float64]:
    """As `cause_specific_risk`, for any samples. A stratum is followed until the last of its samples' `ends`."""
    times = np.asarray(horizons, float)
    column = list(hazards).index(cause)
    risks = np.full((len(ends), len(times)), np.nan)
    for rows, relative, event_times, jumps in _by_stratum(list(hazards.values()), strata):
        followed = times <= ends[rows].max()
        risk = np.zeros(len(rows))
        cumulative_hazard = np.zeros(len(rows))
        first = 0
        for place in np.argsort(times)[: followed.sum()]:
            stop = int(np.searchsorted(event_times, just_after(times[place]), "right"))
            hazard = relative @ jumps[first:stop].sum(axis=0)
            gain = -np.expm1(-hazard) if len(hazards) == 1 else accumulate(relative, jumps[first:stop], column)
            risk += np.exp(-cumulative_hazard) * gain
            cumulative_hazard = cumulative_hazard + hazard
            first = stop
            risks[rows, place] = risk.clip(0, -np.expm1(-cumulative_hazard))
    return risks


class PastFollowUp(UserWarning):
    """Some risks are missing, because they would be extrapolated."""


def warn_of_short_strata(samples: int) -> None:
    if samples:
        message = f"{samples:,} sample(s) have no risk at some horizon, which is past the follow-up of their stratum."
        warnings.warn(message, PastFollowUp, stacklevel=3)


def fine_gray_risk(
    outcome: Outcome, hazard: Hazard, horizons: ArrayLike, strata: NDArray[np.integer] | None = None
) -> NDArray[np.float64]:
    """Samples x horizons: 1 - exp(-cumulative subdistribution hazard), which is the formula for a lone cause."""
    return cause_specific_risk(outcome, {0: hazard}, 0, horizons, strata)


def event_free(
    hazards: Mapping[Hashable, Hazard], times: NDArray[np.float64], strata: NDArray[np.integer] | None = None
) -> NDArray[np.float64]:
    """Each sample's probability of having had no event by its own time, given all the cause-specific hazards."""
    free = np.empty(len(times))
    for rows, relative, event_times, jumps in _by_stratum(list(hazards.values()), strata):
        reached = running_sum(jumps)[np.searchsorted(event_times, just_after(times[rows]), "right")]
        free[rows] = np.exp(-(relative * reached).sum(axis=1))
    return free


def joined_baselines(
    baselines: list[pd.DataFrame],
) -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.float64]]:
    """Each stratum and time at which any of them jumps, in that order, and a column of jumps for each."""
    table = pd.concat([each.set_index(["stratum", "time"])["hazard"] for each in baselines], axis=1).sort_index()
    strata, times = (table.index.get_level_values(level).to_numpy() for level in (0, 1))
    return strata, times, table.to_numpy(float, na_value=0.0)


def _by_stratum(
    hazards: list[Hazard], strata: NDArray[np.integer] | None
) -> Iterator[tuple[NDArray[np.intp], NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]]:
    """Each stratum's rows, their relative hazards, and its event times with every cause's jump at each."""
    predictors = np.column_stack([hazard.linear_predictor for hazard in hazards])
    relative = np.exp(predictors.clip(-LARGEST_LOG_HAZARD, LARGEST_LOG_HAZARD))
    owners, times, jumps = joined_baselines([hazard.baseline for hazard in hazards])
    codes = np.zeros(len(relative), int) if strata is None else strata
    order = np.argsort(codes, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1):
        own = slice(*np.searchsorted(owners, [codes[rows[0]], codes[rows[0]] + 1]))
        yield rows, relative[rows], times[own], jumps[own]
