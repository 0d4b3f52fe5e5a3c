"""Summaries of counts, residuals and p-values that show whether a fit can be trusted. None has a row per sample."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import betaincinv, stdtrit

from survcore.arrays import Floats
from survcore.estimators.grouping import level_label, quantile_codes
from survcore.estimators.outcome import Outcome

MOST_BINS = 10
SMALLEST_BIN = 10
FEW_SAMPLES = 5
QQ_POINTS = 400


def status_counts(outcome: Outcome, groups: pd.Series) -> pd.DataFrame:
    """By `group` (of size `n`) and `cause` (missing for censoring): the `count`, and its `share` of the group."""
    used = outcome.at_risk & groups.notna().to_numpy()
    levels = groups.cat.categories.map(level_label)
    statuses = [None, *outcome.causes]
    cells = groups.cat.codes.to_numpy(np.int64)[used] * len(statuses) + outcome.codes[used]
    counts = np.bincount(cells, minlength=len(levels) * len(statuses))
    table = pd.DataFrame({"group": levels.repeat(len(statuses)), "cause": statuses * len(levels), "count": counts})
    table.insert(1, "n", counts.reshape(len(levels), len(statuses)).sum(axis=1).repeat(len(statuses)))
    return table[table["n"] > 0].assign(share=lambda rows: rows["count"] / rows["n"])


def binned_means(
    position: Floats, values: Floats, weights: Floats | None = None, cluster: NDArray[np.integer] | None = None
) -> pd.DataFrame:
    """In up to ten equal bins along `position`: `n`, the mean `position`, and the `mean` value with a 95% interval."""
    sizes = np.ones(len(values)) if weights is None else weights
    bins = quantile_codes(position, int(np.clip(len(values) // SMALLEST_BIN, 1, MOST_BINS)))
    n = np.bincount(bins)
    total = np.bincount(bins, sizes)
    mean = np.bincount(bins, sizes * values) / total
    units = np.arange(len(values)) if cluster is None else cluster
    # With u the residuals' sum in each of a bin's m units: se = sqrt(Σ u² m / (m - 1)) / total, on m - 1 df.
    by_unit = pd.Series(sizes * (values - mean[bins])).groupby([bins, units]).sum()
    squares = (by_unit**2).groupby(level=0)
    freedom = np.where(squares.size() > 1, squares.size() - 1, np.nan)
    margin = stdtrit(freedom, 0.975) * np.sqrt(squares.sum().to_numpy() * (freedom + 1) / freedom) / total
    middle = np.bincount(bins, sizes * position) / total
    return pd.DataFrame({"n": n, "position": middle, "mean": mean, "ci_low": mean - margin, "ci_high": mean + margin})


def weight_spread(retained: pd.DataFrame) -> dict[str, float]:
    """The range of the weights that `retained_weights` lists, and the risk sets' share held by the five heaviest."""
    return {
        "samples": len(retained),
        "min_weight": retained["min_weight"].min(),
        "max_weight": retained["max_weight"].max(),
        "share": retained["share"].sum(),
        "heaviest_share": retained["share"].nlargest(FEW_SAMPLES).sum(),
    }


def qq_points(neg_log10_p: Floats) -> pd.DataFrame:
    """Observed and expected -log10 p with the 95% band of independent null tests, thinned away from the tail."""
    observed = np.sort(neg_log10_p[~np.isnan(neg_log10_p)])[::-1]
    size = len(observed)
    rank = np.unique(np.geomspace(1, size, QQ_POINTS).round().astype(int)) if size else np.zeros(0, int)
    # The k-th smallest of n uniform p-values is Beta(k, n + 1 - k).
    low, expected, high = (-np.log10(betaincinv(rank, size + 1 - rank, level)) for level in (0.975, 0.5, 0.025))
    return pd.DataFrame(
        {"rank": rank, "expected": expected, "observed": observed[rank - 1], "band_low": low, "band_high": high}
    )
