"""A risk model from several imputations of its training samples, which also scores new samples with gaps."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from survcore.arrays import Floats
from survcore.engine.linear_predictor import Likelihood
from survcore.estimators.design import Design
from survcore.estimators.empty_levels import without_unexposed
from survcore.estimators.fit import Fit
from survcore.estimators.imputation.fits import AnyFit, PooledFit
from survcore.estimators.prediction.imputer import Imputer
from survcore.estimators.prediction.model import STRATUM
from survcore.estimators.prediction.training import Method, Training, strata_of
from survcore.estimators.sample import Sample

MOST_STRATA = 50  # that may help to impute
_TABLES_LEARNED = 5  # more imputations hardly change a covariance


class ImputedTraining(Training):
    """`sample` has the gaps, and `completed` its covariates in each imputation.

    The coefficients and the baselines are the imputations' means. A signature is chosen in the first.
    """

    def __init__(
        self,
        method: Method,
        sample: Sample,
        completed: Sequence[pd.DataFrame],
        design: Design,
        features: pd.DataFrame | None = None,
        assays: pd.Series | None = None,
    ) -> None:
        self.recorded = sample.covariates
        self._samples = [replace(sample, covariates=table) for table in completed]
        self._pooled: dict[tuple, PooledFit] = {}
        super().__init__(method, self._samples[0], design, features, assays)

    def imputations(self) -> Iterator[Training]:
        return (Training(self.method, sample, self.design) for sample in self._samples)

    def pooled(self, fit: Fit) -> AnyFit:
        if len(self._samples) == 1 or not len(fit.beta):
            return fit
        key = (fit.model, fit.cause)
        if key not in self._pooled:
            sets = self.sample.risk_sets(fit.cause, fit.model)
            design = without_unexposed(fit.design, self._samples, sets, for_risks=True)
            self._pooled[key] = PooledFit.of(self._samples, fit.cause, fit.model, fit.ties, design)
        return self._pooled[key]

    @cached_property
    def imputer(self) -> Imputer | None:
        terms = [term.variable for term in self.design.terms]
        tables = [sample.covariates[terms] for sample in self._samples[:_TABLES_LEARNED]]
        if 0 < self._stratum.max() < MOST_STRATA:
            tables = [table.assign(**{STRATUM: self._stratum.astype(str)}) for table in tables]
        return Imputer.learn(tables, self.sample.weights) if terms else None

    def _as_recorded(self) -> pd.DataFrame:
        return pd.concat([self.recorded, strata_of(self.sample)], axis=1)

    def _hazard(self, fit: Fit, likelihood: Likelihood, order: np.ndarray, beta: Floats, predictor: Floats) -> tuple:
        """Beside a signature, the terms move as far as pooling moves them without it."""
        signature = predictor - self.design.matrix(self.sample.covariates) @ beta
        pooled = self.pooled(fit)
        beta = beta + self._in_full(pooled, pooled.risk_beta) - self._in_full(fit, fit.risk_beta)
        predictors = [self.design.matrix(each.covariates) @ beta + signature for each in self._samples]
        centre = float(np.mean(predictors))
        return beta, centre, np.mean([likelihood.jumps((each - centre)[order]) for each in predictors], axis=0)
