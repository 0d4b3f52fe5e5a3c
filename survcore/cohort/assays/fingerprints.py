"""A hash of just what an analysis takes from each assay, so that no other change to the file refits it."""

import hashlib
from collections.abc import Iterator

import numpy as np
import pandas as pd

from survcore.arrays import Positions
from survcore.cohort.assays.clean_assay import CleanAssay, in_blocks
from survcore.cohort.assays.listing import in_held_parts
from survcore.cohort.inputs import Inputs
from survcore.text import STR


def fingerprints(inputs: Inputs, ids: pd.Index) -> pd.DataFrame:
    hashes = [_fingerprint(inputs.assay(name, ids), inputs.used_rows(name)) for name in inputs.used]
    return pd.DataFrame({"assay": list(inputs.used), "sha256": hashes}, dtype=STR)


def _fingerprint(assay: CleanAssay, rows: Positions) -> str:
    """Whatever a step reads from a store must enter here."""
    store = assay.store
    if assay.settings.library_size != "total":  # a fold takes its sizes from every feature
        rows = np.arange(store.size)
    digest = hashlib.sha256(repr([store.genotypes, list(assay.annotations(rows[:0]))]).encode())
    for table in _descriptions(assay, rows):
        if table.size:
            digest.update(pd.util.hash_pandas_object(table, index=False).to_numpy())
    if assay.settings.transform == "log_cpm":
        digest.update(store.library_sizes[assay.samples].data)
    checksum = store.checksum(rows, assay.samples)
    if checksum:
        digest.update(checksum)
        return digest.hexdigest()
    for block in in_blocks(rows, len(assay.samples)):
        digest.update(store.read(block, assay.samples).data)
        if len(rows) < store.size:  # cleaning may draw on the other features
            digest.update(assay.read(block)[0].tobytes())
    return digest.hexdigest()


def _descriptions(assay: CleanAssay, rows: Positions) -> Iterator[pd.DataFrame | pd.Series]:
    store = assay.store
    yield pd.Series(store.batches[assay.samples])
    for part in in_held_parts(rows):
        states = {"repeats": store.column("into", part).to_numpy() != part, "included": assay.included[part]}
        yield store.listed(["feature", "left_out"], part).assign(**states)
        yield assay.annotations(part)
        yield assay.notes(part)
        if store.has_alleles:
            yield store.variants_at(part)
