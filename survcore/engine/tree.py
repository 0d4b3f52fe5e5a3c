"""Sums over each row's range of events through a binary tree: slower than the sweeps, but nothing is subtracted.

Node k has the children 2k and 2k + 1, and the events are the leaves. Any range is a few whole nodes.
"""

from survcore.engine.algebra import fill
from survcore.engine.jit import kernel
from survcore.engine.lanes import Lanes, splat
from survcore.engine.risk_sets import RiskSets
from survcore.engine.workspace import Array


@kernel
def clear_tree(sets: RiskSets, tree: Array) -> None:
    fill(tree[: 2 * len(sets.event_row)], splat(0.0))


@kernel
def add_to_range(sets: RiskSets, tree: Array, row: int, value: Lanes) -> None:
    low = len(sets.event_row) + sets.row_slot[row]
    high = len(sets.event_row) + sets.row_end[row]
    while low < high:
        if low & 1:
            tree[low] += value
        if high & 1:
            tree[high - 1] += value
        low = (low + 1) >> 1
        high = high >> 1


@kernel
def read_leaves(sets: RiskSets, tree: Array, out: Array) -> None:
    events = len(sets.event_row)
    for node in range(2, 2 * events):
        tree[node] += tree[node >> 1]
    for event in range(events):
        out[event] = tree[events + event]


@kernel
def fill_tree(sets: RiskSets, tree: Array, by_event: Array) -> None:
    events = len(sets.event_row)
    for node in range(2 * events - 1, 0, -1):
        tree[node] = by_event[node - events] if node >= events else tree[2 * node] + tree[2 * node + 1]


@kernel
def sum_of_range(sets: RiskSets, tree: Array, row: int) -> Lanes:
    low = len(sets.event_row) + sets.row_slot[row]
    high = len(sets.event_row) + sets.row_end[row]
    total = splat(0.0)
    while low < high:
        if low & 1:
            total += tree[low]
        if high & 1:
            total += tree[high - 1]
        low = (low + 1) >> 1
        high = high >> 1
    return total
