"""Library sizes that a few very abundant genes do not distort. Each compares one sample with a reference profile."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

from survcore.arrays import Floats

Samples = Callable[[], Iterable[Floats]]  # gives each sample's counts, and can be called again
_RATIO_TRIM = 0.3
_ABUNDANCE_TRIM = 0.05


def tmm_factor(counts: Floats, total: float, reference: Floats, reference_total: float) -> float:
    """The trimmed mean of M-values (Robinson and Oshlack 2010), with edgeR's default trims."""
    both = (counts > 0) & (reference > 0)
    if not both.any():
        return 1.0
    counts = counts[both]
    reference = reference[both]
    share = counts / total
    reference_share = reference / reference_total
    # M = log2(p / p_ref), and A = (log2 p + log2 p_ref) / 2
    ratios = np.log2(share / reference_share)
    abundances = (np.log2(share) + np.log2(reference_share)) / 2
    kept = _in_middle(ratios, _RATIO_TRIM) & _in_middle(abundances, _ABUNDANCE_TRIM)
    if not kept.any() or np.abs(ratios).max() < 1e-6:
        return 1.0
    # var(M) ∝ (N − y) / (N y) + (N_ref − y_ref) / (N_ref y_ref)
    variances = (1 - share[kept]) / counts[kept] + (1 - reference_share[kept]) / reference[kept]
    return float(2 ** np.average(ratios[kept], weights=1 / variances))


def _in_middle(values: Floats, trim: float) -> NDArray[np.bool_]:
    """Those left when this share of each tail is cut. Tied values share their mean rank, and so their fate."""
    cut = int(len(values) * trim)
    ordered = np.sort(values)
    low = ordered[cut]
    high = ordered[-1 - cut]
    kept = (values > low) & (values < high)
    for edge in {low, high}:
        rank = (ordered.searchsorted(edge) + 1 + ordered.searchsorted(edge, "right")) / 2
        if cut + 1 <= rank <= len(values) - cut:
            kept |= values == edge
    return kept


def typical_sample(samples: Samples) -> Floats:
    """edgeR's reference: the sample whose upper quartile, as a share of its total, is nearest to their mean."""
    expressed = mean_counts(samples) > 0
    quartiles = []
    spreads = []
    for counts in samples():
        counts = np.nan_to_num(counts[expressed])
        quartiles.append(np.quantile(counts, 0.75) / counts.sum() if counts.any() else np.nan)
        spreads.append(np.sqrt(counts.clip(0)).sum())
    if not np.any(spreads) or np.nanmedian(quartiles) < 1e-20:
        chosen = np.argmax(spreads)
    else:
        chosen = np.nanargmin(np.abs(np.array(quartiles) - np.nanmean(quartiles)))
    return next(np.nan_to_num(counts) for number, counts in enumerate(samples()) if number == chosen)


def mean_counts(samples: Samples) -> Floats:
    return _mean(np.nan_to_num(counts) for counts in samples())


def geometric_means(samples: Samples) -> Floats:
    """DESeq2's reference. A gene that any sample lacks gets zero, and so is not used."""
    with np.errstate(divide="ignore"):
        return np.exp(_mean(np.log(np.where(counts > 0, counts, 0)) for counts in samples()))


def _mean(rows: Iterable[Floats]) -> Floats:
    total = np.zeros(1)
    count = 0
    for row in rows:
        total = total + row
        count += 1
    return total / count


def median_ratio(counts: Floats, reference: Floats) -> float:
    """The size factor of Anders and Huber (2010). Missing if the sample has none of the reference's genes."""
    both = (counts > 0) & (reference > 0)
    return float(np.exp(np.median(np.log(counts[both] / reference[both])))) if both.any() else np.nan
