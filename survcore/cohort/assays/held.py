"""Rows of an assay that are kept in memory, so that many sets of samples share one reading."""

from collections.abc import Callable, Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

from survcore.arrays import Positions

ROOM_BYTES = 2**28
# Given the places of some of the keys, and some of the samples.
ReadRows = Callable[[Positions, Positions], NDArray]


class HeldRows:
    def __init__(self) -> None:
        self._rows: dict[Hashable, NDArray] = {}
        self._bytes = 0
        self.room = ROOM_BYTES
        self.spare: list[memoryview] = []  # the memory that decoders take in turn

    def release(self) -> None:
        self._rows.clear()
        self._bytes = 0

    def take(self, keys: Sequence[Hashable], samples: Positions, read: ReadRows, width: int, dtype: type) -> NDArray:
        """A new row is read for all `width` samples. If there is no room for that, nothing more is kept."""
        new = np.flatnonzero([key not in self._rows for key in keys])
        size = len(new) * width * np.dtype(dtype).itemsize
        if self._bytes + size > self.room:
            return read(np.arange(len(keys)), samples)
        if len(new):
            self._rows.update(zip((keys[place] for place in new.tolist()), read(new, np.arange(width)), strict=True))
            self._bytes += size
        values: NDArray = np.empty((len(keys), len(samples)), dtype)
        for key, row in zip(keys, values, strict=True):
            self._rows[key].take(samples, out=row, mode="wrap")  # the default mode would copy twice
        return values
