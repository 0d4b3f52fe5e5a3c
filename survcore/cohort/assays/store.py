"""An ingested assay: a Parquet file with a row for each feature, and the samples in its footer."""

import json
import math
from collections.abc import Sequence
from copy import copy
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from survcore.arrays import Floats, Positions
from survcore.cohort.assays import listing
from survcore.cohort.assays.held import HeldRows
from survcore.cohort.assays.library_sizes import Reference, SpilledCounts, own_sizes
from survcore.cohort.assays.suspect_values import look_like_counts
from survcore.errors import InputError
from survcore.estimators import alleles
from survcore.estimators.alleles import find_features
from survcore.study.wording import examples, suggestion
from survcore.text import STR

FOOTER_KEY = b"survcore.assay"
ANNOTATION = "annotation:"
MOST_COMPARED = 50_000  # names, in the search for one that was misspelt


def find_names(wanted: Sequence[str], names: pd.Index, file: str) -> Positions:
    """The position of each wanted feature: by its exact name or, if only one fits, in another case or version."""
    positions = find_features(pd.Index(wanted, dtype=STR), names)
    if (positions < 0).any():
        folded = names.str.lower()
        single = np.flatnonzero(~folded.duplicated(keep=False))
        loose = folded[single].get_indexer([name.lower() for name in wanted])
        positions = np.where(positions < 0, np.append(single, -1)[loose], positions)
    absent = [name for name, position in zip(wanted, positions, strict=True) if position < 0]
    if absent:
        near = names[folded.str.startswith(absent[0][:2].lower())] if len(names) > MOST_COMPARED else names
        hint = suggestion(absent[0], near[:MOST_COMPARED])
        raise InputError(f"{file} lacks {len(absent)} named feature(s): {examples(absent)}. {hint}")
    return positions


