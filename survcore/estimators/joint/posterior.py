"""Each subject's random effects given its data, on an adaptive Gauss-Hermite grid.

The random effects are b = Λu with u standard normal, so that a variance of zero is an ordinary point of the likelihood.
With r = y - Xβ, and each log hazard linear in u, the logarithm of a subject's integrand is

    g(u) = constant + pull'u - u'(curvature)u / 2 - H(T | u)

    curvature = I + Λ'Z'ZΛ / σ²
    pull      = Λ'Z'r / σ² + Σ_k δ_k loading_k(T)
    constant  = -n log(σ √(2π)) - r'r / 2σ² + Σ_k δ_k level_k(T)

The grid is u = mode + Rz, for Gauss-Hermite nodes z with weights w, and R the root of the inverse of -g''(mode). Then

    L = det R × Σ w exp(z'z / 2 + g(u)) / 2π

A symmetric or triangular 2 × 2 matrix is held as its entries 00, 01 and 11.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from survcore.arrays import Floats
from survcore.estimators.joint.model import INTERCEPT_SD, LOG_NOISE, OWN_SLOPE, SHARED_SLOPE, Exposure, SampleBlock

_LARGEST_EXPONENT = 150.0
_MODE_TOLERANCE = 1e-5
_MOST_MODE_STEPS = 200

Grid = tuple[int, int]  # nodes for each random effect


@dataclass(frozen=True)
class LogHazard:
    """A log hazard at the time nodes: `level` + `loading`·u."""

    latent: Floats  # links × subjects × nodes, at u = 0
    latent_loading: Floats  # links × 2 × subjects × nodes
    level: Floats
    loading: Floats  # 2 × subjects × nodes


def factor(theta: Floats, fixed: int) -> Floats:
    """Λ, whose entries follow the fixed effects."""
    entries = theta[fixed:]
    return np.array([[entries[INTERCEPT_SD], 0], [entries[SHARED_SLOPE], entries[OWN_SLOPE]]])


def combine(coefficients: Floats, columns: Floats) -> Floats:
    """Sum over the first axis of `columns`."""
    shape = columns.shape[1:]
    return (coefficients @ columns.reshape(len(columns), math.prod(shape))).reshape(*coefficients.shape[:-1], *shape)


def predictor(exposure: Exposure, theta: Floats) -> LogHazard:
    """level = log h0 + γ'w + Σ_l α_l x_l'β, and loading = Σ_l α_l Λ'z_l, where x_l and z_l are link l's designs."""
    links, fixed, *shape = exposure.fixed.shape
    cells = shape[0] * shape[1]
    alpha = theta[exposure.alpha]
    latent = (theta[:fixed] @ exposure.fixed.reshape(links, fixed, cells)).reshape(links, *shape) + exposure.offset
    loading = (factor(theta, fixed).T @ exposure.random.reshape(links, 2, cells)).reshape(links, 2, *shape)
    level = combine(theta[exposure.others], exposure.design) + combine(alpha, latent)
    return LogHazard(latent, loading, level, combine(alpha, loading))


def _exp(exponent: Floats) -> Floats:
    return np.exp(exponent.clip(-_LARGEST_EXPONENT, _LARGEST_EXPONENT))


@cache
def _hermite(grid: Grid) -> tuple[Floats, Floats, Floats, Floats]:
    """Each axis's nodes, all their pairs, and the log weights for an integrand that includes the normal density."""
    (first, one), (second, other) = map(np.polynomial.hermite_e.hermegauss, grid)
    pairs = np.stack([np.repeat(first, len(second)), np.tile(second, len(first))])
    return first, second, pairs, np.log(np.outer(one, other).ravel() / (2 * np.pi)) + (pairs**2).sum(axis=0) / 2


