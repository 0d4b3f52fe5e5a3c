"""The beginning of a large file, as a small file of the same name and format."""

from pathlib import Path
from tempfile import mkdtemp

import pyarrow as pa
import pyarrow.parquet as pq

from survcore.readers.files import UNPACKERS, read_lines, reading
from survcore.readers.formats import format_of
from survcore.study.sources import Source

LARGE_BYTES = 2**22
MOST_ROWS = 50_000
FEWEST_ROWS = 100


def glimpse(source: Source, folder: Path) -> Path:
    """The file itself if it is small, or of a format that cannot be cut."""
    path = source.path
    if not path.is_file() or path.stat().st_size <= LARGE_BYTES:
        return path
    kind = format_of(source).name
    copy = Path(mkdtemp(dir=folder)) / (path.stem if path.suffix.lower() in UNPACKERS else path.name)
    if kind == "text":
        copy.write_text(_first_lines(source), encoding=source.encoding or "utf-8")
        return copy
    if kind == "parquet":
        with reading(path, "Parquet", pa.ArrowException), pq.ParquetFile(path) as file:
            # A wide file is read by column in any case.
            if file.metadata.num_rows > MOST_ROWS and file.metadata.num_columns <= 200:
                pq.write_table(pa.Table.from_batches([next(file.iter_batches(MOST_ROWS))]), copy)
                return copy
    return path


def _first_lines(source: Source) -> str:
    lines = []
    size = quotes = 0
    for number, line in read_lines(source.path, source.encoding):
        lines.append(line + "\n")
        size += len(line)
        quotes += line.count('"')
        enough = number >= MOST_ROWS or (size >= LARGE_BYTES and number >= FEWEST_ROWS)
        if enough and (quotes % 2 == 0 or size >= 2 * LARGE_BYTES):  # not within a quoted cell
            break
    return "".join(lines)
