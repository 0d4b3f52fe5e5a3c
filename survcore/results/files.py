"""Atomic writes, with no heavy imports."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

FORMAT_VERSION = 1
WORK = ".survcore"  # holds everything in a results folder that is not a result or a log
DISCLOSED = "disclosed"  # within an analysis's folder, the tables that may leave a secure environment


def is_drawn(name: str) -> bool:
    """Whether a result is among those whose names only its `draw` job knows."""
    return "/figures/" in name or f"/{DISCLOSED}/" in name


def twin_of(table: str) -> str:
    """The name of the TSV file beside a Parquet one."""
    return table.removesuffix(".parquet") + ".tsv"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Give a temporary path that replaces `path` once the block has succeeded."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def is_writable(folder: Path) -> bool:
    """Whether files can be put in the folder, which need not exist yet."""
    nearest = next(each for each in (folder, *folder.parents) if os.path.lexists(each))
    return nearest.is_dir() and os.access(nearest, os.W_OK)


def write_bytes(content: bytes, path: Path) -> None:
    with atomic(path) as partial:
        partial.write_bytes(content)


def write_text(text: str, path: Path) -> None:
    write_bytes(text.encode(), path)


def write_json(content: Any, path: Path) -> None:
    write_text(json.dumps(content, indent=1) + "\n", path)


def read_record(path: Path) -> dict[str, Any]:
    """A JSON record of an earlier run. One that is absent or damaged is empty, and so vouches for nothing."""
    try:
        record = json.loads(path.read_bytes())
    except (OSError, RecursionError, ValueError):
        return {}
    return record if isinstance(record, dict) else {}
