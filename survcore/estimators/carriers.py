"""Features whose whole association would rest on a few samples."""

import numpy as np
from numpy.typing import NDArray

MIN_CARRIERS = 5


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
    return (carriers > 0) & (carriers < min_carriers)
