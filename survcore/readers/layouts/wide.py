"""A matrix with a row for each sample, or a row for each feature."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow.compute as pc

from survcore.errors import InputError
from survcore.readers.annotations import NUMERIC_ANNOTATIONS, describes_features, unread_note
from survcore.readers.cells import decimal_marks, fold, tidy
from survcore.readers.grid import Grid, Rows
from survcore.readers.keys import refuse_keys
from survcore.readers.layouts.orientation import find_sample_column
from survcore.readers.matrix import Block, IsSample, Matrix, block
from survcore.readers.summaries import Totals
from survcore.study.sources import MatrixSource
from survcore.study.wording import examples

# What PLINK writes beside IID in its scores and components: other IDs, the outcome, and counts of called alleles.
_BESIDE_IID = ("fid", "sid", "pat", "mat", "pheno", "pheno1", "phenotype", "allele ct", "cnt", "cnt2")
# What pandas, R and readr call a column of row numbers, folded.
_ROW_NUMBERS = ("unnamed: 0", "index", "x", "1")
_FEWEST_SUMMED_COLUMNS = 50  # the total of fewer may be a questionnaire's score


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
    keys = [key, "ignore_columns", *["orientation"] * (source.orientation == kind)]
    refuse_keys(source, kind, [*keys, "annotation_columns"] if ids is None else keys)
    if ids is not None:
        named = _named(grid, [column for column in columns if column != ids])
        return samples_in_rows(grid, ids, _without_bookkeeping(grid, ids, named))
    declared = _declared_annotations(grid)
    others = [column for column in columns if not (grid.header[column] and is_sample(grid.header[column]))]
    described = [
        column
        for column, wordy in zip(others, grid.wordy(others), strict=True)
        if wordy or fold(grid.header[column]) in NUMERIC_ANNOTATIONS or column in declared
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


def _without_bookkeeping(grid: Grid, ids: int, columns: list[int]) -> list[int]:
    """Less the numeric columns that say who a sample is, or in which row it stands."""
    others = {column for column in columns[:1] if fold(grid.header[column]) in _ROW_NUMBERS and column < ids}
    others = {column for column in others if _counts_rows(grid, column)}
    if fold(grid.header[ids]) == "iid":
        pedigree = (*_BESIDE_IID, "sex") if grid.matches("PAT") else _BESIDE_IID
        others |= {column for column in columns[:10] if fold(grid.header[column]) in pedigree}
    if others:
        names = examples([grid.header[column] for column in sorted(others)], 10)
        grid.notes.append(f"{grid.name}: column(s) {names} are no measurements, so they are not features.")
    return [column for column in columns if column not in others]


def _counts_rows(grid: Grid, column: int) -> bool:
    cells = grid.head([column])[0]
    return cells in ([str(row + start) for row in range(len(cells))] for start in (0, 1))


def _declared_annotations(grid: Grid) -> set[int]:
    return set(map(grid.find, getattr(grid.source, "annotation_columns", ())))


def _describing_features(grid: Grid, columns: list[int]) -> list[int]:
    declared = _declared_annotations(grid)
    kept = [column for column in columns if column in declared or describes_features(grid.header[column])]
    if len(kept) < len(columns):
        grid.notes.append(unread_note(grid.name, len(columns) - len(kept)))
    return kept


def _name_column(grid: Grid, first: int, others: list[int], described: list[int]) -> int:
    """The first column, unless it holds row numbers or measurements and a later one holds names."""
    if first in described:
        return first
    if first not in others:
        if not described:
            raise InputError(f"{grid.name} has no column of feature names. Add one, or set `feature_column`.")
        return _later_name_column(grid, described)
    numbered = fold(grid.header[first]) in ("", *_ROW_NUMBERS) and _counts_rows(grid, first)
    measured = any(len(decimal_marks(cell)) == 1 for cell in grid.head([first])[0])
    return _later_name_column(grid, described) if described and (measured or numbered) else first


def _later_name_column(grid: Grid, described: list[int]) -> int:
    """The first column of text, unless that may be one person's."""
    first, *others = described
    if others and grid.header[first] and not describes_features(grid.header[first]):
        names = ", ".join(map(grid.label, described[:5]))
        raise InputError(f"{grid.name} has text in the columns {names}. Set `feature_column` to that of the names.")
    return first


def features_in_rows(
    grid: Grid, names: int, annotations: Sequence[int], samples: Sequence[int], ids: list[str] | None = None
) -> Matrix:
    """`ids` replace the header's names of the sample columns."""
    annotations = _describing_features(grid, [c for c in annotations if c != names and grid.header[c]])

    def blocks() -> Iterator[Block]:
        totals = Totals()
        for rows in grid.row_blocks([names, *annotations], samples):
            totals.add(tidy(rows.text[0]).to_pylist(), rows.numbers, rows.values)
            yield _feature_block(grid, rows, annotations)
        if (number := totals.find(fewest_others=1)) is not None:
            raise InputError(
                f"{grid.place(number)} holds the totals or means of the other rows. "
                "Delete it or, if it is a feature, rename it."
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


def samples_in_rows(grid: Grid, ids: int, features: list[int]) -> Matrix:
    numbers, (cells,) = grid.text([ids])
    samples = cells.to_pylist()
    if "" in samples:
        raise InputError(f"{grid.place(numbers[samples.index('')], ids)} has no sample ID. Add it, or delete the row.")
    grid.refuse_summary_row(numbers[-1], samples[-1])

    def blocks() -> Iterator[Block]:
        unread = np.zeros(len(grid.header), bool)
        unread[features] = True
        totals = Totals()
        for columns, values in grid.column_blocks(features) if features else ():
            unread[columns] = False
            names = [grid.header[column] for column in columns]
            totals.add(names, columns, values.T)
            yield block(names, values)
        if (total := totals.find(_FEWEST_SUMMED_COLUMNS)) is not None:
            raise InputError(
                f"{grid.name}, column {grid.label(total)} holds the totals or means of the other columns. "
                "List it under `ignore_columns` or, if it is a feature, rename it."
            )
        if text := [grid.header[column] for column in np.flatnonzero(unread)]:
            grid.notes.append(f"{grid.name}: column(s) {examples(text, 20)} hold no numbers, so they are not features.")

    return Matrix(samples, blocks, notes=grid.notes)
