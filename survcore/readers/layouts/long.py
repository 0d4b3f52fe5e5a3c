"""A matrix with a row for each sample and feature. A pair without a row is missing."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Protocol

import numpy as np
import pyarrow as pa

from survcore.errors import InputError
from survcore.readers import limits
from survcore.readers.annotations import describes_features
from survcore.readers.cells import fold, is_number, tidy
from survcore.readers.grid import TEXT, CellGrid, Rows
from survcore.readers.layouts.wide import batch_position
from survcore.readers.matrix import Block, IsSample, Matrix, block
from survcore.readers.spill import Spill
from survcore.readers.unused_keys import refuse_keys
from survcore.study.expression import columns_of
from survcore.study.parser import parse
from survcore.study.sources import MatrixSource

KEYS = ("sample_column", "feature_column", "value_column")
_MOST_PLAIN_COLUMNS = 6  # with row names, and empty columns
_LEAST_ROWS_AN_ID = 1.5  # on average
_ID_NAME = re.compile(r"sample|patient|subject|participant|barcode|\b[ei]?id\b")
_VISIT_NAME = re.compile(r"visit|time|date|\b(day|week|month|year)s?\b")
_ENTRY = np.dtype([("feature", "i4"), ("sample", "i4"), ("row", "i8"), ("value", "f8")])


class RowJudge(Protocol):
    """Judges rows, whose text is the sample, the feature, and then these columns."""

    columns: list[int]

    def passes(self, rows: Rows) -> np.ndarray: ...


def read(grid: CellGrid, source: MatrixSource, is_sample: IsSample) -> Matrix | None:
    if not (source.value_column or (source.sample_column and source.feature_column)):
        return None
    refuse_keys(source, "a row for each sample and feature", KEYS)
    absent = [key for key in KEYS if not getattr(source, key)]
    if absent:
        raise InputError(f"{grid.name} has a row for each sample and feature, so it also needs `{absent[0]}`.")
    sample, feature, value = (grid.find(getattr(source, key)) for key in KEYS)
    return pivot(grid, sample, feature, value, {}, is_sample)


def read_plain(grid: CellGrid, source: MatrixSource, is_sample: IsSample) -> Matrix | None:
    """Three columns need no keys, if one holds IDs that recur, one names and one numbers."""
    if len(grid.header) > _MOST_PLAIN_COLUMNS or source.orientation or source.ignore_columns:
        return None
    columns = [column for column, name in enumerate(grid.header) if name]
    if len(columns) > 3 and source.where:
        # A column in which `where` leaves one value, such as the visit, has done its work.
        tested = [column for name in columns_of(parse(source.where)) for column in grid.matches(name)]
        settled = [column for column, cells in zip(tested, grid.head(tested), strict=True) if len(set(cells)) == 1]
        columns = [column for column in columns if column not in settled]
    if len(columns) != 3 or any(is_sample(grid.header[column]) for column in columns):
        return None
    wordy = dict(zip(columns, grid.wordy(columns), strict=True))
    names = {column: fold(grid.header[column]) for column in columns}
    ids = [column for column in columns if _ID_NAME.search(names[column]) and not describes_features(names[column])]
    candidates = [grid.find(source.sample_column)] if source.sample_column else [*ids, *columns]
    for sample in dict.fromkeys(candidates):
        # The feature is the column of text or, of two of numbers, the one that is called so.
        rest = [column for column in columns if column != sample]
        feature, value = sorted(rest, key=lambda c: (not wordy[c], not describes_features(names[c])))[:2]
        named = wordy[feature] or (describes_features(names[feature]) and not describes_features(names[value]))
        numeric = not wordy[value] or any(map(is_number, grid.head([value])[0]))
        if (
            named
            and numeric
            and not _VISIT_NAME.search(names[feature])
            and _holds_recurring_ids(grid, sample, is_sample)
        ):
            grid.notes.append(
                f"{grid.name} has a row for each sample ({grid.label(sample)}) and feature ({grid.label(feature)})."
            )
            return pivot(grid, sample, feature, value, {}, is_sample)
    return None


def _holds_recurring_ids(grid: CellGrid, column: int, is_sample: IsSample) -> bool:
    """Most rows must repeat an ID. A few repeats are a slip in a table with a row for each sample."""
    seen: set[str] = set()
    height = 0
    for rows in grid.row_blocks([column]):
        seen.update(tidy(rows.text[0].unique()).to_pylist())
        height += len(rows.numbers)
        if height >= _LEAST_ROWS_AN_ID * len(seen) or len(seen) > limits.SAMPLES:
            break
    return height >= _LEAST_ROWS_AN_ID * len(seen) and any(map(is_sample, seen - {""}))


def pivot(
    grid: CellGrid,
    sample: int,
    feature: int,
    value: int,
    annotations: Mapping[str, int],
    is_sample: IsSample,
    screen: RowJudge | None = None,
) -> Matrix:
    """An annotation is taken from its feature's first row. A row that fails the screen gives no value."""
    if len({sample, feature, value}) < 3:
        raise InputError(f"{grid.name}: `sample_column`, `feature_column` and `value_column` must differ.")
    samples = _Names(grid, sample)
    features = _Names(grid, feature)
    described: dict[str, list[str]] = {name: [] for name in annotations}
    text = [sample, feature, *(screen.columns if screen else ())]
    entries = _Entries()
    for rows in grid.row_blocks([*text, *annotations.values()], [value]):
        known = len(features.codes)
        sample_codes = samples.encode(rows.text[0], rows.numbers)
        feature_codes = features.encode(rows.text[1], rows.numbers)
        if described and len(features.codes) > known:
            # Codes are given in order of appearance.
            first_rows = np.searchsorted(np.maximum.accumulate(feature_codes), np.arange(known, len(features.codes)))
            for cells, column in zip(described.values(), rows.text[len(text) :], strict=True):
                cells += tidy(column.take(first_rows)).to_pylist()
        kept = screen.passes(rows) if screen and screen.columns else slice(None)
        entries.add(feature_codes[kept], sample_codes[kept], rows.values[kept, 0], rows.numbers[kept])

    def blocks() -> Iterator[Block]:
        names = list(features.codes)
        ids = list(samples.codes)
        for part, found in entries.by_feature(len(names), limits.per_block(len(ids))):
            values = _scatter(grid, found, part.start, names[part], ids, is_sample)
            yield block(names[part], values.T, {name: cells[part] for name, cells in described.items()})

    return Matrix(list(samples.codes), blocks, notes=grid.notes, batches=_batches(grid, sample, list(samples.codes)))


