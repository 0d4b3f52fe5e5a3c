"""Seeded folds for cross-validation."""

import numpy as np
from numpy.typing import NDArray

from survcore.errors import InputError
from survcore.estimators.sample import Sample


def assign_folds(sample: Sample, count: int, seed: int) -> NDArray[np.intp]:
    """Each row's fold. Clusters stay whole, and each status is spread evenly, over strata and over time.

    Folds with unequal risks by a horizon would bias the pooled AUC downwards.
    The draw follows the samples' labels, so that reordering the rows changes nothing.
    """
    outcome = sample.outcome
    by_label = np.argsort(np.argsort(outcome.index.astype(str), kind="stable")) if outcome.labelled else sample.subject
    unit = np.unique(by_label if sample.cluster is None else sample.cluster, return_inverse=True)[1]
    size = int(unit.max()) + 1
    if not 2 <= count <= size:
        raise InputError(f"folds is {count}. Choose from 2 to {size}, the number of independent samples or clusters.")
    tally = np.zeros((size, len(outcome.causes) + 1))
    stratum = np.zeros(size, int)
    np.add.at(tally, (unit, outcome.codes), 1)
    if sample.strata is not None:
        np.maximum.at(stratum, unit, sample.strata)
    # Units with the same statuses stand together, and are dealt out in turn. The rarest status sorts first.
    keys = tally.T[np.argsort(-tally.sum(axis=0), kind="stable")]
    draw = np.random.default_rng(seed).permutation(size)
    time = np.full(size, np.inf)
    np.minimum.at(time, unit, outcome.time)
    order = np.lexsort([draw, time, stratum, *-keys])
    # Among units alike in statuses and stratum, each run of `count` neighbours in time is shuffled before the deal.
    differs_from_last = np.diff(np.vstack([keys, stratum])[:, order], prepend=-1).any(axis=0)
    alike = differs_from_last.cumsum()
    place_among_alike = np.arange(size) - np.searchsorted(alike, alike)
    neighbours = place_among_alike // count
    order = order[np.lexsort([draw[order], neighbours, alike])]
    fold = np.empty(size, np.intp)
    fold[order] = np.arange(size) % count
    return fold[unit]
