"""Newton's method, safeguarded, and the choice of how many quadrature nodes it needs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from survcore.arrays import Floats, Mask
from survcore.estimators.joint.likelihood import LikelihoodPoint, evaluate
from survcore.estimators.joint.model import SampleBlock
from survcore.estimators.joint.posterior import Grid

_NODES = (5, 9, 15, 25, 41)
TOLERANCE = 1e-5  # the squared length of the last step, in standard errors
_ROUGH_TOLERANCE = 1e-2
_MOST_STEPS = 50
_STEPS_PER_GRID = 20
_MOST_CUTS = 6
_FLAT = 1e-10  # an eigenvalue of the information, scaled to a unit diagonal
# A grid is fine enough if the one before it came this near, for every 300 subjects; its own error is far smaller.
_LOGLIK_GAP = 0.1
_SQUARED_SHIFT = 0.02
_SUBJECTS = 300
_VARIANCE_GAP = 0.1  # of each α, relatively


@dataclass(frozen=True)
class Maximum:
    point: LikelihoodPoint
    free: Mask
    converged: bool
    first_step: float  # squared lengths, in standard errors
    last_step: float
    grid: Grid = (1, 1)
    origin: Floats | None = None  # where the last step began, so that one evaluation there gives this again

    @property
    def covariance(self) -> Floats:
        """Zero for the parameters that are held."""
        pairs = np.ix_(self.free, self.free)
        covariance = np.zeros_like(self.point.information)
        covariance[pairs] = inverse(self.point.information[pairs])[0]
        return covariance


def inverse(information: Floats) -> tuple[Floats, float]:
    """The inverse with every eigenvalue made positive, so that a step climbs; and the smallest as it was."""
    scale = 1 / np.sqrt(np.maximum(np.abs(information.diagonal()), 1e-200))
    values, vectors = np.linalg.eigh(information * scale * scale[:, None])
    vectors *= scale[:, None]
    return vectors / np.maximum(np.abs(values), _FLAT) @ vectors.T, values[0]


def _step(point: LikelihoodPoint, free: Mask) -> tuple[Floats, float, bool]:
    """Newton's step I⁻¹s, its squared length s'I⁻¹s, and whether the log-likelihood is concave there."""
    step = np.zeros(len(free))
    if not np.isfinite(point.loglik + point.information.sum() + point.score.sum()):
        return step, np.inf, False
    covariance, smallest = inverse(point.information[free][:, free])
    step[free] = covariance @ point.score[free]
    return step, float(step @ point.score), smallest > _FLAT


def climb(
    function: Callable[[Floats], LikelihoodPoint], theta: Floats, free: Mask, tolerance: float, steps: int = _MOST_STEPS
) -> Maximum:
    point = function(theta)
    step, length, concave = _step(point, free)
    first = length
    for _ in range(steps if np.isfinite(length) else 0):
        if length < tolerance:
            top = replace(point, theta=point.theta + step, loglik=point.loglik + length / 2)
            return Maximum(top, free, concave, first, length, origin=point.theta)
        for cut in range(_MOST_CUTS):
            trial = function(point.theta + step / 3**cut)
            next_step, next_length, next_concave = _step(trial, free)
            # Near the top, quadrature error in the log-likelihood can exceed the gain, so the score decides.
            nearer = concave and next_concave and next_length < length < 1 and trial.loglik > point.loglik - 1
            if np.isfinite(next_length) and (trial.loglik > point.loglik or nearer):
                break
        else:
            break
        point = trial
        step = next_step
        length = next_length
        concave = next_concave
    return Maximum(point, free, False, first, length)


def climb_on(
    blocks: Sequence[SampleBlock], theta: Floats, free: Mask, grid: Grid, tolerance: float = TOLERANCE
) -> Maximum:
    steps = _STEPS_PER_GRID if blocks[0].exposures else _MOST_STEPS
    return replace(climb(partial(evaluate, blocks, grid=grid), theta, free, tolerance, steps), grid=grid)


def grids(blocks: Sequence[SampleBlock], free: Mask) -> list[Grid]:
    """From coarse to fine. A single random effect can afford more nodes."""
    second_effect = free[blocks[0].products.shape[1] - 1]
    return [(nodes, nodes) if second_effect else (3 * nodes, 1) for nodes in _NODES]


def maximise(blocks: Sequence[SampleBlock], theta: Floats, free: Mask, runaway: Callable[[Floats], bool]) -> Maximum:
    """Refine the grid until the maximum and its curvature stop moving."""
    size = max(sum(len(block.rows) for block in blocks) / _SUBJECTS, 1)
    alpha = np.concatenate([exposure.alpha for block in blocks for exposure in block.exposures])
    first, *finer = grids(blocks, free)
    found = climb_on(blocks, theta, free, first, _ROUGH_TOLERANCE)
    for grid in finer:
        if runaway(found.point.theta) or not np.isfinite(found.last_step):
            break
        coarse = found
        found = climb_on(blocks, found.point.theta, free, grid)
        near = abs(found.point.loglik - coarse.point.loglik) < _LOGLIK_GAP * size
        if near and found.converged and found.first_step < _SQUARED_SHIFT * size:
            before, after = (each.covariance[alpha, alpha] for each in (coarse, found))
            if grid == finer[-1] or np.allclose(before, after, _VARIANCE_GAP, 0):
                return found
        if grid != finer[0] and not (coarse.converged or found.converged or found.last_step < _ROUGH_TOLERANCE):
            break
    return replace(found, converged=False)
