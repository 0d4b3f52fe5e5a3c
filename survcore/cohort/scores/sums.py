"""Adds up scores as blocks of their members come. Arrays have a column for each sample."""

import numpy as np
import pandas as pd
from scipy import sparse

from survcore.arrays import Floats
from survcore.study.assays import Combine

# Whichever allele is counted and however it acts, x copies give a + b·x + c·min(x, 1).
_CODINGS = np.array(
    [
        (0, 1, 0),  # additive: x
        (2, -1, 0),  # and of the other allele: 2 − x
        (0, 0, 1),  # dominant: min(x, 1)
        (1, -1, 1),  # min(2 − x, 1)
        (0, 1, -1),  # recessive: max(x − 1, 0)
        (1, 0, -1),  # max(1 − x, 0)
    ]
)
COPIES = 4  # of a block of members, at the most; so the blocks are that much smaller
ROUNDING = 1e-9  # of a share of the weight


def coding(effect: np.ndarray, swapped: np.ndarray) -> np.ndarray:
    """The row of `_CODINGS` for each variant's mode of effect, and for whether the other allele is counted."""
    return 2 * effect + swapped


def moments(values: Floats, *, spread: bool) -> tuple[Floats, Floats]:
    """Each member's mean and, with `spread`, its SD. A member with one value throughout has an SD of exactly 0."""
    seen = ~np.isnan(values)
    counts = seen.sum(axis=1)
    means = values.sum(axis=1, where=seen) / np.maximum(counts, 1)
    if not spread:
        return means, np.full(len(means), np.nan)
    squares = np.square(values - means[:, None]).sum(axis=1, where=seen)
    varies = np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1)
    return means, np.where(varies, np.sqrt(squares / np.maximum(counts - 1, 1)), 0)


class Sums:
    """`entries` has positions of a `score` and a `column` among the members, with its `weight` and `coding`."""

    def __init__(self, entries: pd.DataFrame, scores: int, members: int, samples: int, combine: Combine) -> None:
        def matrix(cells: Floats) -> sparse.csc_array:
            return sparse.csc_array((cells, (entries["score"], entries["column"])), (scores, members))

        weights = entries["weight"].to_numpy()
        self._constant, self._slope, self._kink = (matrix(weights * x) for x in _CODINGS[entries["coding"]].T)
        self._kink.eliminate_zeros()
        self._size = matrix(np.abs(weights))
        self._combine = combine
        self._sums = np.zeros((scores, samples))
        self._lacking = np.zeros((scores, samples))  # the weight of each sample's gaps
        self._used = np.zeros(scores)

    def add(self, columns: np.ndarray, values: Floats, means: Floats, sds: Floats | None) -> None:
        """A gap counts as the mean. `values` is overwritten. Only z-scores need `sds`."""
        if sds is not None:
            varies = sds > 0
            columns = columns[varies]
            values = (values[varies] - means[varies, None]) / sds[varies, None]
        gaps = np.isnan(values)
        if gaps.any():
            self._lacking += self._size[:, columns] @ gaps.view(np.uint8)
            np.copyto(values, means[:, None] if self._combine == "sum" else 0, where=gaps)
        if self._combine == "any":
            values = (values != 0).astype(float)
        self._used += self._size[:, columns].sum(axis=1)
        self._sums += self._slope[:, columns] @ values
        self._sums += self._constant[:, columns].sum(axis=1)[:, None]
        if self._kink.nnz:
            self._sums += self._kink[:, columns] @ np.minimum(values, 1)

    def add_absent(self, columns: np.ndarray, means: Floats) -> None:
        """Members that a new cohort's file lacks. They count as their training means, but as no sample's gaps."""
        if self._combine == "sum":
            usual = self._slope[:, columns] @ means + self._kink[:, columns] @ np.minimum(means, 1)
            self._sums += (usual + self._constant[:, columns].sum(axis=1))[:, None]

    def scores(self, least_share: float) -> Floats:
        """Missing for a sample that has under this share of the weight in use."""
        observed = self._used[:, None] - self._lacking
        enough = observed > max(least_share - ROUNDING, ROUNDING) * self._used[:, None]
        scores = np.where(enough, self._sums > 0 if self._combine == "any" else self._sums, np.nan)
        return scores / np.where(enough, observed, 1) if self._combine == "mean_z" else scores
