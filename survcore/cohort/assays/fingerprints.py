"""A hash of just what an analysis takes from each assay, so that no other change to the file refits it."""

import hashlib

import numpy as np
import pandas as pd

from survcore.cohort.assays.clean_assay import CleanAssay, in_blocks
from survcore.cohort.assays.store import Positions
from survcore.cohort.inputs import Inputs
from survcore.text import STR


def fingerprints(inputs: Inputs, ids: pd.Index) -> pd.DataFrame:
    rows = {name: np.unique(np.concatenate(used)) for name, used in inputs.used.items()}
    hashes = [_fingerprint(inputs.assay(name, ids), rows[name]) for name in rows]
    return pd.DataFrame({"assay": list(rows), "sha256": hashes}, dtype=STR)


def _fingerprint(assay: CleanAssay, rows: Positions) -> str:
    """Whatever a step reads from a store must enter here."""
    store = assay.store
    if assay.settings.library_size != "total":  # a fold takes its sizes from every feature
        rows = np.arange(len(store.names))
    features = store.features.iloc[rows]
    states = {"repeats": features["into"] != rows, "included": assay.included[rows]}
    described = [features[["feature", "left_out"]].assign(**states), assay.annotations(rows), assay.notes(rows)]
    described.append(pd.Series(store.batches[assay.samples]))
    if store.has_alleles:
        described.append(store.variants.iloc[rows])
    digest = hashlib.sha256(repr([store.genotypes, list(assay.annotations(rows[:0]))]).encode())
    for table in described:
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
        if len(rows) < len(store.names):  # cleaning may draw on the other features
            digest.update(assay.read(block)[0].tobytes())
    return digest.hexdigest()
