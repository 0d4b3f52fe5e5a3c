"""The covariate-only fit, from which every feature's fit starts."""

from dataclasses import dataclass

import numpy as np

from survcore.engine.bundle import Bundle
from survcore.engine.residual_pool import NO_POOL, Pool, build_pool
from survcore.engine.risk_sets import Floats, RiskSets
from survcore.engine.single import SingleFit

_SPENT = 1e-8  # the share of its information that a direction keeps on its way to infinity


@dataclass(frozen=True)
class NullModel(Bundle):
    shared: Floats  # the covariates, whitened so that their information is the identity
    curved: Floats  # the Hessian in the linear predictor, times them
    observed: Floats
    reach: Floats
    risk: Floats
    expected: Floats
    inverse: Floats
    events: float  # their total weight
    loglik: float  # with the fitted linear predictor as an offset, which leaves out a constant
    converged: bool
    lopsided: float
    pool: Pool


def fit_null(sets: RiskSets, covariates: Floats, pool_by: Floats | None) -> NullModel:
    """`pool_by`, given when the saddlepoint test is wanted, holds further predictors of a residual's size.

    A combination of covariates that separates the events stays where the fit left it, which is as good as infinity,
    and is not fitted again.
    """
    fit = SingleFit(sets, covariates)
    white = fit.columns @ fit.basis
    shared = white @ fit.whitening(white, _SPENT)
    pool = NO_POOL
    if pool_by is not None:
        predictor = fit.columns @ fit.coefficients
        predictors = np.column_stack([shared, predictor**2, pool_by])
        predictors = (predictors - predictors.mean(axis=0)) / (
            predictors.std(axis=0) + 1e-9 * np.abs(predictors).max(axis=0) + 1e-300
        )
        pool = build_pool(sets, fit.observed - fit.expected, predictors)
    return NullModel(
        shared=shared,
        curved=fit.curvature(shared),
        observed=fit.observed @ shared,
        reach=np.abs(shared).max(axis=0),
        risk=fit.risk,
        expected=fit.expected,
        inverse=fit.inverse,
        events=float(fit.observed.sum()),
        loglik=fit.loglik - float(fit.observed @ fit.columns @ fit.coefficients),
        converged=fit.converged,
        lopsided=fit.lopsided,
        pool=pool,
    )


def unfitted_null(sets: RiskSets) -> NullModel:
    """For a cause with too few events, whose features are only counted."""
    none, zeros = np.zeros((len(sets.order), 0)), np.zeros(len(sets.order))
    return NullModel(
        none, none, zeros[:0], zeros[:0], zeros, zeros, zeros[: len(sets.event_row)], 0.0, 0.0, False, 0.0, NO_POOL
    )
