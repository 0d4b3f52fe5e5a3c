"""A block of features in single precision, with the indicators that the screen multiplies."""

from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from survcore.engine.jit import entry_point
from survcore.engine.projection import Singles
from survcore.engine.risk_sets import Floats

REORDERED = {"reassoc", "nsz", "contract"}  # so that sums go through the vector registers
_SEEN, _ABOVE, _BELOW, _FRACTIONAL, _MEAN = range(5)


class Moments:
    """Each table is features x rows."""

    def __init__(self, raw: NDArray, dosages: bool) -> None:
        self.raw = raw = np.ascontiguousarray(raw, np.float32 if raw.dtype.itemsize < 8 else np.float64)
        lowest = np.fmin.reduce(raw, axis=1)
        highest = np.fmax.reduce(raw, axis=1)
        self.span = highest - lowest
        factor = np.divide(1, self.span, out=self.span.copy(), where=self.span > 0)
        limits = np.column_stack([lowest, highest, factor, lowest])
        if dosages:  # each counts as its nearest genotype
            limits[:, 0] = np.nextafter(np.where(lowest < 0.5, 0.5, 1.5).astype(raw.dtype), 0)
            limits[:, 1] = np.nextafter(np.where(highest > 1.5, 1.5, 0.5).astype(raw.dtype), 2)
        counts = np.empty((len(raw), 5))
        _count(raw, limits, counts)
        # How many rows lie above the lowest value, and below the highest.
        self.above = counts[:, _ABOVE]
        self.below = counts[:, _BELOW]
        self.genotype = counts[:, _FRACTIONAL] == 0
        self.counted = self.genotype | dosages
        self._seen = counts[:, _SEEN]
        # A value less the first, times the second, less the third, is standardised. A carrier is above the fourth.
        self.scales = np.column_stack([lowest, factor, counts[:, _MEAN].astype(raw.dtype), limits[:, 0]])

    @cached_property
    def values(self) -> Singles:
        """Centred and divided by `span`, with 0 in the gaps."""
        values = np.empty(self.raw.shape, np.float32)
        _standardise(self.raw, self.scales, values)
        return values

    @cached_property
    def gaps(self) -> csr_array | None:
        ends = np.cumsum(np.append(0, self.raw.shape[1] - self._seen), dtype=np.int64)
        if not ends[-1]:
            return None
        rows = np.flatnonzero(np.isnan(self.raw)) % self.raw.shape[1]
        return csr_array((np.ones(len(rows), np.float32), rows, ends), self.raw.shape)

    def carriers(self) -> Singles | None:
        """1 for a row above the lowest value, if any feature's carriers are counted."""
        if not self.counted.any():
            return None
        return np.greater(self.raw, self.scales[:, 3:], out=np.empty_like(self.values), casting="unsafe")


@partial(entry_point, fastmath=REORDERED)
def _count(raw: NDArray, limits: NDArray, counts: Floats) -> None:
    """`limits` holds what a value must be above and below to count so, then one over the span, and the lowest value."""
    zero = np.float32(0)
    for feature in range(len(raw)):
        low, high, factor, lowest = limits[feature]
        values = raw[feature]
        total = zero
        seen = np.int32(0)
        above = np.int32(0)
        below = np.int32(0)
        fractional = np.int32(0)
        for row in range(len(values)):
            value = values[row]
            total += np.float32((value - lowest) * factor) if value == value else zero
            seen = np.int32(seen + (value == value))
            above = np.int32(above + (value > low))
            below = np.int32(below + (value < high))
            whole = (value == zero) | (value == np.float32(1)) | (value == np.float32(2))
            fractional = np.int32(fractional + ((value == value) & ~whole))
        counts[feature, _SEEN] = seen
        counts[feature, _ABOVE] = above
        counts[feature, _BELOW] = below
        counts[feature, _FRACTIONAL] = fractional
        counts[feature, _MEAN] = total / np.float32(seen + (seen == 0))


@entry_point
def _standardise(raw: NDArray, scales: NDArray, out: Singles) -> None:
    for feature in range(len(raw)):
        lowest, factor, mean, _ = scales[feature]
        values = raw[feature]
        scaled = out[feature]
        for row in range(len(values)):
            scaled[row] = (values[row] - lowest) * factor - mean if values[row] == values[row] else np.float32(0)
