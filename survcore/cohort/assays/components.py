"""Principal components of an assay, found a block of features at a time."""

from collections.abc import Iterator

import numpy as np

from survcore.arrays import Floats
from survcore.cohort.assays.clean_assay import CleanAssay, in_blocks
from survcore.errors import InputError

MAX_EXACT = 4000  # up to this many samples, their cross-product fits in memory
MAX_PASSES = 30


def principal_components(assay: CleanAssay, count: int, seed: int) -> Floats:
    """Samples × components, each with SD 1, of the standardised features that pass the filters."""
    n = len(assay.samples)
    if n <= MAX_EXACT:
        gram = sum((block.T @ block for block in _standardised(assay)), np.zeros((n, n)))
        variances, vectors = np.linalg.eigh(gram)
    else:
        variances, vectors = _iterated(assay, count, seed)
    variances = variances[::-1][:count]
    vectors = vectors[:, ::-1][:, :count]
    found = int((variances > 1e-10 * variances[0]).sum())
    if found < count:
        raise InputError(f"principal_components: the cleaned features of {assay.store.file} have {found}, not {count}.")
    signs = np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(count)])
    return vectors * signs * np.sqrt(n - 1)


def _standardised(assay: CleanAssay) -> Iterator[Floats]:
    for rows in in_blocks(np.arange(assay.store.size), len(assay.samples)):
        values, verdicts, _ = assay.read(rows)
        values = values[verdicts.kept & (np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1))]
        values -= np.nanmean(values, axis=1, keepdims=True)
        yield np.nan_to_num(values / np.nanstd(values, axis=1, ddof=1, keepdims=True), copy=False)


def _iterated(assay: CleanAssay, count: int, seed: int) -> tuple[Floats, Floats]:
    """Subspace iteration, whose memory is linear in the samples."""
    image = np.random.default_rng(seed).standard_normal((len(assay.samples), count + 20))
    for _ in range(MAX_PASSES):
        basis = np.linalg.qr(image)[0]
        image = sum((block.T @ (block @ basis) for block in _standardised(assay)), np.zeros_like(basis))
        variances, rotation = np.linalg.eigh(basis.T @ image)
        vectors = basis @ rotation
        errors = np.linalg.norm(image @ rotation - vectors * variances, axis=0)
        if (errors[-count:] <= 1e-6 * variances[-count:]).all():
            break
    return variances, vectors
