"""Who is at risk at each event, as index arrays that are built once and shared by every fit.

The risk sets are a matrix with a row for each event and a column for each sample. It is never formed. With samples
sorted by stratum and falling time it is a staircase, so that a product with it is a running sum. Delayed entry,
Efron's ties and Fine-Gray's retained samples each add one more staircase, a `Sweep`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from survcore.engine.bundle import Bundle

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Indices = NDArray[np.uint32]
CENSORED, EVENT, COMPETING, ENTERING = range(4)


@dataclass(frozen=True)
class Sweep(Bundle):
    """Event j takes the rows from the last restart (a carry of 0) to `event_reach[j]`; and likewise transposed."""

    rows: Indices
    row_carry: Floats
    row_reach: Indices
    events: Indices
    event_carry: Floats
    event_reach: Indices


@dataclass(frozen=True)
class Timeline(Bundle):
    """The distinct times of exit and entry, called ticks, rising within each group of samples."""

    carry: Floats  # 0 at a group's first tick, before which nobody is at risk
    exit_tick: Indices
    entry_tick: Indices
    event_tick: Indices  # the first tick at or after each event
    event_on_tick: Indices  # 1 if at it


@dataclass(frozen=True)
class Knots(Bundle):
    """Where each censoring group's follow-up is cut, for weights that follow a feature. See `with_knots`."""

    count: int  # of knots, and so of intervals; 0 where the weights follow no feature
    entry_interval: Indices
    exit_interval: Indices
    exit_share: Floats  # how much of that interval a row is at risk of censoring for
    censored: Indices  # 1 if at a time that changes some weight
    entered: Indices
    retained: Indices  # the rows that have copies
    last_knot: Indices  # by retained row
    place: Indices  # by retained row and then knot: its copy's place in the sweep, or one past the last
    event_interval: Indices  # by event of the sweep
    event_share: Floats  # how much of that interval has passed
    event_at_next: Indices  # 1 for the copy at the interval's end


_NONE = np.zeros(0, np.uint32)
_EMPTY = np.zeros(0)
NO_KNOTS = Knots(0, _NONE, _NONE, _EMPTY, _NONE, _NONE, _NONE, _NONE, _NONE, _NONE, _EMPTY, _NONE)


@dataclass(frozen=True)
class RiskSets(Bundle):
    order: Indices  # each row's position in the input
    weight: Floats  # case weights, with mean 1
    kind: Indices  # CENSORED, EVENT or, for Fine-Gray only, COMPETING
    exposed: Floats  # 0 for a row that is in no risk set
    row_carry: Floats  # 0 at a stratum's first row
    row_slot: Indices  # the first event whose risk set holds the row; one past the last if none
    row_end: Indices  # one past the last such event
    row_place: Indices  # where `spread` leaves its sum: at its slot, or after all slots if it is one of `placed_rows`
    placed_rows: Indices  # those of the two sweeps, whose sums are their own
    placed_unmet: Indices  # for each, its `row_end` if it enters late, and else one past the last event
    event_row: Indices
    event_carry: Floats  # 0 at a stratum's last event
    tied_events: Indices  # those at the same time as the one before
    tie_bounds: Indices  # first and one-past-last event of each time that needs Efron's correction
    late: Sweep  # rows that have not entered yet, to subtract
    weighted: Sweep  # Efron's tied events, or Fine-Gray's retained rows
    pooled: Timeline  # all rows as one group
    censoring: Timeline  # by censoring group; its events are those of `weighted`
    cluster: Indices  # empty without clusters
    cluster_count: int
    drawn_rows: Indices  # a subcohort's rows that stand for others, stratum after stratum
    drawn_ends: Indices  # by stratum
    drawn_rebate: Floats  # by stratum: the share of the square of its rows' sum that a sandwich must give back
    lightest: float  # the smallest weight
    fine_gray: bool
    has_entry: bool
    knots: Knots = NO_KNOTS


class _Rows(NamedTuple):
    """Sorted by stratum and falling time. Times are ranks from 1, and a row without an entry has the rank 0."""

    order: Integers
    stratum: Integers
    entry: Integers
    exit: Integers
    span: int  # more than any rank, so that `group * span + rank` sorts by both

    def falling_key(self, rank: Integers) -> Integers:
        return (self.stratum + 1) * self.span - rank


