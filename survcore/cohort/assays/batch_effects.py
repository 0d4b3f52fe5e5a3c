"""Batch effects in the location and spread of features. Arrays have a row for each feature. No outcome is seen."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from survcore.arrays import Floats

FEWEST_FOR_MEAN = 2
FEWEST_FOR_SD = 5


class BatchMoments(NamedTuple):
    """Features × batches."""

    labels: pd.Index
    codes: NDArray[np.intp]  # each sample's batch
    counts: Floats
    means: Floats
    squares: Floats  # summed about the batch's mean

    @property
    def mean(self) -> Floats:
        return _ratio(np.nansum(self.means * self.counts, axis=1), self.counts.sum(axis=1))

    @property
    def sd(self) -> Floats:
        """Pooled within the batches."""
        return np.sqrt(_ratio(self.squares.sum(axis=1), (self.counts - 1).clip(0).sum(axis=1)))

    def locations(self) -> Floats:
        """Each batch's mean. Missing where too few values give it."""
        return np.where(self.counts >= FEWEST_FOR_MEAN, self.means, np.nan)

    def spreads(self) -> Floats:
        """Each batch's SD. Missing where too few values give it, or they are all the same."""
        sds = np.sqrt(_ratio(self.squares, self.counts - 1))
        return np.where((self.counts >= FEWEST_FOR_SD) & (sds > 1e-10 * np.abs(self.means)), sds, np.nan)


def moments(values: Floats, batches: np.ndarray) -> BatchMoments:
    from scipy.sparse import csr_array

    codes, labels = pd.factorize(batches, sort=True)
    membership = csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)), (len(codes), len(labels)))
    observed = ~np.isnan(values)
    counts = observed.astype(float) @ membership
    means = _ratio(np.where(observed, values, 0) @ membership, counts)
    squares = np.where(observed, values - means[:, codes], 0) ** 2 @ membership
    return BatchMoments(pd.Index(labels), codes, counts, means, squares)


def levelled(values: Floats, locations: Floats, spreads: Floats, mean: Floats | float, sd: Floats | float) -> Floats:
    """mean + (x − batch's mean) × sd / batch's SD, so the unit stays. A missing constant changes nothing."""
    shifted = values - np.where(np.isnan(locations), mean, locations)
    scale = sd / spreads
    return mean + shifted * np.where(np.isnan(scale), 1, scale)


def remove_batches(values: Floats, batches: np.ndarray, standardise: bool) -> Floats:
    found = moments(values, batches)
    sd = found.sd[:, None] if standardise else np.nan
    return levelled(values, found.locations()[:, found.codes], found.spreads()[:, found.codes], found.mean[:, None], sd)


def explained_by_batch(values: Floats, batches: np.ndarray) -> tuple[Floats, Floats]:
    """Each feature's share of variance between batches (adjusted R², so 0 by chance), and its F test's p."""
    from scipy.special import fdtrc

    found = moments(values, batches)
    groups = (found.counts > 0).sum(axis=1)
    size = found.counts.sum(axis=1)
    within = found.squares.sum(axis=1)
    between = np.nansum(found.counts * (found.means - found.mean[:, None]) ** 2, axis=1)
    # adjusted R² = 1 − [within / (n − k)] / [(within + between) / (n − 1)]
    residual = _ratio(within, size - groups)
    share = 1 - _ratio(residual, _ratio(within + between, size - 1))
    statistic = _ratio(_ratio(between, groups - 1), np.maximum(residual, 1e-12 * between))
    p = fdtrc(np.maximum(groups - 1, 1), np.maximum(size - groups, 1), statistic)
    return np.where(groups > 1, share, np.nan), p


def _ratio(above: Floats, below: NDArray[np.number]) -> Floats:
    return above / np.where(below > 0, below, np.nan)
