"""A block of features in single precision, with the powers and indicators that the screen multiplies."""

import numpy as np
from numpy.typing import NDArray

from survcore.engine.projection import Singles

_CACHED_CELLS = 2**16


class Moments:
    """Each table is features x rows. `values` is centred and divided by `span`, and has 0 in the gaps."""

    def __init__(self, raw: NDArray, dosages: bool) -> None:
        count = len(raw)
        self.values: Singles = np.empty(raw.shape, np.float32)
        self.gaps: Singles | None = None
        self.carriers: Singles | None = None  # of the features that are `counted`
        self.span = np.empty(count)
        self.counted = np.zeros(count, bool)  # genotypes and dosages
        self.genotype = np.zeros(count, bool)
        self.above, self.below = np.empty((2, count))  # how many rows lie above the lowest value, or below the highest
        step = max(_CACHED_CELLS // raw.shape[1], 1)
        with np.errstate(invalid="ignore"):  # an infinite value is left for the exact fit to name
            for start in range(0, count, step):
                self._fill(slice(start, start + step), raw, dosages)

    def _fill(self, part: slice, raw: NDArray, dosages: bool) -> None:
        """A few features at a time, so that every pass finds them in the cache."""
        values = np.ascontiguousarray(raw[part], np.result_type(raw.dtype, np.float32))
        lowest = np.fmin.reduce(values, axis=1, keepdims=True)
        highest = np.fmax.reduce(values, axis=1, keepdims=True)
        missing = np.isnan(values)
        above = values >= np.where(lowest < 0.5, 0.5, 1.5).astype(values.dtype) if dosages else values > lowest
        below = values <= np.where(highest > 1.5, 1.5, 0.5).astype(values.dtype) if dosages else values < highest
        self.above[part] = [np.count_nonzero(row) for row in above]
        self.below[part] = [np.count_nonzero(row) for row in below]
        if (small := ((lowest >= 0) & (highest <= 2))[:, 0]).any():
            self.genotype[part] = small & ((values == np.rint(values)) | missing).all(axis=1)
        self.counted[part] = self.genotype[part] | dosages
        if self.counted[part].any():
            if self.carriers is None:
                self.carriers = np.zeros_like(self.values)
            self.carriers[part] = above

        span = highest - lowest
        self.span[part] = span[:, 0]
        out = self.values[part]
        np.multiply(values - lowest, 1 / np.where(span > 0, span, 1), out=out, casting="same_kind")
        seen = np.full(len(out), out.shape[1])
        if missing.any():
            if self.gaps is None:
                self.gaps = np.zeros_like(self.values)
            self.gaps[part] = missing
            np.fmax(out, 0, out=out)
            seen -= [np.count_nonzero(row) for row in missing]
        mean = (out.sum(axis=1) / np.maximum(seen, 1)).astype(np.float32)[:, None]
        out -= mean
        if missing.any():
            out *= ~missing
