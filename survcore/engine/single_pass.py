"""All of one projection's products with a block of features, from one reading of them.

With so few columns, a matrix product would spend longer writing and arranging the features than multiplying them.
Here four features meet four columns at a time, over a tile of rows that stays in the processor's nearest cache.
"""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from survcore.engine.jit import entry_point, kernel
from survcore.engine.lanes import WIDTH, lane_array
from survcore.engine.moments import REORDERED, Moments
from survcore.engine.projection import EVENTS, Projection, Singles
from survcore.engine.risk_sets import Floats

_TILE = 1024
_GROUP = 4
_WORD = 8
_Four = tuple[np.float32, np.float32, np.float32, np.float32]
_inlined = partial(kernel, forceinline=True, fastmath=REORDERED)


class SinglePass:
    def __init__(self, projection: Projection) -> None:
        self._columns = len(projection.linear)
        self._linear = _aligned(np.pad(projection.linear, ((0, -self._columns % _GROUP), (0, 0))))
        self._square = _aligned(projection.square)
        self._gap_by_row = np.ascontiguousarray(projection.gap.T)

    def products(self, moments: Moments) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        """Columns x features: of the values, their squares, their cubes, their gaps and their carriers."""
        count = len(moments.raw)
        linear = np.zeros((len(self._linear), count + -count % _GROUP))
        powers = np.zeros((count, 6))
        gap = np.zeros((count, self._gap_by_row.shape[1]))
        tile = _aligned(np.zeros((_GROUP, _TILE), np.float32))
        absent = np.zeros(_TILE, np.bool_)
        columns = self._linear, self._square, self._gap_by_row
        scratch = tile, absent, absent.view(np.uint64), np.zeros((2, _TILE + 1), np.uint32)
        _sweep(moments.raw, moments.scales, *columns, *scratch, linear, powers, gap)
        square, cube, carriers = np.split(powers.T, [3, 4])
        return linear[: self._columns, :count], square, cube, gap.T, carriers


def _aligned(table: Singles) -> Singles:
    """A copy whose rows each start a line of the cache, and so may be longer."""
    rows, length = table.shape
    copy = lane_array(rows, -(-length // (2 * WIDTH))).floats.view(np.float32).reshape(rows, -1)
    copy[:, :length] = table
    return copy


@partial(entry_point, fastmath=REORDERED)
def _sweep(
    raw: NDArray,
    scales: NDArray,
    columns: Singles,
    square: Singles,
    gap_by_row: Singles,
    tile: Singles,
    absent: NDArray,
    absent_words: NDArray,
    listed: NDArray,
    linear: Floats,
    powers: Floats,
    gap: Floats,
) -> None:
    for start in range(0, raw.shape[1], _TILE):
        stop = min(start + _TILE, raw.shape[1])
        for first in range(0, len(raw), _GROUP):
            for feature in range(first, min(first + _GROUP, len(raw))):
                values = raw[feature, start:stop]
                scaled = tile[feature - first]
                if _scale(values, scales[feature], scaled, absent):
                    _add_gaps(absent, absent_words, listed, gap_by_row[start:stop], gap[feature])
                _add_powers(values, scales[feature, 3], scaled, square, columns[EVENTS], start, powers[feature])
            for column in range(0, len(columns), _GROUP):
                _add_products(tile, columns[column:], start, stop, linear[column:], first)


@_inlined
def _scale(values: NDArray, scale: NDArray, scaled: Singles, absent: NDArray) -> bool:
    """As `Moments.values`. Says whether there is a gap."""
    lowest = scale[0]
    factor = scale[1]
    mean = scale[2]
    found = False
    for row in range(len(values)):
        gap = values[row] != values[row]
        scaled[row] = np.float32(0) if gap else (values[row] - lowest) * factor - mean
        absent[row] = gap
        found |= gap
    return found


@_inlined
def _add_gaps(absent: NDArray, words: NDArray, listed: NDArray, by_row: Singles, out: Floats) -> None:
    """Eight rows are ruled out at once. Listing the gaps takes no branch, which the processor could not foresee."""
    with_gaps = listed[0]
    rows = listed[1]
    word_count = gap_count = np.uint64(0)
    for word in range(len(words)):
        with_gaps[word_count] = _WORD * word
        word_count += np.uint64(words[word] != 0)
    for first in with_gaps[:word_count]:
        for offset in range(_WORD):
            row = np.uint32(first + offset)
            rows[gap_count] = row
            gap_count += np.uint64(absent[row] & (row < len(by_row)))
    for row in rows[:gap_count]:
        cells = by_row[row]
        for column in range(len(out)):
            out[column] += cells[column]


@_inlined
def _add_powers(
    values: NDArray, low: float, scaled: Singles, square: Singles, all_events: Singles, start: int, out: Floats
) -> None:
    member = square[0, start:]
    expected = square[1, start:]
    observation = square[2, start:]
    events = all_events[start:]
    by_member = by_expected = by_observation = cubes = carriers = carrier_events = np.float32(0)
    for row in range(len(values)):
        power = scaled[row] * scaled[row]
        by_member += power * member[row]
        by_expected += power * expected[row]
        by_observation += power * observation[row]
        cubes += power * expected[row] * scaled[row]
        carrier = np.float32(values[row] > low)
        carriers += carrier * member[row]
        carrier_events += carrier * events[row]
    for column, total in enumerate((by_member, by_expected, by_observation, cubes, carriers, carrier_events)):
        out[column] += total


@_inlined
def _add_products(tile: Singles, columns: Singles, start: int, stop: int, out: Floats, first: int) -> None:
    """The tile's four features with the first four columns."""
    a = columns[0, start:stop]
    b = columns[1, start:stop]
    c = columns[2, start:stop]
    d = columns[3, start:stop]
    zero = np.float32(0)
    with_a = with_b = with_c = with_d = (zero, zero, zero, zero)
    for row in range(len(a)):
        values = tile[0, row], tile[1, row], tile[2, row], tile[3, row]
        with_a = _plus(with_a, values, a[row])
        with_b = _plus(with_b, values, b[row])
        with_c = _plus(with_c, values, c[row])
        with_d = _plus(with_d, values, d[row])
    for column, sums in enumerate((with_a, with_b, with_c, with_d)):
        for feature, total in enumerate(sums):
            out[column, first + feature] += total


@_inlined
def _plus(sums: _Four, values: _Four, weight: np.float32) -> _Four:
    return (
        sums[0] + values[0] * weight,
        sums[1] + values[1] * weight,
        sums[2] + values[2] * weight,
        sums[3] + values[3] * weight,
    )
