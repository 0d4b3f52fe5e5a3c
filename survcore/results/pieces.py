"""Tables too large to hold, read and written a piece at a time."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq

from survcore.results.files import atomic
from survcore.results.tables import stamp_metadata, write_tsv
from survcore.text import as_frame

PIECE_ROWS = 2**16
Pieces = Iterator[pd.DataFrame]
Content = pd.DataFrame | str | Pieces | Iterator[str]  # what a step may give for a table


def read_pieces(paths: Iterable[Path], columns: Sequence[str] | None = None) -> Pieces:
    """The files' rows in order, with those of `columns` that they have. An empty file gives an empty piece."""
    for path in paths:
        with pq.ParquetFile(path, pre_buffer=False) as file:
            present = None if columns is None else [name for name in columns if name in file.schema_arrow.names]
            if not file.metadata.num_rows:
                yield as_frame(file.read(present))
            for batch in file.iter_batches(PIECE_ROWS, columns=present, use_threads=False):
                yield as_frame(pa.Table.from_batches([batch]))


def joined(pieces: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """An empty piece decides no column's type, unless all are empty."""
    frames = list(pieces)
    return pd.concat([frame for frame in frames if len(frame)] or frames[:1], ignore_index=True)


def smallest(pieces: Iterable[pd.DataFrame], column: str, count: int, *, falling: bool = False) -> pd.DataFrame:
    """The first rows by a column, in its order. Ties keep their order, and missing values come last."""
    best: list[pd.DataFrame] = []
    for piece in pieces:
        rows = joined([*best, piece])
        order = rows[column].sort_values(ascending=not falling, kind="stable").index
        best = [rows.loc[order[:count]]]
    return joined(best)


def value_counts(pieces: Iterable[pd.DataFrame], column: str) -> pd.Series:
    """The commonest first."""
    counts: Counter = Counter()
    for piece in pieces:
        counts.update(piece[column].value_counts().to_dict())
    return pd.Series(dict(counts.most_common()), dtype=int)


def regrouped(
    pieces: Iterable[pd.DataFrame], keys: list[str], order: Iterable[tuple]
) -> Iterator[tuple[tuple, pd.DataFrame]]:
    """The rows for each of the keys' values in `order`, with that value. Meanwhile they wait on disk."""
    places: dict[tuple, list[tuple[int, int]]] = defaultdict(list)  # the start and size of each run of bytes
    with TemporaryFile() as file:
        for piece in pieces:
            for value, rows in piece.groupby(keys, sort=False):
                packed = pa.BufferOutputStream()
                table = pa.Table.from_pandas(rows, preserve_index=False, nthreads=1)
                pyarrow.feather.write_feather(table, packed, compression="lz4")
                places[value].append((file.tell(), file.write(packed.getvalue())))
        for value in order:
            for start, size in places[value]:
                file.seek(start)
                yield value, as_frame(pyarrow.feather.read_table(pa.BufferReader(file.read(size)), use_threads=False))


def write_pieces(pieces: Iterable[pd.DataFrame], path: Path, stamp: str, *, twin: bool = False) -> None:
    """As `write_table`. A column may first appear in a late piece, so all wait on disk until the schema is known."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".pieces", dir=path.parent) as folder, ExitStack() as stack:
        waiting: list[Path] = []
        schemas = []
        known = []
        for frame in _evened(pieces):
            table = pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)
            waiting.append(Path(folder, str(len(waiting))))
            pyarrow.feather.write_feather(table, waiting[-1], compression="lz4")
            schemas.append(table.schema)
            known += [field for field in table.schema if table[field.name].null_count < len(table)]
        schema = _common_schema(schemas, known)
        schema = schema.with_metadata(schema.metadata | stamp_metadata(stamp))
        partial = stack.enter_context(atomic(path))
        writer = stack.enter_context(pq.ParquetWriter(partial, schema))
        if twin:
            partial_twin = stack.enter_context(atomic(path.with_suffix(".tsv")))
            text = stack.enter_context(pa.OSFile(str(partial_twin), "wb"))
        for file in waiting:
            table = _conformed(pyarrow.feather.read_table(file, use_threads=False), schema)
            file.unlink()
            writer.write_table(table)
            if twin:
                write_tsv(table, text, header=file == waiting[0])


def _evened(pieces: Iterable[pd.DataFrame]) -> Pieces:
    """Small pieces joined, since each costs a fixed time to write and to read."""
    held: list[pd.DataFrame] = []
    rows = 0
    for piece in pieces:
        if rows and rows + len(piece) > PIECE_ROWS:
            yield joined(held)
            held = []
            rows = 0
        held.append(piece)
        rows += len(piece)
    yield joined(held)


def _common_schema(schemas: list[pa.Schema], known: list[pa.Field]) -> pa.Schema:
    """`known` has the columns of each piece that hold a value. Where their types do not agree, the column is text."""
    fields = {}
    for field in (field for schema in schemas for field in schema):
        if field.name not in fields:
            kinds = {each.type for each in known if each.name == field.name} or {field.type}
            is_number = all(pa.types.is_integer(kind) or pa.types.is_floating(kind) for kind in kinds)
            if len(kinds) == 1:
                fields[field.name] = kinds.pop()
            else:
                fields[field.name] = pa.float64() if is_number else pa.large_string()
    # This tells pandas which whole numbers may have gaps, and holds only for columns that kept their type.
    hints = schemas[0].pandas_metadata
    kept = {field.name for field in schemas[0] if field.type == fields[field.name]}
    hints["columns"] = [column for column in hints["columns"] if column["name"] in kept]
    return pa.schema(fields, {"pandas": json.dumps(hints)})


def _conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """The table with the schema's columns and types. A column that it lacks is empty."""

    def column(field: pa.Field) -> pa.ChunkedArray | pa.Array:
        if field.name not in table.column_names or table[field.name].null_count == len(table):
            return pa.nulls(len(table), field.type)
        return table[field.name].cast(field.type)

    return pa.table(list(map(column, schema)), schema=schema)
