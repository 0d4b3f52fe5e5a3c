"""Discrimination: the competing-risks C-index and the AUC at the horizon."""

from collections.abc import Callable

import numpy as np

from survcore.arrays import Floats
from survcore.engine.ranks import Integers, weight_before
from survcore.estimators.validation.ipcw import Estimate, InverseWeights

_NO_PAIRS = 1e-12
_ROUNDING = 1e-12

# From the weights, ranks and blocks: the weight of the pairs within blocks, and its derivatives in the logarithms of
# each mass, unit and case weight. Each has a last axis of two, for the concordant and for all pairs.
Pairs = Callable[[InverseWeights, Integers, Integers], list[Floats]]


def concordant_share(
    pairs: Pairs, ipcw: InverseWeights, rank: Integers, fold: Integers | None, cluster: Integers | None
) -> Estimate:
    """With `fold`, only samples of one fold and of different clusters are compared.

    A fold with many events is predicted by a model that saw few. Pairs across folds would therefore lower the figure,
    most of all where risks are nearly tied, and noise that breaks those ties would seem to improve it.
    """
    parts = pairs(ipcw, rank, np.zeros_like(rank) if fold is None else fold)
    if fold is not None and cluster is not None:
        related = pairs(ipcw, rank, np.unique(cluster * (fold.max() + 1) + fold, return_inverse=True)[1])
        parts = [whole - part for whole, part in zip(parts, related, strict=True)]
    (concordant, compared), by_mass, by_unit, by_weight = parts
    if compared < _NO_PAIRS:
        return Estimate(np.nan, np.full(len(rank), np.nan))
    contrast = np.array([1, -concordant / compared]) / compared
    influence = ipcw.influence(by_mass @ contrast, by_unit @ contrast) + by_weight @ contrast
    # If all risks are tied, rounding errors alone would put the whole interval above or below 0.5.
    share = concordant / compared
    return Estimate(0.5 if abs(share - 0.5) < _ROUNDING else share, influence)


def auc_pairs(ipcw: InverseWeights, rank: Integers, block: Integers) -> list[Floats]:
    """A case is compared with all who are without the cause by the horizon, competing events included."""
    cases = ipcw.mass * ipcw.case
    controls = ipcw.mass * ~ipcw.case
    place = np.unique(block * (rank.max() + 1) + rank, return_inverse=True)[1]

    def below(weights: Floats) -> Floats:
        """For each sample: the weight ranked lower in its block, with half of any tie, and the block's whole weight."""
        at_place = np.bincount(place, weights)
        in_block = np.bincount(block, weights)
        lower = (at_place.cumsum() - at_place / 2)[place] - (in_block.cumsum() - in_block)[block]
        return np.column_stack([lower, in_block[block]])

    by_case = cases[:, None] * below(controls)
    (lower, total) = controls * below(cases).T
    return [by_case.sum(axis=0), by_case + np.column_stack([total - lower, total]), np.zeros(2), np.zeros(2)]


def c_index_pairs(ipcw: InverseWeights, rank: Integers, block: Integers) -> list[Floats]:
    """Wolbers' concordance: a case is compared with all who are then event-free or have had a competing event."""
    cases = np.flatnonzero(ipcw.case)
    rivals = np.flatnonzero(ipcw.failed & ~ipcw.case)
    tick = ipcw.stop[cases] - 1
    mass = ipcw.mass[cases]
    top = int(rank.max())
    origin = block * (ipcw.shape[1] + 1)  # one axis holds the blocks' ticks end to end

    def pairs(rows: Integers, begin: Integers, end: Integers, weight: Floats, share: Floats) -> tuple[Floats, Floats]:
        """The pairs' weights by case, which has `share`, and by row, which is compared at ticks [begin, end)."""
        edges = np.append(origin[rows] + begin, origin[rows] + end)
        ranks = np.tile(rank[rows], 2)
        by_case = weight_before(edges, ranks, np.append(weight, -weight), origin[cases] + tick + 1, rank[cases])
        by_edge = weight_before(origin[cases] + tick, top - rank[cases], share, edges, top - ranks)
        return by_case * share[:, None], (by_edge[len(rows) :] - by_edge[: len(rows)]) * weight[:, None]

    by_mass = np.zeros((len(rank), 2))
    by_weight = np.zeros((len(rank), 2))
    by_unit = np.zeros((*ipcw.shape, 2))
    forever = np.full(len(rivals), ipcw.shape[1])
    by_mass[cases], by_mass[rivals] = pairs(rivals, ipcw.stop[rivals] - 1, forever, ipcw.mass[rivals], mass)
    for group in range(ipcw.shape[0]):
        rows = np.flatnonzero(ipcw.group == group)
        begin = ipcw.first[rows]
        end = ipcw.stop[rows] - ipcw.failed[rows]
        by_case, by_weight[rows] = pairs(rows, begin, end, ipcw.weights[rows], mass * ipcw.unit[group, tick])
        by_mass[cases] += by_case
        np.add.at(by_unit[group], tick, by_case)
    return [by_mass[cases].sum(axis=0), by_mass, by_unit, by_weight]
