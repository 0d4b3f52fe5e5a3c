"""Rubin's rules. The first axis of every array is the imputation."""

from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc, stdtr, stdtrit

from survcore.arrays import Floats

_LEAST_SHARE = 1e-12


@dataclass(frozen=True)
class Pooled:
    estimate: Floats
    se: Floats
    freedom: Floats
    fmi: Floats  # the fraction of missing information
    mc_error: Floats  # the standard deviation of the estimate, over other seeds

    @property
    def margin(self) -> Floats:
        """Half the width of the 95% interval."""
        return self.se * stdtrit(self.freedom, 0.975)

    @property
    def p(self) -> Floats:
        return 2 * stdtr(self.freedom, -np.abs(self.estimate / self.se))


def pool(estimates: Floats, se: Floats | float, complete_freedom: Floats | float = np.inf) -> Pooled:
    """With Barnard and Rubin's degrees of freedom, which never pass those of the complete data."""
    count = len(estimates)
    between = estimates.var(axis=0, ddof=1)
    # T = W + (1 + 1/m) B, of which λ is the second term's share
    total = np.mean(np.broadcast_to(se, estimates.shape) ** 2, axis=0) + (1 + 1 / count) * between
    with np.errstate(invalid="ignore", divide="ignore"):
        share = np.maximum((1 + 1 / count) * between / total, _LEAST_SHARE)
        # 1/ν = λ²/(m − 1) + 1/ν_obs, where ν_obs = (1 − λ)·ν_com·(ν_com + 1)/(ν_com + 3)
        observed = (1 - share) * complete_freedom * (1 - 2 / (complete_freedom + 3))
        freedom = 1 / (share**2 / (count - 1) + 1 / observed)
    fmi = share + (1 - share) * 2 / (freedom + 3)
    return Pooled(estimates.mean(axis=0), np.sqrt(total), freedom, fmi, np.sqrt(between / count))


def pool_deviates(deviates: Floats) -> Floats:
    """One normal deviate from each imputation's, so that a test that is right in the tails stays so.

    Student's t becomes a deviate by Wallace's formula, which does not underflow.
    """
    pooled = pool(deviates, 1.0)
    t = pooled.estimate / pooled.se
    return np.sign(t) * np.sqrt((pooled.freedom - 0.5) * np.log1p(t**2 / pooled.freedom))


def pool_wald(estimates: Floats, covariances: Floats, complete_freedom: float = np.inf) -> tuple[float, float, float]:
    """Li, Raghunathan and Rubin's test that several coefficients are 0: F, its denominator's freedom, and p."""
    count, size = estimates.shape
    mean = estimates.mean(axis=0)
    inverse = np.linalg.inv(covariances.mean(axis=0))
    between = np.atleast_2d(np.cov(estimates, rowvar=False))
    # With r the relative increase in variance: r = (1 + 1/m) tr(B W⁻¹) / k, and F = β′ W⁻¹ β / (k (1 + r))
    increase = max((1 + 1 / count) * np.trace(between @ inverse) / size, _LEAST_SHARE)
    statistic = float(mean @ inverse @ mean / (size * (1 + increase)))
    t = size * (count - 1)
    # The denominator's freedom if the complete data were infinite, and then what the observed data allow.
    if t > 4:
        large = 4 + (t - 4) * (1 + (1 - 2 / t) / increase) ** 2
    else:
        large = t * (1 + 1 / size) * (1 + 1 / increase) ** 2 / 2
    observed = complete_freedom * (1 - 2 / (complete_freedom + 3)) / (1 + increase)
    freedom = min(1 / (1 / large + 1 / observed), 1e9)
    return statistic, freedom, float(fdtrc(size, freedom, statistic))


def pool_chi_squared(statistics: Floats, size: int) -> tuple[float, float, float]:
    """Li, Meng, Raghunathan and Rubin's test from chi-squares on `size` degrees of freedom, returned as above."""
    count = len(statistics)
    increase = max((1 + 1 / count) * np.sqrt(statistics).var(ddof=1), _LEAST_SHARE)
    statistic = float(max((statistics.mean() / size - increase * (count + 1) / (count - 1)) / (1 + increase), 0))
    freedom = min(size ** (-3 / count) * (count - 1) * (1 + 1 / increase) ** 2, 1e9)
    return statistic, freedom, float(fdtrc(size, freedom, statistic))
