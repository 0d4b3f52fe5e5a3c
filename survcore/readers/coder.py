"""Number the distinct cells of a long column, which arrives in blocks."""

import numpy as np
import pyarrow as pa

from survcore.readers.cells import tidy
from survcore.readers.grid import TEXT

_ROWS_AT_ONCE = 2**23
_LOWEST_BYTES = np.array([2 ** (8 * count) - 1 for count in range(9)], "<u8")


class CellCoder:
    """IDs and codes mostly fit in eight bytes. While all do, they are hashed as numbers, at a third of the cost."""

    def __init__(self) -> None:
        self._distinct = pa.array([], pa.uint64())
        self._codes: list[np.ndarray] = []
        self._waiting: list[pa.Array] = []
        self._height = 0

    def add(self, cells: pa.Array) -> None:
        cells = cells.fill_null("") if cells.null_count else cells
        short = None if self._distinct.type == TEXT else _as_numbers(cells)
        if short is None and self._distinct.type != TEXT:
            self._encode()
            self._distinct = _as_text(self._distinct)
        self._waiting.append(cells if short is None else short)
        self._height += len(cells)
        if self._height >= _ROWS_AT_ONCE:
            self._encode()

    def finish(self) -> tuple[pa.Array, np.ndarray]:
        """The tidy distinct cells in order of appearance, and each row's position among them."""
        self._encode()
        codes = np.concatenate(self._codes)
        self._codes.clear()
        distinct = self._distinct if self._distinct.type == TEXT else _as_text(self._distinct)
        tidied = tidy(distinct)
        if tidied.equals(distinct):
            return distinct, codes
        merged = tidied.dictionary_encode()
        return merged.dictionary, merged.indices.to_numpy()[codes]

    def _encode(self) -> None:
        if not self._height:
            return
        # The known cells go first, and so keep their codes.
        coded = pa.chunked_array([self._distinct, *self._waiting]).dictionary_encode()
        self._codes += [chunk.indices.to_numpy() for chunk in coded.slice(len(self._distinct)).chunks]
        self._distinct = coded.chunks[-1].dictionary
        self._waiting = []
        self._height = 0


def _as_numbers(cells: pa.Array) -> pa.Array | None:
    _, offsets, data = cells.buffers()
    ends = np.frombuffer(offsets, np.int64, len(cells) + 1, 8 * cells.offset)
    lengths = np.diff(ends)
    if lengths.max(initial=0) > 8:
        return None
    padded = b"".join([data or b"", bytes(8)])
    # The eight bytes from each cell's start, less those of the cells after it.
    words = np.ndarray(len(padded) - 7, "<u8", padded, strides=1)
    return pa.array(words[ends[:-1]] & _LOWEST_BYTES[lengths])


def _as_text(numbers: pa.Array) -> pa.Array:
    return pa.array(numbers.to_numpy().astype("<u8").view("S8"), pa.binary()).cast(TEXT)
