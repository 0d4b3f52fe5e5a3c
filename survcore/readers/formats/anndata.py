"""AnnData's .h5ad, from version 0.8: a layer as an assay, and `obs` as a table.

Read through h5py, as the format's specification lays it out: the anndata package would hold pandas below version 3.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from survcore.errors import InputError
from survcore.readers import limits
from survcore.readers.annotations import describes_features, unread_note
from survcore.readers.files import import_extra, reading
from survcore.readers.formats.base import Format
from survcore.readers.grid import CellGrid
from survcore.readers.matrix import Block, IsSample, Matrix, block
from survcore.readers.records import ListGrid
from survcore.readers.spill import transposed
from survcore.readers.unused_keys import TABLE_KEYS
from survcore.study.sources import MatrixSource
from survcore.study.wording import examples, suggestion


class AnnData(Format):
    name = "anndata"
    suffixes = (".h5ad",)
    keys = ("measure", "annotation_columns", *TABLE_KEYS)

    @contextmanager
    def _open(self) -> Iterator[Any]:
        h5py = import_extra("h5py", "anndata", self.path)
        faults = (KeyError, ValueError, TypeError, IndexError, AttributeError)
        with reading(self.path, "AnnData 0.8 or later", *faults), h5py.File(self.path, "r", locking=False) as file:
            yield file

    def grid(self) -> CellGrid:
        with self._open() as file:
            columns = self._frame(file["obs"])
        grid = ListGrid(self.source, [list(columns), *zip(*columns.values(), strict=True)], header_line=1)
        grid.hint = ""
        return grid

    def matrix(self, source: MatrixSource, is_sample: IsSample) -> Matrix:
        with self._open() as file:
            layers = {"X": "X", "raw": "raw/X"} | {name: f"layers/{name}" for name in file.get("layers", ())}
            layers = {name: place for name, place in layers.items() if place in file}
            measure = source.measure or "X"
            if measure not in layers:
                raise InputError(f"{self.path.name} has no layer {measure!r}. Set `measure` to {examples(layers, 20)}.")
            samples = next(iter(self._frame(file["obs"], index_only=True).values()))

        def blocks() -> Iterator[Block]:
            with self._open() as file:
                annotations = self._frame(file["raw/var" if layers[measure] == "raw/X" else "var"])
                features = annotations.pop(next(iter(annotations)))
                annotations = self._describing_features(annotations, source, notes)
                for part, values in _feature_blocks(file[layers[measure]], (len(samples), len(features))):
                    yield block(features[part], values.T, {name: cells[part] for name, cells in annotations.items()})

        note = f"{self.path.name}: {measure!r} was read; `measure` chooses among {examples(layers, 20)}."
        notes = [note] if len(layers) > 1 and not source.measure else []
        return Matrix(samples, blocks, notes=notes)

    def _describing_features(
        self, columns: dict[str, list[str]], source: MatrixSource, notes: list[str]
    ) -> dict[str, list[str]]:
        """Joining AnnData files leaves a column of `var` for each of them, which is often one person's."""
        absent = [name for name in source.annotation_columns if name not in columns]
        if absent:
            raise InputError(f"{self.path.name} has no column {absent[0]!r} in var. {suggestion(absent[0], columns)}")
        kept = [name for name in columns if describes_features(name) or name in source.annotation_columns]
        if len(kept) < len(columns):
            notes.append(unread_note(self.path.name, len(columns) - len(kept)))
        return {name: columns[name] for name in kept}

    def _frame(self, group: Any, index_only: bool = False) -> dict[str, list[str]]:
        """A data frame as text, its index first."""
        index = group.attrs["_index"]
        names = list(dict.fromkeys([index, *(() if index_only else group.attrs["column-order"])]))
        height = len(group[index]["values"] if hasattr(group[index], "keys") else group[index])
        limits.enforce(self.path.name, f"rows in {group.name}", height, limits.SAMPLES, "Write a part of it.")
        limits.enforce(self.path.name, "cells in a table", height * len(names), limits.TABLE_CELLS, "Drop columns.")
        if "__categories" in group:
            raise ValueError("its categories are stored in the older way; write it again")
        return {name: _text(group[name]).tolist() for name in names}


def _text(element: Any) -> np.ndarray:
    encoding = element.attrs.get("encoding-type", "")
    if encoding == "categorical":
        return np.append(_text(element["categories"]), "")[element["codes"][()]]  # code -1 is missing
    if encoding.startswith("nullable"):
        return np.where(element["mask"][()], "", _text(element["values"]))
    return element.asstr()[()] if element.dtype.kind in "OS" else element[()].astype(str).astype(object)


def _feature_blocks(layer: Any, shape: tuple[int, int]) -> Iterator[tuple[slice, np.ndarray]]:
    """Slices of features, with their values as features × samples."""
    encoding = layer.attrs.get("encoding-type", "array")
    if tuple(layer.shape if encoding == "array" else layer.attrs["shape"]) != shape:
        raise ValueError(f"{layer.name} does not have a row for each of obs and a column for each of var")
    if encoding == "csc_matrix":
        return _stored_rows(layer, shape[1], shape[0])
    return transposed(values for _, values in _stored_rows(layer, *shape))


def _stored_rows(layer: Any, height: int, width: int) -> Iterator[tuple[slice, np.ndarray]]:
    from scipy.sparse import csr_array

    step = limits.per_block(width)
    for first in range(0, height, step):
        part = slice(first, min(first + step, height))
        if hasattr(layer, "shape"):
            yield part, layer[part].astype(float)
            continue
        starts = layer["indptr"][first : part.stop + 1]
        stored = slice(starts[0], starts[-1])
        parts = (layer["data"][stored].astype(float), layer["indices"][stored], starts - starts[0])
        rows = csr_array(parts, shape=(len(starts) - 1, width))
        rows.check_format()  # an index out of range would otherwise write outside the array
        yield part, rows.toarray()
