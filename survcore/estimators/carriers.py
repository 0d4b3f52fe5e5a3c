"""Features whose whole association would rest on a few samples."""

import numpy as np
from numpy.typing import NDArray

MIN_CARRIERS = 5
_FIRST_PER_CARRIER = 3


def count_carriers(values: NDArray, *, dosages: bool = False, subject: NDArray | None = None) -> NDArray[np.int64]:
    """For features x samples: how many lie above the lowest value, or if they are fewer, below the highest.

    Given the `subject` of each column, in order, it counts the subjects who ever do.
    """
    highest = lowest = np.rint(values) if dosages else values
    if subject is not None:
        firsts = np.flatnonzero(np.diff(subject, prepend=-1))
        highest = np.fmax.reduceat(highest, firsts, axis=1)
        lowest = np.fmin.reduceat(lowest, firsts, axis=1)
    above = highest > np.fmin.reduce(lowest, axis=1, keepdims=True, initial=np.inf)
    below = lowest < np.fmax.reduce(highest, axis=1, keepdims=True, initial=-np.inf)
    return np.minimum(above.sum(axis=1), below.sum(axis=1))


def too_rare(values: NDArray, min_carriers: int, subject: NDArray | None = None) -> NDArray[np.bool_]:
    """A constant feature is not rare, since it has a reason of its own."""
    carriers = count_carriers(values, subject=subject)
    return ((carriers > 0) & (carriers < min_carriers)) | few_off_the_median(values, min_carriers)


def few_off_the_median(values: NDArray, least: int, samples: NDArray | None = None) -> NDArray[np.bool_]:
    """For features x samples. Copy-number calls with one gain and one loss have many above the lowest value."""
    samples = np.arange(values.shape[1]) if samples is None else samples
    rare = np.zeros(len(values), bool)
    size = _FIRST_PER_CARRIER * least
    if least < 2 or len(samples) <= size:
        return rare
    # The first few samples clear nearly every feature, so more are read only for those in doubt.
    doubtful = np.arange(len(values))
    while size < len(samples):
        doubtful = doubtful[_off_the_median(values[np.ix_(doubtful, samples[:size])]) < least]
        size *= 8
    count = _off_the_median(values[np.ix_(doubtful, samples)])
    rare[doubtful] = (count > 0) & (count < least)
    return rare


def _off_the_median(values: NDArray) -> NDArray[np.int64]:
    observed = np.count_nonzero(~np.isnan(values), axis=1)
    median = np.take_along_axis(np.sort(values, axis=1), observed[:, None] // 2, axis=1)
    return observed - np.count_nonzero(values == median, axis=1)
