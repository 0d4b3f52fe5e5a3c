"""A matrix with a row for each sample, or a row for each feature."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from survcore.errors import InputError
from survcore.readers.annotations import NUMERIC_ANNOTATIONS, describes_features, unread_note
from survcore.readers.cells import decimal_marks, fold, tidy
from survcore.readers.grid import CellGrid, Rows
from survcore.readers.layouts.orientation import find_sample_column
from survcore.readers.matrix import Block, IsSample, Matrix, block
from survcore.readers.spill import transposed
from survcore.readers.summary_rows import Totals
from survcore.readers.unused_keys import refuse_keys
from survcore.study.sources import MatrixSource
from survcore.study.wording import examples

# What PLINK writes beside IID in its scores and components: other IDs, the outcome, and counts of called alleles.
_BESIDE_IID = ("fid", "sid", "pat", "mat", "pheno", "pheno1", "phenotype", "allele ct", "cnt", "cnt2")
# What an ADAT that was saved as a table says of each well.
_BESIDE_SLIDE = re.compile(r"SlideId|Subarray|ScannerID|PlateId|PercentDilution|\w*NormScale\w*|ANMLFractionUsed\w*")
# What pandas, R and readr call a column of row numbers, folded.
_ROW_NUMBERS = ("unnamed: 0", "index", "x", "1")
_FEWEST_SUMMED_COLUMNS = 50  # the total of fewer may be a questionnaire's score


class Flags(NamedTuple):
    """Columns in which a file marks the features that are not to be analysed."""

    columns: list[int]
    reason: Callable[[Sequence[str]], str | None]  # from a row's cells in these columns


def read(grid: CellGrid, source: MatrixSource, is_sample: IsSample) -> Matrix:
    ignored = ignored_columns(grid, source)
    columns = [column for column in range(len(grid.header)) if column not in ignored]
    unnamed = [column for column in columns if not grid.header[column]]
    empty = {column for column, cells in zip(unnamed, grid.head(unnamed), strict=True) if not any(cells)}
    columns = [column for column in columns if column not in empty]
    if len(columns) < 2:
        raise InputError(f"{grid.name} has only the column {examples(grid.header)}, so no matrix. Check `separator`.")
    ids = find_sample_column(grid, source, columns, is_sample)
    kind, key = ("features_in_rows", "feature_column") if ids is None else ("samples_in_rows", "sample_column")
    keys = [key, "ignore_columns"]
    if source.orientation == kind:
        keys.append("orientation")
    refuse_keys(source, kind, [*keys, "annotation_columns"] if ids is None else keys)
    if ids is not None:
        named = _named(grid, [column for column in columns if column != ids])
        return samples_in_rows(grid, ids, _without_bookkeeping(grid, ids, named))
    declared = declared_annotations(grid)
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


def ignored_columns(grid: CellGrid, source: MatrixSource) -> set[int]:
    grid.column_remedy = " If the column is not data, list it under `ignore_columns`."
    return {column for name in source.ignore_columns for column in grid.matches(name) or [grid.find(name)]}


def _named(grid: CellGrid, columns: list[int]) -> list[int]:
    unnamed = [column + 1 for column in columns if not grid.header[column]]
    if unnamed:
        grid.notes.append(f"{grid.name}: column(s) {examples(unnamed)} have no name and are not read.")
    return [column for column in columns if grid.header[column]]


def _without_bookkeeping(grid: CellGrid, ids: int, columns: list[int]) -> list[int]:
    """Less the numeric columns that say who a sample is, or in which row it stands."""
    others = {column for column in columns[:1] if fold(grid.header[column]) in _ROW_NUMBERS and column < ids}
    others = {column for column in others if _counts_rows(grid, column)}
    if fold(grid.header[ids]) == "iid":
        pedigree = (*_BESIDE_IID, "sex") if grid.matches("PAT") else _BESIDE_IID
        others |= {column for column in columns[:10] if fold(grid.header[column]) in pedigree}
    if grid.matches("SlideId"):
        others |= {column for column in columns[:100] if _BESIDE_SLIDE.fullmatch(grid.header[column])}
    if others:
        names = examples([grid.header[column] for column in sorted(others)], 10)
        grid.notes.append(f"{grid.name}: column(s) {names} are no measurements, so they are not features.")
    return [column for column in columns if column not in others]


def _counts_rows(grid: CellGrid, column: int) -> bool:
    cells = grid.head([column])[0]
    return cells in ([str(row + start) for row in range(len(cells))] for start in (0, 1))


def declared_annotations(grid: CellGrid) -> set[int]:
    return set(map(grid.find, getattr(grid.source, "annotation_columns", ())))


def _describing_features(grid: CellGrid, columns: list[int]) -> list[int]:
    declared = declared_annotations(grid)
    kept = [column for column in columns if column in declared or describes_features(grid.header[column])]
    if len(kept) < len(columns):
        grid.notes.append(unread_note(grid.name, len(columns) - len(kept)))
    return kept


def _name_column(grid: CellGrid, first: int, others: list[int], described: list[int]) -> int:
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


def _later_name_column(grid: CellGrid, described: list[int]) -> int:
    """The first column of text, unless that may be one person's."""
    first, *others = described
    if others and grid.header[first] and not describes_features(grid.header[first]):
        names = ", ".join(map(grid.label, described[:5]))
        raise InputError(f"{grid.name} has text in the columns {names}. Set `feature_column` to that of the names.")
    return first


