"""Parquet tables that carry the hash of their settings, and their TSV twins."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from survcore.results.files import FORMAT_VERSION, atomic
from survcore.text import as_frame

STAMP_KEY = b"survcore.settings_hash"
VERSION_KEY = b"survcore.format_version"


def stamp_metadata(stamp: str) -> dict[bytes, bytes]:
    """The schema metadata of every Parquet file, for writers that stream."""
    return {STAMP_KEY: stamp.encode(), VERSION_KEY: str(FORMAT_VERSION).encode()}


def write_table(frame: pd.DataFrame, path: Path, stamp: str, *, twin: bool = False) -> None:
    """Write the frame's columns, without its index. `twin` adds a .tsv beside the .parquet."""
    table = pa.Table.from_pandas(frame, preserve_index=False)
    with atomic(path) as partial:
        pq.write_table(table.replace_schema_metadata(table.schema.metadata | stamp_metadata(stamp)), partial)
    if twin:
        write_twin(table, path.with_suffix(".tsv"))


def read_table(path: Path, columns: Sequence[str] | None = None) -> pd.DataFrame:
    # ParquetFile, unlike read_table, neither imports pyarrow.dataset nor reads a folder's name as a partition.
    with pq.ParquetFile(path) as file:
        return as_frame(file.read(columns))


def cleared_in(results: Path, analyses: Iterable[str]) -> set[str]:
    """The settings that the data of these analyses have shown to be safe to share."""
    paths = (results / name / "cleared_settings.parquet" for name in analyses)
    return {place for path in paths if path.exists() for place in pq.ParquetFile(path).read()["setting"].to_pylist()}


def count_rows(path: Path) -> int:
    return pq.read_metadata(path).num_rows


def holds_measurements(path: Path) -> bool:
    return any(map(pa.types.is_floating, pq.read_schema(path).types))


def read_columns(path: Path) -> list[str]:
    return pq.read_schema(path).names


def write_twin(table: pa.Table, path: Path) -> None:
    with atomic(path) as partial:
        write_tsv(table, partial)


def tsv_bytes(frame: pd.DataFrame) -> bytes:
    sink = pa.BufferOutputStream()
    write_tsv(pa.Table.from_pandas(frame, preserve_index=False), sink)
    return sink.getvalue().to_pybytes()


def write_tsv(table: pa.Table, sink: Path | pa.NativeFile, *, header: bool = True) -> None:
    names = _as_text(pa.array(table.column_names, pa.string()))
    columns = [column if _is_number(column.type) else _as_text(column.cast(pa.string())) for column in table.columns]
    texts = [names, *(column for column in columns if not _is_number(column.type))]
    # Arrow quotes all text or none, and most tools that read TSV prefer none.
    quoted = any(pc.any(pc.match_substring_regex(text, r'[\t\r\n"]')).as_py() for text in texts)
    style = "needed" if quoted else "none"
    options = pyarrow.csv.WriteOptions(include_header=header, delimiter="\t", quoting_style=style, quoting_header=style)
    pyarrow.csv.write_csv(pa.table(columns, names=names.to_pylist()), sink, options)


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_floating(kind) or pa.types.is_integer(kind)


def _as_text(text: pa.Array) -> pa.Array:
    """Put an apostrophe before anything that a spreadsheet would run as a formula. A level such as -1 is none."""
    marked = pc.replace_substring_regex(text, r"(?s)^(\s*[=+\-@].)", r"'\1", max_replacements=1)
    return pc.if_else(pc.match_substring_regex(text, r"^[+-][0-9]+(\.[0-9]+)?$"), text, marked)
