"""Features whose whole association would rest on a few samples."""

import numpy as np
from numpy.typing import NDArray

MIN_CARRIERS = 5


def count_carriers(values: NDArray, *, dosages: bool = False) -> NDArray[np.int64]:
    """For features x samples: how many lie above the lowest value, or if they are fewer, below the highest."""
    values = np.rint(values) if dosages else values
    above = values > np.fmin.reduce(values, axis=1, keepdims=True, initial=np.inf)
    below = values < np.fmax.reduce(values, axis=1, keepdims=True, initial=-np.inf)
    return np.minimum(above.sum(axis=1), below.sum(axis=1))


def too_rare(values: NDArray, min_carriers: int) -> NDArray[np.bool_]:
    """A constant feature is not rare, since it has a reason of its own."""
    carriers = count_carriers(values)
    return (carriers > 0) & (carriers < min_carriers)
