"""A matrix with a row for each sample, or a row for each feature."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow.compute as pc

from survcore.errors import InputError
from survcore.readers.cells import decimal_marks, fold, tidy
from survcore.readers.grid import Grid, Rows, is_summary
from survcore.readers.keys import refuse_keys
from survcore.readers.layouts.orientation import find_sample_column
from survcore.readers.matrix import ANNOTATION_NAMES, Block, IsSample, Matrix, block
from survcore.study.sources import MatrixSource
from survcore.study.wording import examples


def read(grid: Grid, source: MatrixSource, is_sample: IsSample) -> Matrix:
    ignored = ignored_columns(grid, source)
    columns = [column for column in range(len(grid.header)) if column not in ignored]
    unnamed = [column for column in columns if not grid.header[column]]
    empty = {column for column, cells in zip(unnamed, grid.head(unnamed), strict=True) if not any(cells)}
    columns = [column for column in columns if column not in empty]
    if len(columns) < 2:
        raise InputError(f"{grid.name} has only the column {examples(grid.header)}, so no matrix. Check `separator`.")
    ids = find_sample_column(grid, source, columns, is_sample)
    kind, key = ("features_in_rows", "feature_column") if ids is None else ("samples_in_rows", "sample_column")
    refuse_keys(source, kind, [key, "ignore_columns", *["orientation"] * (source.orientation == kind)])
    if ids is not None:
        return _samples_in_rows(grid, ids, _named(grid, [column for column in columns if column != ids]))
    others = [column for column in columns if not (grid.header[column] and is_sample(grid.header[column]))]
    described = [
        column
        for column, wordy in zip(others, grid.wordy(others), strict=True)
        if wordy or fold(grid.header[column]) in ANNOTATION_NAMES
    ]
    names = (
        grid.find(source.feature_column) if source.feature_column else _name_column(grid, columns[0], others, described)
    )
    not_samples = {names, *described}
    samples = _named(grid, [column for column in columns if column not in not_samples])
    return features_in_rows(grid, names, described, samples)


def ignored_columns(grid: Grid, source: MatrixSource) -> set[int]:
    grid.column_remedy = " If the column is not data, list it under `ignore_columns`."
    return {column for name in source.ignore_columns for column in grid.matches(name) or [grid.find(name)]}


def _named(grid: Grid, columns: list[int]) -> list[int]:
    if unnamed := [column + 1 for column in columns if not grid.header[column]]:
        grid.notes.append(f"{grid.name}: column(s) {examples(unnamed)} have no name and are not read.")
    return [column for column in columns if grid.header[column]]


def _name_column(grid: Grid, first: int, others: list[int], described: list[int]) -> int:
    """The first column, unless it holds row numbers or measurements and a later one holds names."""
    if first in described:
        return first
    if first not in others:
        if not described:
            raise InputError(f"{grid.name} has no column of feature names. Add one, or set `feature_column`.")
        return described[0]
    cells = grid.head([first])[0]
    counts_rows = cells in ([str(row + start) for row in range(len(cells))] for start in (0, 1))
    measured = any(len(decimal_marks(cell)) == 1 for cell in cells)
    return described[0] if described and (measured or (counts_rows and not grid.header[first])) else first


def features_in_rows(
    grid: Grid, names: int, annotations: Sequence[int], samples: Sequence[int], ids: list[str] | None = None
) -> Matrix:
    """`ids` replace the header's names of the sample columns."""
    annotations = [column for column in annotations if column != names and grid.header[column]]

    def blocks() -> Iterator[Block]:
        sums, counts = np.zeros((2, len(samples[:20])))
        for rows in grid.row_blocks([names, *annotations], samples):
            sums += np.nansum(rows.values[:, :20], axis=0)
            counts += np.isfinite(rows.values[:, :20]).sum(axis=0)
            yield _feature_block(grid, rows, annotations)
        # A feature may have such a name, so the numbers decide.
        label, last = (rows.text[0][-1].as_py() or "").strip().lower(), rows.values[-1, :20]
        seen = np.isfinite(last) & (counts > 1)
        if ("total" in label or is_summary(label)) and last[seen].any():
            above, last = (sums - last)[seen], last[seen]
            if any(np.allclose(last, summary, rtol=1e-3) for summary in (above, above / (counts[seen] - 1))):
                raise InputError(
                    f"{grid.place(rows.numbers[-1])} holds the totals or means of the rows above. Delete it."
                )

    return Matrix(ids or [grid.header[column] for column in samples], blocks, notes=grid.notes)


def _feature_block(grid: Grid, rows: Rows, annotations: Sequence[int]) -> Block:
    names, *cells = (tidy(column) for column in rows.text)
    features, values = names.to_pylist(), rows.values
    for row in pc.indices_nonzero(pc.equal(names, "")).to_pylist():
        # cBioPortal leaves some symbols empty beside their Entrez IDs.
        features[row] = cells[0][row].as_py() if cells else ""
        if not features[row] and not np.isnan(values[row]).all():
            features[row] = f"{grid.row_word} {rows.numbers[row]}"
    if "" in features:  # with no name and no value, the row is empty
        kept = np.flatnonzero([bool(name) for name in features])
        features, values, cells = list(filter(None, features)), values[kept], [column.take(kept) for column in cells]
    return block(features, values.T, {grid.header[c]: text for c, text in zip(annotations, cells, strict=True)})


def _samples_in_rows(grid: Grid, ids: int, features: list[int]) -> Matrix:
    numbers, (cells,) = grid.text([ids])
    samples = cells.to_pylist()
    if "" in samples:
        raise InputError(f"{grid.place(numbers[samples.index('')], ids)} has no sample ID. Add it, or delete the row.")
    grid.refuse_summary_row(numbers[-1], samples[-1])

    def blocks() -> Iterator[Block]:
        unread = np.zeros(len(grid.header), bool)
        unread[features] = True
        for columns, values in grid.column_blocks(features) if features else ():
            unread[columns] = False
            yield block([grid.header[column] for column in columns], values)
        if text := [grid.header[column] for column in np.flatnonzero(unread)]:
            grid.notes.append(f"{grid.name}: column(s) {examples(text, 20)} hold no numbers, so they are not features.")

    return Matrix(samples, blocks, notes=grid.notes)
