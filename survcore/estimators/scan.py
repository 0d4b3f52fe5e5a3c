"""One model for each of many features."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from survcore.errors import InputError
from survcore.estimators.associations import in_parts, with_corrections
from survcore.estimators.carriers import MIN_CARRIERS, too_rare
from survcore.estimators.counting_process import TimeVarying, stretched
from survcore.estimators.imputation.covariates import IMPUTATIONS, ImputedSample, imputed_covariates
from survcore.estimators.imputation.scanner import PooledScanner
from survcore.estimators.outcome import Outcome
from survcore.estimators.sample import Sample, positions
from survcore.estimators.scanner import FeatureBlock, Options, Scanner, fewest_samples
from survcore.estimators.subcohort import cohort_sd


def scan(
    outcome: Outcome,
    features: Any,
    *,
    cause: Hashable | None = None,
    model: str = "cause_specific",
    adjust: Any = None,
    splines: Any = None,
    time_varying: pd.DataFrame | None = None,
    onsets: Any = None,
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
    min_carriers: int = MIN_CARRIERS,
    missing_covariates: str = "refuse",
    imputations: int | Sequence[pd.DataFrame] = IMPUTATIONS,
    auxiliary: Any = None,
    seed: int = 1,
) -> pd.DataFrame:
    """Fit `adjust` plus each column of `features` (samples by features), and return the associations table.

    Each feature is fitted on the samples where it is observed. `feature_adjust` holds matrices like `features`, whose
    matching column joins that feature's model. With `interaction`, a column of `adjust`, the row describes its product
    with the feature. With `screen`, only features that may have a smaller p-value are fitted exactly.
    `splines` names columns of `adjust` to fit as curves, as in `cox`.
    `time_varying` holds further covariates by visit, beside the columns `sample` and `time`. Each column of
    `onsets` has the time after which a 0/1 covariate is 1. Either kind may be the `interaction`.
    With `missing_covariates="multiple"`, gaps in `adjust` are imputed, and the results pooled. `imputations` is
    their number, or else the completed tables themselves.
    """
    refuse_unless_share(max_missing)
    sample = Sample.of(outcome, adjust, strata, weights, cluster, censoring_groups, allow_gaps=True)
    sample = sample.with_splines(splines)
    if isinstance(feature_adjust, pd.DataFrame | np.ndarray):
        feature_adjust = [feature_adjust]
    options = Options(ties, min_events, ph_test, threads, interaction, screen, min_carriers)
    options = replace(options, companions=len(feature_adjust or ()))
    imputed = imputed_covariates(outcome, sample, missing_covariates, imputations, auxiliary, seed)
    rows = stretched(sample, TimeVarying.of(outcome, time_varying, onsets))
    fit = prepare_scan(outcome, rows, cause, model, options, imputed)
    return fit(features, feature_adjust, per, max_missing)


def refuse_unless_share(share: float, name: str = "max_missing") -> None:
    if not 0 <= share <= 1:
        raise InputError(f"{name} is {share}. Give a share from 0 to 1.")


def prepare_scan(
    outcome: Outcome,
    sample: Sample,
    cause: Hashable | None,
    model: str,
    options: Options,
    imputed: ImputedSample | None = None,
) -> Callable[[Any, Sequence[Any] | None, str, float], pd.DataFrame]:
    """Make the covariate-only fit once, for a scan whose features come in blocks."""
    subjects, first, rows = np.unique(sample.subject, return_index=True, return_inverse=True)
    design_weights = None if sample.design_weights is None else sample.design_weights[first]
    table = partial(_table, outcome, subjects, design_weights)
    if imputed is None:
        return partial(table, None, Scanner(sample, cause, model, options, rows, len(subjects)))
    stretch_subject = rows if len(rows) > len(subjects) else None
    return partial(table, stretch_subject, PooledScanner(sample, imputed, cause, model, options))


def _table(
    outcome: Outcome,
    subjects: np.ndarray,
    design_weights: np.ndarray | None,
    stretch_subject: np.ndarray | None,
    scanner: Scanner | PooledScanner,
    features: Any,
    feature_adjust: Sequence[Any] | None,
    per: str,
    max_missing: float,
) -> pd.DataFrame:
    """One block's associations. With `stretch_subject`, each subject's values are repeated for its stretches."""
    features = features.to_frame() if isinstance(features, pd.Series) else features
    values = _matrix(outcome, subjects, features, "features")
    names = features.columns if isinstance(features, pd.DataFrame) else pd.RangeIndex(values.shape[1])
    companions = []
    for other in feature_adjust or ():
        if isinstance(other, pd.DataFrame) and isinstance(features, pd.DataFrame) and not other.columns.equals(names):
            absent = names.difference(other.columns)
            if len(absent):
                raise InputError(f"feature_adjust lacks feature {absent[0]!r}. Give it a column for every feature.")
            other = other[names]
        companions.append(_matrix(outcome, subjects, other, "feature_adjust"))
        if companions[-1].shape != values.shape:
            raise InputError(
                f"feature_adjust has shape {np.shape(other)}. Give it that of features, {np.shape(features)}."
            )
    if stretch_subject is None:
        estimates = scanner.estimate(FeatureBlock(values, names, companions, max_missing))
        return with_corrections(estimates.columns(names, per))

    # Imputations are updated row by row, so there the features are repeated for each stretch of follow-up.
    def fit(part: slice) -> dict[str, Any]:
        others = [other[:, part] for other in companions]
        own = pd.DataFrame(values[:, part], dtype=float).mask(np.isnan([values[:, part], *others]).any(axis=0))
        counts = own.count().to_numpy()
        events = own[outcome.codes[subjects] == outcome.code(scanner.cause)].count().to_numpy()
        usable = np.where(counts < fewest_samples(len(own), max_missing), np.nan, own)[stretch_subject]
        others = [other[stretch_subject] for other in others]
        rare = too_rare(own.to_numpy().T, scanner.options.min_carriers)
        repeated = FeatureBlock(usable, names[part], others, sd=cohort_sd(own.to_numpy(), design_weights), rare=rare)
        columns = scanner.estimate(repeated).columns(names[part], per)
        carriers = (own > own.min()).sum().astype("Int64").mask(columns["carriers"].isna()).array
        return columns | {"n": counts, "events": events, "carriers": carriers}

    return in_parts(fit, len(names), len(stretch_subject))


def _matrix(outcome: Outcome, subjects: np.ndarray, values: Any, name: str) -> np.ndarray:
    """These subjects' rows, without a copy where they are in order."""
    matrix = numeric_matrix(values, name)
    rows = positions(outcome, values, name)[subjects]
    return matrix if np.array_equal(rows, np.arange(len(matrix))) else matrix[rows]


def numeric_matrix(values: Any, name: str) -> np.ndarray:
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
    return matrix
