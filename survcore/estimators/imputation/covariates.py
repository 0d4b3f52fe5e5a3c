"""A sample's covariates, imputed with everything that the analysis knows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from survcore.estimators.imputation.chained import Chain, Imputations, impute_chained
from survcore.estimators.imputation.outcome import outcome_predictors
from survcore.estimators.outcome import Outcome
from survcore.estimators.sample import Sample, aligned, choose
from survcore.estimators.scanner import one_blas_thread
from survcore.estimators.wald import Floats

IMPUTATIONS = 20


@dataclass(frozen=True)
class Imputed:
    """A sample whose covariates have gaps, with each imputation of them and the imputation's other predictors."""

    sample: Sample
    covariates: Sequence[pd.DataFrame]
    known: Floats
    seed: int

    @classmethod
    def of(
        cls,
        sample: Sample,
        imputations: Imputations,
        auxiliary: Sequence[str],
        seed: int,
        derive: Callable[[pd.DataFrame], pd.DataFrame] | None = None,
    ) -> "Imputed":
        """`derive` makes the covariates from a completed table, if they are not simply its columns."""
        names = sample.covariates.columns
        covariates = [(derive(frame) if derive else frame)[names] for frame in imputations]
        # An auxiliary variable's own gaps hold its mean.
        others = np.nan_to_num(Chain(imputations.frame[list(auxiliary)], np.zeros((len(sample.outcome), 0))).matrix)
        return cls(sample, covariates, np.column_stack([outcome_predictors(sample), others]), seed)


def impute_variables(sample: Sample, variables: pd.DataFrame, count: int, seed: int) -> Imputations:
    """`variables` has a row for each of the sample's: its covariates or their parts, and any auxiliary variables."""
    with one_blas_thread():
        return impute_chained(variables, outcome_predictors(sample), count, seed)


def imputed_covariates(
    outcome: Outcome, sample: Sample, missing_covariates: str, imputations: int, auxiliary: Any, seed: int
) -> Imputed | None:
    """For the library's keywords; None if nothing is to be imputed."""
    choose("missing_covariates", missing_covariates, ("refuse", "multiple"))
    if missing_covariates == "refuse" or not sample.covariates.isna().to_numpy().any():
        return None
    others = aligned(outcome, auxiliary, "auxiliary").iloc[sample.subject].rename(columns="auxiliary {}".format)
    variables = pd.concat([sample.covariates, others], axis=1)
    return Imputed.of(sample, impute_variables(sample, variables, imputations, seed), list(others), seed)
