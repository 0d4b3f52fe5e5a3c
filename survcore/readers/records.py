"""A grid over rows of text, from a delimited file or a sheet.

A row travels as one string, and a block of rows is split into one flat array. So the cost of a cell is the same
in a file of five columns and in one of a million.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import compress, islice, repeat

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from survcore.errors import InputError
from survcore.readers import limits
from survcore.readers.batches import Batch, regrouped, unbatched
from survcore.readers.cells import is_number, tidy
from survcore.readers.grid import HEAD_ROWS, TEXT, Grid, Rows
from survcore.readers.header import JUDGED_COLUMNS, find_header
from survcore.readers.spill import transposed
from survcore.study.sources import Source

JOINT = "\0"  # between the cells of a record; text never holds it
_BLANK = JOINT + " \t\xa0"


class RecordGrid(Grid):
    def __init__(
        self,
        source: Source,
        records: Callable[[], Iterator[Batch]],
        name: str | None = None,
        header_line: int | None = None,
    ) -> None:
        super().__init__(source, [], name)
        self._records = records
        numbers, top = next(regrouped(self._filled(), 1000 + HEAD_ROWS), (np.zeros(0, int), []))
        if not top:
            raise InputError(f"{self.name} is empty.")
        position = self._header_position(numbers.tolist(), top, header_line or source.header_line)
        self.header_number = self._last_skipped = int(numbers[position])
        self._header_fields = top[position].count(JOINT) + 1
        self.header = self._names(top[position], top[position + 1 :])
        self.hint = f" If {self.row_word} {self._last_skipped} is not the header, set `header_line`."

    def _filled(self) -> Iterator[Batch]:
        empty = 0
        for numbers, records in self._records():
            if not all(map(str.strip, records, repeat(_BLANK))):
                filled = [bool(record.strip(_BLANK)) for record in records]
                numbers, records, empty = numbers[filled], list(compress(records, filled)), empty + filled.count(False)
                limits.enforce(self.name, "empty rows", empty, limits.EMPTY_ROWS, "Delete them.")
            yield numbers, records

    def _header_position(self, numbers: list[int], top: list[str], line: int | None) -> int:
        if line is None:
            rows = [record.split(JOINT, JUDGED_COLUMNS)[:JUDGED_COLUMNS] for record in top]
            return find_header([[cell.strip() for cell in row] for row in rows])
        if line not in numbers:
            raise InputError(f"{self.place(line)} is empty, so it cannot be the `header_line`.")
        return numbers.index(line)

    def _names(self, record: str, below: list[str]) -> list[str]:
        place = self.place(self._last_skipped)
        if not below:
            raise InputError(f"{place} is taken for the header, and no rows of data follow it.")
        limits.enforce(place, "columns", record.count(JOINT) + 1, limits.COLUMNS, "Put the features in rows.")
        names = tidy(pa.array(record.split(JOINT), TEXT)).to_pylist()
        names[0] = names[0].lstrip("# ") or names[0]
        named, extents = _extent(record), [_extent(row) for row in below]
        if max(extents) == named + 1:
            if all(row.count(JOINT) == len(names) for row in below) and len(names) == named:
                return ["", *names]  # R writes no header over its row names
            if min(extents) > named:
                raise InputError(
                    f"{place}: column {named + 1} is full of values but has no name. Name it or, if the header "
                    "stands one cell too far left, as after opening a table from R in a spreadsheet, move it right."
                )
        return names[: max(named, *extents)]

    def skip(self, count: int) -> list[list[str]]:
        """Take rows of annotation from under the header."""
        rows = list(islice(unbatched(self._rows()), count))
        self._last_skipped = rows[-1][0] if rows else self._last_skipped
        self.__dict__.pop("_head", None)
        return [[cell.strip() for cell in record.split(JOINT)] for _, record in rows]

    def _rows(self) -> Iterator[Batch]:
        joints, found = len(self.header) - 1, False
        for numbers, records in self._filled():
            start = int(np.searchsorted(numbers, self._last_skipped, "right"))
            numbers, records = numbers[start:], records[start:]
            if set(map(str.count, records, repeat(JOINT))) != {joints}:
                records = list(map(self._trimmed, numbers.tolist(), records))
            found |= bool(records)
            yield numbers, records
        if not found:
            raise InputError(f"{self.name} has no rows of data.")

    def _trimmed(self, number: int, record: str) -> str:
        width, fields = len(self.header), record.count(JOINT) + 1
        if fields < width and not any(self.header[fields:]):
            return record + JOINT * (width - fields)
        # A margin may hold notes, but a row that is also longer than the header was pushed into it.
        pushed = fields > max(width, self._header_fields) and not any(self.header[_extent(record) - 1 :])
        if fields < width or _extent(record) > width or pushed:
            raise InputError(
                f"{self.place(number)} has {fields:,} field(s) where the header has {width:,}. Complete or delete "
                f"the row, or put quotes around a cell that holds the separator.{self.hint}"
            )
        return JOINT.join(record.split(JOINT, width)[:width])

    def _blocks(self) -> Iterator[tuple[np.ndarray, pa.Array]]:
        for numbers, records in regrouped(self._rows(), min(limits.per_block(len(self.header)), 100_000), at_least=1):
            yield numbers, pa.array(records, TEXT)

    def _cells(self, flat: pa.Array, columns: np.ndarray) -> pa.Array:
        """The cells of these columns, row after row."""
        return flat.take((np.arange(0, len(flat), len(self.header))[:, None] + columns).ravel())

    @cached_property
    def _head(self) -> pa.Array:
        _, records = next(regrouped(self._rows(), HEAD_ROWS))
        return pc.split_pattern(pa.array(records, TEXT), JOINT).flatten()

    def head(self, columns: Sequence[int]) -> list[list[str]]:
        return [tidy(self._cells(self._head, np.array([column]))).to_pylist() for column in columns]

    def wordy(self, columns: Sequence[int]) -> np.ndarray:
        if not len(columns):
            return np.zeros(0, bool)
        words = self.words(self._cells(self._head, np.asarray(columns)))
        return np.bincount(words % len(columns), minlength=len(columns)) > 0

    def row_blocks(self, text: Sequence[int], values: Sequence[int] = ()) -> Iterator[Rows]:
        parser, columns = self.parser(), np.asarray(values, int)
        splits = max([*text, *values]) + 1
        for numbers, records in self._blocks():
            rows = pc.split_pattern(records, JOINT, max_splits=splits)
            flat, starts = rows.flatten(), rows.offsets.to_numpy()[:-1].astype(int)
            cells = flat.take((starts[:, None] + columns).ravel())
            parsed, unread = parser.parse(cells)
            if len(unread):
                row, column = divmod(unread[0], len(columns))
                raise self.unreadable(numbers[row], columns[column], cells[unread[0]].as_py(), len(unread) - 1)
            labels = [flat.take(starts + column) for column in text]
            yield Rows(numbers, labels, parsed.reshape(len(numbers), len(columns)))

    def column_blocks(self, columns: Sequence[int]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        positions = np.asarray(columns, int)
        words: dict[int, tuple[int, str]] = {}  # for each column, the row and text of its first word
        for part, values in transposed(self._numeric_rows(positions, words)):
            kept = np.array([column not in words for column in positions[part].tolist()])
            yield positions[part][kept], (values if kept.all() else values[kept]).T

    def _numeric_rows(self, columns: np.ndarray, words: dict[int, tuple[int, str]]) -> Iterator[np.ndarray]:
        # Columns of text are parsed apart, to keep the others on the fast path.
        wordy = self.wordy(columns.tolist())
        groups = [(np.flatnonzero(chosen), self.parser()) for chosen in (~wordy, wordy) if chosen.any()]
        numeric = np.zeros(len(self.header), bool)
        for numbers, records in self._blocks():
            flat = pc.split_pattern(records, JOINT).flatten()
            values = np.empty((len(numbers), len(columns)))
            for group, parser in groups:
                cells = self._cells(flat, columns[group])
                parsed, unread = parser.parse(cells)
                values[:, group if len(groups) > 1 else slice(None)] = parsed.reshape(len(numbers), -1)
                for cell in unread[np.unique(unread % len(group), return_index=True)[1]].tolist():
                    row, column = divmod(cell, len(group))
                    words.setdefault(int(columns[group[column]]), (numbers[row], cells[cell].as_py()))
            numeric[columns] |= ~np.isnan(values).all(axis=0)
            strays = [column for column, (_, word) in words.items() if numeric[column] or is_number(word)]
            if strays:
                number, word = words[strays[0]]
                raise self.unreadable(number, strays[0], word, len(strays) - 1)
            yield values


def _extent(record: str) -> int:
    """How many cells there are, up to the last that is filled."""
    return record.rstrip(_BLANK).count(JOINT) + 1