class Store:
    held: HeldRows | None = None

    def __init__(self, source: Path | pa.NativeFile, counts: SpilledCounts | None = None) -> None:
        """`counts` are all the values, for a source that holds only some."""
        self._source = source
        self._counts = counts
        self._metadata = pq.read_metadata(source)
        footer = json.loads(self._metadata.metadata[FOOTER_KEY])
        self.footer = footer
        self.key: str = footer["key"]
        self.file: str = footer["file"]
        self.samples = pd.Index(footer["samples"], dtype=STR)
        self.strays: list[str] = footer["strays"]
        self.unchosen: list[str] = footer["unchosen"]
        self.totals: Floats = np.array(footer["totals"])  # over all features, by sample
        self.gaps: NDArray[np.int64] = np.array(footer["gaps"])
        self.measured: int = self._metadata.num_rows - footer["left_out"]  # how many features the gaps are among
        self.batches = np.array(footer["batches"] or [""] * len(self.samples), object)
        self._size_method: str = footer["library_size"]
        self._sizes: list[float] | Floats | None = footer["library_sizes"]
        self.passing: dict[str, NDArray[np.bool_]] = {}  # which features pass each `include` met so far
        self.genotypes: bool = footer["genotypes"]
        self.absent_is_zero: bool = footer["absent_is_zero"]  # as for a gene that an exome's mutation list lacks
        self.notes: list[str] = footer["notes"]
        self._rule: str = footer["repeated_features"]
        self.alignment: alleles.Alignment | None = None
        self._other_versions = pd.Index([], dtype=STR)
        self._swapped = np.zeros(self._metadata.num_rows, bool)
        self._starts = listing.group_starts(self._metadata)

    @cached_property
    def _listing(self) -> listing.Listing:
        return listing.Listing(self._source, self._metadata, self.footer)

    @cached_property
    def features(self) -> pd.DataFrame:
        """The whole `Listing`. A scan asks `listed` for what it needs, since it may have millions of features."""
        return self._read_listed(None, self._listing.columns)

    @property
    def _is_held(self) -> bool:
        """Whether `features` is at hand, or small. Where it is at hand, it may differ from the file's list."""
        return "features" in vars(self) or len(self._listing) <= listing.MOST_HELD

    @property
    def size(self) -> int:
        return len(self.features if self._is_held else self._listing)

    @property
    def columns(self) -> list[str]:
        return list(self.features) if self._is_held else self._listing.columns

    def listed(self, columns: Sequence[str], rows: Positions | None = None) -> pd.DataFrame:
        """A part of `features`."""
        if not self._is_held:
            return self._read_listed(rows, columns)
        return (self.features if rows is None else self.features.iloc[rows])[list(columns)]

    def column(self, name: str, rows: Positions | None = None) -> pd.Series:
        if not self._is_held:
            return self._read_listed(rows, [name])[name]
        return self.features[name] if rows is None else self.features[name].iloc[rows]

    def _read_listed(self, rows: Positions | None, columns: Sequence[str]) -> pd.DataFrame:
        return self._listing.read(rows, columns)

    @cached_property
    def names(self) -> pd.Index:
        return pd.Index(self.column("feature"))

    def names_of(self, rows: Positions) -> pd.Index:
        return pd.Index(self.column("feature", rows))

    def positions(self, names: Sequence[str]) -> Positions:
        """Of the features with exactly these names, or -1."""
        return self.names.get_indexer(names) if self._is_held else self._listing.positions(names)

    @cached_property
    def symbols(self) -> pd.Series | None:
        """By the features' names."""
        has_any = ANNOTATION + "symbol" in self.columns
        return self.column(ANNOTATION + "symbol").set_axis(self.names) if has_any else None

    @cached_property
    def looks_like_counts(self) -> bool:
        return look_like_counts(*(self.column(name).to_numpy() for name in ("lowest", "highest", "whole")))

    @property
    def missing_shares(self) -> Floats:
        """The share of features that each sample lacks."""
        return self.gaps / max(1, self.measured)

    @property
    def counts(self) -> SpilledCounts:
        if self._counts is None:
            self._counts = SpilledCounts(len(self.samples))
            for first, stop in pairwise(self._starts):
                self._counts.add(self._read_rows(np.arange(first, stop), np.arange(len(self.samples))))
        return self._counts

    @property
    def library_sizes(self) -> Floats:
        """What `log_cpm` divides by."""
        if self._size_method == "total":
            return self.totals
        if self._sizes is None:
            self._sizes = own_sizes(self.counts, self._size_method, self.key)
        self._sizes = np.asarray(self._sizes, float)
        return self._sizes

    def sized_by(self, reference: Reference, samples: Positions) -> Self:
        """The store with these samples' library sizes taken against a model's reference."""
        sizes = np.full(len(self.samples), np.nan)
        sizes[samples] = reference.sizes(self.counts.of(samples), self.names, self.file)
        sized = copy(self)
        sized._size_method = reference.method
        sized._sizes = sizes
        return sized

    def holding(self, held: HeldRows) -> Self:
        """The store with what it reads kept in `held`, for further sets of samples."""
        store = copy(self)
        store.held = held
        return store

    @property
    def combines(self) -> bool:
        """Whether rows that share a name all contribute to its values."""
        return self._rule in ("mean", "sum")

    @cached_property
    def variants(self) -> pd.DataFrame:
        """Every feature by name, with its alleles if it has any."""
        return self.variants_at(None).set_axis(self.names)

    def variants_at(self, rows: Positions | None) -> pd.DataFrame:
        present = [ANNOTATION + name for name in alleles.ALLELES if ANNOTATION + name in self.columns]
        features = self.listed([*present, "missing", "mean", "lowest", "highest"], rows)
        table = pd.DataFrame(
            {name: features.get(ANNOTATION + name) for name in alleles.ALLELES}, features.index, dtype=STR
        )
        observed = np.rint((1 - features["missing"]) * len(self.samples))
        copies = features["mean"].where((features["lowest"] >= 0) & (features["highest"] <= 2))
        table[alleles.FREQUENCY] = alleles.allele_frequency(copies.where(table.notna().any(axis=1)), observed)
        return table

    @cached_property
    def has_alleles(self) -> bool:
        if ANNOTATION + alleles.ALLELES[0] not in self.columns:
            return False
        return any(alleles.has_alleles(self.variants_at(rows)) for rows in listing.in_held_parts(np.arange(self.size)))

    def aligned_with(self, variants: pd.DataFrame) -> Self:
        """The store as if its file had the names of these variants, and counted their effect alleles."""
        if not (self.has_alleles or alleles.has_alleles(variants)):
            return self._named_like(variants.index)
        features = self.features.copy()
        standing = np.flatnonzero(features["into"] == features.index)
        alignment = alleles.align(variants, self.variants.iloc[standing])
        found = alignment.rows >= 0
        swapped = standing[alignment.rows[alignment.swapped]]
        features.loc[features["feature"].isin(variants.index), "feature"] += " (another variant)"
        features.loc[standing[alignment.rows[found]], "feature"] = variants.index[found]
        features.loc[swapped, ["lowest", "highest"]] = 2 - features.loc[swapped, ["highest", "lowest"]].to_numpy()
        aligned = copy(self)
        aligned.features = features
        aligned.names = pd.Index(features["feature"])
        aligned.alignment = alignment
        aligned._swapped = features.index.isin(swapped)
        return aligned

    def _named_like(self, names: pd.Index) -> Self:
        """With these names in place of other versions of the same Ensembl IDs."""
        rows = find_features(names, self.names)
        renamed = (rows >= 0) & ~names.isin(self.names)
        if not renamed.any():
            return self
        named = copy(self)
        named.features = self.features.copy()
        named.features.loc[rows[renamed], "feature"] = names[renamed]
        named.names = pd.Index(named.features["feature"])
        named._other_versions = names[renamed]
        return named

    def as_partner_of(self, main: "Store") -> "Store":
        """For `feature_adjust`. A partner without alleles is another measure of the feature, and goes by name."""
        return (
            self.aligned_with(main.variants) if self.has_alleles and main.has_alleles else self._named_like(main.names)
        )

    def alignment_notes(self, wanted: Sequence[str]) -> list[str]:
        notes = list(self.alignment.notes(wanted)) if self.alignment else []
        count = self._other_versions.isin(wanted).sum()
        if count:
            notes.append(f"{count:,} Ensembl ID(s) were matched to another version of themselves.")
        return [f"{self.file}: {note}" for note in notes]

    def find(self, wanted: Sequence[str]) -> Positions:
        if self.alignment:
            self.alignment.refuse_problems(wanted, self.file)
        return self.locate(wanted)

    def locate(self, wanted: Sequence[str]) -> Positions:
        """As `find_names`. It needs all the names only if one is not spelled exactly."""
        exact = self.positions(wanted)
        return exact if (exact >= 0).all() else find_names(wanted, self.names, self.file)

    def refuse_unusable(self, rows: Positions) -> None:
        """Before an analysis takes these features. Only a derived assay has grounds to refuse."""

    def left_out(self, rows: Positions, samples: Positions) -> pd.Series:
        """Why each feature is not to be analysed in these samples, if it is not."""
        return self.column("left_out", rows)

    def checksum(self, rows: Positions, samples: Positions) -> bytes | None:
        """Something that changes whenever these values do, if it is quicker to get than they are."""
        return None

    def read(self, rows: Positions, samples: Positions) -> Floats:
        """The values of some features (rows) for some samples (columns)."""
        values = self._read_rows(rows, samples)
        if self.combines:
            self._combine_repeats(values, rows, samples)
        swapped = self._swapped[rows]
        if swapped.any():
            values[swapped] = alleles.copies_of_other_allele(values[swapped], self.names_of(rows[swapped]))
        return values

    def _combine_repeats(self, values: Floats, rows: Positions, samples: Positions) -> None:
        """Turn each row of `values`, in place, into the sum or mean of all the rows that share its name."""
        into = self.column("into").to_numpy()
        repeats = np.flatnonzero(np.isin(into, rows) & (into != np.arange(len(into))))
        if not len(repeats):
            return
        counts = (~np.isnan(values)).astype(np.float32)
        np.nan_to_num(values, copy=False)
        for part in np.array_split(repeats, math.ceil(len(repeats) / len(rows))):
            more = self._read_rows(part, samples)
            target = pd.Index(rows).get_indexer(into[part])
            np.add.at(counts, target, ~np.isnan(more))
            np.add.at(values, target, np.nan_to_num(more))
        values /= np.where(counts == 0, np.nan, counts if self._rule == "mean" else 1)

    def _read_rows(self, rows: Positions, samples: Positions) -> Floats:
        if self.held is None:
            return self._read_file(rows, samples)
        keys = [(self.key, row) for row in rows.tolist()]
        return self.held.take(keys, samples, lambda new, own: self._read_file(rows[new], own), len(self.samples), float)

    def _read_file(self, rows: Positions, samples: Positions) -> Floats:
        values = np.empty((len(rows), len(samples)))
        group_of = np.searchsorted(self._starts, rows, side="right") - 1
        with pq.ParquetFile(self._source, metadata=self._metadata) as file:
            for group, chosen in pd.Series(group_of).groupby(group_of).indices.items():
                column = file.read_row_group(group, ["values"], use_threads=False).column(0)
                packed = column.take(rows[chosen] - self._starts[group]).combine_chunks()
                cells = np.frombuffer(packed.buffers()[2], count=len(chosen) * len(self.samples))
                values[chosen] = cells.reshape(len(chosen), -1).take(samples, axis=1)
        return values
