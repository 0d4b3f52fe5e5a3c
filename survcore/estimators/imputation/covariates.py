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


def rows_at_risk(outcome: Outcome, sample: Sample, table: pd.DataFrame) -> pd.DataFrame:
    """A completed table may have the outcome's samples, or only those that are ever at risk."""
    if table.index.equals(sample.covariates.index):
        return table[sample.covariates.columns]
    return aligned(outcome, table, "imputations").iloc[sample.subject][sample.covariates.columns]


def imputation_count(missing_covariates: str, imputations: int | Sequence[pd.DataFrame]) -> int:
    """The number of imputations that the library's keywords ask for; 0 if gaps are refused."""
    choose("missing_covariates", missing_covariates, ("refuse", "multiple"))
    if missing_covariates == "refuse":
        return 0
    count = len(imputations) if isinstance(imputations, Sequence) else imputations
    if not FEWEST_IMPUTATIONS <= count <= MOST_IMPUTATIONS:
        raise InputError(f"imputations is {count}. Choose from {FEWEST_IMPUTATIONS} to {MOST_IMPUTATIONS}.")
    return count


def auxiliary_table(outcome: Outcome, auxiliary: Any) -> pd.DataFrame:
    """The auxiliary variables, under names that no covariate has."""
    return aligned(outcome, auxiliary, "auxiliary").rename(columns="auxiliary {}".format)


def completed_tables(
    sample: Sample, auxiliary: pd.DataFrame, count: int, seed: int, interactions: Pairs
) -> list[pd.DataFrame]:
    """The sample's covariates in each imputation."""
    covariates = sample.covariates
    modifiers = covariates.filter(modifying(covariates, interactions)) if interactions else None
    imputed = impute_variables(sample, pd.concat([covariates, auxiliary], axis=1), count, seed, modifiers)
    return [table[covariates.columns] for table in imputed]


def imputed_covariates(
    outcome: Outcome,
    sample: Sample,
    missing_covariates: str,
    imputations: int | Sequence[pd.DataFrame],
    auxiliary: Any,
    seed: int,
    interactions: Pairs = (),
) -> ImputedSample | None:
    """Impute as the library's keywords ask; None if there is no need. `imputations` may be the completed tables."""
    # Without gaps, as in a pipeline's complete cohort, the number of imputations does not matter.
    if missing_covariates == "multiple" and not sample.covariates.isna().to_numpy().any():
        return None
    count = imputation_count(missing_covariates, imputations)
    if not count:
        return None
    others = auxiliary_table(outcome, auxiliary).iloc[sample.subject]
    if isinstance(imputations, Sequence):
        tables = [rows_at_risk(outcome, sample, table) for table in imputations]
    else:
        tables = completed_tables(sample, others, count, seed, interactions)
    # An auxiliary variable's own gaps hold its mean.
    known = np.nan_to_num(ChainedEquations(others, np.zeros((len(others), 0))).matrix)
    with one_blas_thread():
        known = np.column_stack([outcome_predictors(sample), known])
    return ImputedSample(sample, tables, known, seed)
