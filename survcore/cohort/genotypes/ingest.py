"""What `ingest` records of genotypes in place of their values."""

import base64
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from survcore.arrays import Floats
from survcore.cohort.clinical.id_matching import Match
from survcore.cohort.genotypes.files import ADDRESS, SampleSelection, contents
from survcore.readers import Block, Matrix
from survcore.readers.cells import numeric_codes
from survcore.readers.genotypes.file import LISTED_AT_ONCE
from survcore.readers.parts import notes_of_parts
from survcore.readers.paths import label_of
from survcore.results.digests import Digests
from survcore.study.assays import Assay

IN_PLACE = "in_place"  # in the footer
ESTIMATED_QUALITY = "estimated_quality"


def can_stay(matrix: Matrix, match: Match, assay: Assay) -> bool:
    """Whether the values need no change, and each variant lies in one file where it can be sought."""
    changed = match.replicates or numeric_codes(assay.missing) or assay.library_size != "total"
    return bool(matrix.files) and not changed and all(file.can_seek for file, _ in matrix.files)


def copy_notes(matrix: Matrix, label: str) -> list[str]:
    if all(file.can_seek for file, _ in matrix.files):
        return []
    return [f"{label}: only bgzip's compression can be read in place, so the results folder holds a copy."]


class Profiler:
    def __init__(self, matrix: Matrix, match: Match, assay: Assay) -> None:
        self._assay = assay
        self._files = [file for file, _ in matrix.files]
        self._samples = len(match.columns)
        distinct: dict[bytes, NDArray[np.int32]] = {}
        self._maps = []
        for _, own in matrix.files:
            positions = np.full(len(matrix.samples), -1, "<i4")
            positions[own] = np.arange(len(own))
            matched = positions[match.first_columns]
            self._maps.append(distinct.setdefault(matched.tobytes(), matched))
        self._selection = SampleSelection(self._files, self._maps, np.arange(self._samples))
        self._has_dosages = False

    def listed(self, matrix: Matrix) -> Matrix:
        """The matrix with each variant's address in place of its values."""
        notes: list[str] = []
        with_quality = any(file.has_quality for file in self._files)

        def blocks() -> Iterator[Block]:
            for number, file in enumerate(self._files):
                for block in file.listing(LISTED_AT_ONCE, with_quality):
                    assert block.places is not None
                    yield block._replace(places=np.insert(block.places, 0, number, axis=1))
            parts = [(file.path, file.notes) for file in self._files]
            notes.extend(notes_of_parts(label_of(self._assay), parts) if len(parts) > 1 else parts[0][1])

        return replace(matrix, blocks=blocks, notes=notes)

    def profile(self, block: Block, unused: NDArray[np.bool_], totals: Floats, gaps: NDArray) -> dict[str, Any]:
        """The store's columns for a block of one file. It adds to each sample's total and gaps."""
        assert block.places is not None
        used = np.flatnonzero(~unused)
        found = np.zeros((6, len(unused)))
        observed, total, squares, fractional, lowest, highest = found
        lowest[:] = highest[:] = np.nan
        own_totals = np.zeros(self._samples)
        own_gaps = np.zeros(self._samples, np.int32)
        columns = None
        for piece, copies, columns in self._selection.pieces(block.places[used]):  # noqa: B007
            from survcore.estimators.genotypes.kernels import spread_of

            found[:, used[piece]] = spread_of(copies, own_totals, own_gaps)
        gaps += len(used)
        if columns is not None:
            totals[columns.present] += own_totals[columns.order]
            gaps[columns.present] -= len(used) - own_gaps[columns.order]
        self._has_dosages |= bool(fractional.any())

        divisor = np.where(observed, observed, np.nan)
        mean = total / divisor
        quality = _quality(mean, squares / divisor, fractional)
        return {
            "missing": 1 - observed / self._samples,
            "mean": mean,
            "lowest": lowest,
            "highest": highest,
            "whole": fractional == 0,
            "codes": pa.nulls(len(unused), pa.string()),
            ESTIMATED_QUALITY: pa.array(quality.round(3), from_pandas=True),
            **dict(zip(ADDRESS, block.places.T, strict=True)),
        }

    def footer(self, digests: Digests | None) -> dict[str, Any]:
        """It names no folder, so that the study can be moved. A store that no job reads needs no checksums."""
        distinct = {id(positions): positions for positions in self._maps}
        return {
            "files": [file.path.name for file in self._files],
            "maps": [base64.b64encode(positions.tobytes()).decode() for positions in distinct.values()],
            "map_of_file": [list(distinct).index(id(positions)) for positions in self._maps],
            "has_dosages": self._has_dosages,
            "contents": [contents(file, digests) for file in self._files] if digests else [],
        }


def _quality(mean: Floats, mean_square: Floats, fractional: Floats) -> Floats:
    """MaCH's r²: the dosages' variance over the 2p(1 − p) of known genotypes. Haploids make it too high."""
    with np.errstate(divide="ignore", invalid="ignore"):
        share = ((mean_square - mean**2) / (mean * (1 - mean / 2))).clip(0, 1)
    return np.where((fractional == 0) & ~np.isnan(mean), 1.0, share)