def build_risk_sets(
    time: Floats,
    kind: Integers,
    *,
    fine_gray: bool = False,
    efron: bool = True,
    entry: Floats | None = None,
    strata: Integers | None = None,
    weights: Floats | None = None,
    cluster: Integers | None = None,
    censoring_groups: Integers | None = None,
    drawn: Sequence[tuple[NDArray, float]] = (),
) -> RiskSets:
    """Strata, clusters and groups are codes from 0. Every entry must be before its time.

    `drawn` has the rows and the rebate of each stratum of a subcohort.
    """
    rows = _sort_rows(time, entry, strata)
    order = rows.order
    nobody = np.zeros(len(time), np.int64)
    kind = kind[order] if fine_gray else np.where(kind[order] == EVENT, EVENT, CENSORED)
    weight = np.ones(len(time)) if weights is None else weights[order] / weights.mean()

    # A row is at risk for the events from its slot to just before its end.
    event_row = np.flatnonzero(kind == EVENT)
    events = np.arange(len(event_row))
    event_stratum = rows.stratum[event_row]
    exit_key = rows.falling_key(rows.exit)
    entry_key = rows.falling_key(rows.entry)
    event_key = exit_key[event_row]
    slot = np.searchsorted(event_key, exit_key)
    end = np.searchsorted(event_key, entry_key)
    exposed = slot < end
    slot[np.append(event_stratum, -1)[slot] != rows.stratum] = len(events)
    entering = np.flatnonzero(rows.entry > 0)
    late = build_sweep(entering, entry_key[entering], events, event_key, rows.span)

    tie = np.cumsum(np.diff(event_key, prepend=-1) > 0) - 1
    weighted, tie_bounds = _efron_sweep(event_row, tie if efron and not fine_gray else events)
    pooled = _timeline(rows, nobody, rows.exit[event_row], nobody[event_row])
    censoring = pooled
    if fine_gray:
        group = nobody if censoring_groups is None else censoring_groups[order]
        weighted, censoring = _retained_sweep(rows, np.flatnonzero(kind == COMPETING), event_row, group)
        exposed[weighted.rows] = True
    place, placed_rows, placed_unmet = _places(slot, end, len(events), late, weighted)

    return RiskSets(
        order=indices(order),
        weight=weight,
        kind=indices(kind),
        exposed=exposed.astype(float),
        row_carry=_carry(rows.stratum),
        row_slot=indices(slot),
        row_end=indices(end),
        row_place=place,
        placed_rows=placed_rows,
        placed_unmet=placed_unmet,
        event_row=indices(event_row),
        event_carry=_carry(event_stratum[::-1])[::-1].copy(),
        tied_events=indices(np.flatnonzero(_carry(tie))),
        tie_bounds=tie_bounds,
        late=late,
        weighted=weighted,
        pooled=pooled,
        censoring=censoring,
        cluster=_NONE if cluster is None else indices(cluster[order]),
        cluster_count=0 if cluster is None else int(cluster.max()) + 1,
        drawn_rows=indices(np.argsort(order)[np.concatenate([own for own, _ in drawn])]) if drawn else _NONE,
        drawn_ends=indices(np.cumsum([len(own) for own, _ in drawn])),
        drawn_rebate=np.array([rebate for _, rebate in drawn], float),
        lightest=float(weight.min()),
        fine_gray=fine_gray,
        has_entry=entry is not None,
    )


def _sort_rows(time: Floats, entry: Floats | None, strata: Integers | None) -> _Rows:
    n = len(time)
    ranks = np.unique(time if entry is None else np.concatenate([time, entry]), return_inverse=True)[1] + 1
    entry_rank = np.zeros(n, np.int64) if entry is None else ranks[n:]
    stratum = np.zeros(n, np.int64) if strata is None else strata
    order = np.lexsort((-ranks[:n], stratum))
    return _Rows(order, stratum[order], entry_rank[order], ranks[order], int(ranks.max()) + 2)


