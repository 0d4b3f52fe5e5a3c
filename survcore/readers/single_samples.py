"""Files of one sample each, as STAR, HTSeq, Salmon, kallisto, RSEM, featureCounts and the GDC write them."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa

from survcore.errors import InputError
from survcore.readers.annotations import NUMERIC_ANNOTATIONS, describes_features
from survcore.readers.cells import MISSING, fold, is_number
from survcore.readers.filtered import rows_in_use
from survcore.readers.formats import format_of
from survcore.readers.formats.text import TextGrid
from survcore.readers.grid import CellGrid
from survcore.readers.layouts.wide import features_in_rows, ignored_columns
from survcore.readers.matrix import Block, IsSample, Matrix
from survcore.readers.paths import label_of
from survcore.readers.records import RecordGrid
from survcore.readers.sample_join import Join, joined_blocks
from survcore.readers.summary_rows import UNASSIGNED
from survcore.readers.unused_keys import refuse_keys
from survcore.study.sources import MatrixSource
from survcore.study.wording import examples

# The reads counted by the GDC's STAR, Salmon, kallisto, RSEM, and the GDC's miRNA pipeline.
_COUNTS = ("unstranded", "NumReads", "est_counts", "expected_count", "read_count")
_STAR_COLUMNS = ["gene_id", "unstranded", "stranded_first", "stranded_second"]
_KEYS = ("feature_column", "value_column", "ignore_columns", "annotation_columns")


def read_single_samples(source: MatrixSource, files: Sequence[Path], names: list[str], is_sample: IsSample) -> Matrix:
    """The file of a sample that is not in the study is not read."""
    refuse_keys(source, "files of one sample each", _KEYS)
    label = label_of(source)
    wanted = [(column, files[column]) for column, name in enumerate(names) if is_sample(name)]
    first_column, first_path = wanted[0]
    first = _File(source, first_path, names[first_column])
    notes = [f"Each of {label} is one sample.{first.choice}"]

    top = os.path.commonpath([path.parent for path in files])

    def blocks() -> Iterator[Block]:
        join = Join(len(files))
        for column, path in wanted:
            place = path.relative_to(top).as_posix()
            values = first.values_in(path) if path != first_path else None
            if values is not None:
                join.add_like_first(place, column, values)
                continue
            try:
                file = first if path == first_path else _File(source, path, names[column])
                first.refuse_other_measure(file)
                join.add(place, slice(column, column + 1), file.blocks())
            except InputError as error:
                raise InputError(str(error).replace(path.name, place)) from None
        yield from joined_blocks(join, label, source.differing_features, notes)

    return Matrix(names, blocks, notes=notes)


class _File:
    def __init__(self, source: MatrixSource, path: Path, sample: str) -> None:
        self._source = source
        grid = format_of(source.for_file(path)).grid()
        self._headed = source.header_line is not None or not _starts_with_data(grid, sample)
        if isinstance(grid, RecordGrid) and not self._headed:
            grid.set_header(_usual_names(grid.header), grid.header_number)
        grid = rows_in_use(grid)
        self._grid = grid
        ignored = ignored_columns(grid, source)
        named = [column for column, name in enumerate(grid.names()) if name and column not in ignored]
        if len(named) < 2:
            raise InputError(f"{grid.name} has only the column {examples(grid.header)}. Check `separator`.")
        self._names = grid.find(source.feature_column) if source.feature_column else named[0]
        others = [column for column in named if column != self._names]
        declared = set(map(grid.find, source.annotation_columns))
        self._annotations = [
            column
            for column, wordy in zip(others, grid.wordy(others), strict=True)
            if wordy or column in declared or fold(grid.header[column]) in NUMERIC_ANNOTATIONS
        ]
        self._numeric = [column for column in others if column not in self._annotations]
        self._value = self._value_column(others)
        self.choice = ""
        if len(self._numeric) > 1:
            name = grid.header[self._value]
            shown = name if name in (*_COUNTS, *_STAR_COLUMNS) else repr(name)  # shared notes hide what is quoted
            self.choice = f" The values are the column {shown}; `value_column` chooses another."
        self._feature_count = 0
        self._whole_numbers = True
        self._whole_reads = False  # whether this is STAR's or HTSeq's own output
        self._features: pa.ChunkedArray | None = None

    def _value_column(self, others: list[int]) -> int:
        grid = self._grid
        if self._source.value_column:
            return grid.find(self._source.value_column)
        usual = [found[0] for found in map(grid.matches, _COUNTS) if found and found[0] in others]
        if usual or len(self._numeric) == 1 or len(others) == 1:
            return (usual or self._numeric or others)[0]
        raise InputError(
            f"{grid.name} is taken for one sample, by its name, and has {len(self._numeric)} columns of numbers. "
            f"Set `value_column` to one of {examples(map(grid.header.__getitem__, self._numeric or others), 12)} or, "
            "if the file holds several samples, set `orientation`."
        )

    def _measure(self) -> str | None:
        """The name of the values' column, unless that is the only one, which may be named for the sample."""
        return fold(self._grid.header[self._value]) if len(self._numeric) > 1 else None

    def refuse_other_measure(self, other: "_File") -> None:
        if self._measure() and other._measure() and self._measure() != other._measure():
            raise InputError(
                f"{other._grid.name} has its values in {other._grid.label(other._value)}, and {self._grid.name} in "
                f"{self._grid.label(self._value)}. Use files from one tool."
            )

    def blocks(self) -> Iterator[Block]:
        annotations = [column for column in self._annotations if column != self._value]
        counted = self._measure() in (None, *map(fold, _STAR_COLUMNS))
        fraction = None
        self._feature_count = 0
        for found in features_in_rows(self._grid, self._names, annotations, [self._value]).blocks():
            self._feature_count += len(found.features)
            self._whole_reads |= counted and any(map(UNASSIGNED.fullmatch, found.features[:10] + found.features[-10:]))
            fractions = found.values[found.values % 1 > 0]
            if fractions.size:
                fraction = fractions[0]
            yield found
        if self._whole_reads and fraction and not self._source.decimal:
            raise InputError(
                f"{self._grid.name} counts reads, but holds {fraction:g}. If its points group thousands, set `decimal` "
                'to ",". If the counts were scaled, set it to ".".'
            )

    def values_in(self, path: Path) -> np.ndarray | None:
        """The values of another file, if it has this one's layout and features. That takes no Python step a row."""
        # Without a header to compare, nothing shows that the other file's first lines can be skipped too.
        if not isinstance(self._grid, TextGrid) or not (self._headed or self._grid.header_number == 1):
            return None
        if self._features is None:
            self._features = _columns(self._grid, self._names, self._value)[0]
        if len(self._features) != self._feature_count:
            return None  # a row without a name was no feature
        with suppress(InputError):  # reading the file on its own says what is wrong
            grid, header = self._grid.twin(path)
            ours = self._grid.header
            differing = {column for column, name in enumerate(header) if ours[column : column + 1] != [name]}
            may_differ = set() if self._measure() else {self._value}  # a lone column may be named for its sample
            if not self._headed or differing <= may_differ:
                counts = grid.counts(self._names, self._value) if self._whole_numbers else None
                self._whole_numbers = counts is not None  # once it fails, it is likely to fail again
                if counts is not None and counts.column(0).equals(self._features):
                    return counts.column(1).to_numpy().astype(float)
                features, values = _columns(grid, self._names, self._value)
                sound = not (self._whole_reads and (values % 1 > 0).any())
                return values if sound and features.equals(self._features) else None
        return None


