"""Stream an assay into its store, once for all the analyses that use it."""

import json
import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from survcore.cohort.identifiers import Identifiers
from survcore.cohort.matching import Match, Matcher
from survcore.cohort.missing_codes import missing_codes
from survcore.cohort.samples import SampleTable
from survcore.cohort.store import ANNOTATION, FOOTER_KEY, Store
from survcore.cohort.suspects import Floats
from survcore.errors import InputError
from survcore.estimators.alleles import has_alleles, sites
from survcore.readers import Block, Matrix, open_matrix
from survcore.results.files import atomic
from survcore.results.tables import stamp_metadata
from survcore.study.schema import Study
from survcore.study.wording import examples

ROW_GROUP_CELLS = 2**18  # small, so that fetching a few named features reads little


def ingest(study: Study, name: str, path: Path, stamp: str) -> None:
    with atomic(path) as partial:
        _write(study, name, SampleTable(study.samples), partial, stamp, None)


def survey(
    study: Study, name: str, table: SampleTable, wanted: Collection[str], variants: pd.DataFrame | None = None
) -> Store:
    """Read every cell as `ingest` does, into a store in memory that has the values of only the `wanted` features.

    With another cohort's `variants`, the wanted names are that cohort's, and the store is aligned with it.
    """
    names = {spelled.casefold() for feature in wanted for spelled in (feature, re.sub(r"#\d+$", "", feature))}
    wanted_sites = set()
    if variants is not None and has_alleles(variants):
        wanted_sites = set(sites(variants[variants.index.str.casefold().isin(names)]))

    def is_wanted(block: Block) -> np.ndarray:
        found = np.array([feature.casefold() in names for feature in block.features])
        if wanted_sites:
            found |= [site in wanted_sites for site in sites(block.annotations.set_axis(block.features))]
        return found

    sink = pa.BufferOutputStream()
    _write(study, name, table, sink, "", is_wanted)
    store = Store(pa.BufferReader(sink.getvalue()))
    return store if variants is None else store.aligned_with(variants)


def _write(
    study: Study, name: str, table: SampleTable, sink: Any, stamp: str, is_wanted: Callable[[Block], np.ndarray] | None
) -> None:
    assay, key = study.assays[name], f"assays.{name}"
    matcher = Matcher(assay, table.ids, key)
    identifiers = Identifiers(table)
    matrix = _open(matcher, table)
    match = matcher.match(matrix.samples)
    totals, gaps = np.zeros(len(match.columns)), np.zeros(len(match.columns), int)

    def batches() -> Iterator[pa.Table]:
        for block in matrix.blocks():
            values = _matched(block.values.T, match)
            absent = np.isnan(values)
            filled = np.where(absent, 0, values) if absent.any() else values
            totals[:] += filled.sum(axis=0)
            gaps[:] += absent.sum(axis=0)
            columns = _profile(values, filled, absent) | {
                "values": _packed(values, is_wanted(block) if is_wanted else None)
            }
            annotations = {
                ANNOTATION + column: pa.array(identifiers.blanked(cells)) for column, cells in block.annotations.items()
            }
            yield pa.table({"feature": pa.array(block.features, pa.string())} | columns | annotations)

    stream = batches()
    if (batch := next(stream, None)) is None:
        raise InputError(f"{assay.path.name} has no numeric features.")
    schema = batch.schema.with_metadata(stamp_metadata(stamp))
    compression = "lz4" if matrix.genotypes else "none"
    with pq.ParquetWriter(sink, schema, compression=compression, use_dictionary=False, write_statistics=False) as out:
        while batch is not None:
            out.write_table(batch.cast(schema), row_group_size=max(1, ROW_GROUP_CELLS // len(totals)))
            batch = next(stream, None)
        footer = {
            "key": key,
            "file": assay.path.name,
            "samples": list(match.columns),
            "strays": match.strays,
            "unchosen": match.unchosen,
            "totals": totals.tolist(),
            "gaps": gaps.tolist(),
            "genotypes": bool(matrix.genotypes),
            "repeated_features": assay.repeated_features,
            "notes": list(matrix.notes),
        }
        out.add_key_value_metadata({FOOTER_KEY: json.dumps(footer)})


def _open(matcher: Matcher, table: SampleTable) -> Matrix:
    matched = False

    def is_sample(name: str) -> bool:
        nonlocal matched
        found = matcher.is_sample(name)
        matched |= found
        return found

    try:
        return open_matrix(matcher.assay, is_sample)
    except InputError as error:
        if matched or not matcher.assay.path.is_file():
            raise
        raise InputError(
            f"{error} The samples' IDs are {examples(table.ids)}; "
            f"id_pattern or id_map in {matcher.key} can translate the file's names into them."
        ) from None


def _matched(values: Floats, match: Match) -> Floats:
    """Features × the matched samples, in the order of `match`."""
    first = match.first_columns
    chosen = values if np.array_equal(first, np.arange(values.shape[1])) else values.take(first, axis=1)
    for position, columns in match.replicates.items():
        chosen[:, position] = pd.DataFrame(values[:, columns]).mean(axis=1)
    return np.ascontiguousarray(chosen)


def _profile(values: Floats, filled: Floats, absent: np.ndarray) -> dict[str, Any]:
    lowest, highest = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
    observed = values.shape[1] - absent.sum(axis=1)
    some = filled[:, :: max(1, values.shape[1] // 64)]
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
        values, sizes = values[keep], sizes * keep
    buffers = [None, pa.py_buffer(np.concatenate([[0], sizes.cumsum()])), pa.py_buffer(values.ravel())]
    return pa.Array.from_buffers(pa.large_binary(), len(sizes), buffers)