def features_in_rows(
    grid: CellGrid,
    names: int,
    annotations: Sequence[int],
    samples: Sequence[int],
    ids: list[str] | None = None,
    flags: Flags | None = None,
) -> Matrix:
    """`ids` replace the header's names of the sample columns."""
    annotations = _describing_features(grid, [c for c in annotations if c != names and grid.header[c]])
    text = [names, *annotations]

    def blocks() -> Iterator[Block]:
        totals = Totals()
        for rows in grid.row_blocks([*text, *(flags.columns if flags else ())], samples):
            cells = list(map(tidy, rows.text))
            features = _feature_names(grid, rows, cells[: len(text)])
            totals.add(features, rows.numbers, rows.values)
            described = {grid.header[column]: found for column, found in zip(annotations, cells[1:], strict=False)}
            marks = zip(*(column.to_pylist() for column in cells[len(text) :]), strict=True)
            found = block(features, rows.values.T, described, list(map(flags.reason, marks)) if flags else None)
            # With no name and no value, a row is empty.
            yield found.take(np.flatnonzero(np.array(features) != "")) if "" in features else found
        number = totals.find(fewest_others=1)
        if number is not None:
            raise InputError(
                f"{grid.place(number)} holds the totals or means of the other rows. "
                "Delete it or, if it is a feature, rename it."
            )

    return Matrix(ids or [grid.header[column] for column in samples], blocks, notes=grid.notes)


def _feature_names(grid: CellGrid, rows: Rows, text: list[pa.Array]) -> list[str]:
    """cBioPortal leaves some symbols empty beside their Entrez IDs, so the first annotation stands in."""
    features = text[0].to_pylist()
    for row in pc.indices_nonzero(pc.equal(text[0], "")).to_pylist():
        features[row] = text[1][row].as_py() if len(text) > 1 else ""
        if not features[row] and not np.isnan(rows.values[row]).all():
            features[row] = f"{grid.row_word} {rows.numbers[row]}"
    return features


def value_blocks(grid: CellGrid, columns: Sequence[int]) -> Iterator[tuple[slice, np.ndarray]]:
    """Each slice of these columns, with its numbers as rows × columns."""
    pieces = (rows.values for rows in grid.row_blocks([], columns))
    return ((part, values.T) for part, values in transposed(pieces))


def batch_position(grid: CellGrid) -> int | None:
    """Where the assay's own file has the column `batch`, if it has."""
    name = getattr(grid.source, "batch", None)
    return grid.find(name) if name and grid.matches(name) else None


def batch_column(grid: CellGrid) -> list[str]:
    position = batch_position(grid)
    return [] if position is None else grid.text([position])[1][0].to_pylist()


def samples_in_rows(grid: CellGrid, ids: int, features: list[int]) -> Matrix:
    batch = batch_position(grid)
    features = [column for column in features if column != batch]
    numbers, (cells,) = grid.text([ids])
    samples = cells.to_pylist()
    if "" in samples:
        raise InputError(f"{grid.place(numbers[samples.index('')], ids)} has no sample ID. Add it, or delete the row.")
    grid.refuse_summary_row(numbers[-1], samples[-1])

    def blocks() -> Iterator[Block]:
        unread = np.zeros(len(grid.header), bool)
        unread[features] = True
        totals = Totals()
        if features:
            for columns, values in grid.column_blocks(features):
                unread[columns] = False
                names = [grid.header[column] for column in columns]
                totals.add(names, columns, values.T)
                yield block(names, values)
        total = totals.find(_FEWEST_SUMMED_COLUMNS)
        if total is not None:
            raise InputError(
                f"{grid.name}, column {grid.label(total)} holds the totals or means of the other columns. "
                "List it under `ignore_columns` or, if it is a feature, rename it."
            )
        text = [grid.header[column] for column in np.flatnonzero(unread)]
        if text:
            grid.notes.append(f"{grid.name}: column(s) {examples(text, 20)} hold no numbers, so they are not features.")

    return Matrix(samples, blocks, notes=grid.notes, batches=batch_column(grid))
