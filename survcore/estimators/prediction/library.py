"""The library's calls for a risk model, its curves and its cross-validation."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.errors import InputError
from survcore.estimators.carriers import MIN_CARRIERS
from survcore.estimators.design import Design, group_codes, refuse_late_strata
from survcore.estimators.folds import assign_folds
from survcore.estimators.imputation.covariates import (
    IMPUTATIONS,
    auxiliary_table,
    completed_tables,
    imputation_count,
    rows_at_risk,
)
from survcore.estimators.incidence import checked_horizons
from survcore.estimators.outcome import Outcome
from survcore.estimators.penalised.elastic_net import check_alpha
from survcore.estimators.penalised.panel import LARGEST_PANEL
from survcore.estimators.prediction.curves import curves_for
from survcore.estimators.prediction.imputed import ImputedTraining
from survcore.estimators.prediction.model import RiskModel, joined_assays
from survcore.estimators.prediction.risk_groups import Grouping
from survcore.estimators.prediction.training import Method, Training, with_strata
from survcore.estimators.sample import Sample, aligned
from survcore.estimators.validation.stability import shift_column, shift_weights


@dataclass(frozen=True)
class _Samples:
    """All the samples, with the way to learn a model from some of them."""

    method: Method
    sample: Sample
    design: Design
    features: pd.DataFrame | None
    assays: pd.Series | None
    imputations: int  # 0 if gaps are refused
    auxiliary: pd.DataFrame
    completed: list[pd.DataFrame]  # the imputations, if they were given

    def training(self, rows: np.ndarray | None = None) -> Training:
        """Everything is learned from `rows` alone, their imputation too."""
        sample = self.sample if rows is None else self.sample.take(rows)
        features = self.features if rows is None or self.features is None else self.features.iloc[rows]
        completed = self.completed or [sample.covariates]
        if self.imputations and not self.completed and sample.covariates.isna().to_numpy().any():
            auxiliary = self.auxiliary.iloc[sample.subject]
            interactions = self.method.terms.get("interactions") or ()
            completed = completed_tables(sample, auxiliary, self.imputations, self.method.seed, interactions)
        first = completed[0]
        design = self.method.design(first) if rows is None else self.method.relearned(self.design, first)
        if self.imputations:
            return ImputedTraining(self.method, sample, completed, design, features, self.assays)
        return Training(self.method, sample, design, features, self.assays)


def _samples(
    outcome: Outcome,
    covariates: Any,
    *,
    cause: Hashable | None = None,
    features: Any = None,
    strata: Any = None,
    weights: Any = None,
    cluster: Any = None,
    censoring_groups: Any = None,
    ties: str = "efron",
    min_events: int = 5,
    alpha: float = 0.5,
    inner_folds: int = 5,
    seed: int = 1,
    min_carriers: int = MIN_CARRIERS,
    max_features: int | None = None,
    risk_groups: Any = None,
    horizon: float | None = None,
    missing_covariates: str = "refuse",
    imputations: int | Sequence[pd.DataFrame] = IMPUTATIONS,
    auxiliary: Any = None,
    **terms: Any,
) -> _Samples:
    check_alpha(alpha)
    if {"time_varying", "onsets"} & set(terms):
        raise InputError(
            "A covariate that changes during follow-up predicts no absolute risk from the start. "
            "Use a landmark, or a multi-state model."
        )
    sample = Sample.of(outcome, covariates, strata, weights, cluster, censoring_groups)
    refuse_late_strata(sample.outcome, sample.strata)
    cause = outcome.causes[outcome.code(cause) - 1]
    if max_features is not None and (features is None or max_features not in range(1, LARGEST_PANEL + 1)):
        raise InputError(f"max_features is {max_features!r}. Give features, and a number from 1 to {LARGEST_PANEL}.")
    grouping = _grouping(risk_groups, horizon, sample)
    method = Method(cause, ties, min_events, terms, alpha, inner_folds, seed, min_carriers, max_features, grouping)
    features, assays = joined_assays(features)
    frame = None if features is None else aligned(outcome, features, "The feature table").iloc[sample.subject]
    count = imputation_count(missing_covariates, imputations)
    # The whole design only names the terms, so any recorded values may stand in the gaps.
    design = method.design(sample.covariates.ffill().bfill() if count else sample.covariates)
    given = imputations if count and isinstance(imputations, Sequence) else ()
    completed = [rows_at_risk(outcome, sample, table) for table in given]
    return _Samples(method, sample, design, frame, assays, count, auxiliary_table(outcome, auxiliary), completed)


def _grouping(risk_groups: Any, horizon: float | None, sample: Sample) -> Grouping | None:
    if risk_groups is None:
        return None
    given = dict(risk_groups) if isinstance(risk_groups, Mapping) else {"quantiles": risk_groups}
    if horizon is None or list(given) not in (["quantiles"], ["risks"]):
        raise InputError("risk_groups needs a horizon, and is a list of quantiles or {'risks': [...]}.")
    ((kind, shares),) = given.items()
    checked_horizons(horizon, sample.outcome.time.max())
    return Grouping(horizon, np.ravel(shares).astype(float).tolist(), kind == "quantiles")


def risk_model(
    outcome: Outcome, covariates: Any = None, *, model: str = "cause_specific", **settings: Any
) -> RiskModel:
    """A model of the probability of `cause`. With `features`, it has an elastic-net signature of them.

    It takes the settings of `cox` and `fine_gray`, min_events, features, min_carriers, max_features, alpha,
    inner_folds and seed. `features` may map several assays' names to their tables, each with a penalty of its own.
    `risk_groups` are quantiles of the risk by `horizon`, or `{"risks": [...]}`.
    """
    training = _samples(outcome, covariates, **settings).training()
    return training.model(model, signature=training.features is not None)


def cross_validate(
    outcome: Outcome,
    covariates: Any = None,
    *,
    horizons: ArrayLike,
    model: str = "cause_specific",
    folds: int = 10,
    validate_by: Any = None,
    **settings: Any,
) -> pd.DataFrame:
    """Samples x horizons: each one's risk from the `risk_model` of the other folds, and then its `fold`.

    A risk is missing if those have nobody with the sample's stratum or level, or follow nobody for long enough.
    With `risk_groups`, by default of the last horizon, a `group` follows. Last comes a `shift_` for each horizon:
    how two folds' models differ on the sample, by which `validate` widens its intervals.
    With `validate_by`, a column of centres, each centre is a fold.
    """
    if settings.get("risk_groups") is not None:
        settings.setdefault("horizon", np.asarray(horizons).max())
    whole = _samples(outcome, covariates, **settings)
    if whole.completed:
        raise InputError("Completed tables have seen the held-out samples' outcomes. Give imputations as a number.")
    method = whole.method
    sample = whole.sample
    features = whole.features
    times = checked_horizons(horizons, sample.outcome.time.max())
    if validate_by is None:
        fold = assign_folds(sample, folds, method.seed)
    else:
        fold = _centre_folds(sample, aligned(outcome, validate_by, "validate_by").iloc[sample.subject])
        folds = int(fold.max()) + 1
    frame = with_strata(sample)
    risks = np.full((len(outcome), len(times)), np.nan)
    shifts = np.zeros((len(outcome), len(times)))
    groups = np.full(len(outcome), np.nan)
    for number in range(folds):
        fitted = whole.training(np.flatnonzero(fold != number)).model(model, signature=features is not None)
        held_out = fold == number
        weights = shift_weights(fold, number, folds)
        compared = weights != 0
        predicted = _risks_of(fitted, frame, features, held_out | compared, times)
        risks[sample.subject[held_out]] = predicted[held_out]
        shifts[sample.subject[compared]] += weights[compared, None] * predicted[compared]
        cuts = fitted.cut_points
        if cuts:
            risk = _risks_of(fitted, frame, features, held_out, np.array([cuts.horizon]))[held_out, 0]
            groups[sample.subject[held_out]] = cuts.groups(pd.Series(risk)).astype(float)
    if validate_by is not None and np.isnan(risks).all():
        raise InputError("validate_by: no centre has a risk. Leave the centre out of the covariates and strata.")
    numbers = np.zeros(len(outcome), int)  # 0 for a sample that is never at risk
    numbers[sample.subject] = fold + 1
    table = pd.DataFrame(risks, outcome.index, times.astype(float)).assign(fold=numbers)
    if method.grouping:
        table["group"] = pd.array(groups, "Int64")
    return table.assign(**dict(zip(map(shift_column, times), shifts.T, strict=True)))


def _centre_folds(sample: Sample, centres: pd.DataFrame) -> np.ndarray:
    fold = group_codes(centres, "validate_by")
    if not fold.any():
        raise InputError("validate_by has one level, so no centre can be held out.")
    split = 0 if sample.cluster is None else (pd.Series(fold).groupby(sample.cluster).nunique() > 1).sum()
    if split:
        raise InputError(
            f"validate_by: {split} of the clusters lie in more than one centre, so a model would have seen a part of "
            "what it predicts. Give each cluster one."
        )
    return fold


def _risks_of(
    fitted: RiskModel, frame: pd.DataFrame, features: pd.DataFrame | None, rows: np.ndarray, times: np.ndarray
) -> np.ndarray:
    """Samples x times, missing but for those of `rows` that the model knows."""
    rows = rows & fitted.knows(frame)
    risks = np.full((len(frame), len(times)), np.nan)
    if rows.any():
        chosen = None if features is None else features[fitted.features][rows]
        risks[rows] = fitted.known_risks(frame[rows], times, features=chosen)
    return risks


def risk_curves(
    outcome: Outcome,
    covariates: Any = None,
    *,
    profiles: Any = None,
    population: Any = None,
    model: str = "cause_specific",
    horizons: ArrayLike = (),
    **settings: Any,
) -> pd.DataFrame:
    """Curves with intervals for each row of `profiles`, or averaged over `population`, by default the fitted samples.

    Columns: target, outside, cause, time, cif, se, ci_low, ci_high, and event_free with its interval.
    """
    training = _samples(outcome, covariates, **settings).training()
    if training.features is not None:
        raise InputError("features: a penalised model has no valid intervals. Use risk_model(...).predict for curves.")
    horizons = checked_horizons(horizons, training.sample.outcome.time.max())
    targets: dict[Hashable, pd.DataFrame | None] = {}
    if population is not None or profiles is None:
        targets["population"] = None if population is None else pd.DataFrame(population)
    frame = pd.DataFrame(profiles)
    targets |= {name: frame.iloc[[row]] for row, name in enumerate(frame.index)}
    tables = [curves_for(training, model, rows, horizons).assign(target=name) for name, rows in targets.items()]
    return pd.concat(tables).set_index("target").reset_index()
