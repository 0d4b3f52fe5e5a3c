"""A sample's covariates, imputed with everything that the analysis knows."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from survcore.arrays import Floats
from survcore.errors import InputError
from survcore.estimators.imputation.chained import ChainedEquations, Imputations, impute_chained
from survcore.estimators.imputation.outcome import later_predictors, outcome_predictors
from survcore.estimators.outcome import Outcome
from survcore.estimators.sample import Sample, aligned, choose
from survcore.estimators.scanner import one_blas_thread

IMPUTATIONS = 20
FEWEST_IMPUTATIONS = 5
MOST_IMPUTATIONS = 200

Pairs = Sequence[Sequence[Hashable]]


@dataclass(frozen=True)
class ImputedSample:
    """A sample whose covariates have gaps, with each imputation of them and the imputation's other predictors."""

    sample: Sample
    covariates: Sequence[pd.DataFrame]
    known: Floats
    seed: int


def impute_variables(
    sample: Sample,
    variables: pd.DataFrame,
    count: int,
    seed: int,
    modifiers: pd.DataFrame | None = None,
    later: Sequence[Outcome] = (),
) -> Imputations:
    """`variables` has a row for each of the sample's: its covariates or their parts, and any auxiliary variables.

    `later` has the outcome in each later state of a course.
    """
    with one_blas_thread():
        known = np.hstack([outcome_predictors(sample, modifiers), later_predictors(sample, later, modifiers)])
        return impute_chained(variables, known, count, seed)


def modifying(covariates: pd.DataFrame, interactions: Pairs) -> list[Hashable]:
    """The variables on which the effect of an incomplete covariate depends."""
    incomplete = covariates.columns[covariates.isna().any()]
    either_way = [ordered for pair in interactions for ordered in (pair, pair[::-1])]
    return list(dict.fromkeys(other for own, other in either_way if own in incomplete))


def _rows_at_risk(outcome: Outcome, sample: Sample, table: pd.DataFrame) -> pd.DataFrame:
    """A completed table may have the outcome's samples, or only those that are ever at risk."""
    if table.index.equals(sample.covariates.index):
        return table
    return aligned(outcome, table, "imputations").iloc[sample.subject]


def imputed_covariates(
    outcome: Outcome,
    sample: Sample,
    missing_covariates: str,
    imputations: int | Sequence[pd.DataFrame],
    auxiliary: Any,
    seed: int,
    interactions: Pairs = (),
) -> ImputedSample | None:
    """For the library's keywords; None if nothing is to be imputed. `imputations` may be the completed tables."""
    choose("missing_covariates", missing_covariates, ("refuse", "multiple"))
    if missing_covariates == "refuse" or not sample.covariates.isna().to_numpy().any():
        return None
    count = len(imputations) if isinstance(imputations, Sequence) else imputations
    if not FEWEST_IMPUTATIONS <= count <= MOST_IMPUTATIONS:
        raise InputError(f"imputations is {count}. Choose from {FEWEST_IMPUTATIONS} to {MOST_IMPUTATIONS}.")
    others = aligned(outcome, auxiliary, "auxiliary").iloc[sample.subject].rename(columns="auxiliary {}".format)
    if isinstance(imputations, Sequence):
        tables = [_rows_at_risk(outcome, sample, table) for table in imputations]
    else:
        modifiers = sample.covariates.filter(modifying(sample.covariates, interactions)) if interactions else None
        variables = pd.concat([sample.covariates, others], axis=1)
        tables = list(impute_variables(sample, variables, count, seed, modifiers))
    # An auxiliary variable's own gaps hold its mean.
    known = np.nan_to_num(ChainedEquations(others, np.zeros((len(others), 0))).matrix)
    with one_blas_thread():
        known = np.column_stack([outcome_predictors(sample), known])
    return ImputedSample(sample, [table[sample.covariates.columns] for table in tables], known, seed)
