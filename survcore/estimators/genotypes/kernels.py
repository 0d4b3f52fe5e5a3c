"""Counting and arranging copies of an allele, at a fraction of a nanosecond for each."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from survcore.arrays import Floats
from survcore.engine.jit import entry_point

_vectorised = partial(entry_point, fastmath={"reassoc", "nsz", "contract"})
_INFINITY_BITS = 0x7F800000


class VariantCounts(NamedTuple):
    """For each variant."""

    observed: Floats
    total: Floats
    carriers: Floats  # of the rarer allele, from half a copy


class Spread(NamedTuple):
    observed: Floats
    total: Floats
    squares: Floats
    fractional: Floats  # how many values are not whole
    lowest: Floats
    highest: Floats


def counts_of(copies: NDArray) -> VariantCounts:
    found = np.empty((3, len(copies)))
    _count(copies, found)
    return VariantCounts(*found)


def spread_of(copies: NDArray, sample_totals: Floats, sample_gaps: NDArray[np.int32]) -> Spread:
    """It also adds to each sample's total and gaps."""
    sums = np.empty((4, len(copies)))
    extremes = np.empty((2, len(copies)), np.float32)
    _spread(copies, sample_totals, sample_gaps, sums, extremes.view(np.int32))
    extremes[:, np.isinf(extremes[0])] = np.nan
    return Spread(*sums, *extremes.astype(float))


@_vectorised
def _count(copies: NDArray, out: Floats) -> None:
    zero = np.float32(0)
    for variant in range(len(copies)):
        row = copies[variant]
        total = np.float64(0)
        observed = np.int32(0)
        carriers = np.int32(0)
        homozygous = np.int32(0)
        for sample in range(len(row)):
            value = row[sample] + zero
            observed = np.int32(observed + (value >= zero))
            carriers = np.int32(carriers + (value >= np.float32(0.5)))
            homozygous = np.int32(homozygous + (value > np.float32(1.5)))
            total += value if value >= zero else zero
        out[0, variant] = observed
        out[1, variant] = total
        out[2, variant] = min(carriers, observed - homozygous)


@_vectorised
def _spread(copies: NDArray, totals: Floats, gaps: NDArray, sums: Floats, extremes: NDArray[np.int32]) -> None:
    """Numbers from zero up are ordered as their bits are, and only whole numbers' extremes can be vectorised."""
    zero = np.float32(0)
    for variant in range(len(copies)):
        row = copies[variant]
        total = squares = np.float64(0)
        observed = np.int32(0)
        fractional = np.int32(0)
        lowest = np.int32(_INFINITY_BITS)
        highest = np.int32(0)
        for sample in range(len(row)):
            known = row[sample] >= 0
            value = row[sample] + zero if known else zero
            totals[sample] += value
            gaps[sample] += np.int32(not known)
            observed = np.int32(observed + known)
            total += value
            squares += value * value
            fractional = np.int32(fractional + (value != np.floor(value)))
            bits = np.int32(np.float32(value).view(np.int32) & np.int32(0x7FFFFFFF))
            lowest = min(lowest, bits if known else np.int32(_INFINITY_BITS))
            highest = max(highest, bits)
        sums[0, variant] = observed
        sums[1, variant] = total
        sums[2, variant] = squares
        sums[3, variant] = fractional
        extremes[0, variant] = lowest
        extremes[1, variant] = highest


def arrange(copies: NDArray, variants: NDArray, order: NDArray[np.uint32], fills: Floats, out: NDArray) -> None:
    """Write some variants with their samples in this order, and each one's fill in its gaps."""
    _arrange(copies, variants, order, fills.astype(out.dtype), np.empty(len(order), copies.dtype), out)


@entry_point
def _arrange(copies: NDArray, variants: NDArray, order: NDArray, fills: NDArray, moved: NDArray, out: NDArray) -> None:
    """In two steps, of which the second is vectorised."""
    for target in range(len(variants)):
        row = copies[variants[target]]
        fill = fills[variants[target]]
        arranged = out[target]
        for sample in range(len(order)):
            moved[sample] = row[order[sample]]
        for sample in range(len(order)):
            arranged[sample] = moved[sample] + np.float32(0) if moved[sample] >= 0 else fill
