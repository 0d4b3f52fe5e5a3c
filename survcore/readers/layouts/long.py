"""A matrix with a row for each sample and feature. A pair without a row is missing."""

from collections.abc import Iterator, Mapping
from typing import Protocol

import numpy as np
import pyarrow as pa

from survcore.errors import InputError
from survcore.readers import limits
from survcore.readers.cells import tidy
from survcore.readers.grid import Grid, Rows
from survcore.readers.keys import refuse_keys
from survcore.readers.matrix import Block, IsSample, Matrix, block
from survcore.readers.spill import Spill
from survcore.study.sources import MatrixSource

KEYS = ("sample_column", "feature_column", "value_column")
_ENTRY = np.dtype([("feature", "i4"), ("sample", "i4"), ("row", "i8"), ("value", "f8")])
_NONE = np.zeros(0, _ENTRY)


class Screen(Protocol):
    """Judges rows, whose text is the sample, the feature, and then these columns."""

    columns: list[int]

    def passes(self, rows: Rows) -> np.ndarray: ...


def read(grid: Grid, source: MatrixSource, is_sample: IsSample) -> Matrix | None:
    if not (source.value_column or (source.sample_column and source.feature_column)):
        return None
    refuse_keys(source, "a row for each sample and feature", KEYS)
    if absent := [key for key in KEYS if not getattr(source, key)]:
        raise InputError(f"{grid.name} has a row for each sample and feature, so it also needs `{absent[0]}`.")
    sample, feature, value = (grid.find(getattr(source, key)) for key in KEYS)
    return pivot(grid, sample, feature, value, {}, is_sample)


def pivot(
    grid: Grid,
    sample: int,
    feature: int,
    value: int,
    annotations: Mapping[str, int],
    is_sample: IsSample,
    screen: Screen | None = None,
) -> Matrix:
    """An annotation is taken from its feature's first row. A row that fails the screen gives no value."""
    if len({sample, feature, value}) < 3:
        raise InputError(f"{grid.name}: `sample_column`, `feature_column` and `value_column` must differ.")
    samples: dict[str, int] = {}
    features: dict[str, int] = {}
    described: dict[str, list[str]] = {name: [] for name in annotations}
    text = [sample, feature, *(screen.columns if screen else ())]
    spill, pieces = Spill(), []  # where each piece was stored, and its length
    for rows in grid.row_blocks([*text, *annotations.values()], [value]):
        known, entries = len(features), np.empty(len(rows.numbers), _ENTRY)
        entries["sample"] = _encode(grid, rows, 0, sample, samples)
        entries["feature"] = _encode(grid, rows, 1, feature, features)
        entries["row"], entries["value"] = rows.numbers, rows.values[:, 0]
        order = np.argsort(entries["feature"], kind="stable")
        first_rows = order[np.searchsorted(entries["feature"][order], np.arange(known, len(features)))]
        for cells, column in zip(described.values(), rows.text[len(text) :], strict=True):
            cells += tidy(column.take(first_rows)).to_pylist()
        if len(order := order[screen.passes(rows)[order]] if screen else order):
            pieces.append((spill.append(entries[order]), len(order)))

    def blocks() -> Iterator[Block]:
        names, step = list(features), limits.per_block(len(samples))
        firsts = np.arange(0, len(names) + step, step)
        bounds = {at: np.searchsorted(spill.read(at, _ENTRY, 0, length)["feature"], firsts) for at, length in pieces}
        for number, first in enumerate(firsts[:-1]):
            part = slice(first, first + step)
            found = [spill.read(at, _ENTRY, *ends[number : number + 2]) for at, ends in bounds.items()]
            values = _scatter(grid, np.concatenate([_NONE, *found]), first, names[part], list(samples), is_sample)
            yield block(names[part], values.T, {name: cells[part] for name, cells in described.items()})

    return Matrix(list(samples), blocks, notes=grid.notes)


def _encode(grid: Grid, rows: Rows, position: int, column: int, codes: dict[str, int]) -> np.ndarray:
    """Number the names in order of appearance."""
    cells: pa.DictionaryArray = rows.text[position].fill_null("").dictionary_encode()
    names, indices = tidy(cells.dictionary).to_pylist(), cells.indices.to_numpy()
    if "" in names:
        number = rows.numbers[np.argmax(indices == names.index(""))]
        raise InputError(f"{grid.place(number, column)} is empty. Fill it in, or delete the row.")
    found = np.array([codes.setdefault(name, len(codes)) for name in names])[indices]
    limits.enforce(grid.name, f"names in column {grid.label(column)}", len(codes), limits.SAMPLES, "Split the file.")
    return found


def _scatter(
    grid: Grid, entries: np.ndarray, first: int, features: list[str], samples: list[str], is_sample: IsSample
) -> np.ndarray:
    values = np.full((len(features), len(samples)), np.nan)
    cells = (entries["feature"].astype(int) - first) * len(samples) + entries["sample"]
    values.ravel()[cells] = entries["value"]
    for cell in np.flatnonzero(np.bincount(cells) > 1):
        feature, sample = divmod(cell, len(samples))
        if is_sample(samples[sample]):
            earlier, later = entries["row"][cells == cell][:2]
            raise InputError(
                f"{grid.place(later)} repeats sample {samples[sample]!r} and feature {features[feature]!r} of "
                f"{grid.row_word} {earlier}. Keep one row, or choose a `feature_column` that tells them apart."
            )
        values[feature, sample] = np.nan  # a control that is run on every plate has no one value
    return values
