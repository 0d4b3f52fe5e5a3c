"""The two linear maps behind every estimator: from rows to events, and its transpose."""

from survcore.engine.jit import inlined, kernel
from survcore.engine.lanes import Lanes, splat
from survcore.engine.risk_sets import RiskSets
from survcore.engine.tree import add_to_range, clear_tree, fill_tree, read_leaves, sum_of_range
from survcore.engine.workspace import Array, Weighting


@inlined
def _product(risk: Array, values: Array | None, row: int) -> Lanes:
    if values is None:
        return risk[row]
    return risk[row] * values[row]


@kernel
def gather(sets: RiskSets, weighting: Weighting, risk: Array, values: Array | None, out: Array) -> None:
    """out[event] = the sum over its risk set of risk, times values if given."""
    running = weighting.running
    late = sets.late
    weighted = sets.weighted
    if weighting.lopsided[0]:
        clear_tree(sets, running)
        for row in range(len(risk)):
            add_to_range(sets, running, row, _product(risk, values, row))
        read_leaves(sets, running, out)
    else:
        total = splat(0.0)
        for row in range(len(risk)):
            total = total * sets.row_carry[row] + _product(risk, values, row)
            out[sets.row_slot[row]] = total  # the last write stands, which saves an unpredictable branch
        for event in sets.tied_events:
            out[event] = out[event - 1]
        for k in range(len(late.rows)):
            total = total * late.row_carry[k] + _product(risk, values, late.rows[k])
            running[k] = total
        for k in range(len(late.events)):
            out[late.events[k]] -= running[late.event_reach[k]]

    accumulate_rows(sets, weighting, risk, values)
    for k in range(len(weighted.events)):
        out[weighted.events[k]] += weighting.event_factor[k] * running[weighted.event_reach[k]]


@kernel
def spread(
    sets: RiskSets,
    weighting: Weighting,
    by_event: Array,
    risk: Array,
    scale: Array | None,
    values: Array | None,
    out: Array,
) -> None:
    """out[row] = risk times the sum of by_event over the risk sets that hold it, plus scale * values if given."""
    running = weighting.running
    late = sets.late
    weighted = sets.weighted
    events = len(sets.event_row)
    if weighting.lopsided[0]:
        fill_tree(sets, running, by_event)
        for row in range(len(risk)):
            out[row] = _plus(risk[row] * sum_of_range(sets, running, row), scale, values, row)
    else:
        total = running[events] = splat(0.0)
        for event in range(events - 1, -1, -1):
            total = total * sets.event_carry[event] + by_event[event]
            running[event] = total
        for row in range(len(risk)):
            out[row] = _plus(risk[row] * running[sets.row_slot[row]], scale, values, row)
        for row in late.rows:
            out[row] -= risk[row] * running[sets.row_end[row]]

    accumulate_events(sets, weighting, by_event)
    for k in range(len(weighted.rows)):
        row = weighted.rows[k]
        out[row] += risk[row] * weighting.row_factor[k] * running[weighted.row_reach[k]]


@inlined
def _plus(total: Lanes, scale: Array | None, values: Array | None, row: int) -> Lanes:
    if scale is None:
        return total
    return total + _product(scale, values, row)


@inlined
def accumulate_rows(sets: RiskSets, weighting: Weighting, risk: Array, values: Array | None) -> None:
    """Running sums along the weighted sweep's rows."""
    weighted = sets.weighted
    total = splat(0.0)
    for k in range(len(weighted.rows)):
        total = total * weighted.row_carry[k] + weighting.row_factor[k] * _product(risk, values, weighted.rows[k])
        weighting.running[k] = total


@inlined
def accumulate_events(sets: RiskSets, weighting: Weighting, by_event: Array) -> None:
    """Running sums backwards along the weighted sweep's events."""
    weighted = sets.weighted
    total = splat(0.0)
    for k in range(len(weighted.events) - 1, -1, -1):
        total = total * weighted.event_carry[k] + weighting.event_factor[k] * by_event[weighted.events[k]]
        weighting.running[k] = total
