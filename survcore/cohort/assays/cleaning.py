"""Filter, transform, level batches, winsorise and impute features. Nothing here sees the outcome.

Arrays have a row for each feature and a column for each sample.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from survcore.arrays import Floats
from survcore.cohort.assays.batch_effects import remove_batches
from survcore.errors import InputError
from survcore.study.assays import Assay

TOO_MISSING = "too_missing"
FILTERED = "filtered"
_CACHED_CELLS = 2**16
LOGARITHMS = ("log2", "log2p1", "log_cpm")


def refuse_outside_domain(transform: str, lowest: pd.Series, file: str, key: str) -> None:
    """Refuse values without a logarithm, given each feature's lowest by name. They must not become gaps."""
    outside = lowest <= 0 if transform == "log2" else lowest < 0
    if transform in LOGARITHMS and outside.any():
        needs = "positive values (log2p1 allows zeros)" if transform == "log2" else "values of zero or more"
        raise InputError(
            f"{key}.transform: {transform} needs {needs}, but {outside.sum()} feature(s) of {file} go lower; "
            f"{outside.idxmax()!r} has {lowest[outside].iloc[0]:g}. Choose another transform, "
            "or list the value under missing if it is a code."
        )


def transformed(values: Floats, transform: str, totals: Floats | None = None) -> Floats:
    """`totals` are the samples' library sizes, for log_cpm."""
    if transform == "log2":
        return np.log2(values)
    if transform == "log2p1":
        return np.log1p(values) / np.log(2)
    if transform == "log_cpm" and totals is not None:
        return np.log2((values + 0.5) / (totals + 1) * 1e6)
    if transform == "rank_normal":
        from scipy.special import ndtri

        ranks = pd.DataFrame(values.T).rank().to_numpy().T
        return ndtri((ranks - 0.5) / np.maximum((~np.isnan(values)).sum(axis=1, keepdims=True), 1))
    return values


class Verdicts:
    """Which features are still kept, and the first reason against each of the others."""

    def __init__(self, count: int) -> None:
        self.status: NDArray[np.object_] = np.full(count, None)
        self.reason: NDArray[np.object_] = np.full(count, None)
        self.kept = np.ones(count, bool)

    def drop(self, mask: NDArray[np.bool_], status: str, reason: str) -> None:
        leaving = mask & self.kept
        self.status[leaving] = status
        self.reason[leaving] = reason
        self.kept &= ~leaving

    def take(self, rows: NDArray[np.intp]) -> "Verdicts":
        part = Verdicts(len(rows))
        part.status = self.status[rows]
        part.reason = self.reason[rows]
        part.kept = self.kept[rows]
        return part

    def put(self, rows: NDArray[np.intp], part: "Verdicts") -> None:
        self.status[rows] = part.status
        self.reason[rows] = part.reason
        self.kept[rows] = part.kept


def clean(
    values: Floats, assay: Assay, totals: Floats, batches: np.ndarray, genotypes: bool, verdicts: Verdicts
) -> Floats:
    """The cleaned values of every feature. Those that fail a filter are marked in `verdicts`."""
    counts = count_values(values, assay, genotypes, lambda cells: cells.sum(axis=1))
    drop_by_counts(counts, values.shape[1], assay, verdicts)
    gaps = counts.gaps
    observed = values.shape[1] - gaps

    values = transformed(values, assay.transform, totals)
    if assay.within_batch != "none" and not genotypes:
        rows = is_graded(values) & verdicts.kept
        if rows.any():
            values[rows] = remove_batches(values[rows], batches, assay.within_batch == "standardise")
    if assay.winsorise and not genotypes:
        for rows in _few_at_a_time(verdicts.kept, values.shape[1]):
            own = values[rows]
            lower, upper = winsor_limits(own, assay.winsorise)
            values[rows] = own.clip(lower[:, None], upper[:, None])
    if assay.min_variance:
        variance = np.zeros(len(values))
        variance[observed > 1] = np.nanvar(values[observed > 1], axis=1, ddof=1)
        verdicts.drop(variance < assay.min_variance, FILTERED, f"Variance under {assay.min_variance:g}")
    if assay.impute != "none":
        for rows in _few_at_a_time(verdicts.kept & (gaps > 0), values.shape[1]):
            own = values[rows]
            values[rows] = np.where(np.isnan(own), fill_values(own, assay.impute, genotypes)[:, None], own)
    return values


