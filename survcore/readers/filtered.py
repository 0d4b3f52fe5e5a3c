"""The rows of an assay's file that pass `where`."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from survcore.readers.cells import tidy
from survcore.readers.file_table import LongTable
from survcore.readers.grid import HEAD_ROWS, CellGrid, Rows
from survcore.study.expression import columns_of
from survcore.study.parser import parse
from survcore.study.sources import TableSource


class FilteredGrid(CellGrid):
    """The test's columns are read first, since only the whole of a column shows what its cells mean."""

    def __init__(self, whole: CellGrid, where: str) -> None:
        super().__init__(whole.source, whole.header, whole.name)
        self.row_word = whole.row_word
        self.hint = whole.hint
        self.notes = whole.notes
        self.whole = whole
        source = TableSource.model_construct(decimal=whole.source.decimal, missing=whole.source.missing)  # type: ignore[call-arg]
        names = columns_of(parse(where))
        table = LongTable(whole, source, list(filter(whole.matches, names)) or names)
        self._passes = table.passing(where)
        self._by_number = np.zeros(table.row_numbers[-1] + 1, bool)
        self._by_number[table.row_numbers] = self._passes

    def head(self, columns: Sequence[int]) -> list[list[str]]:
        heads: list[list[str]] = [[] for _ in columns]
        if len(columns):
            for rows in self.row_blocks(columns):
                for head, cells in zip(heads, rows.text, strict=True):
                    head += tidy(cells[: HEAD_ROWS - len(head)]).to_pylist()
                if len(heads[0]) == HEAD_ROWS:
                    break
        return heads

    def wordy(self, columns: Sequence[int]) -> np.ndarray:
        return self.whole.wordy(columns)

    def is_typed(self, column: int) -> bool:
        return self.whole.is_typed(column)

    def usual_mark(self, cells: pa.Array) -> str | None:
        return self.whole.usual_mark(cells)

    def row_blocks(self, text: Sequence[int], values: Sequence[int] = ()) -> Iterator[Rows]:
        if len(values) != 1 or self.is_typed(values[0]):
            yield from self._kept(self.whole.row_blocks(text, values))
            return
        # In a long table, the rows that are left out may hold words where the others hold numbers.
        parser = self.parser()
        for rows in self._kept(self.whole.row_blocks([*text, *values])):
            numbers, unread = parser.parse(rows.text[-1])
            if len(unread):
                cell = rows.text[-1][unread[0]].as_py()
                raise self.unreadable(rows.numbers[unread[0]], values[0], cell, len(unread) - 1)
            yield Rows(rows.numbers, rows.text[:-1], numbers[:, None])

    def column_blocks(self, columns: Sequence[int]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return ((kept, values[self._passes]) for kept, values in self.whole.column_blocks(columns))

    def _kept(self, blocks: Iterator[Rows]) -> Iterator[Rows]:
        for rows in blocks:
            kept = self._by_number[rows.numbers]
            if kept.any():
                yield Rows(rows.numbers[kept], [cells.filter(kept) for cells in rows.text], rows.values[kept])


def rows_in_use(grid: CellGrid) -> CellGrid:
    return FilteredGrid(grid, grid.source.where) if grid.source.where else grid