def _columns(grid: CellGrid, names: int, value: int) -> tuple[pa.ChunkedArray, np.ndarray]:
    blocks = list(grid.row_blocks([names], [value]))
    if not blocks:
        raise InputError(f"{grid.name} has no rows of data.")
    return pa.chunked_array([rows.text[0] for rows in blocks]), np.concatenate([rows.values[:, 0] for rows in blocks])


def _starts_with_data(grid: CellGrid, sample: str) -> bool:
    """Whether what was taken for the header is the first feature. A header may hold a numbered sample's name."""
    first, *rest = [name for name in grid.header if name] or [""]
    if not isinstance(grid, RecordGrid) or not rest or (rest == [sample] and describes_features(first)):
        return False
    return is_number(rest[-1]) or rest[-1].lower() in MISSING


def _usual_names(row: list[str]) -> list[str]:
    """For a file without a header. HTSeq writes the counts last, and a gene's name before them if asked to."""
    filled = [cell for cell in row if cell]
    if len(filled) == len(_STAR_COLUMNS) and filled[0] == "N_unmapped":
        names = _STAR_COLUMNS
    else:
        names = ["feature_id", *(f"column {number}" for number in range(2, len(filled) + 1))]
    start = row.index(filled[0])
    if len(row) - start == 3 and not is_number(row[start + 1]):
        names = ["feature_id", "gene_name", "column 3"]
    return [""] * start + names + [""] * (len(row) - start - len(names))
