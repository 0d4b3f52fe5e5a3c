"""Adds up one cause's absolute risk over event times, for many samples at once.

Survival falls by exp(-r . dL) at each event time and the causes share the fall in proportion, where r holds a
sample's relative hazards and L the baselines. That makes the risk of cause k the integral of r_k exp(-r . L) dL_k
along the broken line through the values of L. Summing it directly costs samples x event times. Instead the line
is cut into stretches over which no baseline grows by more than a small share, and exp is expanded about the middle of
each. The stretches' moments serve every sample, and the error is below (share / 2) ** (order + 1). Many causes would
give a series many terms, so they get a lower order and shorter stretches.
"""

from itertools import combinations_with_replacement, pairwise
from math import comb, factorial, prod

import numpy as np
from numpy.typing import NDArray

from survcore.estimators.jackknife import running_sum

LARGEST_ERROR = 4e-11
ORDERS = range(3, 8)
MOST_TERMS = 500
LARGEST_EXPANDED_HAZARD = 1e6
BLOCK_CELLS = 2**16


def accumulate(relative: NDArray[np.float64], jumps: NDArray[np.float64], cause: int) -> NDArray[np.float64]:
    """The risk of column `cause` after all `jumps` (event times x causes), given `relative` (samples x causes)."""
    path = running_sum(jumps)
    n_causes = jumps.shape[1]
    affordable = [order for order in ORDERS if comb(order + n_causes, order) <= MOST_TERMS]
    order = max(affordable, default=ORDERS[0])
    n_terms = comb(order + n_causes, order)
    n_stretches = 2 / LARGEST_ERROR ** (1 / (order + 1))  # roughly
    expanded = relative @ path[-1] < LARGEST_EXPANDED_HAZARD
    break_even = n_terms * max(4, n_stretches / 10)  # with fewer event times or samples, the direct sum is quicker
    if min(len(jumps), expanded.sum()) <= break_even:
        return _directly(relative, path[:-1], jumps, cause)
    risk = np.empty(len(relative))
    risk[~expanded] = _directly(relative[~expanded], path[:-1], jumps, cause)
    scale = relative[expanded].max(axis=0)
    risk[expanded] = _by_stretches(relative[expanded] / scale, jumps * scale, cause, order)
    return risk


def mean_survival(hazard: NDArray[np.float64]) -> NDArray[np.float64]:
    """(1 - exp(-h)) / h: the mean of survival while a hazard rises evenly from 0 to h. SciPy's `exprel` is slower."""
    negated = np.minimum(-hazard, -np.finfo(float).tiny)
    return np.expm1(negated) / negated


def _blocks(rows: int, width: int) -> list[slice]:
    size = max(1, BLOCK_CELLS // max(width, 1))
    return [slice(first, first + size) for first in range(0, rows, size)]


def _directly(
    relative: NDArray[np.float64], before: NDArray[np.float64], jumps: NDArray[np.float64], cause: int
) -> NDArray[np.float64]:
    """risk = r_k Σ exp(-r . L) mean_survival(r . dL) dL_k over the jumps dL, where L is the value `before` each."""
    own = jumps[:, cause] > 0
    before = before[own]
    jumps = jumps[own]
    risk = np.empty(len(relative))
    for rows in _blocks(len(relative), len(jumps)):
        surviving = np.exp(-relative[rows] @ before.T)
        surviving *= mean_survival(relative[rows] @ jumps.T)
        risk[rows] = surviving @ jumps[:, cause]
    return risk * relative[:, cause]


def _by_stretches(
    relative: NDArray[np.float64], jumps: NDArray[np.float64], cause: int, order: int
) -> NDArray[np.float64]:
    """As `_directly`, for relative hazards of at most one."""
    path = running_sum(jumps)
    edges = _stretch_edges(path, 2 * LARGEST_ERROR ** (1 / (order + 1)))
    # A jump that is a stretch by itself may be too long to expand.
    alone = edges[:-1][np.diff(edges) == 1]
    risk = _directly(relative, path[alone], jumps[alone], cause)

    stretches = [(first, stop) for first, stop in pairwise(edges) if stop - first > 1]
    terms = [t for size in range(order + 1) for t in combinations_with_replacement(range(jumps.shape[1]), size)]
    middles = np.empty((len(stretches), jumps.shape[1]))
    moments = np.zeros((len(terms), len(stretches)))
    nodes, node_weights = np.polynomial.legendre.leggauss(order // 2 + 1)
    for number, (first, stop) in enumerate(stretches):
        middles[number] = (path[first] + path[stop]) / 2
        own = first + np.flatnonzero(jumps[first:stop, cause])
        for rows in _blocks(len(own), len(terms)):
            points = path[own[rows]] - middles[number] + (nodes[:, None, None] + 1) / 2 * jumps[own[rows]]
            mass = np.outer(node_weights / 2, jumps[own[rows], cause]).ravel()
            moments[:, number] += _monomials(points.reshape(len(mass), -1), terms) @ mass
    moments /= np.array([prod(factorial(term.count(axis)) for axis in set(term)) for term in terms])[:, None]

    for rows in _blocks(len(relative), max(moments.shape)):
        negated = -relative[rows]
        series = np.einsum("ts,ts->s", moments @ np.exp(middles @ negated.T), _monomials(negated, terms))
        risk[rows] += relative[rows, cause] * series
    return risk


def _stretch_edges(path: NDArray[np.float64], share: float) -> NDArray[np.intp]:
    """The rows of `path` at which stretches meet. Each is as long as `share` allows, and at least one jump."""
    columns = np.ascontiguousarray(path.T)
    edges = [0]
    while edges[-1] < len(path) - 1:
        here = path[edges[-1]]
        limits = here + share * np.maximum(here, 1 / len(here))
        reach = min(np.searchsorted(column, limit, "right") - 1 for column, limit in zip(columns, limits, strict=True))
        edges.append(max(int(reach), edges[-1] + 1))
    return np.array(edges)


def _monomials(points: NDArray[np.float64], terms: list[tuple[int, ...]]) -> NDArray[np.float64]:
    """Terms x points. A term lists the axes to multiply, and comes after the term without its last axis."""
    row = {term: number for number, term in enumerate(terms)}
    axes = np.ascontiguousarray(points.T)
    values = np.empty((len(terms), len(points)))
    values[0] = 1
    for term in terms[1:]:
        np.multiply(values[row[term[:-1]]], axes[term[-1]], out=values[row[term]])
    return values
