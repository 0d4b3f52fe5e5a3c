"""Aalen-Johansen cumulative incidence."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.errors import InputError
from survcore.estimators.counting_process import stretched
from survcore.estimators.curve import Curve, just_after, with_horizons
from survcore.estimators.grouping import EVERYONE, group_label
from survcore.estimators.outcome import Outcome
from survcore.estimators.sample import Sample, aligned


def aalen_johansen(
    outcome: Outcome, groups: Any = None, *, horizons: ArrayLike = (), weights: Any = None, cluster: Any = None
) -> pd.DataFrame:
    """Each cause's cumulative incidence at every event time and horizon, for `all` and then for each group.

    Columns: group, cause, time, cif, se, ci_low, ci_high, event_free, at_risk (a count of samples) and note.
    `se` is the infinitesimal jackknife, summed within clusters; 95% intervals are on the complementary log-log
    scale. `note` says why an estimate is missing, or that it rests on very few samples.
    """
    curves = curves_by_group(outcome, groups, weights, cluster)
    return incidence_table(curves, checked_horizons(horizons, curves[EVERYONE].exits[-1]))


def checked_horizons(horizons: ArrayLike, end: float) -> np.ndarray:
    times = pd.to_numeric(pd.Series(np.ravel(horizons)), errors="coerce").to_numpy(float)
    if not np.isfinite(times).all():
        raise InputError(f"horizons is {horizons!r}. Give finite numbers, in the unit of time.")
    if (times > just_after(end)).any():
        raise InputError(f"The horizon {times.max():g} is past the end of follow-up, {end:g}. Choose an earlier one.")
    return times


def curves_by_group(outcome: Outcome, groups: Any, weights: Any, cluster: Any) -> dict[str, Curve]:
    parts = samples_by_group(outcome, groups, weights, cluster)
    return {name: Curve.of(part) for name, part in parts.items()}


def samples_by_group(outcome: Outcome, groups: Any, weights: Any, cluster: Any) -> dict[str, Sample]:
    """A sample whose group is missing counts only in `all`."""
    sample = stretched(Sample.of(outcome, weights=weights, cluster=cluster, allow_gaps=True))
    parts = {EVERYONE: sample}
    if groups is not None:
        columns = aligned(outcome, groups, "groups")
        if columns.shape[1] != 1:
            raise InputError(f"groups has {columns.shape[1]} columns. Give one, with a label for each sample.")
        labels = columns.iloc[sample.subject, 0].reset_index(drop=True)
        for level, members in labels.groupby(labels, observed=True):
            parts[group_label(level)] = sample.take(members.index.to_numpy())
    return parts


def incidence_table(curves: dict[str, Curve], horizons: ArrayLike) -> pd.DataFrame:
    times = np.unique(np.asarray(horizons, float))
    tables = {name: curve.at(with_horizons(curve.counts.times, times)) for name, curve in curves.items()}
    return pd.concat(tables, names=["group"]).reset_index("group").reset_index(drop=True)
