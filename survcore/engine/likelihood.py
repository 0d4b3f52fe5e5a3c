"""The partial likelihood and its derivatives, the same for both models: only the risk sets differ."""

import numpy as np

from survcore.engine.algebra import combine, dot, fill, project, solve_lower, solve_upper
from survcore.engine.elementary import log
from survcore.engine.jit import kernel
from survcore.engine.lanes import Lanes, any_lane, larger, smaller, splat, where
from survcore.engine.risk_sets import Floats, RiskSets
from survcore.engine.sweeps import gather, spread
from survcore.engine.workspace import Array, Workspace

_EXTREME = 1e290  # a total risk beyond this has met the clamp in exp
_REFINEMENTS = 30


@kernel
def evaluate(sets: RiskSets, shared: Floats, work: Workspace) -> Lanes:
    """Set the risks, hazards, expected counts and score at the current coefficients. Returns the log likelihood."""
    rows, events, parameters, weighting = work.rows, work.events, work.parameters, work.weighting
    count = len(parameters.value)
    combine(shared, rows.own, parameters.value, rows.base, rows.risk)
    gather(sets, weighting, rows.risk, None, events.inverse)
    loglik = dot(parameters.observed, parameters.value, count)
    lowest = highest = splat(1.0)
    for event in range(len(weighting.event)):
        weight = weighting.event[event]
        total = where(weight > 0.0, events.inverse[event], 1.0)
        lowest, highest = smaller(lowest, total), larger(highest, total)
        loglik -= weight * log(total)
        events.inverse[event] = 1.0 / total
        events.hazard[event] = weight * events.inverse[event]
    spread(sets, weighting, events.hazard, rows.risk, None, None, rows.expected)
    project(shared, rows.own, rows.expected, count, parameters.score)
    for column in range(count):
        parameters.score[column] = parameters.observed[column] - parameters.score[column]
    return where((lowest > 1 / _EXTREME) & (highest < _EXTREME), loglik, np.nan)


@kernel
def curve(sets: RiskSets, work: Workspace, direction: Array, hazard: Array, expected: Array) -> None:
    """Set `rows.curved` to the Hessian times a direction, and `events.mean` to its means over the risk sets.

    `hazard` and `expected` are the fit's own, or both weighted by some function of the event.
    """
    events = work.events
    gather(sets, work.weighting, work.rows.risk, direction, events.mean)
    for event in range(len(sets.event_row)):
        events.mean[event] *= events.inverse[event]
        events.spare[event] = -(hazard[event] * events.mean[event])
    spread(sets, work.weighting, events.spare, work.rows.risk, expected, direction, work.rows.curved)


@kernel
def inform(sets: RiskSets, shared: Floats, work: Workspace, first: int) -> None:
    """Set the information's rows from `first` on. The last column's curvature stays in the workspace."""
    rows, information, q = work.rows, work.parameters.information, shared.shape[1]
    for column in range(first, len(information)):
        direction = rows.direction if column < q else rows.own[column - q]
        if column < q:
            for row in range(len(shared)):
                direction[row] = splat(shared[row, column])
        curve(sets, work, direction, work.events.hazard, rows.expected)
        project(shared, rows.own, rows.curved, column + 1, information[column])


@kernel
def solve_exactly(sets: RiskSets, shared: Floats, work: Workspace, tolerance: Lanes) -> Lanes:
    """Solve information @ solution = target, although the factor may be of an approximate information.

    Refines until the squared error, in the information's norm, is under `tolerance`. Returns target @ solution, and
    leaves design @ solution in `rows.direction`, with its curvature.
    """
    rows, parameters = work.rows, work.parameters
    solution, remainder, correction = parameters.solution, parameters.remainder, parameters.correction
    count, error = len(solution), splat(0.0)
    fill(solution, splat(0.0))
    solve_lower(parameters.cholesky, parameters.target, count, correction)
    for _ in range(_REFINEMENTS):
        solve_upper(parameters.cholesky, count, correction)
        for column in range(count):
            solution[column] += correction[column]
        combine(shared, rows.own, solution, None, rows.direction)
        curve(sets, work, rows.direction, work.events.hazard, rows.expected)
        project(shared, rows.own, rows.curved, count, remainder)
        for column in range(count):
            remainder[column] = parameters.target[column] - remainder[column]
        solve_lower(parameters.cholesky, remainder, count, correction)
        error = dot(correction, correction, count)
        if not any_lane(error > tolerance):
            break
    product = dot(parameters.target, solution, count) + dot(remainder, solution, count) + error
    return where(error <= tolerance, product, np.nan)
