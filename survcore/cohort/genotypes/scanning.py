"""Clean genotypes for a scan as they are decoded, since a few more passes would cost as much as the screen."""

import weakref

import numpy as np
from numpy.typing import NDArray

from survcore.arrays import Floats, Positions
from survcore.cohort.assays.cleaning import Verdicts, drop_rare, drop_sparse
from survcore.cohort.assays.store import Store
from survcore.cohort.genotypes.store import GenotypeStore
from survcore.study.assays import Assay

BLOCK_BYTES = 2**28


def decoder_for(store: Store, settings: Assay, samples: Positions) -> "Decoder | None":
    """If it can do all the cleaning that is asked for."""
    plain = settings.transform == "none" and settings.impute in ("none", "mean")
    plain = plain and not (settings.min_count or settings.min_variance or store.combines or store.alignment)
    if isinstance(store, GenotypeStore) and plain and len(np.unique(samples)) == len(samples):
        return Decoder(store, settings, samples)
    return None


class Decoder:
    def __init__(self, store: GenotypeStore, settings: Assay, samples: Positions) -> None:
        self._store = store
        self._settings = settings
        self._size = len(samples)
        self._selection = store.selection(samples)
        self._spare = store.held.spare if store.held else []

    @property
    def block_cells(self) -> int:
        """Large, so that the few variants that pass a screen fill the lanes of the exact fit."""
        return BLOCK_BYTES // self._store.precision.itemsize

    def _space(self, variants: int) -> NDArray:
        """The memory of a block that nobody holds any more, if there is one. New pages cost more than decoding."""
        size = variants * self._size * self._store.precision.itemsize
        self._spare[:] = [memory for memory in self._spare if len(memory) >= size]
        memory = self._spare.pop() if self._spare else np.empty(size, np.uint8).data
        cells = np.frombuffer(memory[:size], self._store.precision)
        weakref.finalize(cells, self._spare.append, memory)
        return cells.reshape(variants, self._size)

    def read(self, rows: Positions, verdicts: Verdicts) -> tuple[NDArray, Floats, Floats]:
        """The values of the variants that are kept, and every variant's number of observed samples and their sum."""
        from survcore.estimators.genotypes.kernels import arrange, counts_of

        observed, totals = np.zeros((2, len(rows)))
        used = self._store.in_use(rows)
        values = self._space(len(rows))
        filled = 0
        for piece, copies, columns in self._selection.pieces(self._store.addresses(rows[used])):
            own = used[piece]
            counts = counts_of(copies)
            observed[own] = counts.observed
            totals[own] = counts.total
            judged = verdicts.take(own)
            drop_sparse(self._size - counts.observed, self._size, self._settings, judged)
            drop_rare(counts.carriers, self._settings, judged)
            verdicts.put(own, judged)

            kept = np.flatnonzero(judged.kept)
            target = values[filled : filled + len(kept)]
            filled += len(kept)
            fills = np.full(len(own), np.nan)
            if self._settings.impute == "mean":
                fills[kept] = counts.total[kept] / counts.observed[kept]
            if len(columns.present) == self._size:
                arrange(copies, kept, columns.order, fills, target)
            else:
                present = np.empty((len(kept), len(columns.present)), values.dtype)
                arrange(copies, kept, columns.order, fills, present)
                target[:] = fills[kept, None]
                target[:, columns.present] = present
        drop_sparse(self._size - observed, self._size, self._settings, verdicts)  # also those that no piece held
        return values[:filled], observed, totals