def _few_at_a_time(chosen: NDArray[np.bool_], samples: int) -> list[NDArray]:
    """The chosen rows, in parts that stay in the processor's cache through several passes."""
    rows = np.flatnonzero(chosen)
    step = max(1, _CACHED_CELLS // max(samples, 1))
    return [rows[start : start + step] for start in range(0, len(rows), step)]


class Counts(NamedTuple):
    """Each feature's numbers of samples. One that no filter needs is 0."""

    gaps: NDArray
    reaching: NDArray  # `min_count`
    carriers: NDArray


def count_values(values: Floats, assay: Assay, genotypes: bool, count: Callable[[NDArray], NDArray]) -> Counts:
    """`count` gives the true cells of each row, in one or several sets of samples."""
    gaps = count(np.isnan(values))
    reaching = count(values >= assay.min_count) if assay.min_count else np.zeros_like(gaps)
    if not assay.min_carriers:
        carriers = np.zeros_like(gaps)
    elif genotypes:
        carriers = np.minimum(count(values >= 0.5), count(values <= 1.5))
    else:
        carriers = count(np.abs(values) > 0)
    return Counts(gaps, reaching, carriers)


def drop_by_counts(counts: Counts, samples: int, assay: Assay, verdicts: Verdicts) -> None:
    drop_sparse(counts.gaps, samples, assay, verdicts)
    if assay.min_count:
        share = assay.min_count_share or 0.5
        low = counts.reaching / np.maximum(samples - counts.gaps, 1) < share
        verdicts.drop(low, FILTERED, f"Reaches {assay.min_count:g} in under {100 * share:g}% of samples")
    drop_rare(counts.carriers, assay, verdicts)


def drop_sparse(gaps: NDArray, samples: int, assay: Assay, verdicts: Verdicts) -> None:
    verdicts.drop(
        (gaps / samples > assay.max_missing) | (gaps == samples),
        TOO_MISSING,
        f"Missing in more than {100 * assay.max_missing:g}% of samples" if assay.max_missing < 1 else "Never observed",
    )


def drop_rare(carriers: NDArray, assay: Assay, verdicts: Verdicts) -> None:
    if assay.min_carriers:
        verdicts.drop(carriers < assay.min_carriers, FILTERED, f"Fewer than {assay.min_carriers} carriers")


def is_graded(values: Floats) -> NDArray[np.bool_]:
    """Whether each feature has more than three values, as a mutation or a call does not."""
    low = np.fmin.reduce(values, axis=1, keepdims=True)
    high = np.fmax.reduce(values, axis=1, keepdims=True)
    inner = np.where((values == low) | (values == high), np.nan, values)
    return np.fmin.reduce(inner, axis=1) < np.fmax.reduce(inner, axis=1)


def winsor_limits(values: Floats, share: float) -> Floats:
    """The lower and the upper limits. With few values there are none, or a rare mutation's carriers would vanish."""
    # These are NumPy's quantiles. Its own function takes several times as long as a sort.
    rising = np.sort(values, axis=1)  # with the gaps last
    last = np.count_nonzero(~np.isnan(values), axis=1) - 1
    places = np.outer([share, 1 - share], last.clip(0))
    below = rising[np.arange(len(values)), np.floor(places).astype(int)]
    above = rising[np.arange(len(values)), np.ceil(places).astype(int)]
    limits = below + (above - below) * (places % 1)
    return np.where(is_graded(values), limits, [[-np.inf], [np.inf]])


def fill_values(values: Floats, method: str, genotypes: bool) -> Floats:
    summaries: dict[str, Callable] = {"mean": np.nanmean, "median": np.nanmedian, "minimum": np.nanmin}
    fill = summaries[method](values, axis=1)
    if not genotypes:
        is_call = (values == 0) | (values == 1) | (values == 2) | np.isnan(values)
        # A fraction among 0/1 values would change `per: auto` from a unit to a standard deviation.
        fill = np.where(is_call.all(axis=1), np.rint(fill), fill)
    return fill
