"""One model for each of many features."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from survcore.errors import InputError
from survcore.estimators.outcome import Outcome
from survcore.estimators.sample import Sample, positions
from survcore.estimators.scanner import Scanner, with_corrections


def scan(
    outcome: Outcome,
    features: Any,
    *,
    cause: Hashable | None = None,
    model: str = "cause_specific",
    adjust: Any = None,
    strata: Any = None,
    weights: Any = None,
    cluster: Any = None,
    censoring_groups: Any = None,
    ties: str = "efron",
    per: str = "auto",
    max_missing: float = 0.2,
    min_events: int = 5,
    ph_test: bool = True,
    threads: int = 1,
    feature_adjust: Sequence[Any] | None = None,
    interaction: Hashable | None = None,
    screen: float | None = None,
) -> pd.DataFrame:
    """Fit `adjust` plus each column of `features` (samples by features), and return the associations table.

    Each feature is fitted on the samples where it is observed. `feature_adjust` holds matrices like `features`, whose
    matching column joins that feature's model. With `interaction`, a column of `adjust`, the row describes its product
    with the feature. With `screen`, only features whose score test gives a smaller p-value are fitted.
    """
    if not 0 <= max_missing <= 1:
        raise InputError(f"max_missing is {max_missing}. Give a share from 0 to 1.")
    sample = Sample.of(outcome, adjust, strata, weights, cluster, censoring_groups)
    scanner = Scanner(sample, cause, model, ties, min_events, ph_test, threads, interaction, screen)
    features = features.to_frame() if isinstance(features, pd.Series) else features
    values = _matrix(outcome, sample, features, "features")
    names = features.columns if isinstance(features, pd.DataFrame) else pd.RangeIndex(values.shape[1])
    if isinstance(feature_adjust, pd.DataFrame | np.ndarray):
        feature_adjust = [feature_adjust]
    companions = []
    for other in feature_adjust or ():
        if isinstance(other, pd.DataFrame) and isinstance(features, pd.DataFrame) and not other.columns.equals(names):
            if len(absent := names.difference(other.columns)):
                raise InputError(f"feature_adjust lacks feature {absent[0]!r}. Give it a column for every feature.")
            other = other[names]
        companions.append(_matrix(outcome, sample, other, "feature_adjust"))
        if companions[-1].shape != values.shape:
            raise InputError(f"feature_adjust has shape {np.shape(other)}. Give it that of features, {np.shape(features)}.")
    return with_corrections(scanner.fit(values, names, companions, per, max_missing))


def _matrix(outcome: Outcome, sample: Sample, values: Any, name: str) -> np.ndarray:
    """The sample's rows, without a copy where they are in order."""
    if isinstance(values, pd.DataFrame):
        kinds = values.dtypes.unique()
        if any(kind.kind not in "biuf" for kind in kinds):
            column = next(column for column, kind in values.dtypes.items() if kind.kind not in "biuf")
            raise InputError(f"Column {column!r} of {name} is not numeric. Convert it, or leave it out.")
        plain = len(kinds) == 1 and isinstance(kinds[0], np.dtype)
        matrix = values.to_numpy() if plain else values.to_numpy(float, na_value=np.nan)
    else:
        matrix = np.asarray(values)
        matrix = matrix[:, None] if matrix.ndim == 1 else matrix
        if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
            raise InputError(f"{name} must be a numeric table of samples by features.")
    rows = positions(outcome, values, name)[sample.subject]
    return matrix if np.array_equal(rows, np.arange(len(matrix))) else matrix[rows]
