"""Firth's penalty: half the log determinant of the information."""

from survcore.engine.algebra import combine, fill, project, solve_upper
from survcore.engine.elementary import log
from survcore.engine.jit import kernel
from survcore.engine.lanes import Lanes, splat, sqrt, where
from survcore.engine.likelihood import accumulate_means
from survcore.engine.risk_sets import Floats, RiskSets
from survcore.engine.sweeps import FIRST, gather_two, spread
from survcore.engine.workspace import Array, Workspace


@kernel
def penalise(sets: RiskSets, shared: Floats, work: Workspace) -> Lanes:
    """Add the penalty's gradient to the score, and return the penalty. Needs the exact information's factor.

    The gradient is half the sum, over directions v that are orthonormal in the information, of the third cumulants
    of (v, v, column) in the risk sets.
    """
    rows = work.rows
    parameters = work.parameters
    count = len(parameters.value)
    unit = parameters.solution
    penalty = splat(0.0)
    fill(rows.spare, splat(0.0))
    for column in range(count):
        inverse_pivot = parameters.cholesky[column, column]
        penalty -= log(where(inverse_pivot > 0.0, inverse_pivot, 1.0 / sqrt(parameters.floor[column])))
        fill(unit, splat(0.0))
        unit[column] = splat(1.0)
        solve_upper(parameters.cholesky, count, unit)
        combine(shared, rows.own, unit, rows.direction)
        _add_cumulant(sets, work, rows.direction, rows.spare)
    project(shared, rows.own, rows.spare, parameters.remainder)
    for column in range(count):
        parameters.score[column] += 0.5 * parameters.remainder[column]
    return penalty


@kernel
def _add_cumulant(sets: RiskSets, work: Workspace, direction: Array, out: Array) -> None:
    """Add rᵢ·Σₑ R[e, i]·hₑ·((vᵢ − v̄ₑ)² − varₑ(v)), whose product with a column is that third cumulant."""
    events = work.events
    cumulative = work.cumulative
    gather_two(sets, work.weighting, work.rows.risk, direction, FIRST, events.mean, events.square)
    accumulate_means(sets, work, events.hazard)
    for event in range(len(sets.event_row)):
        mean = events.mean[event]
        square = events.square[event] * events.inverse[event]
        events.spare[event] = events.hazard[event] * (2.0 * mean * mean - square)
    spread(sets, work.weighting, events.spare, cumulative.spare)
    for row in range(len(out)):
        place = sets.row_place[row]
        value = direction[row]
        total = value * (value * cumulative.hazard[place] - 2.0 * cumulative.mean[place]) + cumulative.spare[place]
        out[row] += work.rows.risk[row] * total
