"""The two linear maps behind every estimator: from rows to events, and its transpose."""

from survcore.engine.jit import inlined, kernel
from survcore.engine.lanes import Lanes, splat
from survcore.engine.risk_sets import RiskSets
from survcore.engine.workspace import Array, Weighting


@inlined
def _product(risk: Array, values: Array | None, row: int) -> Lanes:
    if values is None:
        return risk[row]
    return risk[row] * values[row]


@kernel
def gather(sets: RiskSets, weighting: Weighting, risk: Array, values: Array | None, out: Array) -> None:
    """out[event] = the sum over its risk set of risk, times values if given."""
    total = splat(0.0)
    for row in range(len(risk)):
        total = total * sets.row_carry[row] + _product(risk, values, row)
        out[sets.row_slot[row]] = total  # the last write stands, which saves an unpredictable branch
    for event in sets.tied_events:
        out[event] = out[event - 1]

    late = sets.late
    for k in range(len(late.rows)):
        total = total * late.row_carry[k] + _product(risk, values, late.rows[k])
        weighting.running[k] = total
    for k in range(len(late.events)):
        out[late.events[k]] -= weighting.running[late.event_reach[k]]

    weighted = sets.weighted
    accumulate_rows(sets, weighting, risk, values)
    for k in range(len(weighted.events)):
        out[weighted.events[k]] += weighting.event_factor[k] * weighting.running[weighted.event_reach[k]]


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
    running, events = weighting.running, len(sets.event_row)
    total = running[events] = splat(0.0)
    for event in range(events - 1, -1, -1):
        total = total * sets.event_carry[event] + by_event[event]
        running[event] = total
    for row in range(len(risk)):
        if scale is None:
            out[row] = risk[row] * running[sets.row_slot[row]]
        else:
            out[row] = risk[row] * running[sets.row_slot[row]] + _product(scale, values, row)

    late = sets.late
    for k in range(len(late.rows)):  # its events are whole ends of strata, whose sums are at hand
        out[late.rows[k]] -= risk[late.rows[k]] * running[late.events[late.row_reach[k]]]

    weighted = sets.weighted
    accumulate_events(sets, weighting, by_event)
    for k in range(len(weighted.rows)):
        row = weighted.rows[k]
        out[row] += risk[row] * weighting.row_factor[k] * running[weighted.row_reach[k]]


@inlined
def accumulate_rows(sets: RiskSets, weighting: Weighting, risk: Array, values: Array | None) -> None:
    """Running sums along the weighted sweep's rows."""
    weighted, total = sets.weighted, splat(0.0)
    for k in range(len(weighted.rows)):
        total = total * weighted.row_carry[k] + weighting.row_factor[k] * _product(risk, values, weighted.rows[k])
        weighting.running[k] = total


@inlined
def accumulate_events(sets: RiskSets, weighting: Weighting, by_event: Array) -> None:
    """Running sums backwards along the weighted sweep's events."""
    weighted, total = sets.weighted, splat(0.0)
    for k in range(len(weighted.events) - 1, -1, -1):
        total = total * weighted.event_carry[k] + weighting.event_factor[k] * by_event[weighted.events[k]]
        weighting.running[k] = total
