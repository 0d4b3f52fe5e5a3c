"""The store of genotypes, which reads their values from the user's own files."""

import base64
import hashlib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd
import pyarrow as pa

from survcore.arrays import Floats, Positions
from survcore.cohort.assays.library_sizes import SpilledCounts
from survcore.cohort.assays.listing import in_held_parts
from survcore.cohort.assays.store import ANNOTATION, Store
from survcore.cohort.genotypes.files import ADDRESS, SampleSelection, contents
from survcore.cohort.genotypes.ingest import ESTIMATED_QUALITY, IN_PLACE
from survcore.errors import InputError
from survcore.readers.formats import format_of
from survcore.readers.genotypes.file import QUALITY, GenotypeFile, Places, with_gaps
from survcore.readers.parts import part_files
from survcore.results.digests import Digests
from survcore.study.assays import Assay
from survcore.text import STR

MOST_HASHED = 2**24  # values; more are known by their files' checksums


def open_store(
    source: Path | pa.NativeFile, assay: Assay, counts: SpilledCounts | None = None, digests: Digests | None = None
) -> Store:
    """`digests` are the run's, with which a large file's checksum costs nothing."""
    store = Store(source, counts)
    return GenotypeStore(source, assay, digests or Digests()) if IN_PLACE in store.footer else store


class GenotypeStore(Store):
    def __init__(self, source: Path | pa.NativeFile, assay: Assay, digests: Digests) -> None:
        super().__init__(source)
        self._assay = assay
        self._digests = digests
        self._record = self.footer[IN_PLACE]
        distinct = [np.frombuffer(base64.b64decode(text), "<i4") for text in self._record["maps"]]
        self._maps = [distinct[number] for number in self._record["map_of_file"]]

    def _read_listed(self, rows: Positions | None, columns: Sequence[str]) -> pd.DataFrame:
        """Where a file of dosages states no imputation quality, the estimate stands in."""
        table = super()._read_listed(rows, columns)
        stated = ANNOTATION + QUALITY
        if not (self._record["has_dosages"] and stated in columns):
            return table
        estimates = super()._read_listed(rows, [ESTIMATED_QUALITY])[ESTIMATED_QUALITY]
        texts = pd.Series(pa.array(estimates).cast(pa.string()), dtype=STR)
        return table.assign(**{stated: table[stated].reset_index(drop=True).fillna(texts).array})

    @cached_property
    def _files(self) -> list[GenotypeFile]:
        paths = part_files(self._assay)
        if [path.name for path in paths] != self._record["files"]:
            raise InputError(f"The files of {self.key} changed after the run started. Start the run again.")
        return [cast(GenotypeFile, format_of(self._assay.for_file(path))) for path in paths]

    @property
    def precision(self) -> np.dtype:
        """The narrowest that holds every file's values exactly, with NaN."""
        return np.result_type(np.float32, *{file.precision for file in self._files})

    def selection(self, samples: Positions) -> SampleSelection:
        return SampleSelection(self._files, self._maps, samples, self._refuse_changed, self.held)

    def _refuse_changed(self, number: int) -> None:
        """The stored places and profiles hold only for the very file that was ingested."""
        file = self._files[number]
        ingested = self._record["contents"]
        if ingested and contents(file, self._digests) != ingested[number]:
            raise InputError(f"{file.path.name} changed after the run started. Start the run again.")

    def addresses(self, rows: Positions) -> Places:
        return np.column_stack([self.column(name, rows).to_numpy(np.int64) for name in ADDRESS])

    def in_use(self, rows: Positions) -> Positions:
        """Which of these rows have values, since the file does not rule them out."""
        return np.flatnonzero(self.column("left_out", rows).isna())

    def _read_rows(self, rows: Positions, samples: Positions) -> Floats:
        values = np.full((len(rows), len(samples)), np.nan)
        used = self.in_use(rows)
        used = used[np.argsort(rows[used], kind="stable")]  # in the files' order
        for piece, copies, columns in self.selection(samples).pieces(self.addresses(rows[used])):
            found = with_gaps(copies.take(columns.order, axis=1))
            if len(columns.present) == len(samples):
                values[used[piece]] = found
            else:
                values[np.ix_(used[piece], columns.present)] = found
        return values

    def checksum(self, rows: Positions, samples: Positions) -> bytes | None:
        if len(rows) * len(samples) <= MOST_HASHED:
            return None
        digest = hashlib.sha256("".join(self._record["contents"]).encode())
        for part in in_held_parts(rows):
            digest.update(self.addresses(part).tobytes())
        for positions in self._maps:
            digest.update(positions[samples].data)
        return digest.digest()
