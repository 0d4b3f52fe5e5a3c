"""Corrections for testing many features. A feature without a p-value is not counted."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri

_AT_ONCE = 2**16


def corrections(p: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Benjamini and Hochberg's q, and Bonferroni's p."""
    count = int(np.isfinite(p).sum())
    falling = np.argsort(p)[:count][::-1]
    q = np.full(len(p), np.nan)
    q[falling] = np.minimum.accumulate(p[falling] * count / np.arange(count, 0, -1))
    return q, np.minimum(p * count, 1)


class Family:
    """Tests that are corrected together. It keeps only the steps of q as a function of p, to give any piece its q."""

    def __init__(self, p: NDArray[np.float64]) -> None:
        """`p` is sorted in place."""
        p.sort()
        count = int(np.searchsorted(p, np.inf))
        self.count = count
        self.inflation = inflation(p[(count - 1) // 2 : count // 2 + 1]) if count else np.nan
        # q(p) is the least p_j * count / j among p_j >= p, so it steps where that ratio is below all later ones.
        ranks = [np.zeros(0, int)]
        least = np.inf
        for stop in range(count, 0, -_AT_ONCE):
            falling = np.arange(stop, max(stop - _AT_ONCE, 0), -1)
            ratios = p[falling - 1] * count / falling
            running = np.minimum.accumulate(np.append(least, ratios))
            ranks.append(falling[ratios < running[:-1]])
            least = running[-1]
        self._ranks = np.concatenate(ranks)[::-1]
        self._limits = p[self._ranks - 1]
        self._steps = self._limits * count / self._ranks

    def q(self, p: NDArray[np.float64]) -> NDArray[np.float64]:
        """Benjamini and Hochberg's, for p-values of the family."""
        return np.append(self._steps, np.nan)[np.searchsorted(self._limits, p)]

    def bonferroni(self, p: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.minimum(p * self.count, 1)

    def discoveries(self, level: float) -> int:
        return int(self._ranks[self._steps < level].max(initial=0))


def adjust_p(table: pd.DataFrame) -> pd.DataFrame:
    """The associations table with `q` and `p_bonferroni` computed within each model and cause."""
    p = table["p"].to_numpy(float)
    adjusted = np.full((2, len(table)), np.nan)
    for rows in table.groupby(["model", "cause"], observed=True).indices.values():
        adjusted[:, rows] = corrections(p[rows])
    return table.assign(q=adjusted[0], p_bonferroni=adjusted[1])


def inflation(p: ArrayLike) -> float:
    """The inflation factor λ: the median chi-squared behind these p-values, over its median under the null."""
    values = np.asarray(p, float)
    values = values[np.isfinite(values)]
    return float((ndtri(np.median(values) / 2) / ndtri(0.25)) ** 2) if len(values) else np.nan
