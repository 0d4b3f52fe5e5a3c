"""A cohort as a paper first shows it: its characteristics, event-free survival and length of follow-up."""

from collections.abc import Hashable
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from survcore.arrays import Floats
from survcore.estimators import balance
from survcore.estimators.curve import Curve
from survcore.estimators.grouping import EVERYONE, group_label, level_label
from survcore.estimators.incidence import aalen_johansen, curves_by_group, samples_by_group
from survcore.estimators.outcome import Outcome, merge_near_ties
from survcore.estimators.sample import MODELS, checked_weights, choose
from survcore.text import STR

_HALF = 1e-9  # a curve this near one half is at it
TABLE_ONE_COLUMNS = ["variable", "level", "group", "n", "missing", "share", "median", "q1", "q3", "mean", "sd", "smd"]


def _with_one_cause(outcome: Outcome, happened: NDArray[np.bool_]) -> Outcome:
    single = copy(outcome)
    single.causes = ("event",)
    single.codes = happened.astype(np.int64)
    return single


def kaplan_meier(
    outcome: Outcome, groups: Any = None, *, horizons: ArrayLike = (), weights: Any = None, cluster: Any = None
) -> pd.DataFrame:
    """Survival free of every event, by `group` and `time`: event_free, se, ci_low, ci_high, at_risk and note.

    It takes no cause, because one minus a curve that censors competing events overstates an incidence.
    """
    any_event = _with_one_cause(outcome, outcome.codes > 0)
    table = aalen_johansen(any_event, groups, horizons=horizons, weights=weights, cluster=cluster)
    table = table.assign(ci_low=1 - table["ci_high"], ci_high=1 - table["ci_low"])
    return table[["group", "time", "event_free", "se", "ci_low", "ci_high", "at_risk", "note"]]


def median_times(outcome: Outcome, groups: Any = None, *, weights: Any = None, cluster: Any = None) -> pd.DataFrame:
    """By `group`, the `median` of `event_free` survival and of `follow_up` (reverse Kaplan-Meier), with 95% intervals.

    Follow-up is a length, counted from each sample's entry. A median or limit that a curve does not reach is missing.
    """
    rows = []
    followed = _with_one_cause(outcome, outcome.codes == 0)
    if outcome.entry is not None:
        followed.time = merge_near_ties(outcome.time - outcome.entry)
        followed.entry = np.zeros(len(outcome))
    followed.gaps = None
    for measure, recoded in (("event_free", _with_one_cause(outcome, outcome.codes > 0)), ("follow_up", followed)):
        for group, part in samples_by_group(recoded, groups, weights, cluster).items():
            curve = Curve.of(part)
            table = curve.at(curve.counts.times)
            times = (_halfway(curve, table[column].to_numpy()) for column in ("cif", "ci_high", "ci_low"))
            rows.append((measure, group, len(np.unique(part.subject)), *times))
    return pd.DataFrame(rows, columns=["measure", "group", "n", "median", "ci_low", "ci_high"])


def _halfway(curve: Curve, rising: Floats) -> float:
    """Where a curve reaches one half; if it rests there, the middle of that stretch."""
    reached = curve.counts.times[rising > 0.5 - _HALF]
    passed = curve.counts.times[rising > 0.5 + _HALF]
    if not len(reached):
        return np.nan
    rests_until = passed[0] if len(passed) else curve.exits[-1]
    return (reached[0] + rests_until) / 2


def log_log(
    outcome: Outcome, groups: Any, *, cause: Hashable | None = None, model: str = "cause_specific", weights: Any = None
) -> pd.DataFrame:
    """Each group's log cumulative hazard, cause-specific or subdistribution. Proportional hazards are parallel."""
    choose("model", model, MODELS)
    code = outcome.code(cause)
    if model == "cause_specific":
        outcome = _with_one_cause(outcome, outcome.codes == code)
        code = 1
    tables = []
    for group, curve in curves_by_group(outcome, groups, weights, None).items():
        times = curve.counts.times
        risen = curve.counts.cif[1:, code - 1]
        has_event = curve.counts.hazards[:, code - 1] > 0
        shown = has_event & (risen > 0) & (risen < 1 - _HALF) & (times < curve.withheld_from)
        log_hazard = np.log(-np.log1p(-risen[shown]))
        tables.append(pd.DataFrame({"group": group, "time": times[shown], "log_hazard": log_hazard}))
    return pd.concat(tables, ignore_index=True)


def table_one(variables: pd.DataFrame, groups: pd.Series | None = None, *, weights: Any = None) -> pd.DataFrame:
    """For `all` and each group: a level's `n` and `share`, or a number's median, quartiles, mean and SD.

    `n` and `missing` count samples; all else follows the `weights`. `smd` is the variable's largest standardised
    difference between two groups.
    """
    weights = weights.iloc[:, 0] if isinstance(weights, pd.DataFrame) else weights
    sizes = np.ones(len(variables)) if weights is None else checked_weights(pd.Series(weights, variables.index))
    parts = {EVERYONE: np.arange(len(variables))}
    if groups is not None:
        members = pd.Series(parts[EVERYONE], variables.index).groupby(groups, observed=True)
        parts |= {group_label(level): places.to_numpy() for level, places in members}
    rows = []
    for name, values in variables.items():
        own, moments = _describe_variable(values, sizes, parts)
        smd = balance.largest_difference([each for group, each in moments.items() if group != EVERYONE])
        rows += [{"variable": str(name), **row, "smd": smd} for row in own]
    return pd.DataFrame(rows, columns=TABLE_ONE_COLUMNS).astype({"level": STR})


def _describe_variable(
    values: pd.Series, weights: Floats, groups: dict[str, np.ndarray]
) -> tuple[list[dict], dict[str, balance.Moments]]:
    """One variable's rows of Table 1, and its moments in each group. `groups` has the places of their members."""
    numeric = values.dtype.kind in "iuf" and not values.dropna().isin((0, 1)).all()
    numbers = values.to_numpy(float, na_value=np.nan) if numeric else np.empty(0)
    factor = values.astype("category").cat
    codes = factor.codes.to_numpy()
    levels = factor.categories
    rows = []
    moments = {}
    for group, places in groups.items():
        known = places[codes[places] >= 0]
        about = {"group": group, "missing": len(places) - len(known)}
        if numeric or levels.empty:
            median, q1, q3, mean, sd = _summary(numbers[known], weights[known])
            summary = {"median": median, "q1": q1, "q3": q3, "mean": mean, "sd": sd}
            rows.append({"level": None, "n": len(known), **about, **summary})
            moments[group] = balance.of_number(mean, sd)
            continue
        counts = np.bincount(codes[known], minlength=len(levels))
        mass = np.bincount(codes[known], weights[known], len(levels))
        shares = mass / (mass.sum() or 1)
        for level, n, share in zip(levels, counts, shares, strict=True):
            rows.append({"level": level_label(level), "n": n, "share": share, **about})
        if len(known):
            moments[group] = balance.of_levels(shares)
    return rows, moments


def _summary(values: Floats, weights: Floats) -> list[float]:
    """Median, quartiles, mean and SD. A value stands at the middle of its weight, so equal weights change nothing."""
    if len(values) < 2:
        return [values[0] if len(values) else np.nan] * 4 + [np.nan]
    order = np.lexsort([weights, values])
    middles = np.cumsum(weights[order]) - weights[order] / 2
    quantiles = np.interp(middles[0] + np.ptp(middles) * np.array([0.5, 0.25, 0.75]), middles, values[order])
    return [*quantiles, np.average(values, weights=weights), float(np.cov(values, aweights=weights)) ** 0.5]
