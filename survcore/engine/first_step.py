"""A first step from the covariate-only fit that is so close to the maximum that one evaluation often confirms it.

The feature x is orthogonal to the whitened covariates Z. As its coefficient β leaves 0, the scores are

    the feature's     U − V·β − K₃·β²/2 − K₄·β³/6
    the covariates'   −T₂·β²/2 − T₃·β³/6,  where Tₖ is about Z′H·xᵏ

V, K₃ and K₄ are the cumulants of x in the risk sets, summed over the events. The step is the root of the first
series. The covariates' information is the identity, so their coefficients move by the second.
"""

import numpy as np

from survcore.engine.algebra import add_projections, dot, fill
from survcore.engine.jit import kernel
from survcore.engine.lanes import Lanes, splat, where
from survcore.engine.newton import bend
from survcore.engine.null_model import NullModel
from survcore.engine.risk_sets import RiskSets
from survcore.engine.sweeps import FIRST, gather_two
from survcore.engine.workspace import TILE, Array, Workspace

_LARGEST_CORRECTION = 0.1  # of the step; past it, the series is no guide


@kernel
def expand(sets: RiskSets, null: NullModel, work: Workspace) -> None:
    """For one own column without gaps: set the score and its row of the information, and `parameters.guess`."""
    parameters = work.parameters
    q = null.shared.shape[1]
    guess = parameters.guess
    by_squares = parameters.target[:q]
    by_cubes = parameters.remainder[:q]
    powers = _sum_powers(null, work, by_squares, by_cubes)
    information, third, fourth = _cumulants(sets, null, work, powers)
    fill(parameters.score, splat(0.0))
    parameters.score[q] = parameters.observed[q] - powers[0]
    fill(parameters.information[q], splat(0.0))
    parameters.information[q, q] = information

    beta = parameters.score[q] / information
    beta *= bend(third * beta / information)
    # The bend stands for K₄ = K₃²/V, and the covariates' move gives a little of the score back.
    fourth -= third * third / information + 3.0 * dot(by_squares, by_squares, q)
    correction = fourth * beta * beta / (6.0 * information)
    small = abs(correction) < _LARGEST_CORRECTION
    beta *= where(small, 1.0 - correction, 1.0)
    guess[q] = beta
    for column in range(q):
        move = -0.5 * beta * beta * (by_squares[column] + beta * by_cubes[column] / 3.0)
        guess[column] = where(small, move, 0.0)


@kernel
def _sum_powers(null: NullModel, work: Workspace, by_squares: Array, by_cubes: Array) -> tuple[Lanes, ...]:
    """Returns Σᵢ μᵢ·xᵢᵏ for k from 1 to 4, and sets T₂ and T₃."""
    feature = work.rows.own[0]
    squares = work.tiles[0]
    cubes = work.tiles[1]
    fill(by_squares, splat(0.0))
    fill(by_cubes, splat(0.0))
    first = second = third = fourth = splat(0.0)
    for start in range(0, len(feature), TILE):
        size = min(TILE, len(feature) - start)
        for k in range(size):
            row = np.uint64(start + k)
            value = feature[row]
            square = value * value
            weighted = value * null.expected[row]
            squares[k] = square
            cubes[k] = square * value
            first += weighted
            second += weighted * value
            third += weighted * square
            fourth += weighted * (square * value)
        add_projections(null.curved, work.rows.own, start, squares[:size], by_squares, cubes, by_cubes)
    return first, second, third, fourth


@kernel
def _cumulants(sets: RiskSets, null: NullModel, work: Workspace, powers: tuple[Lanes, ...]) -> tuple[Lanes, ...]:
    """From each risk set's mean m and variance v:

    V  = Σᵢ μᵢ·xᵢ² − Σₑ wₑ·m²
    K₃ = Σᵢ μᵢ·xᵢ³ − Σₑ wₑ·m·(3v + m²)
    K₄ = Σᵢ μᵢ·xᵢ⁴ − Σₑ wₑ·(3v² + 6m²·v + m⁴ + 4m·κ₃),  where each risk set's κ₃ is taken to be their mean
    """
    events = work.events
    work.weighting.lopsided[0] = null.lopsided
    gather_two(sets, work.weighting, work.rows.base, work.rows.own[0], FIRST, events.mean, events.square)
    means, second, third, fourth = powers
    for event in range(len(sets.event_row)):
        weight = work.weighting.event[event]
        mean = events.mean[event] * null.inverse[event]
        square = mean * mean
        variance = events.square[event] * null.inverse[event] - square
        second -= weight * square
        third -= weight * mean * (3.0 * variance + square)
        fourth -= weight * (3.0 * variance * (variance + 2.0 * square) + square * square)
    return second, third, fourth - 4.0 * means * third / null.events
