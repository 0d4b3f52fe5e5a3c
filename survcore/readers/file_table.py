"""The tables of files: held whole as text, or as the codes of a few columns if the file is long."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from survcore.errors import InputError
from survcore.readers import limits
from survcore.readers.cells import MISSING, MISSING_QUANTITY, numeric_codes, spelled_as
from survcore.readers.coder import CellCoder
from survcore.readers.column import DECORATED, Column
from survcore.readers.dates import is_date
from survcore.readers.grid import HEAD_ROWS, CellGrid
from survcore.readers.layouts.olink import failed_rows
from survcore.readers.numbers import evident_mark, marked_numbers
from survcore.readers.table import HELD_COLUMNS, Table
from survcore.study.sources import ColumnRule, TableSource

MOST_ROWS = 200_000_000  # of a long table
_MOST_FURTHER_HEADERS = 4
_FEWEST_NUMBERS = 3


class _GridTable(Table):
    _row_numbers: np.ndarray

    def __init__(self, grid: CellGrid, source: TableSource, shared_rules: Mapping[str, ColumnRule] | None) -> None:
        """Unlike the source's own rules, the `shared_rules` may be about columns that this file lacks."""
        limits.enforce(grid.name, "columns in a table", len(grid.header), limits.TABLE_COLUMNS, "Keep those needed.")
        self._names = grid.names()
        super().__init__(grid.name, [name for name in self._names if name], grid.notes)
        self._grid = grid
        self._source = source
        self._rules = {grid.find(name): rule for name, rule in (shared_rules or {}).items() if self.has(name)}
        self._rules |= {grid.find(name): rule for name, rule in source.columns.items()}

    def __len__(self) -> int:
        return len(self._row_numbers)

    def has(self, column: str) -> bool:
        return bool(self._grid.matches(column))

    def find(self, column: str) -> str:
        return self._names[self._grid.find(column)]

    def place(self, row: int, column: str | None = None) -> str:
        return self._grid.place(self._row_numbers[row], None if column is None else self._grid.find(column))

    def failed_quality_control(self, sample: str, feature: str) -> np.ndarray:
        return np.isin(self._row_numbers, failed_rows(self._grid, sample, feature))

    def _coded_column(self, name: str, distinct: pa.Array, codes: np.ndarray) -> Column:
        position = self._grid.find(name)
        return Column(
            name,
            distinct,
            codes,
            place=lambda row: self.place(row, name),
            source=self._source,
            usual_mark=(lambda _: ".") if self._grid.is_typed(position) else self._usual_mark,
            note=self.note,
            rule=self._rules.get(position, ColumnRule()),
            labels=self._grid.labels(position),
            stored_unit="day" if self._grid.is_duration(position) else None,
        )

    def _usual_mark(self, cells: pa.Array) -> str | None:
        return self._grid.usual_mark(cells)


