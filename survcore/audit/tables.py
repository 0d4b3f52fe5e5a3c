"""Compares two result tables cell by cell."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

# Another processor rounds differently, so a fit can stop a step earlier or later. A p-value of 1e-100 magnifies that
# some hundred times, and an estimate near zero has no digits of its own to compare.
RELATIVE = 1e-4
OF_COLUMN = 1e-6
ABSOLUTE = 1e-12
KEYS = ("endpoint", "feature", "term", "check", "metric", "test", "cohort", "group", "fit", "model", "cause")


@dataclass(frozen=True)
class Difference:
    what: str
    tolerable: bool = False


class _Cells(NamedTuple):
    """How a column differs."""

    changed: int
    row: int  # of the largest change
    change: str
    tolerable: bool


def compare_tables(
    first: Path, second: Path, *, across_versions: bool = False, ignoring: tuple[str, ...] = ()
) -> Difference | None:
    """None if every cell is the same. The files' stamps do not count, and one column is in memory at a time.

    `across_versions`, the second table may have further columns, and may word its notes in another way.
    The columns in `ignoring` may then differ too.
    """
    with pq.ParquetFile(first) as old, pq.ParquetFile(second) as new:
        names = old.schema_arrow.names
        new_names = new.schema_arrow.names
        if across_versions and set(names) <= set(new_names):
            names = [name for name in names if name not in ("note", *ignoring)]
        elif names != new_names:
            return Difference(f"other columns ({', '.join(sorted({*names} ^ {*new_names})) or 'reordered'})")
        if old.metadata.num_rows != new.metadata.num_rows:
            return Difference(f"{old.metadata.num_rows:,} -> {new.metadata.num_rows:,} rows")
        found = {name: _compare_columns(old.read([name])[name], new.read([name])[name]) for name in names}
        differing = {name: cells for name, cells in found.items() if cells}
        if not differing:
            return None
        beyond = [name for name, cells in differing.items() if not cells.tolerable]
        name, *others = beyond or differing
        cells = differing[name]
        height = old.metadata.num_rows
        keys = [old.read([key])[key][cells.row].as_py() for key in KEYS if key in names and key not in differing]
    row = ", ".join(str(key) for key in keys if key is not None) or f"row {cells.row + 1}"
    count = "" if height == 1 else f" in {cells.changed:,} of {height:,} rows"
    columns = "columns" if len(others) > 1 else "column"
    more = f", and {len(others)} more {columns}" if others else ""
    return Difference(f"{name} differs{count} ({row}: {cells.change}){more}", not beyond)


def _compare_columns(old: pa.ChunkedArray, new: pa.ChunkedArray) -> _Cells | None:
    if old.equals(new):
        return None
    if pa.types.is_floating(old.type) and pa.types.is_floating(new.type):
        before = old.to_numpy()
        after = new.to_numpy()
        differs = ~((before == after) | (np.isnan(before) & np.isnan(after)))
        sizes = np.abs(before[np.isfinite(before)])
        floor = ABSOLUTE + OF_COLUMN * (np.median(sizes) if len(sizes) else 0)
        beyond = ~np.isclose(after, before, rtol=RELATIVE, atol=floor, equal_nan=True)
        with np.errstate(invalid="ignore", over="ignore"):
            change = np.nan_to_num(np.abs(after - before))
    else:
        before, after = (column.cast(pa.string()) for column in (old, new))
        same = pc.or_(pc.equal(before, after).fill_null(False), pc.and_(before.is_null(), after.is_null()))
        differs = beyond = ~same.to_numpy()
        change = np.zeros(len(old))
    rows = np.flatnonzero(beyond if beyond.any() else differs)
    if not len(rows):
        return None
    row = int(rows[change[rows].argmax()])
    return _Cells(len(rows), row, _change(old[row].as_py(), new[row].as_py()), not beyond.any())


def _change(old: object, new: object) -> str:
    """Numbers get four digits, or as many as tell them apart."""
    for digits in range(4, 18):
        before, after = (f"{each:.{digits}g}" if isinstance(each, float) else repr(each) for each in (old, new))
        if before != after:
            break
    return f"{before} -> {after}"
