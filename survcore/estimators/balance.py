"""Standardised differences between groups, which unlike p-values do not grow with the number of samples."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from survcore.arrays import Floats

Moments = tuple[Floats, Floats]  # a mean, and a covariance


def of_number(mean: float, sd: float) -> Moments:
    return np.array([mean]), np.array([[sd**2]])


def of_levels(shares: Floats) -> Moments:
    return shares, np.diag(shares) - np.outer(shares, shares)


def largest_difference(groups: Sequence[Moments]) -> float:
    """The largest standardised difference between any two of the groups that have moments."""
    known = [(mean, spread) for mean, spread in groups if np.isfinite(spread).all()]
    return max((_difference(*pair) for pair in combinations(known, 2)), default=np.nan)


def _difference(first: Moments, second: Moments) -> float:
    """√(d′ S⁻¹ d), with d the difference of the means and S the mean of the two covariances (Yang and Dalton, 2012)."""
    first_mean, first_covariance = first
    second_mean, second_covariance = second
    gap = first_mean - second_mean
    spread = (first_covariance + second_covariance) / 2
    solved = np.linalg.lstsq(spread, gap, rcond=1e-12)[0]
    if np.abs(spread @ solved - gap).max() > 1e-6 * np.abs(gap).max():  # the groups do not overlap
        return np.inf
    return max(float(gap @ solved), 0) ** 0.5
