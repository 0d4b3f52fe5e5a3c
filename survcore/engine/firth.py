"""Firth's penalty: half the log determinant of the information."""

from survcore.engine.algebra import combine, fill, project, solve_upper
from survcore.engine.elementary import log
from survcore.engine.jit import kernel
from survcore.engine.lanes import Lanes, splat, sqrt, where
from survcore.engine.likelihood import curve
from survcore.engine.risk_sets import Floats, RiskSets
from survcore.engine.sweeps import gather, spread
from survcore.engine.workspace import Workspace


@kernel
def penalise(sets: RiskSets, shared: Floats, work: Workspace) -> Lanes:
    """Add the penalty's gradient to the score, and return the penalty. Needs the exact information's factor.

    The gradient is half the sum, over directions v that are orthonormal in the information, of the third cumulants
    of (v, v, column) in the risk sets.
    """
    rows = work.rows
    events = work.events
    parameters = work.parameters
    count = len(parameters.value)
    unit = parameters.solution
    cumulant = rows.spare
    penalty = splat(0.0)
    fill(cumulant, splat(0.0))
    for column in range(count):
        inverse_pivot = parameters.cholesky[column, column]
        penalty -= log(where(inverse_pivot > 0.0, inverse_pivot, 1.0 / sqrt(parameters.floor[column])))
        fill(unit, splat(0.0))
        unit[column] = splat(1.0)
        solve_upper(parameters.cholesky, count, unit)
        combine(shared, rows.own, unit, None, rows.direction)
        curve(sets, work, rows.direction, events.hazard, rows.expected)
        for row in range(len(cumulant)):
            value = rows.direction[row]
            cumulant[row] += value * (2.0 * rows.curved[row] - rows.expected[row] * value)
            rows.direction[row] = value * value
        gather(sets, work.weighting, rows.risk, rows.direction, events.spare)
        for event in range(len(sets.event_row)):
            mean = events.mean[event]
            square = events.spare[event] * events.inverse[event]
            events.spare[event] = events.hazard[event] * (2.0 * mean * mean - square)
        spread(sets, work.weighting, events.spare, rows.risk, None, None, rows.curved)
        for row in range(len(cumulant)):
            cumulant[row] += rows.curved[row]
    project(shared, rows.own, cumulant, count, parameters.remainder)
    for column in range(count):
        parameters.score[column] += 0.5 * parameters.remainder[column]
    return penalty
