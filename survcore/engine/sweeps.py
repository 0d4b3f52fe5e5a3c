"""The two linear maps behind every estimator: from rows to events, and its transpose.

Let R[e, i] be the weight of row i in the risk set of event e: 1 while it is at risk, 1 − j/d for one of Efron's d
tied events at the j-th of them, K(tₑ−)/K(Tᵢ−) after a competing event in Fine-Gray's model, and otherwise 0.

    gather:  outₑ = Σᵢ R[e, i]·riskᵢ·valueᵢ        spread:  outᵢ = Σₑ R[e, i]·termₑ
"""

import numpy as np

from survcore.engine.jit import inlined, kernel
from survcore.engine.lanes import Lanes, carry_on, splat
from survcore.engine.risk_sets import RiskSets
from survcore.engine.tree import add_to_range, clear_tree, fill_tree, read_leaves, sum_of_range
from survcore.engine.workspace import Array, Weighting

ZEROTH, FIRST, SECOND = np.arange(3)  # powers. For each of Python's own integers, numba would compile a kernel anew.


@inlined
def _term(risk: Array, values: Array, power: int, row: int) -> Lanes:
    term = risk[row]
    if power >= FIRST:
        term *= values[row]
    if power == SECOND:
        term *= values[row]
    return term


@kernel
def gather(sets: RiskSets, weighting: Weighting, risk: Array, values: Array, power: int, out: Array) -> None:
    """By event: the sum over its risk set of the risks, times this power of the values."""
    total = splat(0.0)
    for row in range(len(risk)):
        total = carry_on(total, sets.row_carry[row], _term(risk, values, power, row))
        out[sets.row_slot[row]] = total  # the last write stands, which saves an unpredictable branch
    _adjust(sets, weighting, risk, values, power, out)


@kernel
def gather_two(
    sets: RiskSets, weighting: Weighting, risk: Array, values: Array, power: int, out: Array, next_out: Array
) -> None:
    """`gather` for this power and the next, in the time of one, since each sum fills the other's waiting."""
    total = next_total = splat(0.0)
    for row in range(len(risk)):
        term = _term(risk, values, power, row)
        carry = sets.row_carry[row]
        slot = sets.row_slot[row]
        total = carry_on(total, carry, term)
        next_total = carry_on(next_total, carry, term * values[row])
        out[slot] = total
        next_out[slot] = next_total
    _adjust(sets, weighting, risk, values, power, out)
    _adjust(sets, weighting, risk, values, power + 1, next_out)


@kernel
def _adjust(sets: RiskSets, weighting: Weighting, risk: Array, values: Array, power: int, out: Array) -> None:
    """From sums over the rows that have not left yet, to sums over the risk sets."""
    running = weighting.running
    late = sets.late
    weighted = sets.weighted
    if weighting.lopsided[0]:
        clear_tree(sets, running)
        for row in range(len(risk)):
            add_to_range(sets, running, row, _term(risk, values, power, row))
        read_leaves(sets, running, out)
    else:
        for event in sets.tied_events:
            out[event] = out[event - 1]
        total = splat(0.0)
        for k in range(len(late.rows)):
            total = carry_on(total, late.row_carry[k], _term(risk, values, power, late.rows[k]))
            running[k] = total
        for k in range(len(late.events)):
            out[late.events[k]] -= running[late.event_reach[k]]

    accumulate_rows(sets, weighting, risk, values, power)
    for k in range(len(weighted.events)):
        out[weighted.events[k]] += weighting.event_factor[k] * running[weighted.event_reach[k]]


@kernel
def spread(sets: RiskSets, weighting: Weighting, terms: Array, out: Array) -> None:
    """The sum of the events' terms over the risk sets that hold a row, which it finds at `out[sets.row_place[row]]`.

    Rows that leave between the same two events share a place, so with few events this is next to no work.
    """
    running = weighting.running
    weighted = sets.weighted
    events = len(sets.event_row)
    total = out[events] = splat(0.0)
    for event in range(events - 1, -1, -1):
        total = carry_on(total, sets.event_carry[event], terms[event])
        out[event] = total

    own = out[events + 1 :]
    if weighting.lopsided[0]:
        fill_tree(sets, running, terms)
        for k in range(len(own)):
            own[k] = sum_of_range(sets, running, sets.placed_rows[k])
    else:
        for k in range(len(own)):
            own[k] = out[sets.row_slot[sets.placed_rows[k]]] - out[sets.placed_unmet[k]]

    accumulate_events(sets, weighting, terms)
    for k in range(len(weighted.rows)):
        out[sets.row_place[weighted.rows[k]]] += weighting.row_factor[k] * running[weighted.row_reach[k]]


@inlined
def accumulate_rows(sets: RiskSets, weighting: Weighting, risk: Array, values: Array, power: int) -> None:
    """Running sums along the weighted sweep's rows."""
    weighted = sets.weighted
    total = splat(0.0)
    for k in range(len(weighted.rows)):
        term = weighting.row_factor[k] * _term(risk, values, power, weighted.rows[k])
        total = carry_on(total, weighted.row_carry[k], term)
        weighting.running[k] = total


@inlined
def accumulate_events(sets: RiskSets, weighting: Weighting, terms: Array) -> None:
    """Running sums backwards along the weighted sweep's events."""
    weighted = sets.weighted
    total = splat(0.0)
    for k in range(len(weighted.events) - 1, -1, -1):
        total = carry_on(total, weighted.event_carry[k], weighting.event_factor[k] * terms[weighted.events[k]])
        weighting.running[k] = total
