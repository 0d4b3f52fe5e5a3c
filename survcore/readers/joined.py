"""A long table of records, with the columns of the tables that are joined to it."""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from survcore.errors import InputError
from survcore.readers.column import Column
from survcore.readers.file_table import LongTable
from survcore.readers.formats import format_of
from survcore.readers.repeated_ids import MergedTable
from survcore.readers.table import Table, first_rows
from survcore.study.expression import columns_of
from survcore.study.parser import parse
from survcore.study.records import RecordJoin, Records
from survcore.study.wording import examples, suggestion

CACHED_ROWS = 2**16  # worked on at once, so that they stay in the processor's cache
_MOST_SLOTS_A_ROW = 8
_SHARED_KEYS = ("date_order", "latest_year", "date_origin", "partial_dates", "missing")
_REMEDY = "List in the join's `id` every column that tells its rows apart, or combine them with `summarise`."


class Keys(NamedTuple):
    """What joins a table to the records."""

    of_rows: np.ndarray  # for each row of the joined table, its key, counted from 0
    of_records: np.ndarray  # for each record, its key, or -1 if no row has it


class RecordTable(Table):
    """A column comes from the first of the tables that has it. Only those that the keys name are read."""

    def __init__(self, source: Records) -> None:
        grid = format_of(source).grid()
        self._wanted = [source.id, *source.code, *source.date, *_tested(source.where)]
        self._wanted += [name for joined in source.join for name in joined.by or joined.id]
        grid.find(source.id)
        self.main = LongTable(grid, source, list(filter(grid.matches, self._wanted)))
        super().__init__(self.main.name, list(self.main.columns), self.main.notes)
        self._others: list[tuple[Table, np.ndarray]] = []  # each with its row for each record, or -1
        self.kept = np.ones(len(self), bool)  # by `where`
        for joined in source.join:
            self._join(source, joined)
        if source.where:
            self.kept &= self.passing(source.where)

    def __len__(self) -> int:
        return len(self.main)

    def has(self, column: str) -> bool:
        return self.main.has(column) or any(table.has(column) for table, _ in self._others)

    def find(self, column: str) -> str:
        return self._holder(column)[0].find(column)

    def place(self, row: int, column: str | None = None) -> str:
        return self.main.place(row) if column is None else self.column(column).place(row)

    def _column(self, name: str) -> Column:
        table, rows = self._holder(name)
        return table.column(name) if rows is None else table.column(name).take(rows)

    def _holder(self, column: str) -> tuple[Table, np.ndarray | None]:
        for table, rows in [(self.main, None), *self._others]:
            if table.has(column):
                return table, rows
        files = " or ".join([self.name, *(table.name for table, _ in self._others)])
        raise InputError(f"There is no column {column!r} in {files}. {suggestion(column, self.columns)}")

    def _join(self, source: Records, joined: RecordJoin) -> None:
        joined = joined.model_copy(update={key: getattr(joined, key) or getattr(source, key) for key in _SHARED_KEYS})
        grid = format_of(joined).grid()
        grid.notes = self.notes
        needed = [name for name in self._wanted if not self.has(name)] + _tested(joined.where)
        table: Table = LongTable(grid, joined, [*joined.id, *filter(grid.matches, needed)])
        if joined.where:
            table = table.take(np.flatnonzero(table.passing(joined.where)))
        by_person = len(joined.id) == 1 and not self.has(joined.id[0])
        by = joined.by or ([source.id] if by_person else joined.id)

        pairs = (_same_codes(table.column(own), self.column(ours)) for own, ours in zip(joined.id, by, strict=True))
        groups, rows = reduce(_crossed, pairs)
        if (rows < 0).all():
            raise InputError(
                f"No row of {self.name} has the {examples(joined.id)} of a row in {table.name}. "
                "In the join, set `by` to the records' columns that hold the same."
            )
        if groups.max() + 1 < len(table):
            table = MergedTable(table, groups, joined.id[0], joined.summarise, _REMEDY)
        elif (groups[1:] < groups[:-1]).any():
            table = table.take(first_rows(groups))
        if joined.where:
            self.kept &= rows >= 0
        elif (rows < 0).any():
            self.note(f"{np.count_nonzero(rows < 0):,} row(s) have none in {table.name}.")
        self.columns += table.columns
        self._others.append((table, rows))


def _same_codes(theirs: Column, ours: Column) -> Keys:
    our_values = pa.array(ours.each_value().ids())
    their_values = pa.array(theirs.each_value().ids())
    their_code = pc.index_in(our_values, their_values, skip_nulls=True).fill_null(-1).to_numpy()
    return Keys(theirs.codes, their_code[ours.codes])


def _crossed(first: Keys, second: Keys) -> Keys:
    """The keys of two columns together."""
    # Each first key gets a run of slots for its second keys, and -1 gets none.
    widths = np.zeros(first.of_rows.max() + 2, np.int64)
    np.maximum.at(widths, first.of_rows, second.of_rows.astype(np.int64) + 1)
    starts = widths.cumsum() - widths
    theirs = starts[first.of_rows] + second.of_rows

    def slots() -> Iterator[np.ndarray]:
        for start in range(0, len(first.of_records), CACHED_ROWS):
            one = first.of_records[start : start + CACHED_ROWS].astype(np.intp)
            other = second.of_records[start : start + CACHED_ROWS]
            yield np.where((other >= 0) & (other < widths.take(one)), starts.take(one) + other, -1)

    if widths.sum() > _MOST_SLOTS_A_ROW * len(theirs):
        coded = pa.array(theirs).dictionary_encode()
        ours = pc.index_in(pa.chunked_array(slots()), coded.dictionary)
        return Keys(coded.indices.to_numpy(), ours.fill_null(-1).to_numpy())
    # A person's admissions are numbered from 0, so nearly every slot is used, and looking one up needs no hashing.
    used = np.zeros(widths.sum() + 1, bool)
    used[theirs] = True
    keys = np.where(used, used.cumsum(dtype=np.int32) - 1, -1)
    return Keys(keys[theirs], np.concatenate([keys.take(part) for part in slots()]))


def _tested(where: str | None) -> list[str]:
    return columns_of(parse(where)) if where else []
