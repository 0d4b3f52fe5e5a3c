"""MaxQuant's proteinGroups.txt, which has a column for each sample and kind of intensity."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from survcore.errors import InputError
from survcore.readers.cells import fold
from survcore.readers.grid import CellGrid
from survcore.readers.layouts.wide import Flags, declared_annotations, features_in_rows, ignored_columns
from survcore.readers.matrix import Block, IsSample, Matrix
from survcore.readers.unused_keys import refuse_keys
from survcore.study.sources import MatrixSource
from survcore.study.wording import examples

_IDS = "Protein IDs"
_MEASURES = ("LFQ intensity", "Reporter intensity corrected", "Intensity", "iBAQ", "Top3")  # by preference
_ANNOTATIONS = ("Protein IDs", "Majority protein IDs", "Protein names", "Gene names", "Fasta headers")
_DECOY = "A decoy of the database search"
_CONTAMINANT = "A potential contaminant"
_FLAGS = {
    "Reverse": _DECOY,
    "Decoy": _DECOY,
    "Potential contaminant": _CONTAMINANT,
    "Contaminant": _CONTAMINANT,
    "Only identified by site": "Identified only by a modified site",
}
_MARKS = ("+", "'+", "true", "yes", "1")  # MaxQuant writes a plus, which a spreadsheet may guard
_PREFIXES = {"REV__": _DECOY, "CON__": _CONTAMINANT}
_KEYS = ("measure", "feature_column", "ignore_columns", "annotation_columns", "orientation")


def read(grid: CellGrid, source: MatrixSource, is_sample: IsSample) -> Matrix | None:
    if not any(fold(name) in (fold(_IDS), "majority protein ids") for name in grid.header[:20]):
        return None
    ignored = ignored_columns(grid, source)
    measures = {name: _sample_columns(grid, name, ignored) for name in _MEASURES}
    measures = {name: columns for name, columns in measures.items() if columns}
    if not measures:
        return None
    choices = [name for name in measures if not source.measure or fold(name).startswith(fold(source.measure))]
    if not choices:
        raise InputError(f"{grid.name} has no measure {source.measure!r}. Set `measure` to {examples(measures)}.")
    # `id_pattern` may take the ID from the whole name of a column, and so choose the measure too.
    spellings = [(name, list(measures[name].values())) for name in choices]
    spellings += [(name, [grid.header[column] for column in measures[name]]) for name in choices]
    spellings.sort(key=lambda each: choices.index(each[0]))
    measure, ids = max(spellings, key=lambda each: sum(map(is_sample, each[1])))
    if not any(map(is_sample, ids)) and any(map(is_sample, filter(None, grid.header))):
        return None  # the samples' columns are of another kind, such as counts of peptides
    refuse_keys(source, "MaxQuant's protein groups", _KEYS)
    groups = (grid.matches(_IDS) or grid.matches("Majority protein IDs"))[0]
    names = grid.find(source.feature_column) if source.feature_column else groups
    annotations = {grid.matches(name)[0] for name in _ANNOTATIONS if grid.matches(name)} | declared_annotations(grid)
    flags = {grid.matches(name)[0]: reason for name, reason in _FLAGS.items() if grid.matches(name)}

    def reason(cells: Sequence[str]) -> str | None:
        group, *marks = cells
        marked = [why for why, mark in zip(flags.values(), marks, strict=True) if mark.lower() in _MARKS]
        prefixed = [why for prefix, why in _PREFIXES.items() if group.startswith(prefix)]
        return next(iter(marked + prefixed), None)

    columns = list(measures[measure])
    matrix = features_in_rows(grid, names, sorted(annotations - ignored), columns, ids, Flags([groups, *flags], reason))

    def blocks() -> Iterator[Block]:
        for found in matrix.blocks():
            symbols = {name: "symbol" for name in found.annotations if fold(name) == "gene names"}
            described = (
                found.annotations if "symbol" in found.annotations else found.annotations.rename(columns=symbols)
            )
            yield found._replace(values=np.where(found.values == 0, np.nan, found.values), annotations=described)

    others = f" `measure` chooses among {', '.join(measures)}." if len(measures) > 1 else ""
    matrix.notes.append(
        f"{grid.name}: values are the {measure}, and a zero is missing, as it was not quantified.{others}"
    )
    return replace(matrix, blocks=blocks)


def _sample_columns(grid: CellGrid, measure: str, ignored: set[int]) -> dict[int, str]:
    """The sample's name for each column of this measure. R has points where MaxQuant has spaces."""
    width = len(measure) + 1
    return {
        column: name[width:].strip()
        for column, name in enumerate(grid.header)
        if len(name) > width
        and name[width - 1] in " ._"
        and fold(name[:width]) == fold(measure)
        and fold(name) != "ibaq peptides"
        and column not in ignored
    }
