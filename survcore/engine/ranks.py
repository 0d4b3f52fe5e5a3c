"""The weighted counts of ordered pairs behind every concordance index, in O(n log n)."""

import numpy as np
from numpy.typing import NDArray

from survcore.engine.jit import entry_point
from survcore.engine.risk_sets import Floats

Integers = NDArray[np.int64]


def weight_before(keys: Integers, ranks: Integers, weights: Floats, stop: Integers, rank: Integers) -> Floats:
    """Queries x 2, of the points with a key under `stop`: the weight under `rank` with half that at it, and in all."""
    order = np.argsort(keys, kind="stable")
    asked = np.argsort(stop, kind="stable")
    reach = np.searchsorted(keys[order], stop[asked])
    tree, level = np.zeros((2, max(ranks.max(initial=0), rank.max(initial=0)) + 2))
    sums, answers = np.empty((2, len(asked), 2))
    _sweep(ranks[order], weights[order], reach, rank[asked], tree, level, sums)
    answers[asked] = sums
    return answers


@entry_point
def _sweep(
    rank: Integers, weight: Floats, reach: Integers, asked: Integers, tree: Floats, level: Floats, out: Floats
) -> None:
    """`tree` is Fenwick's, and `level` the weight at each rank."""
    added = 0
    total = 0.0
    for question in range(len(asked)):
        while added < reach[question]:
            total += weight[added]
            level[rank[added]] += weight[added]
            node = rank[added] + 1
            while node < len(tree):
                tree[node] += weight[added]
                node += node & -node
            added += 1
        node = asked[question]
        lower = level[node] / 2
        while node > 0:
            lower += tree[node]
            node -= node & -node
        out[question, 0] = lower
        out[question, 1] = total
