"""Bring a block of features into the lanes, describe each, and weigh the samples that it has."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from survcore.engine.bundle import Bundle
from survcore.engine.jit import inlined, kernel
from survcore.engine.lanes import (
    WIDTH,
    Lanes,
    Mask,
    any_lane,
    lane,
    larger,
    prefetch,
    smaller,
    splat,
    sqrt,
    where,
    with_lane,
)
from survcore.engine.null_model import NullModel
from survcore.engine.risk_sets import Floats, Indices, Integers, RiskSets
from survcore.engine.weighting import set_clock, set_weights
from survcore.engine.workspace import Array, Workspace

_AHEAD = 48  # rows, whose places in memory the processor cannot guess


@dataclass(frozen=True)
class FeatureSource(Bundle):
    """Features in any memory layout. Each has one column of its own, or several with the same gaps."""

    doubles: Floats  # flat, and empty if the values are in single precision
    singles: NDArray[np.float32]
    rows: Indices  # those of the risk sets, in the order of their samples
    samples: Indices  # the place of each among the features' samples
    sample_stride: int
    feature_stride: int
    column_stride: int
    features: Integers  # the ones to fit
    counted: Indices  # one row of the risk sets for each sample, which may have several
    modifier: Floats  # by row. If there is one, a further own column is its product with the last.


class Summary(NamedTuple):
    count: Lanes
    events: Lanes
    mean: Lanes
    lowest: Lanes
    highest: Lanes
    span: Lanes
    reach: Lanes  # the largest distance from the mean, as a share of the span
    genotype: Mask  # every value is 0, 1 or 2
    extreme: Mask  # every event has the lowest value, or every event the highest


@kernel
def load(
    sets: RiskSets, source: FeatureSource, first: int, column: int, shift: Lanes, product: bool, out: Array
) -> Summary:
    """Features from the `first` on, in the risk sets' order. Lanes past the last feature repeat it.

    A `product` is that of the column less `shift` with the modifier, which it would otherwise nearly copy.
    """
    starts = splat(0.0)
    for j in range(WIDTH):
        feature = source.features[min(first + j, len(source.features) - 1)]
        starts = with_lane(starts, j, feature * source.feature_stride + column * source.column_stride)
    count = total = fractional = events = splat(0.0)
    lowest = lowest_event = splat(np.inf)
    highest = highest_event = splat(-np.inf)
    for k in range(len(out)):
        ahead = min(k + _AHEAD, len(out) - 1)
        prefetch(out, source.rows[ahead])
        row = source.rows[k]
        if len(source.doubles):
            value = _read(source, source.doubles, starts, k, ahead)
        else:
            value = _read(source, source.singles, starts, k, ahead)
        if product:
            value = (value - shift) * source.modifier[row]
        out[row] = value
        count = count + where(value == value, 1.0, 0.0)
        total = total + where(value == value, value, 0.0)
        lowest = smaller(value, lowest)
        highest = larger(value, highest)
        fractional = larger(abs(value * (value - 1.0) * (value - 2.0)), fractional)
    for row in sets.event_row:
        value = out[row]
        events += where(value == value, 1.0, 0.0)
        lowest_event = smaller(value, lowest_event)
        highest_event = larger(value, highest_event)
    mean = total / count
    span = highest - lowest
    reach = where(span > 0.0, larger(highest - mean, mean - lowest) / span, 0.0)
    extreme = (highest_event == lowest) | (lowest_event == highest)
    return Summary(count, events, mean, lowest, highest, span, reach, fractional == 0.0, extreme)


@inlined
def _read(source: FeatureSource, values: NDArray, starts: Lanes, k: int, ahead: int) -> Lanes:
    """The k-th sample's value of each lane's feature. A later one's are asked for."""
    later = source.samples[ahead] * source.sample_stride
    prefetch(values, int(lane(starts, 0)) + later)
    prefetch(values, int(lane(starts, WIDTH - 1)) + later)
    offset = source.samples[k] * source.sample_stride
    value = splat(0.0)
    for j in range(WIDTH):
        value = with_lane(value, j, values[np.uint64(int(lane(starts, j)) + offset)])
    return value


@kernel
def count_carriers(
    sets: RiskSets, source: FeatureSource, values: Array, summary: Summary, dosages: bool, enough: float
) -> tuple[Lanes, Lanes, Lanes]:
    """The samples above the lowest value, their events, and the fewer of those samples and those below the highest.

    Only a genotype's are reported, so for other features the count stops when there are `enough`.
    """
    low = summary.lowest
    high = summary.highest
    if dosages:
        low = where(low < 0.5, 0.5, 1.5) - 1e-9
        high = where(high > 1.5, 1.5, 0.5) + 1e-9
    reported = dosages or any_lane(summary.genotype)
    above = below = events = splat(0.0)
    for row in source.counted:
        above += where(values[row] > low, 1.0, 0.0)
        below += where(values[row] < high, 1.0, 0.0)
        if not reported and not any_lane(smaller(above, below) < enough):
            break
    for row in sets.event_row:
        events += where(values[row] > low, 1.0, 0.0)
    return above, events, smaller(above, below)


@kernel
def count_samples(source: FeatureSource, values: Array, summary: Summary) -> tuple[Lanes, Lanes]:
    """How many samples have a value, and its standard deviation among them, where rows share samples."""
    count = total = squares = splat(0.0)
    for row in source.counted:
        value = values[row] - summary.mean
        count += where(value == value, 1.0, 0.0)
        value = where(value == value, value, 0.0)
        total += value
        squares += value * value
    return count, sqrt(larger(squares - total * total / count, 0.0) / (count - 1.0))


@kernel
def standardise(values: Array, summary: Summary) -> Lanes:
    """Centre, divide by the span, and put 0 in the gaps. Returns the standard deviation of the result."""
    factor = where(summary.span > 0.0, 1.0 / summary.span, 0.0)
    squares = splat(0.0)
    for row in range(len(values)):
        value = (values[row] - summary.mean) * factor
        value = values[row] = where(value == value, value, 0.0)
        squares += value * value
    return sqrt(squares / (summary.count - 1.0))


@kernel
def has_gaps(summary: Summary, values: Array) -> bool:
    return any_lane(summary.count < len(values))


@kernel
def weigh_samples(sets: RiskSets, null: NullModel, work: Workspace, values: Array, timed: bool) -> None:
    """A missing value is a weight of 0, as if the sample had never been there."""
    for row in range(len(values)):
        present = values[row] == values[row]
        work.weighting.sample[row] = where(present, sets.weight[row], 0.0)
        work.rows.base[row] = where(present, null.risk[row], 0.0)
    if timed:
        set_clock(sets, work.weighting.sample, work.tally, work.events.clock)
    set_weights(sets, work.weighting, work.tally)
    observed = work.parameters.observed
    for column in range(len(null.observed)):
        observed[column] = splat(null.observed[column])
    for row in sets.event_row:
        lost = sets.weight[row] - work.weighting.sample[row]
        for column in range(len(null.observed)):
            observed[column] -= lost * null.shared[row, column]
