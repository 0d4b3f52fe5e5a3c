"""Broad Firehose, where a second header row says what each of a sample's columns measures."""

from survcore.errors import InputError
from survcore.readers.annotations import NUMERIC_ANNOTATIONS
from survcore.readers.cells import MISSING_QUANTITY, fold, is_number
from survcore.readers.grid import CellGrid
from survcore.readers.layouts.wide import features_in_rows
from survcore.readers.matrix import IsSample, Matrix
from survcore.readers.records import RecordGrid
from survcore.readers.unused_keys import refuse_keys
from survcore.study.sources import MatrixSource
from survcore.study.wording import examples


def read(grid: CellGrid, source: MatrixSource, is_sample: IsSample) -> Matrix | None:
    if not isinstance(grid, RecordGrid) or fold(grid.header[0]) not in ("hybridization ref", "sample ref"):
        return None
    below = [cells[0].lower() for cells in grid.head(range(1, min(len(grid.header), 50)))]
    if any(map(is_number, below)) or set(below) <= {*MISSING_QUANTITY, *map(str.lower, source.missing)}:
        return None  # the second row was deleted, which leaves a plain matrix
    refuse_keys(source, "a Firehose matrix", ["measure"])
    (measures,) = grid.skip(1)
    columns: dict[str, list[int]] = {}
    for column, measure in enumerate(measures[1:], 1):
        columns.setdefault(measure, []).append(column)
    # Methylation files repeat the probe's gene and position for every sample.
    annotations = {name: found[0] for name, found in columns.items() if fold(name) in NUMERIC_ANNOTATIONS}
    numeric = [name for name, found in columns.items() if name not in annotations and not grid.wordy(found).all()]
    chosen = [name for name in numeric if not source.measure or fold(name) == fold(source.measure)]
    if len(chosen) != 1:
        cause = f"has no numeric measure {source.measure!r}" if source.measure else "has several measures a sample"
        raise InputError(f"{grid.name} {cause}. Set `measure` to one of {examples(numeric, 10)}.")
    for name, column in annotations.items():
        grid.header[column] = name
    return features_in_rows(grid, 0, list(annotations.values()), columns[chosen[0]])
