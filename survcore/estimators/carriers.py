"""Features whose whole association would rest on a few samples."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

MIN_CARRIERS = 5
_FIRST_PER_CARRIER = 3  # how many samples are read at first, for each carrier that a feature needs
_DOSAGE_NOISE = 0.1
_LEAST_DOSAGE_SPAN = 0.5  # values that span less are not copies of an allele


def count_carriers(values: NDArray, *, dosages: bool = False, subject: NDArray | None = None) -> NDArray[np.int64]:
    """For features x samples: how many lie above the lowest value, or if they are fewer, below the highest.

    Given the `subject` of each column, in order, it counts the subjects who ever do.
    """
    highest = np.rint(values) if dosages else values
    lowest = highest
    if subject is not None:
        firsts = np.flatnonzero(np.diff(subject, prepend=-1))
        highest = np.fmax.reduceat(highest, firsts, axis=1)
        lowest = np.fmin.reduceat(lowest, firsts, axis=1)
    above = highest > np.fmin.reduce(lowest, axis=1, keepdims=True, initial=np.inf)
    below = lowest < np.fmax.reduce(highest, axis=1, keepdims=True, initial=-np.inf)
    return np.minimum(above.sum(axis=1), below.sum(axis=1))


def too_rare(values: NDArray, min_carriers: int, subject: NDArray | None = None) -> NDArray[np.bool_]:
    """Which features have too few carriers. A constant one is not rare, since it has a reason of its own."""
    carriers = count_carriers(values, subject=subject)
    return ((carriers > 0) & (carriers < min_carriers)) | few_off_the_median(values, min_carriers)


def few_off_the_median(values: NDArray, least: int, samples: NDArray | None = None) -> NDArray[np.bool_]:
    """For features x samples: those with few carriers, although many samples lie above the lowest value.

    Such are copy-number calls with one gain and one loss, and a table's imputed dosages of a very rare allele.
    """
    samples = np.arange(values.shape[1]) if samples is None else samples
    rare = np.zeros(len(values), bool)
    if least < 2 or len(samples) <= _FIRST_PER_CARRIER * least:
        return rare
    features = np.arange(len(values))
    few = _with_fewer(_count_off_the_median, least, values, features, samples)
    rare[few] = _count_off_the_median(values[np.ix_(few, samples)]) > 0

    near = features[_count_off_a_homozygote(values[:, samples[: _FIRST_PER_CARRIER * least]]) < least]
    if len(near) > len(values) / 20:  # as in methylation, where one pass over all is quicker than picking them out
        span = np.fmax.reduce(values, axis=1).astype(float) - np.fmin.reduce(values, axis=1)
        near = near[span[near] >= _LEAST_DOSAGE_SPAN]
    few = _with_fewer(_count_off_a_homozygote, least, values, near, samples)
    own = values[np.ix_(few, samples)].astype(float)
    lowest = np.fmin.reduce(own, axis=1)
    highest = np.fmax.reduce(own, axis=1)
    rare[few] |= (lowest >= 0) & (highest <= 2) & (highest - lowest >= _LEAST_DOSAGE_SPAN)
    return rare


def _with_fewer(
    count: Callable[[NDArray], NDArray], least: int, values: NDArray, features: NDArray, samples: NDArray
) -> NDArray:
    """The features whose count is under `least`. The first few samples clear most, and the rest are then not read."""
    size = _FIRST_PER_CARRIER * least
    while True:
        features = features[count(values[np.ix_(features, samples[:size])]) < least]
        if size >= len(samples):
            return features
        size *= 8


def _count_off_a_homozygote(values: NDArray) -> NDArray[np.int64]:
    counts = [np.count_nonzero(np.abs(values - copies) > _DOSAGE_NOISE, axis=1) for copies in (0, 2)]
    return np.minimum(*counts)


def _count_off_the_median(values: NDArray) -> NDArray[np.int64]:
    observed = np.count_nonzero(~np.isnan(values), axis=1)
    median = np.take_along_axis(np.sort(values, axis=1), observed[:, None] // 2, axis=1)
    return observed - np.count_nonzero(values == median, axis=1)
