"""Minimises a quadratic model with an elastic-net penalty.

Coordinate descent finds the signs quickly, but crawls once the chosen features are nearly as many as the events.
So whenever it has cost as much as a factorisation, the coefficients jump to the minimum for their present signs.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import spotrf, spotrs

from survcore.arrays import Floats
from survcore.engine.jit import entry_point
from survcore.engine.linear_predictor import Singles

_MOST_ROUNDS = 30
_FEWEST_PASSES = 10
_COORDINATES_PER_PASS = 25


def minimise(
    information: Singles, score: Floats, start: Floats, lasso: Floats, ridge: Floats, tolerance: float
) -> Floats:
    """`score` is the likelihood's at `start`."""
    beta = start.copy()
    order = np.arange(len(start), dtype=np.uint32)
    drift = np.zeros(len(beta), np.float32)  # of the score, since the start
    passes = _FEWEST_PASSES + len(beta) // _COORDINATES_PER_PASS
    for _ in range(_MOST_ROUNDS):
        if _descend(information, score, drift, beta, lasso, ridge, tolerance, order, passes):
            break
        chosen = np.flatnonzero(beta)
        slope = score + drift - ridge * beta - lasso * np.sign(beta)
        curvature = information[chosen].take(chosen, axis=1)
        curvature.flat[:: len(chosen) + 1] += ridge[chosen]
        beta[chosen] = _within_signs(curvature, slope[chosen], beta[chosen], lasso[chosen] > 0)
        drift = information @ (start - beta).astype(np.float32)
    return beta


def _within_signs(curvature: Singles, slope: Floats, beta: Floats, signed: np.ndarray) -> Floats:
    """Newton's step. A coefficient that reaches zero on the way stays there, and the step bends to allow for it."""
    factor, failed = spotrf(curvature.T, lower=True, clean=False, overwrite_a=True)
    if failed or not len(beta):
        return beta
    step = spotrs(factor, slope, lower=True)[0].astype(float)
    bends = np.zeros((0, len(beta)))
    while len(crossing := np.flatnonzero(signed & (beta * (beta + step) < 0))):
        shares = -beta[crossing] / step[crossing]
        first = crossing[shares.argmin()]
        beta = beta + shares.min() * step
        step = (1 - shares.min()) * step
        bend = spotrs(factor, np.arange(len(beta)) == first, lower=True)[0] - bends[:, first] @ bends
        beta[first] = 0
        if bend[first] <= 0:
            return beta
        bends = np.vstack([bends, bend / np.sqrt(bend[first])])
        step = (step - bend * step[first] / bend[first]) * (beta != 0)
    return beta + step


@entry_point
def _descend(
    information: Singles,
    score: Floats,
    drift: Singles,
    beta: Floats,
    lasso: Floats,
    ridge: Floats,
    tolerance: float,
    order: NDArray[np.uint32],
    passes: int,
) -> bool:
    """Move `beta`, and the `drift` of the score with it. Says whether all conditions hold to within `tolerance`.

    Each pass takes the coordinates in a new pseudo-random order, which converges far faster than a fixed one.
    """
    state = 1
    for _ in range(passes):
        worst = 0.0
        for place in range(len(order) - 1, -1, -1):
            state = state * 48271 % 2147483647
            other = state * (place + 1) >> 31
            j = order[other]
            order[other] = order[place]
            order[place] = j
            row = information[j]
            curvature = row[j] + ridge[j]
            pull = score[j] + drift[j] + row[j] * beta[j]
            change = np.sign(pull) * max(abs(pull) - lasso[j], 0.0) / curvature - beta[j]
            size = abs(change) * curvature
            if size > tolerance / 8 or (change != 0.0 and beta[j] + change == 0.0):
                beta[j] += change
                worst = max(worst, size)
                single = np.float32(change)
                for k in range(len(row)):
                    drift[k] -= single * row[k]
        if worst < tolerance:
            return True
    return False
