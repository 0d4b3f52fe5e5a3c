"""One cause-specific Cox or Fine-Gray model, and the imputation of its covariates."""

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from survcore.estimators.counting_process import TimeVarying, stretched
from survcore.estimators.empty_levels import no_ratio_note, without_unexposed
from survcore.estimators.imputation.covariates import IMPUTATIONS, Pairs, imputation_count, imputed_covariates
from survcore.estimators.outcome import Outcome
from survcore.estimators.sample import Sample, refuse_fine_gray
from survcore.library.models import Model, PooledModel


def cox(
    outcome: Outcome,
    covariates: Any = None,
    *,
    cause: Hashable | None = None,
    strata: Any = None,
    weights: Any = None,
    cluster: Any = None,
    ties: str = "efron",
    time_varying: pd.DataFrame | None = None,
    onsets: Any = None,
    **settings: Any,
) -> Model | PooledModel:
    """The Cox model for the hazard of `cause` among those still free of every event.

    The keywords `per`, `splines`, `reference` and `interactions` shape the terms, as in a study file.
    `time_varying`, `onsets`, `missing_covariates`, `imputations`, `auxiliary` and `seed` are as in `scan`.
    """
    sample = Sample.of(outcome, covariates, strata, weights, cluster, allow_gaps=True)
    varying = TimeVarying.of(outcome, time_varying, onsets)
    return _fitted(outcome, sample, varying, cause, "cause_specific", ties, **settings)


def fine_gray(
    outcome: Outcome,
    covariates: Any = None,
    *,
    cause: Hashable | None = None,
    strata: Any = None,
    weights: Any = None,
    cluster: Any = None,
    censoring_groups: Any = None,
    **settings: Any,
) -> Model | PooledModel:
    """Fine and Gray's model for the subdistribution hazard of `cause`, which determines its cumulative incidence.

    Unless `censoring_groups` is given, the weights follow the covariates and strata that censoring or entry depends on.
    It takes the keywords of `cox` for the terms and for their imputation.
    """
    if {"time_varying", "onsets"} & set(settings):
        refuse_fine_gray("fine_gray")
    sample = Sample.of(outcome, covariates, strata, weights, cluster, censoring_groups)
    return _fitted(outcome, sample, None, cause, "fine_gray", "breslow", **settings)


def _fitted(
    outcome: Outcome,
    sample: Sample,
    varying: TimeVarying | None,
    cause: Hashable | None,
    model: str,
    ties: str,
    /,
    *,
    missing_covariates: str = "refuse",
    imputations: int | Sequence[pd.DataFrame] = IMPUTATIONS,
    auxiliary: Any = None,
    seed: int = 1,
    **terms: Any,
) -> Model | PooledModel:
    interactions = terms.get("interactions") or ()
    imputed = imputed_covariates(outcome, sample, missing_covariates, imputations, auxiliary, seed, interactions)
    completed = [sample] if imputed is None else [replace(sample, covariates=table) for table in imputed.covariates]
    samples = [stretched(each, varying) for each in completed]
    design = samples[0].design(**terms)
    sets = samples[0].risk_sets(cause, model, ties)
    unstated = [term.variable for term in design.terms if term.variable not in (terms.get("reference") or ())]
    estimable = without_unexposed(design, samples, sets, any_reference=unstated)
    note = no_ratio_note(design, estimable)
    if note:
        warnings.warn(note, stacklevel=3)
    if imputed is None:
        return Model(samples[0], cause, model, ties, estimable, sets)
    return PooledModel.of(samples, cause, model, ties, estimable)


def impute(
    outcome: Outcome,
    covariates: Any,
    *,
    imputations: int = IMPUTATIONS,
    auxiliary: Any = None,
    strata: Any = None,
    weights: Any = None,
    interactions: Pairs = (),
    seed: int = 1,
) -> list[pd.DataFrame]:
    """The completed tables of covariates, by chained equations that know every cause's events and hazard.

    Other calls take them as `imputations`, but for `cross_validate`. They hold the samples that are ever at risk.
    """
    count = imputation_count("multiple", imputations)
    sample = Sample.of(outcome, covariates, strata, weights, allow_gaps=True)
    imputed = imputed_covariates(outcome, sample, "multiple", count, auxiliary, seed, interactions)
    return [sample.covariates.copy() for _ in range(count)] if imputed is None else list(imputed.covariates)
