"""An assay as one analysis sees it: cleaned on that analysis's samples."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.arrays import Floats, Positions
from survcore.cohort.assays.cleaning import FILTERED, LOGARITHMS, Verdicts, clean, refuse_outside_domain
from survcore.cohort.assays.store import ANNOTATION, Store
from survcore.cohort.assays.suspect_values import counts_note
from survcore.cohort.clinical.missing_codes import code_note
from survcore.cohort.genotypes.scanning import Decoder, decoder_for
from survcore.errors import InputError, Problems
from survcore.estimators.alleles import FREQUENCY, allele_frequency
from survcore.estimators.carriers import MIN_CARRIERS
from survcore.readers.cells import fold
from survcore.readers.expressions import rows_passing
from survcore.readers.frame import FrameTable
from survcore.study.assays import Assay, DerivedAssay
from survcore.study.expression import columns_of
from survcore.study.parser import parse
from survcore.text import STR

BLOCK_CELLS = 2**24
MINOR_FREQUENCY = "minor_allele_frequency"
MINOR_COUNT = "minor_allele_count"


def in_blocks(rows: Positions, height: int, cells: int | None = None) -> Iterator[Positions]:
    """Split features evenly, so that a block with `height` cells for each stays within the budget."""
    count = min(len(rows), math.ceil(len(rows) * height / (cells or BLOCK_CELLS)))
    return iter(np.array_split(rows, max(1, count)))


class ScanValues(NamedTuple):
    values: np.ndarray  # of the features that are kept; genotypes may be in single precision
    verdicts: Verdicts
    observed: np.ndarray
    copies: Floats  # the sum of each variant's


def _minor_count(copies: Floats, observed: np.ndarray) -> Floats:
    return np.minimum(copies, 2 * observed - copies).clip(0).round(3)


class CleanAssay:
    def __init__(self, store: Store, settings: Assay | DerivedAssay, ids: pd.Index) -> None:
        self.store = store
        self.settings = settings if isinstance(settings, Assay) else settings.cleaning
        self.samples = store.samples.get_indexer(ids)

    def for_testing(self) -> "CleanAssay":
        """With the default `min_carriers`, where the transform would hide from the estimators how rare a feature is."""
        hidden = not self.dosages and (
            self.settings.transform == "log_cpm" or self.settings.within_batch != "none" or self.store.genotypes
        )
        if self.settings.min_carriers or not hidden:
            return self
        settings = self.settings.model_copy(update={"min_carriers": MIN_CARRIERS})
        return CleanAssay(self.store, settings, self.store.samples[self.samples])

    @property
    def dosages(self) -> bool:
        return self.store.genotypes and self.settings.transform == "none"

    @property
    def per(self) -> str:
        return "unit" if self.dosages and self.settings.per == "auto" else self.settings.per

    @property
    def included(self) -> np.ndarray:
        """Which of the store's features pass `include`."""
        store = self.store
        test = self.settings.include
        if test is None:
            return np.broadcast_to(True, store.size)
        if test not in store.passing:
            store.passing[test] = self._passing(test)
        return store.passing[test]

    def _passing(self, test: str) -> np.ndarray:
        store = self.store
        table = self._tested_columns({fold(name) for name in columns_of(parse(test))})
        problems = Problems()
        with problems.collect(f"{store.key}.include"):
            passing = rows_passing(test, FrameTable(table.set_axis(store.names), "the features' annotations"))
            if not passing.any():
                raise InputError(f"no feature of {store.file} passes it.")
        problems.raise_if_any()
        return passing

    def _tested_columns(self, used: set[str]) -> pd.DataFrame:
        """Of every feature. It has all the columns only if one of `used` is unknown, for a message to list them."""
        store = self.store
        annotations = [name.removeprefix(ANNOTATION) for name in store.columns if name.startswith(ANNOTATION)]
        of_alleles = [FREQUENCY, MINOR_FREQUENCY, MINOR_COUNT] if store.genotypes or store.has_alleles else []
        wanted = list(dict.fromkeys([*annotations, "feature", *of_alleles]))
        if used <= set(map(fold, wanted)):
            wanted = [name for name in wanted if fold(name) in used]
        table = store.listed([ANNOTATION + name for name in wanted if name in annotations])
        table = table.rename(columns=lambda name: name.removeprefix(ANNOTATION)).assign(feature=store.names)
        if set(of_alleles) & set(wanted):
            mean = store.column("mean")
            observed = np.rint((1 - store.column("missing")) * len(store.samples))
            table[FREQUENCY] = mean / 2
            table[MINOR_FREQUENCY] = np.minimum(mean, 2 - mean) / 2
            table[MINOR_COUNT] = _minor_count(mean * observed, observed)
        return table[wanted]

    def validate(self, rows: Positions) -> None:
        store = self.store
        rows = rows[self.included[rows]]
        store.refuse_unusable(rows)
        if self.settings.transform in LOGARITHMS:
            used = np.flatnonzero(store.column("into").isin(rows)) if store.combines else rows
            lowest = store.column("lowest", used).set_axis(store.names_of(used))
            refuse_outside_domain(self.settings.transform, lowest, store.file, store.key)

    def read(self, rows: Positions) -> tuple[Floats, Verdicts, np.ndarray]:
        """Cleaned values, verdicts, and the number of samples in which each feature was observed."""
        return self._cleaned(rows, self.raw(rows))

    def read_for_scan(self, rows: Positions) -> ScanValues:
        if self.decoder:
            verdicts = self.verdicts(rows)
            values, observed, totals = self.decoder.read(rows, verdicts)
            observed[self._repeats(rows)] = 0
        else:
            raw = self.raw(rows)
            totals = np.nansum(raw, axis=1) if self.store.genotypes else np.zeros(len(rows))
            values, verdicts, observed = self._cleaned(rows, raw)
            values = values if verdicts.kept.all() else values[verdicts.kept]
        return ScanValues(values, verdicts, observed.astype(int), totals)

    def scanned_annotations(self, rows: Positions, observed: np.ndarray, totals: Floats) -> pd.DataFrame:
        annotations = self.annotations(rows)
        if self.store.genotypes and FREQUENCY in annotations:  # among the analysis's samples
            features = self.store.listed(["lowest", "highest"], rows)
            copies = (features["lowest"].to_numpy() >= 0) & (features["highest"].to_numpy() <= 2.01)
            totals = np.where(copies & (observed > 0), totals, np.nan)
            annotations[FREQUENCY] = allele_frequency(totals / np.maximum(observed, 1), observed)
            annotations[MINOR_COUNT] = _minor_count(totals, observed)
        return annotations

    @cached_property
    def decoder(self) -> Decoder | None:
        return decoder_for(self.store, self.settings, self.samples)

    def _repeats(self, rows: Positions) -> np.ndarray:
        """Which rows have a name for which another row stands."""
        return self.store.column("into", rows).to_numpy() != rows

    def verdicts(self, rows: Positions) -> Verdicts:
        """The verdicts that can be reached without reading any values."""
        verdicts = Verdicts(len(rows))
        fate = "Combined with" if self.store.combines else "Passed over for"
        left_out = self.store.left_out(rows, self.samples)
        for reason in left_out.dropna().unique():
            verdicts.drop((left_out == reason).to_numpy(), FILTERED, reason)
        verdicts.drop(self._repeats(rows), FILTERED, f"{fate} another feature of the same name")
        verdicts.drop(~self.included[rows], FILTERED, "Fails the assay's include filter")
        return verdicts

    def raw(self, rows: Positions) -> Floats:
        values = self.store.read(rows, self.samples)
        values[self._repeats(rows)] = np.nan
        return values

    def _cleaned(self, rows: Positions, values: Floats) -> tuple[Floats, Verdicts, np.ndarray]:
        verdicts = self.verdicts(rows)
        observed = (~np.isnan(values)).sum(axis=1)
        values[~verdicts.kept] = np.nan  # they need not suit the transform
        sizes = self.store.library_sizes[self.samples]
        batches = self.store.batches[self.samples]
        return clean(values, self.settings, sizes, batches, self.store.genotypes, verdicts), verdicts, observed

    def annotations(self, rows: Positions) -> pd.DataFrame:
        table = self.store.listed([name for name in self.store.columns if name.startswith(ANNOTATION)], rows)
        table = table.rename(columns=lambda name: name.removeprefix(ANNOTATION))
        if self.store.has_alleles:
            table[FREQUENCY] = self.store.variants_at(rows)[FREQUENCY].to_numpy()
        return table

    def notes(self, rows: Positions) -> pd.Series:
        """For each feature, what looks wrong with its values; missing if nothing does."""
        features = self.store.listed(["codes", "highest"], rows)
        are_counts = self.store.looks_like_counts
        key = self.store.key
        # Among many counts, some features end on 99 or 999 by chance.
        codes = features["codes"].mask(are_counts & ~features["codes"].str.startswith("-", na=False))
        notes = codes.map({code: code_note(code, key) for code in codes.dropna().unique()}).astype(STR)
        if are_counts and self.settings.transform == "none":
            notes = notes.mask(notes.isna() & (features["highest"] > 2), counts_note(key))
        return notes.reset_index(drop=True)
