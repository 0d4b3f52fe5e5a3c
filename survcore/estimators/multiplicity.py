"""Corrections for testing many features. A feature without a p-value is not counted."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri

FALSE_DISCOVERY_RATE = 0.05


def corrections(p: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Benjamini and Hochberg's q, and Bonferroni's p."""
    count = int(np.isfinite(p).sum())
    falling = np.argsort(p)[:count][::-1]
    q = np.full(len(p), np.nan)
    q[falling] = np.minimum.accumulate(p[falling] * count / np.arange(count, 0, -1))
    return q, np.minimum(p * count, 1)


def adjust_p(table: pd.DataFrame) -> pd.DataFrame:
    """The associations table with `q` and `p_bonferroni` computed within each model and cause."""
    p, adjusted = table["p"].to_numpy(float), np.full((2, len(table)), np.nan)
    for rows in table.groupby(["model", "cause"], observed=True).indices.values():
        adjusted[:, rows] = corrections(p[rows])
    return table.assign(q=adjusted[0], p_bonferroni=adjusted[1])


def inflation(p: ArrayLike) -> float:
    """The inflation factor λ: the median chi-squared behind these p-values, over its median under the null."""
    values = np.asarray(p, float)
    values = values[np.isfinite(values)]
    return float((ndtri(np.median(values) / 2) / ndtri(0.25)) ** 2) if len(values) else np.nan