def _efron_sweep(event_row: Integers, tie: Integers) -> tuple[Sweep, Indices]:
    """Pair each event that shares its `tie` with the rows of all that do. Also returns those ties' bounds."""
    size = np.bincount(tie)
    end = np.cumsum(size)
    tied = np.flatnonzero(size[tie] > 1)
    bounds = np.column_stack([end - size, end])[size > 1]
    return build_sweep(event_row[tied], tie[tied], tied, tie[tied], 1), indices(bounds)


def _retained_sweep(rows: _Rows, competing: Integers, event_row: Integers, group: Integers) -> tuple[Sweep, Timeline]:
    """Pair each event with the earlier competing ones of its stratum. It has a copy for each censoring group."""
    groups = int(group.max()) + 1
    copy_group = np.repeat(np.arange(groups), len(event_row))
    copy_event = np.tile(np.arange(len(event_row)), groups)
    copy_row = event_row[copy_event]
    row_key = (rows.stratum[competing] * groups + group[competing]) * rows.span + rows.exit[competing] + 1
    copy_key = (rows.stratum[copy_row] * groups + copy_group) * rows.span + rows.exit[copy_row]
    sweep = build_sweep(competing, row_key, np.arange(len(copy_event)), copy_key, rows.span)
    paired = sweep.events
    censoring = _timeline(rows, group, rows.exit[copy_row[paired]], copy_group[paired])
    return replace(sweep, events=indices(copy_event[paired])), censoring


def _places(slot: Integers, end: Integers, events: int, late: Sweep, weighted: Sweep) -> tuple[Indices, ...]:
    """`row_place`, `placed_rows` and `placed_unmet`."""
    unmet = np.full(len(slot), events)
    unmet[late.rows] = end[late.rows]
    in_a_sweep = unmet < events
    in_a_sweep[weighted.rows] = True
    placed = np.flatnonzero(in_a_sweep)
    place = slot.copy()
    place[placed] = events + 1 + np.arange(len(placed))
    return indices(place), indices(placed), indices(unmet[placed])


def indices(values: NDArray) -> Indices:
    """Unsigned, which spares kernels the test for a negative index."""
    return np.ascontiguousarray(values, np.uint32)


def _carry(segments: Integers) -> Floats:
    return (np.diff(segments, prepend=-1) == 0).astype(float)


def build_sweep(rows: Integers, row_key: Integers, events: Integers, event_key: Integers, span: int) -> Sweep:
    """Pair each event with the rows of its segment, which is key // span, whose key is no larger than its own."""
    by_row = np.argsort(row_key, kind="stable")
    by_event = np.argsort(event_key, kind="stable")
    rows = rows[by_row]
    row_key = row_key[by_row]
    events = events[by_event]
    event_key = event_key[by_event]
    row_paired = np.append(event_key // span, -1)[np.searchsorted(event_key, row_key)] == row_key // span
    event_paired = np.append(-1, row_key // span)[np.searchsorted(row_key, event_key, "right")] == event_key // span
    row_key = row_key[row_paired]
    event_key = event_key[event_paired]
    return Sweep(
        rows=indices(rows[row_paired]),
        row_carry=_carry(row_key // span),
        row_reach=indices(np.searchsorted(event_key, row_key)),
        events=indices(events[event_paired]),
        event_carry=_carry(event_key[::-1] // span)[::-1].copy(),
        event_reach=indices(np.searchsorted(row_key, event_key, "right") - 1),
    )


def _timeline(rows: _Rows, group: Integers, event_rank: Integers, event_group: Integers) -> Timeline:
    span = rows.span
    end = (group.max() + 1) * span  # opens an empty group, for events after the last one's last exit
    keys = np.concatenate([group * span + rows.exit, group * span + rows.entry, [end]])
    ticks, tick = np.unique(keys, return_inverse=True)
    event_key = event_group * span + event_rank
    event_tick = np.searchsorted(ticks, event_key)
    return Timeline(
        carry=_carry(ticks // span),
        exit_tick=indices(tick[: len(group)]),
        entry_tick=indices(tick[len(group) : -1]),
        event_tick=indices(event_tick),
        event_on_tick=indices(ticks[event_tick] == event_key),
    )
