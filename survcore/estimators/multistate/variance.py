"""The infinitesimal-jackknife variance of every state's probability at every tick, without a people x ticks matrix.

A cluster has an influence u on the probabilities p, and a weight y at risk in each state. At a tick, a transition from
j to k with the hazard h among the weight Y moves

    u[j] h - y[j] p[j] h / Y

from u[j] to u[k]. So z = (u, y) follows one linear map for all clusters, and so does the sum of their products z'z,
whose diagonal holds the variances. A cluster's own z is needed only when a member enters or leaves a state. It is then
brought up to date through a tree of the maps over runs of ticks, in time that grows with their logarithm.
"""

from dataclasses import dataclass

import numpy as np

from survcore.engine.bundle import Bundle
from survcore.engine.jit import entry_point, inlined, kernel
from survcore.engine.risk_sets import Floats, Integers

_LEAF = 16  # ticks, which are quicker to take one by one than as a matrix


@dataclass(frozen=True)
class Moves(Bundle):
    """The transitions that happen, tick by tick."""

    bounds: Integers  # where each tick's begin
    source: Integers
    target: Integers
    hazard: Floats
    drift: Floats  # p[j] h / Y


@dataclass(frozen=True)
class Changes(Bundle):
    """Entries and exits, in the order of the number of ticks that have passed by then."""

    passed: Integers
    cluster: Integers
    state: Integers
    weight: Floats  # added to y[state]
    target: Integers  # of an event
    jump: Floats  # what the event itself moves from u[state] to u[target]: its weight times p[j] / Y


def variances(moves: Moves, changes: Changes, states: int) -> Floats:
    """States x the number of ticks that have passed."""
    ticks = len(moves.bounds) - 1
    leaves = 1 << max(ticks // _LEAF - 1, 0).bit_length()
    tree = np.tile(np.eye(2 * states), (2 * leaves, 1, 1))
    scratch = np.zeros(max(2 * states, np.diff(moves.bounds).max(initial=0)))
    vectors = np.zeros((changes.cluster.max() + 1, 2 * states))
    current_to = np.full(len(vectors), -1)
    out = np.zeros((states, ticks + 1))
    _sweep(moves, changes, tree, vectors, current_to, np.zeros((2 * states, 2 * states)), scratch, out)
    return out.clip(0)


@entry_point
def _sweep(
    moves: Moves,
    changes: Changes,
    tree: Floats,
    vectors: Floats,
    current_to: Integers,
    products: Floats,
    scratch: Floats,
    out: Floats,
) -> None:
    states = len(out)
    change = 0
    _fill_tree(moves, tree, scratch)
    for passed in range(len(moves.bounds)):
        if passed:
            for row in range(2 * states):
                _step(moves, passed - 1, products[row], scratch)
            for column in range(2 * states):
                _step(moves, passed - 1, products[:, column], scratch)
        while change < len(changes.passed) and changes.passed[change] == passed:
            cluster = changes.cluster[change]
            state = changes.state[change]
            vector = vectors[cluster]
            if current_to[cluster] >= 0:
                _catch_up(moves, tree, vector, current_to[cluster], passed, scratch)
            current_to[cluster] = passed
            _add(vector, products, states + state, changes.weight[change])
            if changes.jump[change]:
                _add(vector, products, state, -changes.jump[change])
                _add(vector, products, changes.target[change], changes.jump[change])
            change += 1
        for state in range(states):
            out[state, passed] = products[state, state]


@inlined
def _step(moves: Moves, tick: int, vector: Floats, scratch: Floats) -> None:
    """A tick's moves all start from the vector as it was before."""
    first = moves.bounds[tick]
    stop = moves.bounds[tick + 1]
    states = len(vector) // 2
    for move in range(first, stop):
        source = moves.source[move]
        scratch[move - first] = vector[source] * moves.hazard[move] - vector[states + source] * moves.drift[move]
    for move in range(first, stop):
        vector[moves.source[move]] -= scratch[move - first]
        vector[moves.target[move]] += scratch[move - first]


@inlined
def _multiply(vector: Floats, matrix: Floats, scratch: Floats) -> None:
    """No map changes y."""
    states = len(vector) // 2
    for state in range(states):
        total = 0.0
        for row in range(len(vector)):
            total += vector[row] * matrix[row, state]
        scratch[state] = total
    for state in range(states):
        vector[state] = scratch[state]


@inlined
def _add(vector: Floats, products: Floats, place: int, amount: float) -> None:
    """To one element of a cluster's vector, and so to the sum of all the products."""
    for other in range(len(vector)):
        products[place, other] += amount * vector[other]
        products[other, place] += amount * vector[other]
    products[place, place] += amount * amount
    vector[place] += amount


@kernel
def _fill_tree(moves: Moves, tree: Floats, scratch: Floats) -> None:
    """Each node begins as the identity, and becomes the map of its leaf's ticks, or of its two children in turn."""
    leaves = len(tree) // 2
    for node in range(len(tree) - 1, 0, -1):
        for row in range(tree.shape[1]):
            if node < leaves:
                _multiply(tree[node, row], tree[2 * node], scratch)
                _multiply(tree[node, row], tree[2 * node + 1], scratch)
            else:
                first = (node - leaves) * _LEAF
                for tick in range(first, min(first + _LEAF, len(moves.bounds) - 1)):
                    _step(moves, tick, tree[node, row], scratch)


@kernel
def _catch_up(moves: Moves, tree: Floats, vector: Floats, tick: int, stop: int, scratch: Floats) -> None:
    while tick < stop:
        if tick % _LEAF or tick + _LEAF > stop:
            _step(moves, tick, vector, scratch)
            tick += 1
        else:
            node = len(tree) // 2 + tick // _LEAF
            span = _LEAF
            while node % 2 == 0 and tick + 2 * span <= stop:
                node //= 2
                span *= 2
            _multiply(vector, tree[node], scratch)
            tick += span
