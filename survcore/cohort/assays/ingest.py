"""Stream an assay into its store, once for all the analyses that use it."""

import hashlib
import json
import re
import tempfile
import weakref
from array import array
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from survcore.arrays import Floats
from survcore.cohort.assays.annotation_table import annotated
from survcore.cohort.assays.batches import batch_labels
from survcore.cohort.assays.library_sizes import SpilledCounts, own_sizes
from survcore.cohort.assays.listing import repeated_rows
from survcore.cohort.assays.mutations import with_sequenced_samples
from survcore.cohort.assays.store import ANNOTATION, FOOTER_KEY, Store
from survcore.cohort.clinical.id_matching import Match, Matcher
from survcore.cohort.clinical.identifiers import Identifiers
from survcore.cohort.clinical.missing_codes import missing_codes
from survcore.cohort.clinical.samples import SampleTable
from survcore.cohort.genotypes.ingest import IN_PLACE, Profiler, can_stay, copy_notes
from survcore.cohort.genotypes.store import open_store
from survcore.errors import InputError
from survcore.estimators.alleles import has_alleles, sites, without_versions
from survcore.readers import Block, Matrix, open_matrix
from survcore.readers.paths import files_of, has_many_files, sample_names
from survcore.readers.sample_join import NOT_IN_EVERY_FILE
from survcore.results.digests import Digests
from survcore.results.files import atomic
from survcore.results.tables import stamp_metadata
from survcore.study.assays import Assay
from survcore.study.schema import Study
from survcore.study.wording import examples

ROW_GROUP_CELLS = 2**18  # small, so that fetching a few named features reads little
SAMPLES_TO_JUDGE_WHOLE = 64  # about this many tell whether a feature's values are whole numbers


def ingest(study: Study, name: str, path: Path, stamp: str, digests: Digests | None = None) -> None:
    with atomic(path) as partial:
        _StoreWriter(study, name, SampleTable(study.samples)).write(partial, stamp, digests or Digests())


def taken_from(table: SampleTable, assay: Assay) -> str:
    """A hash of all that `ingest` takes from the clinical tables, so that no other change reads an assay again."""
    batches = table.text(assay.batch).sort_index().tolist() if assay.batch and table.has(assay.batch) else None
    used = [sorted(table.ids), sorted(table.patients.dropna().unique()), sorted(table.withdrawals.ids), batches]
    return hashlib.sha256(repr(used).encode()).hexdigest()


def survey(
    study: Study, name: str, table: SampleTable, wanted: Collection[str], variants: pd.DataFrame | None = None
) -> Store:
    """Read every cell as `ingest` does, into a store in memory that has the values of only the `wanted` features.

    With another cohort's `variants`, the wanted names are that cohort's, and the store is aligned with it.
    """
    spellings = pd.Index([spelled for feature in wanted for spelled in (feature, re.sub(r"#\d+$", "", feature))])
    names = set(without_versions(spellings).str.casefold())
    wanted_sites = set()
    if variants is not None and has_alleles(variants):
        wanted_sites = set(sites(variants[variants.index.str.casefold().isin(names)]))

    def is_wanted(block: Block) -> np.ndarray:
        found = without_versions(pd.Index(block.features)).str.casefold().isin(names)
        if wanted_sites:
            found |= [site in wanted_sites for site in sites(block.annotations.set_axis(block.features))]
        return found

    sink = pa.BufferOutputStream()
    writer = _StoreWriter(study, name, table, is_wanted)
    writer.write(sink)
    store = open_store(pa.BufferReader(sink.getvalue()), writer.assay, writer.counts)
    return store if variants is None else store.aligned_with(variants)


def measure(study: Study, name: str, table: SampleTable) -> Store:
    """A store that is good only for its samples and the features' names. Genotypes that stay in place are not read."""
    sink = pa.BufferOutputStream()
    writer = _StoreWriter(study, name, table, lambda block: np.zeros(len(block.features), bool), only_size=True)
    writer.write(sink)
    return open_store(pa.BufferReader(sink.getvalue()), writer.assay)


def survey_whole(study: Study, name: str, table: SampleTable) -> Store:
    """As `survey`, with every feature's values. They wait in a file without a name, since they may be many."""
    file = tempfile.TemporaryFile()  # noqa: SIM115  (it lasts as long as the store)
    writer = _StoreWriter(study, name, table, lambda block: np.ones(len(block.features), bool))
    writer.write(file)
    source = pa.PythonFile(file, "r")
    weakref.finalize(source, file.close)
    return open_store(source, writer.assay, writer.counts)


