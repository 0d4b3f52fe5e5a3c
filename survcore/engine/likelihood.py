"""The partial likelihood and its derivatives, the same for both models: only the risk sets differ."""

import numpy as np

from survcore.engine.algebra import combine, dot, fill, project, project_pair, solve_lower, solve_upper
from survcore.engine.elementary import log
from survcore.engine.jit import kernel
from survcore.engine.lanes import Lanes, any_lane, larger, smaller, splat, where
from survcore.engine.risk_sets import Floats, RiskSets
from survcore.engine.sweeps import gather, spread
from survcore.engine.workspace import Array, Workspace

_EXTREME = 1e290  # a total risk beyond this has met the clamp in exp
_CANCELLED = 1e-7
_REFINEMENTS = 30


@kernel
def evaluate(sets: RiskSets, shared: Floats, work: Workspace) -> None:
    """Set the risks, hazards, expected counts and score at the current coefficients."""
    _expect(sets, shared, work)
    parameters = work.parameters
    project(shared, work.rows.own, work.rows.expected, len(parameters.value), parameters.score)
    _subtract_from_observed(work)


@kernel
def evaluate_with_curvature(sets: RiskSets, shared: Floats, work: Workspace) -> None:
    """`evaluate`, and `inform` for the one own column, with one pass over the design for both."""
    rows = work.rows
    parameters = work.parameters
    _expect(sets, shared, work)
    curve(sets, work, rows.own[0], work.events.hazard, rows.expected)
    last = len(parameters.value) - 1
    project_pair(shared, rows.own[0], rows.expected, rows.curved, parameters.score, parameters.information[last])
    _subtract_from_observed(work)


@kernel
def _subtract_from_observed(work: Workspace) -> None:
    parameters = work.parameters
    for column in range(len(parameters.value)):
        parameters.score[column] = parameters.observed[column] - parameters.score[column]


@kernel
def _expect(sets: RiskSets, shared: Floats, work: Workspace) -> None:
    rows = work.rows
    events = work.events
    parameters = work.parameters
    weighting = work.weighting
    combine(shared, rows.own, parameters.value, rows.base, rows.risk)
    weighting.lopsided[0] = 0.0
    gather(sets, weighting, rows.risk, None, events.inverse)
    if len(sets.late.rows) and _is_lopsided(work):
        weighting.lopsided[0] = 1.0
        gather(sets, weighting, rows.risk, None, events.inverse)
    for event in range(len(weighting.event)):
        weight = weighting.event[event]
        inverse = events.inverse[event] = 1.0 / where(weight > 0.0, events.inverse[event], 1.0)
        events.hazard[event] = weight * inverse
    spread(sets, weighting, events.hazard, rows.risk, None, None, rows.expected)


@kernel
def _is_lopsided(work: Workspace) -> bool:
    """Whether some risk set's total is a small difference of large sums, as after a late outlier."""
    everyone = splat(0.0)
    least = splat(np.inf)
    for row in range(len(work.rows.risk)):
        everyone += work.rows.risk[row]
    for event in range(len(work.weighting.event)):
        least = smaller(where(work.weighting.event[event] > 0.0, work.events.inverse[event], np.inf), least)
    return any_lane(least < _CANCELLED * everyone)


@kernel
def log_likelihood(work: Workspace) -> Lanes:
    """Where last evaluated; NaN if a risk set's total has left the range of floats."""
    parameters = work.parameters
    inverse = work.events.inverse
    total = dot(parameters.observed, parameters.value, len(parameters.value))
    lowest = splat(1.0)
    highest = splat(1.0)
    for event in range(len(work.weighting.event)):
        lowest = smaller(lowest, inverse[event])
        highest = larger(highest, inverse[event])
        total += work.weighting.event[event] * log(inverse[event])
    return where((lowest > 1 / _EXTREME) & (highest < _EXTREME), total, np.nan)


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
    rows = work.rows
    information = work.parameters.information
    q = shared.shape[1]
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
    rows = work.rows
    parameters = work.parameters
    solution = parameters.solution
    remainder = parameters.remainder
    correction = parameters.correction
    count = len(solution)
    error = splat(0.0)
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
