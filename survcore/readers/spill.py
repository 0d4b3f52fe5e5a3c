"""Turning a matrix that arrives in rows into blocks of columns, in bounded memory."""

import weakref
from collections.abc import Iterable, Iterator
from tempfile import SpooledTemporaryFile, gettempdir

import numpy as np

from survcore.errors import InputError
from survcore.readers import limits


class Spill:
    """Arrays kept in memory while they are small, and beyond that in a temporary file."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(max_size=32 * limits.BLOCK_CELLS)  # noqa: SIM115
        self.close = weakref.finalize(self, self._file.close)

    def append(self, values: np.ndarray) -> int:
        """Store the values in C order, and say at which byte they start."""
        start = self._file.seek(0, 2)
        try:
            self._file.write(np.ascontiguousarray(values).data)
        except OSError as error:
            raise InputError(f"No room for a temporary file in {gettempdir()} ({error}). Set TMPDIR.") from None
        return start

    def read(self, start: int, dtype: np.typing.DTypeLike, first: int, stop: int) -> np.ndarray:
        """Items `first` to `stop` of the array stored at `start`."""
        size = np.dtype(dtype).itemsize
        self._file.seek(start + first * size)
        return np.frombuffer(self._file.read((stop - first) * size), dtype)


def transposed(pieces: Iterable[np.ndarray]) -> Iterator[tuple[slice, np.ndarray]]:
    """From float pieces of equal width: each slice of columns, with its values as columns × all rows."""
    spill = Spill()
    try:
        stored = []
        width = 0
        height = 0
        for piece in pieces:
            stored.append((spill.append(piece.T), height, len(piece)))
            width = piece.shape[1]
            height = height + len(piece)
        step = limits.per_block(height)
        for first in range(0, width, step):
            stop = min(first + step, width)
            block = np.empty((stop - first, height))
            for start, top, rows in stored:
                block[:, top : top + rows] = spill.read(start, float, first * rows, stop * rows).reshape(-1, rows)
            yield slice(first, stop), block
    finally:
        spill.close()