class _StoreWriter:
    """Opens an assay and matches its samples. `write` then streams it, once.

    With `is_wanted`, only those features keep their values. With `only_size`, genotypes in place are not read.
    """

    def __init__(
        self,
        study: Study,
        name: str,
        table: SampleTable,
        is_wanted: Callable[[Block], np.ndarray] | None = None,
        *,
        only_size: bool = False,
    ) -> None:
        self.assay = study.measured_assays[name]
        self.key = f"assays.{name}"
        self.table = table
        self.is_wanted = is_wanted
        self.only_size = only_size
        self.matcher = Matcher(self.assay, table.ids, self.key)
        self.identifiers = Identifiers(table)
        matrix, self.match = _open_and_match(self.matcher, table)
        self.batches = batch_labels(self.matcher, matrix, self.match, table)
        self.profiler = Profiler(matrix, self.match, self.assay) if can_stay(matrix, self.match, self.assay) else None
        self.matrix = self.profiler.listed(matrix) if self.profiler else matrix

        # Gathered as the blocks pass.
        samples = len(self.match.columns)
        self.totals = np.zeros(samples)
        self.gaps = np.zeros(samples, int)
        self.counts = None if self.assay.library_size == "total" else SpilledCounts(samples)  # for library sizes
        self.reasons: Counter[str] = Counter()
        self.hashes = array("q")  # of the features' names

    def write(self, sink: Any, stamp: str = "", digests: Digests | None = None) -> None:
        matrix = self.matrix
        annotations = self.assay.annotations
        parts = map(self._rows, annotated(matrix, annotations, self.key) if annotations else matrix.blocks())
        part = next(parts, None)
        if part is None:
            raise InputError(f"{self.matcher.file} has no numeric features.")
        schema = part.schema.with_metadata(stamp_metadata(stamp))
        packing = "lz4" if matrix.genotypes or matrix.mutation_list else "none"
        group_size = None if self.profiler else max(1, ROW_GROUP_CELLS // len(self.totals))
        with pq.ParquetWriter(sink, schema, compression=packing, use_dictionary=False, write_statistics=False) as out:
            while part is not None:
                out.write_table(part.cast(schema), row_group_size=group_size)
                part = next(parts, None)
            out.add_key_value_metadata({FOOTER_KEY: json.dumps(self._footer(digests))})

    def _rows(self, block: Block) -> pa.Table:
        left_out = pa.array(_left_out(block, self.assay), pa.string())
        unused = left_out.is_valid().to_numpy(zero_copy_only=False)
        self.reasons.update(left_out.drop_null().to_pylist())
        self.hashes.extend(map(hash, block.features))
        columns = {"feature": pa.array(block.features, pa.string())}
        if self.profiler:
            columns |= self.profiler.profile(block, unused | self.only_size, self.totals, self.gaps)
        else:
            columns |= self._copied(block, unused)
        columns["left_out"] = left_out
        for name, cells in block.annotations.items():
            columns[ANNOTATION + name] = pa.array(self.identifiers.blanked(cells))
        return pa.table(columns)

    def _copied(self, block: Block, unused: np.ndarray) -> dict[str, Any]:
        values = _matched(block.values.T, self.match, self.assay.repeated_samples)
        if unused.any():
            values = np.where(unused[:, None], np.nan, values)
        absent = np.isnan(values)
        filled = np.where(absent, 0, values) if absent.any() else values
        self.totals += filled.sum(axis=0)
        self.gaps += absent.sum(axis=0) - unused.sum()
        if self.counts is not None:
            self.counts.add(values)
        keep = self.is_wanted(block) if self.is_wanted else None
        return _profile(values, filled, absent) | {"values": _packed(values, keep)}

    def _footer(self, digests: Digests | None) -> dict[str, Any]:
        assay = self.assay
        matrix = self.matrix
        match = self.match
        file = self.matcher.file
        sizes = None
        # A survey may be of new samples, whose sizes come from a model's reference instead.
        if self.counts is not None and not self.is_wanted:
            sizes = own_sizes(self.counts, assay.library_size, self.key).tolist()
        footer = {
            "key": self.key,
            "file": file,
            "samples": list(match.columns),
            "strays": _not_withdrawn(match.strays, self.matcher, self.table),
            "unchosen": match.unchosen,
            "totals": self.totals.tolist(),
            "gaps": self.gaps.tolist(),
            "left_out": self.reasons.total(),
            "library_size": assay.library_size,
            "library_sizes": sizes,
            "batches": self.batches,
            "genotypes": bool(matrix.genotypes),
            "absent_is_zero": matrix.mutation_list and assay.panels is None,
            "repeated_features": assay.repeated_features,
            "repeated_rows": repeated_rows(np.asarray(self.hashes)),
            "notes": [*matrix.notes, *match.notes, *copy_notes(matrix, file), *_left_out_notes(file, self.reasons)],
        }
        if self.profiler:
            footer[IN_PLACE] = self.profiler.footer(digests)
        return footer


def _open_and_match(matcher: Matcher, table: SampleTable) -> tuple[Matrix, Match]:
    matrix = _open(matcher, table)
    if matrix.mutation_list:
        matrix, match = with_sequenced_samples(matrix, matcher)
    else:
        matcher.refuse_few(matrix.samples)
        match = matcher.match(matrix.samples)
    _refuse_files_of_withdrawn(match.strays, matcher, table)
    return matrix, match


def _refuse_files_of_withdrawn(strays: list[str], matcher: Matcher, table: SampleTable) -> None:
    """The manifest lists every input by name, and must not name a person who withdrew."""
    if not len(table.withdrawals.ids) or not has_many_files(matcher.assay):
        return
    pairs = zip(strays, matcher.ids_of(strays), strict=True)
    withdrawn = {name for name, sample in pairs if sample in table.withdrawals.ids and sample in name}
    files = files_of(matcher.assay)
    names = sample_names(files, withdrawn.__contains__)
    theirs = [str(file) for file, name in zip(files, names, strict=True) if name in withdrawn]
    if theirs:
        raise InputError(
            f"{matcher.key}: {len(theirs):,} file(s) are named for people who withdrew, such as {theirs[0]}. "
            "The manifest would list them. Move them out of the reach of `path`."
        )


def _not_withdrawn(names: list[str], matcher: Matcher, table: SampleTable) -> list[str]:
    ids = zip(names, matcher.ids_of(names), strict=True)
    return table.withdrawals.without(name for name, sample in ids if sample not in table.withdrawals.ids)


def _open(matcher: Matcher, table: SampleTable) -> Matrix:
    """Names as R changes them settle the layout only if those as spelled do not: X1 is more often a feature."""
    asked = False  # whether the reader looked for samples at all
    any_as_spelled = False
    any_changed = False

    def is_sample(name: str) -> bool:
        nonlocal asked, any_as_spelled, any_changed
        found = matcher.is_sample(name)
        asked = True
        any_as_spelled |= found
        any_changed |= not found and matcher.is_changed_by_r(name)
        return found

    def share(matrix: Matrix) -> float:
        return sum(sample in matcher.known for sample in matcher.ids_of(matrix.samples)) / len(matrix.samples)

    def with_changed_names() -> Matrix:
        return open_matrix(matcher.assay, lambda name: matcher.is_sample(name) or matcher.is_changed_by_r(name))

    try:
        matrix = open_matrix(matcher.assay, is_sample)
    except InputError as error:
        if any_changed:
            return with_changed_names()
        if any_as_spelled or not asked or not matcher.assay.path.is_file():
            raise
        raise InputError(
            f"{error} The samples' IDs are {examples(table.ids)}; "
            f"id_pattern or id_map in {matcher.key} can translate the file's names into them."
        ) from None
    # A reader may skip what it does not take for a sample.
    skipped = any(not matcher.is_sample(name) and matcher.is_changed_by_r(name) for name in matrix.samples)
    return with_changed_names() if any_changed and (skipped or share(matrix) < 0.5) else matrix


def _left_out(block: Block, assay: Assay) -> list[str | None]:
    reasons = block.left_out or [None] * len(block.features)
    if assay.flagged_features == "drop":
        return reasons
    return [reason if reason == NOT_IN_EVERY_FILE else None for reason in reasons]


def _left_out_notes(file: str, reasons: Counter[str]) -> Iterator[str]:
    flagged = [f"{reason} ({count:,})" for reason, count in reasons.most_common() if reason != NOT_IN_EVERY_FILE]
    if flagged:
        yield (
            f"{file}: features that the file rules out are not analysed. {'. '.join(flagged[:10])}. "
            "`flagged_features: keep` restores them."
        )


def _matched(values: Floats, match: Match, rule: str) -> Floats:
    """Features × the matched samples, in the order of `match`."""
    first = match.first_columns
    chosen = values if np.array_equal(first, np.arange(values.shape[1])) else values.take(first, axis=1)
    for position, columns in match.replicates.items():
        replicates = pd.DataFrame(values[:, columns])
        chosen[:, position] = replicates.max(axis=1) if rule == "max" else replicates.mean(axis=1)
    return np.ascontiguousarray(chosen)


def _profile(values: Floats, filled: Floats, absent: np.ndarray) -> dict[str, Any]:
    lowest = np.fmin.reduce(values, axis=1)
    highest = np.fmax.reduce(values, axis=1)
    observed = values.shape[1] - absent.sum(axis=1)
    some = filled[:, :: max(1, values.shape[1] // SAMPLES_TO_JUDGE_WHOLE)]
    return {
        "missing": 1 - observed / values.shape[1],
        "mean": filled.sum(axis=1) / np.where(observed, observed, np.nan),
        "lowest": lowest,
        "highest": highest,
        "whole": (some == np.rint(some)).all(axis=1),
        "codes": pa.array(missing_codes(values, lowest, highest), pa.string()),
    }


def _packed(values: Floats, keep: np.ndarray | None) -> pa.Array:
    """Each feature's values as one run of bytes, which Parquet writes and reads at the speed of a copy."""
    sizes = np.full(len(values), values.shape[1] * values.itemsize)
    if keep is not None:
        values = values[keep]
        sizes = sizes * keep
    buffers = [None, pa.py_buffer(np.concatenate([[0], sizes.cumsum()])), pa.py_buffer(values.ravel())]
    return pa.Array.from_buffers(pa.large_binary(), len(sizes), buffers)
