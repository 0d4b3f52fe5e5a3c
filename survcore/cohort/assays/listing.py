"""A store's list of features, read by rows and columns, so that millions of variants need not be held."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from survcore.arrays import Positions
from survcore.errors import InputError
from survcore.study.wording import examples
from survcore.text import ARROW_TEXT, STR

MOST_HELD = 2**16  # features, with all their columns


def in_held_parts(rows: Positions) -> list[Positions]:
    return np.array_split(rows, max(1, math.ceil(len(rows) / MOST_HELD)))


def repeated_rows(hashes: NDArray[np.int64]) -> list[int]:
    """The rows whose names have the same hash as another's."""
    rising = np.sort(hashes)
    repeated = rising[1:][rising[1:] == rising[:-1]]
    return np.flatnonzero(np.isin(hashes, repeated)).tolist()


class Listing:
    """A row for each row of the file: a unique name, a profile of its values and its annotations.

    `into` is the row that stands for it, which differs from its own only where names repeat.
    """

    def __init__(self, source: Path | pa.NativeFile, metadata: pq.FileMetaData, footer: dict[str, Any]) -> None:
        self._source = source
        self._metadata = metadata
        self.columns = [*(name for name in metadata.schema.names if name != "values"), "into"]
        self._starts = group_starts(metadata)
        self._renamed = self._repeats(footer)
        self._recent = pd.DataFrame()

    def __len__(self) -> int:
        return self._metadata.num_rows

    def read(self, rows: Positions | None, columns: Sequence[str]) -> pd.DataFrame:
        """Of these rows, or of all."""
        if rows is None or len(rows) > MOST_HELD:
            return self._named(rows, columns)
        if self._recent.empty or (self._recent.index.get_indexer(rows) < 0).any():
            # A block is asked for several times, and then the blocks after it are.
            last = int(rows.max(initial=0))
            following = np.arange(last, min(last + 1 + MOST_HELD // 2, len(self)))
            self._recent = self._named(np.union1d(rows, following), self.columns)
        return self._recent[list(columns)].loc[rows]

    def positions(self, names: Sequence[str]) -> Positions:
        """The row with each of these names, or -1."""
        renamed = self._renamed
        numbered = pd.Index(renamed["feature"]).get_indexer(names)
        return np.where(numbered < 0, self._rows_named(names), np.append(renamed.index, -1)[numbered])

    def _rows_named(self, names: Sequence[str]) -> Positions:
        """A row that the file gives each name, or -1."""
        codes, distinct = pd.factorize(pd.Index(names, dtype=STR))
        wanted = pa.array(distinct.tolist(), pa.string())
        found = np.full(len(wanted), -1)
        start = 0
        with pq.ParquetFile(self._source, metadata=self._metadata) as file:
            for batch in file.iter_batches(MOST_HELD, columns=["feature"], use_threads=False):
                places = pc.index_in(batch["feature"], wanted).fill_null(-1).to_numpy()
                hits = np.flatnonzero(places >= 0)
                found[places[hits]] = start + hits
                start += len(batch)
        return found[codes]

    def _named(self, rows: Positions | None, columns: Sequence[str]) -> pd.DataFrame:
        """With the names made unique."""
        table = self._stored(rows, [name for name in columns if name != "into"])
        if "into" in columns:
            table["into"] = table.index
        if len(self._renamed):
            for column in self._renamed.columns.intersection(columns):
                is_renamed = table.index.isin(self._renamed.index)
                table.loc[is_renamed, column] = self._renamed.loc[table.index[is_renamed], column].array
        return table

    def _stored(self, rows: Positions | None, columns: list[str]) -> pd.DataFrame:
        index = pd.RangeIndex(len(self)) if rows is None else pd.Index(rows)
        if not columns:
            return pd.DataFrame(index=index)
        with pq.ParquetFile(self._source, metadata=self._metadata) as file:
            if rows is None:
                table = file.read(columns, use_threads=False)
            else:
                table = pa.concat_tables([file.read_row_groups([], columns), *self._pieces(file, rows, columns)])
        table = table.combine_chunks()  # or taking a few rows would join the chunks each time
        frame = table.to_pandas(types_mapper={**ARROW_TEXT, pa.int64(): pd.Int64Dtype()}.get)
        frame.index = index
        return frame

    def _pieces(self, file: pq.ParquetFile, rows: Positions, columns: list[str]) -> Iterator[pa.Table]:
        """For each run of rows in one row group."""
        groups = np.searchsorted(self._starts, rows, side="right") - 1
        firsts = np.flatnonzero(np.diff(groups, prepend=-1))
        for group, own in zip(groups[firsts], np.split(rows, firsts)[1:], strict=True):
            yield file.read_row_group(group, columns, use_threads=False).take(own - self._starts[group])

    def _repeats(self, footer: dict[str, Any]) -> pd.DataFrame:
        """`feature` and `into`, for the rows whose names repeat."""
        file = footer["file"]
        rule = footer["repeated_features"]
        shared = self._stored(np.array(footer["repeated_rows"], np.intp), ["feature", "mean", "left_out"])
        shared = shared[shared["feature"].duplicated(keep=False)]
        shared = shared.assign(into=shared.index)
        if shared.empty:
            return shared[["feature", "into"]]
        used = shared["feature"][shared["left_out"].isna()]
        repeated = used[used.duplicated()].unique()
        if rule == "refuse" and len(repeated):
            raise InputError(
                f"{file}: {len(repeated)} feature name(s) repeat: {examples(repeated)}. "
                f"Set repeated_features in {footer['key']} to number, first, highest_mean, mean or sum."
            )
        if rule == "highest_mean":
            shared = shared.sort_values("mean", ascending=False, kind="stable")
        shared = shared.sort_values("left_out", key=pd.Series.notna, kind="stable")  # these yield their names
        groups = shared.groupby("feature", sort=False)
        into = shared["into"] if rule in ("number", "refuse") else groups["into"].transform("first")
        number = groups.cumcount() + 1
        names = shared["feature"].mask(number > 1, shared["feature"] + "#" + number.astype(STR))
        numbered = names[number > 1]
        clash = numbered[self._rows_named(numbered.tolist()) >= 0]
        if len(clash):
            raise InputError(f"{file}: numbering repeats gives {examples(clash)}, which exists.")
        return pd.DataFrame({"feature": names, "into": into})


def group_starts(metadata: pq.FileMetaData) -> Positions:
    """The first row of each row group, and then the number of rows."""
    return np.cumsum([0, *(metadata.row_group(group).num_rows for group in range(metadata.num_row_groups))])
