"""The covariate-only fit, from which every feature's fit starts."""

from dataclasses import dataclass

import numpy as np

from survcore.engine.bundle import Bundle
from survcore.engine.influence import InfluenceFit
from survcore.engine.residual_pool import NO_POOL, ResidualPool, build_pool
from survcore.engine.risk_sets import Floats, RiskSets
from survcore.engine.single import SPENT, SingleFit

_SAME = 1e-5  # of the range
_LARGEST_SHIFT = 0.5  # in standard errors, that an unnoticed dependence may give a score
_DEPENDENCE_LIMITS = (1.5, 3.0)
_NEGLIGIBLE = 1e-9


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
    pool: ResidualPool
    observation: Floats  # each row's influence through Fine-Gray's weights; empty if those follow no feature
    dependence_limit: float  # the deviate of a feature's sum of those, past which they follow it


def separated_groups(fit: SingleFit) -> Floats:
    """Columns of labels, by row, for the combinations of covariates whose coefficients go to infinity.

    In that limit an event is compared only with rows that have its labels, which makes them strata.
    """
    heights = fit.columns @ (fit.unbounded if fit.converged else fit.unbounded[:, :0])
    rising = np.argsort(heights, axis=0)
    steps = np.diff(np.take_along_axis(heights, rising, 0), axis=0, prepend=-np.inf) > _SAME * np.ptp(heights, axis=0)
    np.put_along_axis(heights, rising, steps.cumsum(axis=0), 0)
    return heights


def null_model(fit: InfluenceFit, pool_by: Floats | None, *, adaptive: bool) -> NullModel:
    """`pool_by`, given when the saddlepoint test is wanted, holds further predictors of a residual's size.

    With `adaptive`, Fine-Gray's weights follow each feature on which censoring or entry depends.
    """
    sets = fit.sets
    maximum = fit.converged and not fit.diverges
    if not maximum:  # the features' fits will be penalised too, and need a finite start
        fit = InfluenceFit(sets, fit.columns, firth=True)
    white = fit.columns @ fit.basis
    shared = white @ fit.whitening(white, SPENT**2)
    pool = NO_POOL
    if pool_by is not None:
        predictor = fit.columns @ fit.coefficients
        pool = build_pool(sets, fit.observed - fit.expected, np.column_stack([shared, predictor**2]), pool_by)
    observation = fit.through_weights() if adaptive and sets.fine_gray and len(sets.weighted.rows) else np.zeros(0)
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
        observation=observation,
        dependence_limit=_dependence_limit(observation, fit.observed - fit.expected),
    )


def _dependence_limit(observation: Floats, martingale: Floats) -> float:
    """A dependence with the deviate d moves a score by d times the ratio of these two spreads, in standard errors."""
    shift = np.linalg.norm(observation) / (np.linalg.norm(martingale) or 1.0)
    if shift < _NEGLIGIBLE:
        return np.inf
    return float(np.clip(_LARGEST_SHIFT / shift, *_DEPENDENCE_LIMITS))


def unfitted_null(sets: RiskSets) -> NullModel:
    """For a cause with too few events, whose features are only counted."""
    none = np.zeros((len(sets.order), 0))
    zeros = np.zeros(len(sets.order))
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
        observation=zeros[:0],
        dependence_limit=0.0,
    )
