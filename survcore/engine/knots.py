"""Risk sets in which Fine-Gray's weights can differ between samples of one censoring group.

Follow-up is cut at a few knots into intervals, with like numbers of censorings and entries. A retained sample has a
weight of its own at each later knot, and an event reads the two knots around it. So the weighted sweep gets a
segment for each knot, with a copy of every sample that is retained by then, and stays a running sum.
"""

from dataclasses import replace

import numpy as np

from survcore.engine.risk_sets import CENSORED, Floats, Integers, Knots, RiskSets, build_sweep, indices

# Delayed entry needs more, since the risk set is then replaced several times over.
_MOST_INTERVALS = 7
_MOST_INTERVALS_WITH_ENTRY = 20
_CHANGES_PER_INTERVAL = 20


def with_knots(sets: RiskSets) -> RiskSets:
    """From Fine-Gray risk sets that retain some sample. Interval k begins at knot k."""
    line = sets.censoring
    plain = sets.weighted
    group = np.cumsum(line.carry == 0) - 1
    matters = _between_retention_and_last_event(sets, group)
    censored = (sets.kind == CENSORED) & matters[line.exit_tick]
    entered = matters[line.entry_tick]
    changes = np.bincount(np.append(line.exit_tick[censored], line.entry_tick[entered]), minlength=len(group))
    most = _MOST_INTERVALS_WITH_ENTRY if entered.any() else _MOST_INTERVALS
    interval, passed = _intervals(changes, group, most)

    # A retained row has a copy at the knot before its exit, and at each later one of its group.
    retained_tick = line.exit_tick[plain.rows]
    last_of_group = np.flatnonzero(np.diff(group, append=-1))
    last_knot = interval[last_of_group][group[retained_tick]]
    copies = last_knot - interval[retained_tick] + 1
    row = np.repeat(np.arange(len(plain.rows)), copies)
    row_knot = last_knot[row] + 1 + np.arange(len(row)) - np.cumsum(copies)[row]

    # An event has a copy at the knot before it, and unless it lies on that knot, at the next.
    inside = np.flatnonzero(passed[line.event_tick] > 0)
    event = np.append(np.arange(len(plain.events)), inside)
    at_next = np.arange(len(event)) >= len(plain.events)
    event_knot = interval[line.event_tick[event]] + at_next

    segment = (np.cumsum(plain.row_carry == 0) - 1) * (interval[-1] + 2)
    span = len(plain.rows)
    reach = plain.event_reach[event]
    row_key = (segment[row] + row_knot) * span + row
    event_key = (segment[reach] + event_knot) * span + reach
    sweep = build_sweep(np.arange(len(row)), row_key, np.arange(len(event)), event_key, span)

    place = np.full(len(row), len(sweep.rows))
    place[sweep.rows] = np.arange(len(sweep.rows))
    event = event[sweep.events]
    event_tick = line.event_tick[event]
    knots = Knots(
        count=int(interval[-1]) + 1,
        entry_interval=indices(interval[line.entry_tick]),
        exit_interval=indices(interval[line.exit_tick]),
        exit_share=np.where(censored, 1.0, passed[line.exit_tick]),
        censored=indices(censored),
        entered=indices(entered),
        retained=plain.rows,
        last_knot=indices(last_knot),
        place=indices(place),
        event_interval=indices(interval[event_tick]),
        event_share=passed[event_tick],
        event_at_next=indices(at_next[sweep.events]),
    )
    return replace(
        sets,
        weighted=replace(sweep, rows=plain.rows[row[sweep.rows]], events=plain.events[event]),
        censoring=replace(line, event_tick=event_tick, event_on_tick=line.event_on_tick[event]),
        knots=knots,
    )


def _between_retention_and_last_event(sets: RiskSets, group: Integers) -> np.ndarray:
    """By tick: whether a censoring or an entry there changes any weight."""
    line = sets.censoring
    ticks = np.arange(len(group))
    first = np.full(group[-1] + 1, len(group))
    retained = line.exit_tick[sets.weighted.rows]
    np.minimum.at(first, group[retained], retained)
    last = np.zeros(group[-1] + 1, np.int64)
    np.maximum.at(last, group[line.event_tick], line.event_tick)
    return (first[group] <= ticks) & (ticks < last[group])


def _intervals(changes: Integers, group: Integers, most: int) -> tuple[Integers, Floats]:
    """By tick: its interval, and the share of that interval's changes that come before it.

    Each group ends with an interval that has no changes.
    """
    total = np.bincount(group, changes).astype(np.int64)
    begin = np.cumsum(total + 1) - total - 1
    position = np.cumsum(changes) - changes + group
    count = np.clip(total // _CHANGES_PER_INTERVAL, 1, most)

    changing = np.flatnonzero(changes)
    own = group[changing]
    part = own * most + (position[changing] - begin[own]) * count[own] // total[own]
    opens = changing[np.diff(part, prepend=-1) > 0]
    knots = np.union1d(position[opens], begin + total)

    interval = np.searchsorted(knots, position, "right") - 1
    width = np.diff(knots, append=knots[-1] + 1)
    return interval, (position - knots[interval]) / width[interval]
