"""The score test of proportional hazards: would the feature times a function of time, the clock, improve the fit?"""

import numpy as np

from survcore.engine.algebra import dot, project
from survcore.engine.jit import kernel
from survcore.engine.lanes import Lanes, Mask, splat, where
from survcore.engine.likelihood import curve, solve_exactly
from survcore.engine.risk_sets import Floats, RiskSets
from survcore.engine.sandwich import add_residuals, clear_residuals, finish_residuals, subcohort_rebate, sum_of_squares
from survcore.engine.sweeps import gather, spread
from survcore.engine.workspace import Array, Workspace

# Squared errors, relative to the information. A model-based variance has this error, a sandwich its square root.
_MODEL_TOLERANCE = 1e-6
_SANDWICH_TOLERANCE = 1e-9
_NO_INFORMATION = 1e-9


@kernel
def curve_in_time(sets: RiskSets, work: Workspace, direction: Array) -> None:
    """`curve`, with each event weighted by the clock."""
    events = work.events
    for event in range(len(sets.event_row)):
        events.timed_hazard[event] = events.hazard[event] * events.clock[event]
    spread(sets, work.weighting, events.timed_hazard, work.rows.risk, None, None, work.rows.spare)
    curve(sets, work, direction, events.timed_hazard, work.rows.spare)


@kernel
def trend_statistic(sets: RiskSets, shared: Floats, work: Workspace, sandwich: bool, active: Mask) -> Lanes:
    """Chi-squared on one degree of freedom; NaN where the data cannot show a trend, as with one event time."""
    rows = work.rows
    events = work.events
    weighting = work.weighting
    feature = work.rows.tested
    curve_in_time(sets, work, feature)
    project(shared, rows.own, rows.curved, len(work.parameters.target), work.parameters.target)
    for row in range(len(feature)):
        rows.direction[row] = feature[row] * feature[row]
    gather(sets, weighting, rows.risk, rows.direction, events.spare)
    score = information = splat(0.0)
    for event in range(len(sets.event_row)):
        row = sets.event_row[event]
        clock = events.clock[event]
        mean = events.mean[event]
        score += clock * (weighting.sample[row] * feature[row] - weighting.event[event] * mean)
        information += (
            clock * clock * weighting.event[event] * (events.spare[event] * events.inverse[event] - mean * mean)
        )
    if sandwich:
        clear_residuals(sets, work)
        add_residuals(sets, work, feature, True, 1.0)

    # Take out what the fitted coefficients explain.
    tolerance = information * (_SANDWICH_TOLERANCE if sandwich else _MODEL_TOLERANCE)
    variance = information - solve_exactly(sets, shared, work, where(active, tolerance, np.inf))
    testable = variance > _NO_INFORMATION * information
    score += dot(rows.expected, rows.direction, len(feature))
    for row in sets.event_row:
        score -= weighting.sample[row] * rows.direction[row]
    if sandwich:
        add_residuals(sets, work, rows.direction, False, -1.0)
        finish_residuals(sets, work)
        variance = sum_of_squares(sets, work, rows.residual) - subcohort_rebate(sets, rows.residual)
    return where(testable, score * score / variance, np.nan)