class FileTable(_GridTable):
    def __init__(
        self, grid: CellGrid, source: TableSource, shared_rules: Mapping[str, ColumnRule] | None = None
    ) -> None:
        super().__init__(grid, source, shared_rules)
        self._row_numbers, first = grid.text(range(1 if grid.by_column else len(grid.header)))
        self._kept: np.ndarray | None = None
        self._read: Callable[[int], pa.Array] = first.__getitem__
        if grid.by_column:
            self._read = lru_cache(HELD_COLUMNS)(lambda column: grid.text([column])[1][0])
        self._drop_empty_rows()
        if not grid.by_column:
            self._drop_further_headers()
        self._refuse_summary_row()

    def numbers(self, column: str) -> pd.Series:
        stored = self._stored_numbers(column)
        return super().numbers(column) if stored is None else pd.Series(stored, name=column)

    def is_numeric(self, column: str) -> bool:
        stored = self._stored_numbers(column)
        return super().is_numeric(column) if stored is None else not np.isnan(stored).all()

    def _stored_numbers(self, column: str) -> np.ndarray | None:
        """The column, if it need not go through text."""
        position = self._grid.find(column)
        if position in self._rules or self._grid.labels(position):
            return None
        values = self._grid.stored_numbers(position)
        if values is None or np.isinf(values).any():
            return None
        values[np.isin(values, numeric_codes(self._source.missing))] = np.nan
        return values if self._kept is None else values[self._kept]

    def _column(self, name: str) -> Column:
        coded = self._at(self._grid.find(name)).dictionary_encode()
        return self._coded_column(name, coded.dictionary, coded.indices.to_numpy())

    def _at(self, position: int) -> pa.Array:
        cells = self._read(position)
        return cells if self._kept is None else cells.take(self._kept)

    def _first_columns(self, count: int | None = None) -> Iterator[pa.Array]:
        return map(self._at, range(len(self._grid.header))[:count])

    @cached_property
    def _evident_marks(self) -> set[str | None]:
        """The decimal marks that the first cells of the first columns leave in no doubt."""
        columns = self._first_columns(HELD_COLUMNS if self._grid.by_column else 1000)
        return {evident_mark(marked_numbers(cells[:1000])) for cells in columns} - {None}

    def _usual_mark(self, cells: pa.Array) -> str | None:
        """The other columns settle a column whose numbers are all like 1.234."""
        if len(self._evident_marks) != 1:
            return self._grid.usual_mark(cells)
        return next(iter(self._evident_marks))

    def _drop(self, rows: np.ndarray) -> None:
        self._kept = np.delete(np.arange(len(self)) if self._kept is None else self._kept, rows)
        self._row_numbers = np.delete(self._row_numbers, rows)

    def _drop_empty_rows(self) -> None:
        """Rows of nothing but dashes or NA, as under a header or from R."""
        empty = np.arange(len(self))
        for cells in self._first_columns():
            empty = empty[spelled_as(cells.take(empty), (*MISSING, "-"))]
            if not len(empty):
                return
        if len(empty) == len(self):
            raise InputError(f"{self.name} has no rows of data.")
        self.notes.append(f"{self.place(empty[0])} and {len(empty) - 1:,} more hold no values and are skipped.")
        self._drop(empty)

    def _drop_further_headers(self) -> None:
        """Rows under the names that hold other names, units or codes, as in TCGA's biotab files."""
        absent = {*MISSING_QUANTITY, *(word.lower() for word in self._source.missing)}
        absent |= {cell.lower() for rule in self._rules.values() for cell in (*rule.missing, *rule.recode)}
        columns = [
            [None if cell.lower() in absent else cell for cell in cells[:HEAD_ROWS].to_pylist()]
            for cells in self._first_columns(200)
        ]
        count = 0
        while count < min(_MOST_FURTHER_HEADERS, len(self) - 1) and _is_header(columns, count):
            count += 1
        if count:
            self.notes.append(f"{self.place(0)}: {count} further row(s) of headers are skipped.")
            self._drop(np.arange(count))

    def _refuse_summary_row(self) -> None:
        for cells in self._first_columns(3):
            label = cells[-1].as_py()
            if pc.equal(cells, label).true_count == 1:
                self._grid.refuse_summary_row(self._row_numbers[-1], label)
            if label:
                break


def _is_quantity(cell: str) -> bool:
    return bool(DECORATED.fullmatch(cell)) or is_date(cell)


def _is_header(columns: Sequence[Sequence[str | None]], row: int) -> bool:
    """Whether a row has words above two columns of numbers, and no number or value that the data could have."""
    words = []  # above numbers
    others = []
    for cells in columns:
        cell = cells[row]
        if cell is None:
            continue
        below = list(filter(None, cells[row + 1 :]))
        if _is_quantity(cell) or cell in below[_MOST_FURTHER_HEADERS:]:
            return False
        quantities = sum(map(_is_quantity, below))
        if quantities >= _FEWEST_NUMBERS and len(below) - quantities < _MOST_FURTHER_HEADERS - row:
            words.append(cell)
        else:
            others.append(cell)
    # One word throughout, such as "refused", is a person's. A row of units has nothing else, and no ID.
    is_units = bool(words) and not others and columns[0][row] is None and any(columns[0])
    is_tcgas = bool(words) and all(word.startswith("CDE_ID:") for word in words)
    return is_units or is_tcgas or len(set(words) - {columns[0][row]}) >= 2


class LongTable(_GridTable):
    """Only the `wanted` columns, each at four bytes a row."""

    def __init__(self, grid: CellGrid, source: TableSource, wanted: Sequence[str]) -> None:
        super().__init__(grid, source, None)
        positions = list(dict.fromkeys(map(grid.find, wanted)))
        coders = {position: CellCoder() for position in positions}
        numbers = []
        height = 0
        for rows in grid.row_blocks(positions):
            numbers.append(rows.numbers.astype(np.int32))
            height += len(rows.numbers)
            limits.enforce(self.name, "rows", height, MOST_ROWS, "Split the file.")
            for coder, cells in zip(coders.values(), rows.text, strict=True):
                coder.add(cells)
        self._row_numbers = np.concatenate(numbers)
        self._coded = {position: coder.finish() for position, coder in coders.items()}

    @property
    def row_numbers(self) -> np.ndarray:
        return self._row_numbers

    def _column(self, name: str) -> Column:
        return self._coded_column(name, *self._coded[self._grid.find(name)])