def _batches(grid: CellGrid, sample: int, samples: list[str]) -> list[str]:
    """A sample that was on several plates, as for several panels, is in the batch of their combination."""
    batch = batch_position(grid)
    if batch is None:
        return []
    found: dict[str, set[str]] = defaultdict(set)
    for rows in grid.row_blocks([sample, batch]):
        pairs = pa.table(rows.text, ["sample", "batch"]).group_by(["sample", "batch"], use_threads=False).aggregate([])
        for name, label in zip(*(tidy(cells.combine_chunks()).to_pylist() for cells in pairs.columns), strict=True):
            found[name].add(label)
    return [" + ".join(sorted(found[name] - {""})) for name in samples]


class _Names:
    """Numbers the names in one column, in order of appearance."""

    def __init__(self, grid: CellGrid, column: int) -> None:
        self.codes: dict[str, int] = {}
        self._grid = grid
        self._column = column
        # The spellings of the last block mostly recur, and then need no Python step.
        self._recent = pa.array([], TEXT)
        self._recent_codes = np.zeros(0, np.int32)

    def encode(self, cells: pa.Array, row_numbers: np.ndarray) -> np.ndarray:
        coded = pa.chunked_array([self._recent, cells.fill_null("")]).dictionary_encode().chunks[-1]
        indices = coded.indices.to_numpy()
        names = tidy(coded.dictionary[len(self._recent) :]).to_pylist()
        if "" in names:
            number = row_numbers[np.argmax(indices == len(self._recent) + names.index(""))]
            raise InputError(f"{self._grid.place(number, self._column)} is empty. Fill it in, or delete the row.")
        added = np.array([self.codes.setdefault(name, len(self.codes)) for name in names], np.int32)
        what = f"names in column {self._grid.label(self._column)}"
        limits.enforce(self._grid.name, what, len(self.codes), limits.SAMPLES, "Split the file.")
        codes = np.concatenate([self._recent_codes, added])
        remembered = slice(None) if len(codes) <= 2 * len(cells) else slice(0)
        self._recent = coded.dictionary[remembered]
        self._recent_codes = codes[remembered]
        return codes[indices]


class _Entries:
    """The rows read so far, stored a piece at a time in order of feature."""

    def __init__(self) -> None:
        self._spill = Spill()
        self._pieces: list[tuple[int, int]] = []  # where each was stored, and its length

    def add(self, features: np.ndarray, samples: np.ndarray, values: np.ndarray, row_numbers: np.ndarray) -> None:
        if not len(features):
            return
        entries = np.empty(len(features), _ENTRY)
        entries["feature"] = features
        entries["sample"] = samples
        entries["value"] = values
        entries["row"] = row_numbers
        if (features[1:] < features[:-1]).any():
            # NumPy sorts 16-bit numbers in linear time.
            keys = features.astype(np.uint16) if features.max() < 2**16 else features
            entries = entries.take(np.argsort(keys, kind="stable"))
        self._pieces.append((self._spill.append(entries), len(entries)))

    def by_feature(self, count: int, step: int) -> Iterator[tuple[slice, list[np.ndarray]]]:
        """Each slice of features, with its entries."""
        firsts = np.arange(0, count + step, step)
        bounds = {
            start: np.searchsorted(self._spill.read(start, _ENTRY, 0, length)["feature"], firsts)
            for start, length in self._pieces
        }
        for number, first in enumerate(firsts[:-1]):
            spans = [(start, *ends[number : number + 2]) for start, ends in bounds.items()]
            found = [self._spill.read(start, _ENTRY, begin, end) for start, begin, end in spans if end > begin]
            yield slice(first, first + step), found


def _scatter(
    grid: CellGrid, found: list[np.ndarray], first: int, features: list[str], samples: list[str], is_sample: IsSample
) -> np.ndarray:
    """Features × samples, from the entries of the features that are numbered from `first`. A repeat is refused."""
    values = np.full((len(features), len(samples)), np.nan)
    filled = np.zeros(values.size, bool)
    places = [(entries["feature"].astype(int) - first) * len(samples) + entries["sample"] for entries in found]
    for entries, cells in zip(found, places, strict=True):
        values.ravel()[cells] = entries["value"]
        filled[cells] = True
    if np.count_nonzero(filled) == sum(map(len, found)):
        return values
    cells = np.concatenate(places)
    for cell in np.flatnonzero(np.bincount(cells) > 1):
        feature, sample = divmod(cell, len(samples))
        if is_sample(samples[sample]):
            earlier, later = np.concatenate([entries["row"] for entries in found])[cells == cell][:2]
            raise InputError(
                f"{grid.place(later)} repeats sample {samples[sample]!r} and feature {features[feature]!r} of "
                f"{grid.row_word} {earlier}. Keep one row, or choose a `feature_column` that tells them apart."
            )
        values[feature, sample] = np.nan  # a control that is run on every plate has no one value
    return values
