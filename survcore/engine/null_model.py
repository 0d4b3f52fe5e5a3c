"""The covariate-only fit, from which every feature's fit starts."""

from dataclasses import dataclass

import numpy as np

from survcore.engine.bundle import Bundle
from survcore.engine.residual_pool import NO_POOL, Pool, build_pool
from survcore.engine.risk_sets import Floats, RiskSets
from survcore.engine.single import SingleFit

_SPENT = 1e-8  # the share of its information that a direction keeps on its way to infinity
_SAME = 1e-5  # of the range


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


def separated_groups(fit: SingleFit) -> Floats:
    """Columns of labels, by row, for the combinations of covariates whose coefficients go to infinity.

    In that limit an event is compared only with rows that have its labels, which makes them strata.
    """
    values, vectors = np.linalg.eigh(fit.white_information)
    heights = fit.columns @ fit.basis @ vectors[:, (values < _SPENT) & fit.diverges & fit.converged]
    rising = np.argsort(heights, axis=0)
    steps = np.diff(np.take_along_axis(heights, rising, 0), axis=0, prepend=-np.inf) > _SAME * np.ptp(heights, axis=0)
    np.put_along_axis(heights, rising, steps.cumsum(axis=0), 0)
    return heights


def null_model(fit: SingleFit, pool_by: Floats | None) -> NullModel:
    """`pool_by`, given when the saddlepoint test is wanted, holds further predictors of a residual's size."""
    sets, maximum = fit.sets, fit.converged and not fit.diverges
    if not maximum:  # the features' fits will be penalised too, and need a finite start
        fit = SingleFit(sets, fit.columns, firth=True)
    white = fit.columns @ fit.basis
    shared = white @ fit.whitening(white, _SPENT**2)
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
        converged=maximum,
        lopsided=fit.lopsided,
        pool=pool,
    )


def unfitted_null(sets: RiskSets) -> NullModel:
    """For a cause with too few events, whose features are only counted."""
    none, zeros = np.zeros((len(sets.order), 0)), np.zeros(len(sets.order))
    return NullModel(
        shared=none,
        curved=none,
        observed=zeros[:0],
        reach=zeros[:0],
        risk=zeros,
        expected=zeros,
        inverse=zeros[: len(sets.event_row)],
        events=0.0,
        loglik=0.0,
        converged=False,
        lopsided=0.0,
        pool=NO_POOL,
    )
