"""Discrimination: the competing-risks C-index and the AUC at the horizon."""

import numpy as np
from numpy.typing import NDArray

from survcore.engine.jit import entry_point
from survcore.estimators.validation.masses import Estimate, Masses
from survcore.estimators.wald import Floats

Integers = NDArray[np.int64]


def auc(masses: Masses, rank: Integers) -> Estimate:
    """The chance that a case outranks a sample without the cause by the horizon, competing events included."""
    cases, controls = masses.mass * masses.case, masses.mass * ~masses.case
    pairs = cases.sum() * controls.sum()
    beaten = cases * _below(rank, controls)
    value = beaten.sum() / pairs
    concordant = beaten + controls * (cases.sum() - _below(rank, cases))
    compared = cases * controls.sum() + controls * cases.sum()
    return Estimate(value, masses.influence((concordant - value * compared) / pairs))


def _below(rank: Integers, weights: Floats) -> Floats:
    """For each sample, the weight of those of lower rank, and half that of its equals."""
    at_rank = np.bincount(rank, weights)
    return (at_rank.cumsum() - at_rank / 2)[rank]


def c_index(masses: Masses, rank: Integers) -> Estimate:
    """Wolbers' concordance: a case is compared with all who are then event-free or have had a competing event.

    Arrays have two columns, for the concordant and for all pairs.
    """
    cases, rivals = np.flatnonzero(masses.case), np.flatnonzero(masses.failed & ~masses.case)
    tick, mass, top = masses.stop[cases] - 1, masses.mass[cases], int(rank.max())

    def pairs(rows: Integers, begin: Integers, end: Integers, weight: Floats, share: Floats) -> tuple[Floats, Floats]:
        """The pairs' weights by case, which has `share`, and by row, which is compared at ticks [begin, end)."""
        edges, ranks, signs = np.append(begin, end), np.tile(rank[rows], 2), np.append(weight, -weight)
        by_case = _earlier(edges, ranks, signs, tick + 1, rank[cases])
        by_edge = _earlier(tick, top - rank[cases], share, edges, top - ranks)
        return by_case * share[:, None], (by_edge[len(rows) :] - by_edge[: len(rows)]) * weight[:, None]

    by_mass, by_weight, by_unit = np.zeros((len(rank), 2)), np.zeros((len(rank), 2)), np.zeros((*masses.shape, 2))
    forever = np.full(len(rivals), masses.shape[1])
    by_mass[cases], by_mass[rivals] = pairs(rivals, masses.stop[rivals] - 1, forever, masses.mass[rivals], mass)
    for group in range(masses.shape[0]):
        rows = np.flatnonzero(masses.group == group)
        begin, end = masses.first[rows], masses.stop[rows] - masses.failed[rows]
        by_case, by_weight[rows] = pairs(rows, begin, end, masses.weights[rows], mass * masses.unit[group, tick])
        by_mass[cases] += by_case
        np.add.at(by_unit[group], tick, by_case)
    concordant, compared = by_mass[cases].sum(axis=0)
    value = concordant / compared
    contrast = np.array([1, -value]) / compared
    return Estimate(value, masses.influence(by_mass @ contrast, by_unit @ contrast) + by_weight @ contrast)


def _earlier(tick: Integers, rank: Integers, weight: Floats, asked_tick: Integers, asked_rank: Integers) -> Floats:
    """For each question, the weight at earlier ticks: that of lower rank, with half of its equals, and all of it."""
    order, asked = np.argsort(tick, kind="stable"), np.argsort(asked_tick, kind="stable")
    reach = np.searchsorted(tick[order], asked_tick[asked])
    tree, level = np.zeros((2, max(rank.max(initial=0), asked_rank.max(initial=0)) + 2))
    sums, answers = np.empty((2, len(asked), 2))
    _sweep(rank[order], weight[order], reach, asked_rank[asked], tree, level, sums)
    answers[asked] = sums
    return answers


@entry_point
def _sweep(
    rank: Integers, weight: Floats, reach: Integers, asked: Integers, tree: Floats, level: Floats, out: Floats
) -> None:
    """`tree` is Fenwick's, and `level` the weight at each rank."""
    added, total = 0, 0.0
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
        out[question, 0], out[question, 1] = lower, total
