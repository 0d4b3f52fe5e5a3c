"""The score test of proportional hazards: would the feature x times a function of time, the clock c, improve the fit?

    the new term's score     u = Σₑ cₑ·wₑ·(xₑ − x̄ₑ)
    its information          J = Σₑ cₑ²·wₑ·varₑ(x)
    that with the others     t = Σₑ cₑ·wₑ·covₑ(X, x)

With s = I⁻¹t, the statistic is (u − s′U)² / (J − s′t). The fit's own score U is all but 0. With a sandwich, the
denominator is the sum of the squared score residuals of c·x − Xs.
"""

import numpy as np

from survcore.engine.algebra import dot, project, solve_lower, solve_upper
from survcore.engine.jit import kernel
from survcore.engine.lanes import Lanes, Mask, any_lane, splat, where
from survcore.engine.likelihood import curve_from_sums, solve_exactly
from survcore.engine.risk_sets import Floats, RiskSets
from survcore.engine.sandwich import add_residuals, clear_residuals, finish_residuals, sandwich_variance
from survcore.engine.sweeps import FIRST, gather_two, spread
from survcore.engine.workspace import Array, Workspace

# Squared errors, relative to the information. A model-based variance has this error, a sandwich its square root.
_MODEL_TOLERANCE = 1e-6
_SANDWICH_TOLERANCE = 1e-9
_NO_INFORMATION = 1e-9


@kernel
def curve_in_time(sets: RiskSets, work: Workspace, direction: Array) -> None:
    """`curve`, with each event weighted by the clock. `events.square` gets the sums of the direction's square."""
    events = work.events
    for event in range(len(sets.event_row)):
        events.timed_hazard[event] = events.hazard[event] * events.clock[event]
    spread(sets, work.weighting, events.timed_hazard, work.cumulative.spare)
    gather_two(sets, work.weighting, work.rows.risk, direction, FIRST, events.mean, events.square)
    curve_from_sums(sets, work, direction, events.timed_hazard, work.cumulative.spare)


@kernel
def trend_statistic(
    sets: RiskSets, shared: Floats, work: Workspace, sandwich: bool, drift: Lanes, active: Mask
) -> Lanes:
    """Chi-squared on one degree of freedom; NaN where the data cannot show a trend, as with one event time.

    `drift` is the share by which the factor's information on the shared columns may be off.
    """
    rows = work.rows
    events = work.events
    parameters = work.parameters
    feature = rows.tested[0]
    curve_in_time(sets, work, feature)
    project(shared, rows.own, rows.curved, parameters.target)
    score = information = splat(0.0)
    for event in range(len(sets.event_row)):
        row = sets.event_row[event]
        weight = work.weighting.event[event]
        clock = events.clock[event]
        mean = events.mean[event]
        score += clock * (work.weighting.sample[row] * feature[row] - weight * mean)
        information += clock * clock * weight * (events.square[event] * events.inverse[event] - mean * mean)
    if sandwich:
        clear_residuals(sets, work)
        add_residuals(sets, work, feature, True, 1.0)

    # Take out what the fitted coefficients explain.
    tolerance = information * (_SANDWICH_TOLERANCE if sandwich else _MODEL_TOLERANCE)
    explained, error = _solve_roughly(work, shared.shape[1], drift)
    if sandwich or any_lane(active & ~(error <= tolerance)):
        explained = solve_exactly(sets, shared, work, where(active, tolerance, np.inf))
    variance = information - explained
    testable = variance > _NO_INFORMATION * information
    score -= dot(parameters.solution, parameters.score, len(parameters.score))
    if sandwich:
        add_residuals(sets, work, rows.direction, False, -1.0)
        finish_residuals(sets, work)
        variance = sandwich_variance(sets, work)
    return where(testable, score * score / variance, np.nan)


@kernel
def _solve_roughly(work: Workspace, q: int, drift: Lanes) -> tuple[Lanes, Lanes]:
    """Set s from the factor alone, with no pass over the rows. Returns s′t, and how far off it may be."""
    parameters = work.parameters
    solution = parameters.solution
    count = len(solution)
    solve_lower(parameters.cholesky, parameters.target, count, solution)
    explained = dot(solution, solution, count)
    solve_upper(parameters.cholesky, count, solution)
    return explained, drift * dot(solution, solution, q)
