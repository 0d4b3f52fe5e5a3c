"""Parquet, read a group of columns at a time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import compress, count
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from survcore.errors import InputError
from survcore.readers import limits
from survcore.readers.cells import is_number, tidy
from survcore.readers.files import reading
from survcore.readers.formats.base import Format
from survcore.readers.grid import HEAD_ROWS, TEXT, CellGrid, Rows
from survcore.readers.numbers import NumberParser
from survcore.readers.records import Words
from survcore.readers.spill import transposed
from survcore.readers.unused_keys import LAYOUT_KEYS, TABLE_KEYS
from survcore.study.sources import Source
from survcore.study.wording import examples

_OPEN_COLUMNS = 50  # each holds a page and a dictionary in memory
_NUMERIC = (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_boolean, pa.types.is_null)
_TICKS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


class Parquet(Format):
    name = "parquet"
    suffixes = (".parquet", ".pq")
    keys = (*LAYOUT_KEYS, *TABLE_KEYS)

    def grid(self) -> CellGrid:
        return ParquetGrid(self.source)


class ParquetGrid(CellGrid):
    by_column = True

    def __init__(self, source: Source, content: pa.Buffer | None = None) -> None:
        """With `content`, that is read in place of the source's file."""
        self.source = source
        self._metadata = None
        self._content = content
        with self._open() as file:
            self._metadata = file.metadata
            fields = list(file.schema_arrow)
            self._range_index = _range_index(file)
        fields += [pa.field(name, pa.int64()) for name in self._range_index]
        flat = [field for field in fields if not pa.types.is_nested(field.type)]
        super().__init__(source, ["" if field.name.startswith("__index_level_") else field.name for field in flat])
        earlier: dict[str, Iterator[int]] = defaultdict(count)
        namesakes = [(field, next(earlier[field.name])) for field in fields]
        self._stored_as = [(field.name, rank) for field, rank in namesakes if not pa.types.is_nested(field.type)]
        self._durations = [pa.types.is_duration(field.type) for field in flat]
        self._uuids = [getattr(field.type, "storage_type", field.type) == pa.binary(16) for field in flat]
        types = [pa.float64() if pa.types.is_duration(field.type) else field.type for field in flat]
        self._numeric = [any(test(kind) for test in _NUMERIC) for kind in types]
        # Single precision goes through text, which gives back the decimals that were meant.
        self._exact = [kind == pa.float64() or pa.types.is_integer(kind) for kind in types]
        self._heads: dict[int, pa.Array] = {}
        self._height = self._metadata.num_rows
        if not self._height or not flat:
            raise InputError(f"{self.name} has no rows of data.")
        limits.enforce(self.name, "columns", len(flat), limits.COLUMNS, "Put the features in rows.")
        size = source.path.stat().st_size if content is None else self._height
        limits.enforce(self.name, "rows for each byte", self._height / size, 100, "Is it data?")
        if len(flat) < len(fields):
            self.notes.append(f"{self.name}: {len(fields) - len(flat)} column(s) of lists or records are not read.")
        durations = list(compress(self.header, self._durations))
        if durations:
            self.notes.append(f"{self.name}: the durations in {examples(durations)} are read in days.")

    @contextmanager
    def _open(self) -> Iterator[pq.ParquetFile]:
        path = self.source.path
        with (
            reading(path, "Parquet", pa.ArrowException),
            pa.OSFile(str(path)) if self._content is None else pa.BufferReader(self._content) as handle,
            pq.ParquetFile(
                handle,
                metadata=self._metadata,
                thrift_string_size_limit=2**30,  # holds the whole Arrow schema
                thrift_container_size_limit=limits.COLUMNS + 1,
                pre_buffer=False,
                buffer_size=2**16,
            ) as file,
        ):
            yield file

    def _batches(self, file: pq.ParquetFile, columns: Sequence[int], rows: int) -> Iterator[pa.RecordBatch]:
        """PyArrow goes by name, and so also brings a column's namesakes."""
        wanted = [self._stored_as[column] for column in columns]
        found = 0
        stored = [name for name in dict(wanted) if name not in self._range_index] or [self._stored_as[0][0]]
        for batch in file.iter_batches(rows, columns=stored, use_threads=False):
            for name, labels in self._range_index.items():
                batch = batch.append_column(
                    name, pa.array(labels.start + labels.step * (found + np.arange(len(batch))))
                )
            found += len(batch)
            if found > self._height:
                break
            schema = batch.schema
            chosen = batch.select([schema.get_all_field_indices(name)[rank] for name, rank in wanted])
            for position, column in enumerate(columns):
                if self._durations[column]:
                    chosen = chosen.set_column(position, wanted[position][0], _in_days(chosen.column(position)))
                elif self._uuids[column]:
                    chosen = chosen.set_column(position, wanted[position][0], _spelled_out(chosen.column(position)))
            yield chosen
        if found != self._height:
            raise pa.ArrowInvalid(f"it does not have the {self._height:,} rows that it declares")

    def _head(self, columns: Sequence[int]) -> list[pa.Array]:
        unread = [column for column in dict.fromkeys(columns) if column not in self._heads]
        if unread:
            with self._open() as file:
                for first in range(0, len(unread), _OPEN_COLUMNS):
                    group = unread[first : first + _OPEN_COLUMNS]
                    cells = next(self._batches(file, group, HEAD_ROWS)).columns
                    self._heads.update(zip(group, (tidy(column.cast(TEXT)) for column in cells), strict=True))
        return [self._heads[column] for column in columns]

    def head(self, columns: Sequence[int]) -> list[list[str]]:
        return [cells.to_pylist() for cells in self._head(columns)]

    def wordy(self, columns: Sequence[int]) -> np.ndarray:
        text = [column for column in columns if not self._numeric[column]]
        found = [column for column, cells in zip(text, self._head(text), strict=True) if len(self.words(cells))]
        return np.isin(columns, found)

    def _numbers(self, batch: pa.RecordBatch, columns: Sequence[int], parser: NumberParser) -> tuple[np.ndarray, Words]:
        """The batch as columns × rows."""
        values = np.empty((len(columns), len(batch)))
        words = {}
        for position, cells in enumerate(batch.columns):
            if self._numeric[columns[position]]:
                cells = cells if cells.type == pa.float64() else cells.cast(pa.float64(), safe=False)
                values[position] = cells.to_numpy(zero_copy_only=False)
            else:
                cells = cells.cast(TEXT)
                values[position], unread = parser.parse(cells)
                if len(unread):
                    words[position] = (unread[0], cells[unread[0]].as_py())
        return values, words

    def _column_groups(self, columns: Sequence[int], skip_words: bool) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        step = limits.per_block(self._height)
        parser = self.parser()
        with self._open() as file:
            for first in range(0, len(columns), step):
                group = list(columns[first : first + step])
                values = np.empty((len(group), self._height))
                top = 0
                strays: Words = {}
                for batch in self._batches(file, group, limits.BLOCK_CELLS):
                    values[:, top : top + len(batch)], words = self._numbers(batch, group, parser)
                    strays = {position: (top + row, word) for position, (row, word) in words.items()} | strays
                    top += len(batch)
                for position, (row, word) in strays.items():
                    if not skip_words or is_number(word) or not np.isnan(values[position]).all():
                        raise self.unreadable(row + 1, group[position], word, 0)
                yield np.delete(group, list(strays)), np.delete(values, list(strays), axis=0)

    def is_typed(self, column: int) -> bool:
        return self._numeric[column]

    def is_duration(self, column: int) -> bool:
        return self._durations[column]

    def stored_numbers(self, column: int) -> np.ndarray | None:
        if not self._exact[column]:
            return None
        limits.enforce(self.name, "cells in a table", self._height, limits.TABLE_CELLS, "Keep only the rows needed.")
        ((_, values),) = self._column_groups([column], skip_words=False)
        return values[0]

    def column_blocks(self, columns: Sequence[int]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return ((kept, values.T) for kept, values in self._column_groups(columns, skip_words=True))

    def row_blocks(self, text: Sequence[int], values: Sequence[int] = ()) -> Iterator[Rows]:
        if len(values) > _OPEN_COLUMNS:
            numbers, labels = self.text(text)
            for part, block in transposed(group for _, group in self._column_groups(values, skip_words=False)):
                yield Rows(numbers[part], [cells[part] for cells in labels], block)
            return
        columns = list(dict.fromkeys([*values, *text]))
        parser = self.parser()
        top = 1
        with self._open() as file:
            for batch in self._batches(file, columns, min(limits.per_block(len(columns)), 2**16)):
                block, words = self._numbers(batch.select(range(len(values))), values, parser)
                for position, (row, word) in words.items():
                    raise self.unreadable(top + row, values[position], word, 0)
                cells = dict(zip(columns, batch.columns, strict=True))
                labels = [cells[column].cast(TEXT) for column in text]
                yield Rows(
                    np.arange(top, top + len(batch)), labels, block.T if len(values) else np.empty((len(batch), 0))
                )
                top += len(batch)


def _range_index(file: pq.ParquetFile) -> dict[str, range]:
    """pandas stores an index of evenly spaced numbers only as a description. With a name, it is a column."""
    with suppress(ValueError, LookupError, TypeError):  # the description is optional, and others write their own
        for index in (file.schema_arrow.pandas_metadata or {})["index_columns"]:
            labels = range(index["start"], index["stop"], index["step"])
            if index["name"] not in (None, *file.schema_arrow.names) and len(labels) == file.metadata.num_rows:
                return {str(index["name"]): labels}
    return {}


def _spelled_out(uuids: pa.Array) -> pa.Array:
    raw = getattr(uuids, "storage", uuids).to_pylist()
    return pa.array([value and str(UUID(bytes=value)) for value in raw], TEXT)


def _in_days(durations: pa.Array) -> pa.Array:
    ticks = durations.cast(pa.int64()).cast(pa.float64(), safe=False)
    return pc.divide(ticks, 86_400.0 * _TICKS_A_SECOND[durations.type.unit])
