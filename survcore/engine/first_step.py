"""A first step from the covariate-only fit that is so close to the maximum that one evaluation often confirms it.

Along the feature x, the score is U − V·β − K₃·β²/2 − K₄·β³/6, for the risk sets' summed cumulants K. The whitened
covariates' score is −T·β²/2, where T = Z′H·x², so their coefficients move by that much.
"""

from survcore.engine.algebra import dot, project
from survcore.engine.jit import kernel
from survcore.engine.lanes import splat, where
from survcore.engine.newton import bend
from survcore.engine.null_model import NullModel
from survcore.engine.risk_sets import RiskSets
from survcore.engine.workspace import Workspace

_LARGEST_CORRECTION = 0.1  # of the step; past it, the series is no guide


@kernel
def expand(sets: RiskSets, null: NullModel, work: Workspace) -> None:
    """Set `parameters.guess`, with the feature's curvature at hand."""
    rows = work.rows
    parameters = work.parameters
    q = null.shared.shape[1]
    feature = rows.own[0]
    guess = parameters.guess
    third = fourth = splat(0.0)
    for row in range(len(feature)):
        value = feature[row]
        square = rows.spare[row] = value * value
        third += square * (3.0 * rows.curved[row] - (2.0 * null.expected[row]) * value)
        fourth += square * square * null.expected[row]
    for event in range(len(sets.event_row)):
        mean = work.events.mean[event]
        third += 2.0 * work.weighting.event[event] * mean * mean * mean
    project(null.curved, rows.own, rows.spare, q, guess)

    information = parameters.information[q, q]
    beta = parameters.score[q] / information
    beta *= bend(third * beta / information)
    # The bend stands for K₄ = K₃²/V, and the covariates' move gives a little of the score back.
    fourth -= (3.0 * information * information / null.events) + third * third / information + 3.0 * dot(guess, guess, q)
    correction = fourth * beta * beta / (6.0 * information)
    small = abs(correction) < _LARGEST_CORRECTION
    guess[q] = beta = beta * where(small, 1.0 - correction, 1.0)
    for column in range(q):
        guess[column] *= where(small, -0.5 * beta * beta, 0.0)
