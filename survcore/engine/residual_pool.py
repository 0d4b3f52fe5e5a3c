"""The covariate-only fit's martingale residuals, as the distribution from which the saddlepoint test draws."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from survcore.engine.bundle import Bundle
from survcore.engine.risk_sets import EVENT, Floats, Indices, Integers, RiskSets

NODES = 256
_ROWS_PER_CLASS = 100
_MOST_CLASSES = 6
_ROWS_PER_CELL = 12
_BINS = 256
# Classes depend on the outcome if their means hold this share of the residuals' squares, and this many rows' worth.
_BETWEEN_SHARE = 0.02
_BETWEEN_ROWS = 20


@dataclass(frozen=True)
class ResidualPool(Bundle):
    """Rows fall into classes of like spread, so that a feature that is commoner at high risk is judged fairly."""

    row_class: Indices
    row_sd: Floats
    row_residual: Floats
    row_third: Floats  # the third moment of its class
    row_chance: Floats  # the weighted share of its class who have the event
    row_cell: Indices  # rows of one stratum that enter at like times, and so meet like risk sets
    row_factor: Floats  # makes up for a stratum's residuals summing to 0
    cells: int
    cumulants: (
        Floats  # for each class in turn, by node: the node, the cumulant generating function there, and two derivatives
    )
    kurtosis: float
    correlation: float  # of two residuals in one cluster
    oversampling: float  # how many times as likely a case was to be sampled as another row


_NONE = np.zeros(0, np.uint32)
_EMPTY = np.zeros(0)
NO_POOL = ResidualPool(_NONE, _EMPTY, _EMPTY, _EMPTY, _EMPTY, _NONE, _EMPTY, 0, np.zeros((0, 4)), 0.0, 0.0, 1.0)


def build_pool(sets: RiskSets, residual: Floats, covariates: Floats, circumstances: Floats) -> ResidualPool:
    """Both tables hold what may foretell a residual's size. Residuals carry their case weights."""
    stratum = np.cumsum(sets.row_carry == 0) - 1
    company = np.bincount(stratum, sets.exposed)[stratum]
    compared = sets.exposed * (company > 1)  # a row alone in its stratum's risk sets says nothing
    used = np.flatnonzero(compared)
    if not len(used):
        return NO_POOL
    # In a case-cohort sample, entry or weight gives the outcome away. A class must not, or its draws would not vary.
    for predictors in (np.column_stack([covariates, circumstances]), covariates, covariates[:, :0]):
        classes = _classes(residual[used], predictors[used])
        if not _differ_in_mean(residual[used], classes):
            break

    standardised = np.zeros(len(residual))
    row_sd = np.zeros(len(residual))
    row_class = np.zeros(len(residual), np.uint32)
    row_class[used] = classes
    tables = []
    for label in range(classes.max() + 1):
        rows = used[classes == label]
        standardised[rows] = (residual[rows] - residual[rows].mean()) / (residual[rows].std() or 1)
        row_sd[rows] = np.sqrt(np.mean(residual[rows] ** 2))
        tables.append(_cumulants(standardised[rows]))
    cell = _cells(sets, stratum)
    weight = sets.weight[used]
    is_case = sets.kind[used] == EVENT
    # With clusters, the residuals' correlation takes the factor's place.
    factor = compared if sets.cluster_count else compared * np.sqrt(company / np.maximum(company - 1, 1))
    return ResidualPool(
        row_class,
        row_sd,
        residual,
        (np.bincount(classes, residual[used] ** 3) / np.bincount(classes))[row_class] * compared,
        (np.bincount(classes, weight * is_case) / np.bincount(classes, weight))[row_class],
        cell,
        factor,
        int(cell.max()) + 1,
        np.vstack(tables),
        float((standardised[used] ** 4).mean()),
        _correlation(sets, standardised, compared),
        _oversampling(weight, is_case),
    )


def _oversampling(weight: Floats, is_case: NDArray[np.bool_]) -> float:
    if is_case.all() or not is_case.any():
        return 1.0
    return float(weight[~is_case].mean() / weight[is_case].mean())


def _classes(residual: Floats, predictors: Floats) -> Integers:
    spread = predictors.std(axis=0) + 1e-9 * np.abs(predictors).max(axis=0) + 1e-300
    design = np.column_stack([np.ones(len(residual)), (predictors - predictors.mean(axis=0)) / spread])
    size = design @ np.linalg.lstsq(design.T @ design, design.T @ residual**2, rcond=1e-10)[0]
    size = np.round(size / np.abs(size).max(initial=1e-300), 9)  # equal rows must share a class
    count = int(np.clip(len(residual) // _ROWS_PER_CLASS, 1, _MOST_CLASSES))
    cuts = np.quantile(size, np.arange(1, count) / count)
    return _without_small(np.searchsorted(cuts, size))


def _differ_in_mean(residual: Floats, classes: Integers) -> bool:
    between = (np.bincount(classes, residual) ** 2 / np.bincount(classes)).sum()
    return bool(between > max(_BETWEEN_SHARE, _BETWEEN_ROWS / len(residual)) * (residual @ residual))


def _cells(sets: RiskSets, stratum: Integers) -> Indices:
    """Cut each stratum into runs of entry times. Rows that enter together stay together."""
    span = len(stratum) + 1
    entries, entry, size = np.unique(stratum * span + sets.row_end, return_inverse=True, return_counts=True)
    whose = entries // span
    stratum_size = np.bincount(stratum)
    rank = np.cumsum(size) - size - (np.cumsum(stratum_size) - stratum_size)[whose]
    run = np.minimum(rank // _ROWS_PER_CELL, np.maximum(stratum_size // _ROWS_PER_CELL - 1, 0)[whose])
    return np.unique(whose * span + run, return_inverse=True)[1][entry].astype(np.uint32)


def _without_small(classes: np.ndarray) -> np.ndarray:
    """Tied predictions can leave a class nearly empty. It joins the one below."""
    large = np.bincount(classes) >= _ROWS_PER_CLASS // 2
    return np.maximum(np.cumsum(large) - 1, 0)[classes]


def _cumulants(values: Floats) -> Floats:
    bent = np.arcsinh(values)
    bins = ((bent - bent.min()) * (_BINS / (np.ptp(bent) or 1))).astype(int)
    size = np.bincount(bins)
    support = np.bincount(bins, values)[size > 0] / size[size > 0]
    chance = size[size > 0] / len(values)
    position = (np.arange(NODES) + 0.5) * (2 / NODES) - 1
    nodes = position / (1 - np.abs(position))
    exponent = np.outer(nodes, support)
    peak = exponent.max(axis=1)
    tilted = chance * np.exp(exponent - peak[:, None])
    total = tilted.sum(axis=1)
    mean = tilted @ support / total
    variance = np.maximum(tilted @ support**2 / total - mean**2, 0)
    return np.column_stack([nodes, peak + np.log(total), mean, variance])


def _correlation(sets: RiskSets, standardised: Floats, compared: Floats) -> float:
    if not sets.cluster_count:
        return 0.0
    size = np.bincount(sets.cluster, compared)
    products = (np.bincount(sets.cluster, standardised) ** 2).sum() - (standardised**2).sum()
    return float(products / max((size * (size - 1)).sum(), 1))
