"""Rows of text cells, held in Arrow arrays in one of two ways."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from survcore.readers.cells import is_blank
from survcore.readers.grid import TEXT

CELLS = pa.large_list(TEXT)


@dataclass(frozen=True)
class FullColumns:
    """Some columns of rows that are all filled, and as long as the header."""

    numbers: np.ndarray
    columns: Mapping[int, pa.Array]

    def __getitem__(self, rows: slice) -> Self:
        return type(self)(self.numbers[rows], {position: cells[rows] for position, cells in self.columns.items()})

    def column(self, position: int) -> pa.Array:
        return self.columns[position]

    def cells(self, positions: np.ndarray) -> pa.Array:
        """The cells of these columns, in the order that `shaped` expects."""
        chosen = [self.columns[position] for position in positions.tolist()]
        return chosen[0] if len(chosen) == 1 else pa.concat_arrays(chosen)

    def shaped(self, flat: np.ndarray) -> np.ndarray:
        """As rows × columns."""
        return flat.reshape(-1, len(self.numbers)).T


@dataclass(frozen=True)
class RaggedRows:
    """Rows of any lengths in one flat array, where a cell costs the same among five columns and a million."""

    numbers: np.ndarray
    rows: pa.LargeListArray

    @classmethod
    def of(cls, numbers: Sequence[int], rows: Sequence[Sequence[str]]) -> Self:
        return cls(np.array(numbers, int), pa.array([row or [""] for row in rows], CELLS))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(np.concatenate([part.numbers for part in parts]), pa.concat_arrays([part.rows for part in parts]))

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return type(self)(self.numbers[rows], self.rows[rows] if isinstance(rows, slice) else self.rows.filter(rows))

    def lengths(self) -> np.ndarray:
        return np.diff(self.rows.offsets.to_numpy())

    def extents(self) -> np.ndarray:
        """How many cells each row has, up to the last that is filled."""
        lengths = self.lengths()
        starts = np.cumsum(lengths) - lengths
        blank = is_blank(self.rows.flatten())
        # For each cell, where the last filled one so far ends.
        ends = np.maximum.accumulate(np.where(blank, 0, np.arange(1, len(blank) + 1)))
        return np.maximum(ends[starts + lengths - 1] - starts, 0)

    def without_blank_rows(self) -> Self:
        return self[self.extents() > 0] if is_blank(self.column(0)).any() else self

    def row(self, position: int) -> pa.Array:
        return self.rows[position].values

    def first_cells(self, count: int) -> list[list[str]]:
        return pc.list_slice(self.rows, 0, count).to_pylist()

    def column(self, position: int) -> pa.Array:
        return self.cells(np.array([position]))

    def cells(self, positions: np.ndarray) -> pa.Array:
        """The cells of these columns, in the order that `shaped` expects. Past a row's end they are empty."""
        lengths = self.lengths()
        places = self.rows.offsets.to_numpy()[:-1, None] + positions
        if not len(lengths) or lengths.min() > positions.max():
            return self.rows.values.take(places.ravel())
        absent = lengths[:, None] <= positions
        return self.rows.values.take(pa.array(places.ravel(), mask=absent.ravel())).fill_null("")

    def shaped(self, flat: np.ndarray) -> np.ndarray:
        """As rows × columns."""
        return flat.reshape(len(self.numbers), -1)
