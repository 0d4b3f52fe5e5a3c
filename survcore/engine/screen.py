"""Score tests of many features against many outcomes, as a few matrix products in single precision.

They are a lenient first pass. A feature that might be significant, or that they cannot judge, gets the exact fit.
`projection` derives the score U and its variance V. With its third cumulant K₃, and g = U·K₃/V²:

    estimate   β = (U/V)·log(1 + g) / g
    deviate    z = (U/√V)·√(2·((1 + g)·log(1 + g) − g)) / |g|
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from survcore.engine import block
from survcore.engine.moments import Moments
from survcore.engine.projection import DIRECTIONS, EVENTS, EXPECTED, MEMBER, OBSERVATION, RESIDUAL, Projection, Singles
from survcore.engine.risk_sets import Floats
from survcore.engine.single_pass import SinglePass

LENIENCE = 0.87  # a feature passes at this share of the threshold's deviate
_MOST_EXPLAINED = 0.85  # of a feature's variance, past which the approximation to the rest is poor
_MOST_MISSING = 0.4  # of the expected events
_GAP_ERROR = 1.5  # times the spread of what the covariates would predict in the gaps
_TILT_ERROR = 0.3  # of the correction for censoring
_SYMMETRIC = 0.06  # the score's skewness
_DOMINANCE = 2.5
_OUTLIER = -0.8  # a fall in the information by this share, over one step, comes from a few outlying values
_FEW_PROJECTIONS = 4  # for these, a pass for each is quicker than the matrix products
_WORTH_JUDGING = 96  # features; with fewer, the fixed cost of `_judge` shows
_STEADY_SANDWICH = 10.0  # effective rows, times the residuals' kurtosis


class _Stack:
    """The same table of several projections, as one matrix."""

    def __init__(self, tables: Sequence[Singles]) -> None:
        self._matrix = tables[0] if len(tables) == 1 else np.vstack(tables)
        self._ends = np.cumsum([len(table) for table in tables])[:-1]

    def times(self, features: Singles) -> list[Floats]:
        """For each projection, its columns x the features."""
        return np.split((self._matrix @ features.T).astype(float), self._ends)

    def times_sparse(self, features: csr_array) -> list[Floats]:
        return np.split((features @ self._by_row).T.astype(float), self._ends)

    @cached_property
    def _by_row(self) -> Singles:
        return np.ascontiguousarray(self._matrix.T)


@dataclass
class _Products:
    linear: Floats
    square: Floats
    cube: Floats  # with the expected counts
    gap: Floats
    carriers: Floats  # with MEMBER and EVENTS


class Screen:
    def __init__(self, projections: Sequence[Projection]) -> None:
        self.projections = projections
        self._linear = _Stack([each.linear for each in projections])
        self._square = _Stack([each.square for each in projections])
        self._cube = _Stack([each.linear[EXPECTED : EXPECTED + 1] for each in projections])
        self._carriers = _Stack([each.linear[: EVENTS + 1] for each in projections])
        self._passes = list(map(SinglePass, projections)) if len(projections) <= _FEW_PROJECTIONS else []
        # A product is fastest with about as many features as columns, and the features then stay in the cache.
        self._step = int(np.clip(sum(len(each.linear) for each in projections), 16, 256))

    @cached_property
    def _gap(self) -> _Stack:
        return _Stack([each.gap for each in self.projections])

    def test(self, values: NDArray, plans: Sequence[block.BlockPlan]) -> list[Floats]:
        """For features x rows: each projection's results, with the status SCREENED_OUT or NEEDS_QUICK."""
        results = [np.full((block.CONTRASTS + 2, len(values)), np.nan) for _ in plans]
        rows = values.shape[1]
        step = max(self._step, 2**18 // rows, min(_WORTH_JUDGING, 2**22 // rows))
        for start in range(0, len(values), step):
            part = slice(start, start + step)
            with np.errstate(all="ignore"):  # whatever is not finite is passed on
                moments = Moments(values[part], plans[0].dosages)
                for own in zip(self.projections, self._products(moments), plans, results, strict=True):
                    _judge(moments, *own[:3], own[3][:, part])
        return results

    def _products(self, moments: Moments) -> list[_Products]:
        if self._passes:
            return [_Products(*each.products(moments)) for each in self._passes]
        count = len(moments.values)
        power = np.square(moments.values)
        square = self._square.times(power)
        power *= moments.values
        gap = [np.zeros((len(each.gap), count)) for each in self.projections]
        carriers = moments.carriers()
        tables = (
            self._linear.times(moments.values),
            square,
            self._cube.times(power),
            gap if moments.gaps is None else self._gap.times_sparse(moments.gaps),
            [np.full((2, count), np.nan)] * len(gap) if carriers is None else self._carriers.times(carriers),
        )
        return [_Products(*own) for own in zip(*tables, strict=True)]


@dataclass
class _Score:
    """Each feature's score and its first cumulants, with how far the approximations may have left it from the truth."""

    value: Floats
    information: Floats
    cumulant: Floats
    error: Floats
    tilted: NDArray[np.bool_]
    reliable: NDArray[np.bool_]
    mean: Floats  # with `slopes` and `strata`, the part of the feature that the fit explains
    slopes: Floats
    strata: Singles | None


def _score(moments: Moments, projection: Projection, products: _Products) -> _Score:
    linear = products.linear
    gap = products.gap
    _, by_expected, by_observation = products.square
    present = 1 - gap[EXPECTED] / projection.total
    mean = linear[EXPECTED] / (present * projection.total)
    slopes = linear[DIRECTIONS:] / present
    strata = None if projection.strata is None else projection.strata @ moments.values.T

    # The gaps hold the mean, and should hold what the covariates predict, which adds nothing to the score.
    score = linear[RESIDUAL] + mean * gap[RESIDUAL]
    score += (slopes[: projection.covariates] * gap[RESIDUAL + 1 :]).sum(axis=0)
    spread = by_expected - mean * linear[EXPECTED]
    explained = (slopes * linear[DIRECTIONS:]).sum(axis=0)
    if strata is not None:
        explained += np.square(strata).sum(axis=0) / present - mean * linear[EXPECTED]
    # Without the gaps, the baseline would be refitted to the events that are left.
    baseline = 1 - gap[RESIDUAL] / (present * projection.total)
    information = (spread - explained) * projection.kept_share * baseline
    cumulant = (products.cube[0] - 3 * mean * by_expected + 2 * mean**2 * linear[EXPECTED]) * baseline
    error = _GAP_ERROR * np.sqrt((1 - present) * np.maximum(explained, 0))

    # Pooled weights leave the score too low by `bias`, where censoring or entry follows the feature.
    bias = linear[OBSERVATION]
    dependence = np.abs(bias) / np.sqrt(by_observation * (1 - explained / spread)) / projection.dependence_limit
    error += np.abs(bias) * np.select([dependence > 1.5, dependence > 0.5], [_TILT_ERROR, 1 + _TILT_ERROR], 0)
    score += np.where(dependence > 1, bias, 0)

    reliable = (explained < _MOST_EXPLAINED * spread) & (present > 1 - _MOST_MISSING)
    reliable &= moments.counted | (score * cumulant > _OUTLIER * information**2)
    if projection.sampling is not None:  # delayed entry's weights can change too much for a first-order term
        reliable &= ~(dependence > 1)
    if projection.fine_strata:
        reliable &= np.abs(cumulant) < _SYMMETRIC * information**1.5
    return _Score(score, information, cumulant, error, dependence > 1, reliable, mean, slopes, strata)


def _judge(moments: Moments, projection: Projection, products: _Products, plan: block.BlockPlan, out: Floats) -> None:
    score = _score(moments, projection, products)
    variance = score.information
    least = score.information
    third = score.cumulant
    if projection.sampling is not None:
        variance, least, third = _sampled_variance(moments, projection, score)
    deviate = _deviate(score.value, variance, third)
    growth = _growth(score.value, score.information, score.cumulant)
    beta = score.value / score.information * np.where(np.abs(growth) > 1e-6, np.log1p(growth) / growth, 1)
    farthest = score.value + np.copysign(score.error, score.value)
    largest = np.fmax(np.abs(farthest) / np.sqrt(least), np.abs(_deviate(farthest, least, third)))

    count = np.rint(projection.count - products.gap[MEMBER])
    events = np.rint(projection.events - products.gap[EVENTS])
    carriers = np.rint(products.carriers)
    outside = moments.raw.shape[1] - projection.count
    above = np.where(moments.counted, carriers[MEMBER], moments.above - outside)
    usable = (count >= plan.fewest_samples) & (events >= plan.fewest_events)
    usable &= np.minimum(above, moments.below - outside) >= max(plan.fewest_carriers, 1)

    screened_out = usable & score.reliable & (largest < plan.screen)
    out[block.STATUS] = np.where(screened_out, block.SCREENED_OUT, block.NEEDS_QUICK)
    out[block.COUNT] = count
    out[block.EVENTS] = events
    squares = products.square[0] - products.linear[MEMBER] ** 2 / count
    out[block.SD] = np.sqrt(squares / (count - 1)) * moments.span
    out[block.GENOTYPE] = moments.genotype
    out[block.CARRIERS], out[block.CARRIER_EVENTS] = carriers
    out[block.TILTED] = score.tilted
    out[block.DEVIATE] = deviate
    out[block.CONTRASTS] = beta / moments.span
    # This standard error makes the estimate agree with the deviate.
    se = np.where(np.abs(deviate) > 1e-3, beta / deviate, np.sqrt(variance) / score.information)
    out[block.CONTRASTS + 1] = (se / moments.span) ** 2


def _growth(score: Floats, variance: Floats, cumulant: Floats) -> Floats:
    """The share by which the information grows over one step. For rare carriers it is observed / expected - 1."""
    half_an_event = 0.5 / (variance**3 / cumulant**2 + 0.5)
    return np.fmax(score * cumulant / variance**2, np.minimum(half_an_event, 0.5) - 1)


def _deviate(score: Floats, variance: Floats, cumulant: Floats) -> Floats:
    """The root of the likelihood ratio if the information changes exponentially, as rare carriers' does exactly."""
    g = np.maximum(score * cumulant / variance**2, 1e-9 - 1)
    factor = np.where(np.abs(g) > 1e-4, 2 * ((1 + g) * np.log1p(g) - g) / g**2, 1)
    return score * np.sqrt(factor / variance)


def _sampled_variance(moments: Moments, projection: Projection, score: _Score) -> tuple[Floats, Floats, Floats]:
    """The score's variance, the least that the saddlepoint test might in effect give it, and its third cumulant."""
    sampling = projection.sampling
    assert sampling is not None
    leverage = moments.values - score.slopes.T.astype(np.float32) @ sampling.means
    if projection.strata is None:
        leverage -= score.mean[:, None].astype(np.float32)
    else:
        expected = projection.linear[EXPECTED]
        leverage -= (projection.strata.T @ score.strata).T / np.where(expected > 0, expected, np.inf)
    if moments.gaps is not None:
        leverage[moments.gaps.nonzero()] = 0
    terms = leverage * projection.linear[RESIDUAL]
    sums = terms if sampling.clusters is None else (sampling.clusters @ terms.T).T
    sandwich = np.einsum("ij,ij->i", sums, sums).astype(float)
    power = np.square(leverage)
    working = (power @ sampling.variance).astype(float)
    third = ((power * leverage) @ sampling.third).astype(float)
    power *= sampling.variance
    units = working**2 / np.einsum("ij,ij->i", power, power)
    if sampling.drawn is not None:
        rebate = np.square(sampling.drawn @ terms.T).sum(axis=0)
        working = np.maximum(working - rebate, 0.1 * working)
        sandwich -= rebate
    variance = working + (sandwich - working) * units / (units + _STEADY_SANDWICH * sampling.kurtosis)
    # A sum that a few rows dominate has bounded tails, which three cumulants do not show.
    least = np.minimum(variance, working * sampling.least_share) / (1 + _DOMINANCE / np.sqrt(units)) ** 2
    return variance, least, third
