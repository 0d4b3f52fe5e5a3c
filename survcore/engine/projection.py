"""The fixed columns whose products with a feature give its score test, at one covariate-only fit.

The score of x is x′M, for the martingale residuals M. With the expected counts μ, its variance is

    (x²)′μ − |x′HZ|² − Σₑ wₑ·x̄ₑ²

where H is the Hessian in the linear predictor, Z the whitened covariates and x̄ₑ the mean over the risk set of event e.
Each stratum's mean and a few smooth trends in time hold nearly all of the last sum, and both are linear in x.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from survcore.engine.influence import InfluenceFit
from survcore.engine.lanes import WIDTH
from survcore.engine.null_model import NullModel
from survcore.engine.risk_sets import EVENT, Floats, Integers, RiskSets

Singles = NDArray[np.float32]

# The first columns of `linear` and of `gap`.
MEMBER, EVENTS, EXPECTED, RESIDUAL = range(4)
# Then come the covariates' directions, and the trends.
OBSERVATION = 4
DIRECTIONS = 5
_TRENDS = 2
_TRENDS_WITH_ENTRY = 6
_ROWS_PER_STRATUM = 30
_TINY = 1e-300


@dataclass(frozen=True)
class Sampling:
    """What a variance needs where the likelihood's own does not hold."""

    means: Singles  # the directions over the expected counts, which give a row's fitted value
    variance: Singles  # of each row's residual
    third: Singles  # its third cumulant
    clusters: csr_array | None
    drawn: csr_array | None  # each stratum of a subcohort, times the root of its rebate
    least_share: float  # of the variance of independent rows that correlation within clusters may leave
    kurtosis: float


@dataclass(frozen=True)
class Projection:
    """Each table has a row for each column, with a cell for each row of the features; 0 for those outside the fit."""

    linear: Singles
    square: Singles  # MEMBER, EXPECTED, and the square of OBSERVATION
    gap: Singles  # up to RESIDUAL, then it times each centred covariate
    strata: csr_array | None  # the expected counts in each stratum, over the root of their sum
    fine_strata: bool  # as matched sets are, within which a feature's skewness acts quite differently
    covariates: int
    total: float  # of the expected counts
    count: int
    events: int
    kept_share: float  # of the approximate variance of noise, that the exact one has
    dependence_limit: float
    sampling: Sampling | None


def project(fit: InfluenceFit, null: NullModel, rows: Integers, size: int) -> Projection:
    """`rows` gives the place among the features' `size` rows of each row of the risk sets. Several may share one."""
    sets = fit.sets
    readers = np.bincount(rows)
    expected = null.expected
    residual = fit.observed - expected
    total = float(expected.sum())

    def placed(*parts: NDArray) -> Singles:
        """Each part is a column or a table of them."""
        columns = [column for part in parts for column in np.atleast_2d(part.T)]
        table = np.empty((len(columns), size), np.float32)
        for number, column in enumerate(columns):
            table[number] = np.bincount(rows, column, size)
        return table

    stratum = np.cumsum(sets.row_carry == 0) - 1
    by_stratum = expected / np.sqrt(np.maximum(np.bincount(stratum, expected), _TINY))[stratum]
    strata = csr_array((by_stratum, (stratum, np.arange(len(rows)))))
    directions = np.column_stack([null.curved, _trends(fit, stratum)])
    observation = np.zeros(len(rows))
    if len(null.observation):
        observation = null.observation - null.curved @ (null.observation @ null.shared)
    leading = np.column_stack([1 / readers[rows], sets.kind == EVENT, expected, residual])
    centred = null.shared - expected @ null.shared / total
    return Projection(
        linear=placed(leading, observation, directions),
        square=placed(leading[:, MEMBER], expected, observation**2),
        gap=placed(leading, residual[:, None] * centred),
        strata=_sparse(by_stratum, stratum, rows, size) if stratum[-1] else None,
        fine_strata=len(rows) < _ROWS_PER_STRATUM * (stratum[-1] + 1),
        covariates=null.shared.shape[1],
        total=total,
        count=int(np.count_nonzero(readers)),
        events=len(sets.event_row),
        kept_share=_kept_share(fit, null, directions, strata),
        dependence_limit=null.dependence_limit if len(null.observation) else np.inf,
        sampling=None if not len(null.pool.row_sd) else _sampling(sets, null, placed, directions, rows, size),
    )


def _trends(fit: InfluenceFit, stratum: Integers) -> Floats:
    """For orthonormal polynomials v in the rank of time, the columns whose product with x is Σₑ wₑ·vₑ·x̄ₑ."""
    sets = fit.sets
    weights = fit.hazard / fit.inverse
    own = stratum[sets.event_row]
    ranks = np.searchsorted(np.sort(fit.clock), fit.clock)
    degree = _TRENDS_WITH_ENTRY if len(sets.late.rows) else _TRENDS
    powers = np.polynomial.legendre.legvander(2 * ranks / len(ranks) - 1, degree)[:, 1:]
    for column in powers.T:
        column -= (np.bincount(own, weights * column) / np.maximum(np.bincount(own, weights), _TINY))[own]
    values, vectors = np.linalg.eigh(powers.T @ (powers * weights[:, None]))
    kept = values > 1e-9 * len(ranks)
    trends = powers @ (vectors[:, kept] / np.sqrt(values[kept]))
    return fit.on_baseline(trends / fit.inverse[:, None])[1]


def _kept_share(fit: InfluenceFit, null: NullModel, directions: Floats, strata: csr_array) -> float:
    """The means of small risk sets vary by chance too, which takes the same share from the variance of any noise."""
    noise = np.random.default_rng(0).standard_normal((len(null.expected), WIDTH))
    exact = np.vdot(noise, fit.curvature(noise)) - np.square(null.curved.T @ noise).sum()
    explained = np.square(directions.T @ noise).sum() + np.square(strata @ noise).sum()
    approximate = (null.expected @ noise**2).sum() - explained
    return float(exact / approximate) if approximate > 0 else 0.0


def _sampling(
    sets: RiskSets, null: NullModel, placed: Callable[..., Singles], directions: Floats, rows: Integers, size: int
) -> Sampling:
    pool = null.pool
    ones = np.ones(len(rows))
    largest = np.bincount(sets.cluster).max(initial=1)
    stratum = np.searchsorted(sets.drawn_ends, np.arange(len(sets.drawn_rows)), "right")
    drawn = np.sqrt(sets.drawn_rebate)[stratum]
    return Sampling(
        means=placed(directions / np.where(null.expected > 0, null.expected, np.inf)[:, None]),
        variance=placed((pool.row_sd * pool.row_factor) ** 2)[0],
        third=placed(pool.row_third)[0],
        clusters=_sparse(ones, sets.cluster, rows, size) if largest > 1 else None,
        drawn=_sparse(drawn, stratum, rows[sets.drawn_rows], size) if len(drawn) else None,
        least_share=max(1 + min(-pool.correlation, pool.correlation * (largest - 1)), 0.1),
        kurtosis=pool.kurtosis,
    )


def _sparse(values: Floats, group: NDArray, rows: Integers, size: int) -> csr_array:
    return csr_array((values.astype(np.float32), (group, rows)), shape=(int(group.max()) + 1, size))
