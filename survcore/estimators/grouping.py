"""Cuts samples into groups by the values of a predictor."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

EVERYONE = "all"
NOT_ADJUSTED = "cannot be held fixed while the group changes, so these curves are not adjusted for that."
MOST_DISCRETE_VALUES = 10
FEWEST_CLUSTERS = 30
FEWEST_CLUSTERS_IN_GROUP = 5
FEWEST_EVENTS_COMPARED = 5  # in each of two groups; with fewer, a normal interval for their contrast is far too narrow
MOST_CENSORING_GROUPS = 100
MOST_JOINT_STRATA = 50
_FIRST_FEW = 100


def level_label(level: object) -> str:
    return np.format_float_positional(level, trim="-") if isinstance(level, float) else str(level)


def group_label(level: object) -> str:
    return f"{level} (group)" if level == EVERYONE else level_label(level)


def too_few_clusters(cluster: NDArray) -> bool:
    """Whether these samples lie in so few clusters that their influences nearly cancel, as they wholly do in one."""
    return len(pd.unique(cluster)) < min(FEWEST_CLUSTERS_IN_GROUP, len(cluster) / 2 + 0.5)


def has_more_values(values: pd.Series | NDArray, count: int) -> bool:
    """Whether more than `count` are distinct. The first few usually show it."""
    first = values.take(np.arange(min(len(values), _FIRST_FEW)))
    return len(pd.unique(first)) > count or len(pd.unique(values)) > count


def quantile_codes(values: NDArray[np.float64], parts: int) -> NDArray[np.intp]:
    """Numbers up to `parts` groups of about equal size from 0, lowest first. Equal values share a group."""
    _, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    middle_rank = np.cumsum(counts) - counts / 2
    _, codes = np.unique((middle_rank * parts / len(values)).astype(int), return_inverse=True)
    return codes[position]


def predictor_groups(values: pd.Series, parts: int = 4) -> pd.Series:
    """A factor: the levels of a factor or of a number with few values, else quantile groups such as `Q1`."""
    if pd.api.types.is_numeric_dtype(values) and values.nunique() > MOST_DISCRETE_VALUES:
        known = values.notna().to_numpy()
        codes = np.full(len(values), -1)
        codes[known] = quantile_codes(values[known].to_numpy(float), parts)
        labels = [f"Q{number + 1}" for number in range(codes.max() + 1)]
        return pd.Series(pd.Categorical.from_codes(codes, labels), values.index, name=values.name)
    return values.astype("category").cat.remove_unused_categories()