class Posterior:
    """`u` is 2 × subjects × nodes, and `mass` sums to one for each subject. A grid of (1, 1) is the mode."""

    def __init__(self, block: SampleBlock, theta: Floats, grid: Grid) -> None:
        self.block = block
        self.theta = theta
        self.grid = grid
        width = block.products.shape[1]
        fixed = width - 3  # the other columns are Z's two, and y
        self.fixed = fixed
        self.factor = factor(theta, fixed)
        log_noise = theta[fixed + LOG_NOISE]
        self.precision = np.exp(-2 * log_noise)  # 1 / σ²

        # The marker's part of g. `products` is [X Z y]'[X Z y], so these are [X Z y]'r and r'r.
        contrast = np.concatenate([-theta[:fixed], [0, 0, 1]])
        self.residual_products = (block.products.reshape(-1, width) @ contrast).reshape(-1, width).T
        self.squares = contrast @ self.residual_products
        random = block.products[:, fixed:-1, fixed:-1].reshape(-1, 4)
        curvature = self.precision * (random @ np.kron(self.factor, self.factor)).T[[0, 1, 3]] + [[1], [0], [1]]
        pull = self.precision * self.factor.T @ self.residual_products[fixed:-1]
        constant = -block.count * (log_noise + np.log(2 * np.pi) / 2) - self.precision * self.squares / 2

        # The events' part of g, and its mode.
        self.predictors = [predictor(exposure, theta) for exposure in block.exposures]
        self.mode, self._root = _solve(curvature, pull)
        for exposure, part in zip(block.exposures, self.predictors, strict=True):
            pull = pull + exposure.event * part.loading[..., -1]
            constant = constant + exposure.event * part.level[:, -1]
        if block.exposures:
            self._find_mode(curvature, pull)

        # g on the grid.
        _, _, (z0, z1), log_weights = _hermite(grid)
        r00, r01, r11 = self._root[:, :, None]
        a00, a01, a11 = curvature[:, :, None]
        self.u = np.stack([r00 * z0 + r01 * z1, r11 * z1]) + self.mode[:, :, None]
        u0, u1 = self.u
        log_mass = u0 * (pull[0, :, None] - a00 / 2 * u0 - a01 * u1) + u1 * (pull[1, :, None] - a11 / 2 * u1)
        self.hazards = [self.hazard(*pair) for pair in zip(block.exposures, self.predictors, strict=True)]
        for hazard in self.hazards:
            log_mass -= (hazard.reshape(-1, hazard.shape[2]) @ np.ones(hazard.shape[2])).reshape(log_mass.shape)

        # The sum for L, with its largest term taken out so that nothing underflows.
        log_mass += log_weights
        peak = log_mass.max(axis=1)
        log_mass -= peak[:, None]
        mass = _exp(log_mass) * (log_mass > -_LARGEST_EXPONENT)  # exactly 0 where the hazard is vast
        total = mass.sum(axis=1)
        self.mass = mass / total[:, None]
        self.loglik = constant + peak + np.log(total * self._root[0] * self._root[2])

    def random_effects(self) -> tuple[Floats, Floats]:
        """Each subject's posterior mean and covariance of b."""
        b = combine(self.factor, self.u)
        mean = (b * self.mass).sum(axis=2)
        b -= mean[:, :, None]
        return mean.T, np.einsum("anq,bnq->nab", b * self.mass, b)

    def cumulative(self, exposure: Exposure, part: LogHazard) -> Floats:
        """∫ h_k, as subjects × grid."""
        one, other = self._factors(exposure, part)
        return (one @ other.transpose(0, 2, 1)).reshape(len(one), -1)

    def hazard(self, exposure: Exposure, part: LogHazard) -> Floats:
        """The hazard times its weight, as subjects × grid × time nodes."""
        one, other = self._factors(exposure, part)
        return np.einsum("naj,nbj->nabj", one, other).reshape(len(one), -1, one.shape[2])

    def _factors(self, exposure: Exposure, part: LogHazard) -> tuple[Floats, Floats]:
        """The hazard is a product over the grid's two axes, so a grid of g × g takes 2g exponentials.

        With c the loading: exp(level + c'u) = exp(level + c'mode) × exp(c0 R00 z0) × exp((c0 R01 + c1 R11) z1).
        """
        first, second, _, _ = _hermite(self.grid)
        c0, c1 = part.loading
        r00, r01, r11 = self._root[:, :, None]
        centre = exposure.weights * _exp(part.level + c0 * self.mode[0, :, None] + c1 * self.mode[1, :, None])
        one = centre[:, None] * _exp((c0 * r00)[:, None] * first[:, None])
        return one, _exp((c0 * r01 + c1 * r11)[:, None] * second[:, None])

    def _find_mode(self, curvature: Floats, pull: Floats) -> None:
        """Newton's method on a concave function, from the marker's own posterior mean.

        With c the loading: g' = pull - (curvature)u - Σ_k ∫ c h_k, and -g'' = curvature + Σ_k ∫ cc' h_k.
        """
        level = np.hstack([part.level for part in self.predictors])
        weights = np.hstack([exposure.weights for exposure in self.block.exposures])
        c0, c1 = np.concatenate([part.loading for part in self.predictors], axis=2)
        moments = np.stack([c0, c1, c0 * c0, c0 * c1, c1 * c1], axis=1) * weights[:, None]
        level += c0 * self.mode[0, :, None] + c1 * self.mode[1, :, None]
        for _ in range(_MOST_MODE_STEPS):
            sums = (moments @ _exp(level)[:, :, None])[:, :, 0].T
            slope = pull - curvature[:2] * self.mode[0] - curvature[1:] * self.mode[1] - sums[:2]
            step, self._root = _solve(curvature + sums[2:], slope)
            change = c0 * step[0, :, None] + c1 * step[1, :, None]
            shrink = 2 / np.maximum(change.max(axis=1), 2)  # a step up an exponential overshoots
            self.mode = self.mode + shrink * step
            level = level + shrink[:, None] * change
            if not (step * slope).sum(axis=0).max() > _MODE_TOLERANCE:
                break


def _solve(matrix: Floats, target: Floats) -> tuple[Floats, Floats]:
    """For 2 × 2 matrices above the identity: the solution, and the upper triangular root of the inverse."""
    r00 = matrix[0] ** -0.5
    lower = matrix[1] * r00
    r11 = np.maximum(matrix[2] - lower**2, 1) ** -0.5
    r01 = -lower * r00 * r11
    first = r00 * target[0]
    second = r01 * target[0] + r11 * target[1]
    return np.array([r00 * first + r01 * second, r11 * second]), np.array([r00, r01, r11])
