"""A block of features in single precision, with the indicators that the screen multiplies."""

from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from survcore.engine.jit import entry_point
from survcore.engine.projection import EVENTS, Projection, Singles
from survcore.engine.risk_sets import Floats

_SEEN, _ABOVE, _BELOW, _FRACTIONAL = range(4)


class Moments:
    """Each table is features x rows. `values` is centred and divided by `span`, and has 0 in the gaps."""

    def __init__(self, raw: NDArray, dosages: bool) -> None:
        raw = np.ascontiguousarray(raw, np.float32 if raw.dtype.itemsize < 8 else np.float64)
        lowest, highest = np.fmin.reduce(raw, axis=1), np.fmax.reduce(raw, axis=1)
        self.span = highest - lowest
        limits = np.column_stack([lowest, highest, self.span, lowest])
        if dosages:  # each counts as its nearest genotype
            limits[:, 0] = np.nextafter(np.where(lowest < 0.5, 0.5, 1.5).astype(raw.dtype), 0)
            limits[:, 1] = np.nextafter(np.where(highest > 1.5, 1.5, 0.5).astype(raw.dtype), 2)
        self.values: Singles = np.empty(raw.shape, np.float32)
        counts = np.empty((len(raw), 4))
        _standardise(raw, limits, self.values, counts)
        # How many rows lie above the lowest value, and below the highest.
        self.above, self.below = counts[:, _ABOVE], counts[:, _BELOW]
        self.genotype = counts[:, _FRACTIONAL] == 0
        self.counted = self.genotype | dosages

        self._raw = raw
        self._low = limits[:, 0].copy()
        self.gaps: csr_array | None = None
        ends = np.cumsum(np.append(0, raw.shape[1] - counts[:, _SEEN]), dtype=np.int64)
        if ends[-1]:
            rows = np.flatnonzero(np.isnan(raw)) % raw.shape[1]
            self.gaps = csr_array((np.ones(len(rows), np.float32), rows, ends), raw.shape)

    def carriers(self) -> Singles | None:
        """1 for a row above the lowest value, if any feature's carriers are counted."""
        if not self.counted.any():
            return None
        return np.greater(self._raw, self._low[:, None], out=np.empty_like(self.values), casting="unsafe")

    def powers(self, projection: Projection) -> list[Floats]:
        """The products of the squares, the cubes and the carriers with one projection's columns, in a single pass."""
        out = np.empty((6, len(self.values)))
        _powers(self.values, self._raw, self._low, projection.square, projection.linear[EVENTS], out)
        return np.split(out, [3, 4])


@partial(entry_point, fastmath={"reassoc", "nsz", "contract"})
def _powers(values: Singles, raw: NDArray, low: NDArray, square: Singles, events: Singles, out: Floats) -> None:
    zero = np.float32(0)
    member, expected, observation = square[0], square[1], square[2]
    for feature in range(len(values)):
        scaled, unscaled, limit = values[feature], raw[feature], low[feature]
        by_member = by_expected = by_observation = cubes = carriers = carrier_events = zero
        for row in range(len(scaled)):
            power = scaled[row] * scaled[row]
            by_member += power * member[row]
            by_expected += power * expected[row]
            by_observation += power * observation[row]
            cubes += power * expected[row] * scaled[row]
            carrier = np.float32(unscaled[row] > limit)
            carriers += carrier * member[row]
            carrier_events += carrier * events[row]
        for column, total in enumerate((by_member, by_expected, by_observation, cubes, carriers, carrier_events)):
            out[column, feature] = total


@partial(entry_point, fastmath={"reassoc", "nsz", "contract"})  # so that sums go through the vector registers
def _standardise(raw: NDArray, limits: NDArray, out: Singles, counts: Floats) -> None:
    """`limits` holds what a value must be above and below to count so, then the span and the lowest value."""
    zero = np.float32(0)
    for feature in range(len(raw)):
        low, high, span, lowest = limits[feature]
        values, scaled = raw[feature], out[feature]
        factor = np.float32(1) / span if span > 0 else span
        total, seen, above, below, fractional = zero, np.int32(0), np.int32(0), np.int32(0), np.int32(0)
        for row in range(len(values)):
            value = values[row]
            scaled[row] = (value - lowest) * factor
            total += scaled[row] if value == value else zero
            seen = np.int32(seen + (value == value))
            above = np.int32(above + (value > low))
            below = np.int32(below + (value < high))
            whole = (value == zero) | (value == np.float32(1)) | (value == np.float32(2))
            fractional = np.int32(fractional + ((value == value) & ~whole))
        mean = total / np.float32(seen + (seen == 0))
        for row in range(len(values)):
            scaled[row] = scaled[row] - mean if values[row] == values[row] else zero
        counts[feature, _SEEN], counts[feature, _ABOVE] = seen, above
        counts[feature, _BELOW], counts[feature, _FRACTIONAL] = below, fractional
