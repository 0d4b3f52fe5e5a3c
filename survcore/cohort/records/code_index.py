"""One source of records, sorted so that the rows of any code or range are one slice.

An entry is one 64-bit number: from its highest bits down, the ranks of its code, its sample and its time. So one sort
puts each code's entries together, with each sample's earliest first.
"""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pandas as pd

from survcore.cohort.records.owners import RecordOwners
from survcore.errors import InputError
from survcore.readers import limits
from survcore.readers.column import Column
from survcore.readers.dates import look_like_dates
from survcore.readers.joined import CACHED_ROWS, RecordTable
from survcore.study.records import IGNORED_IN_CODES, Records, code_range
from survcore.study.wording import examples

UNDATED = np.inf  # so that any date is earlier
_AFTER_ANY_ENDING = "\U0010ffff"
_READ_CODE = r"[A-Z][0-9A-Z]{1,3}[a-z][0-9A-Za-z.]{0,3}"
# As in E11|I63 or ["E11", "I63"]. A code's description may hold commas and spaces too, so each part must be code-like.
_CODE = r"(?:[A-Za-z]{1,2}\d|\d\d)[0-9A-Za-z.*†+-]+"
_BETWEEN_CODES = r"""[\s|;,"'\[\]{}]"""
_LIST_OF_CODES = rf"{_BETWEEN_CODES}*{_CODE}(?:{_BETWEEN_CODES}+{_CODE})*{_BETWEEN_CODES}*"
_MOST_CODES_IN_A_CELL = 500


class CodeIndex:
    """Holds only the samples' rows with one of the `wanted` codes."""

    def __init__(
        self, source: Records, table: RecordTable, owners: RecordOwners, wanted: Collection[str], dated: bool
    ) -> None:
        self._source = source
        self._table = table
        self._owners = owners
        # A column whose cells list several codes stands for as many columns.
        columns = [(name, codes) for name in source.code for codes in _each_listed(table.column(name))]
        self._code_columns = [name for name, _ in columns]
        spellings = [self._normalised(codes) for _, codes in columns]
        known = pd.Index(pd.concat(spellings).dropna().unique()).sort_values()
        self._codes: list[str] = known.tolist()
        self._lengths = known.str.len().to_numpy()
        # Each list of ranks ends with one for the cells that have no code.
        ranks = np.full(len(known) + 1, -1)
        for code in wanted:
            span = self._span(code)
            ranks[span] = span
        self._code_ranks = [ranks[known.get_indexer(spelled)] for spelled in spellings]

        usable = table.kept & owners.owned_rows
        times = [_times(table.column(name).only(usable), dated) for name in source.date]
        self._times = np.unique(np.concatenate([*times, [UNDATED]]))
        self._time_ranks = [np.searchsorted(self._times, own) for own in times]

        self._time_bits = len(self._times).bit_length()
        self._code_shift = self._time_bits + owners.size.bit_length()
        if self._code_shift + len(ranks).bit_length() > 63:
            raise InputError(f"{table.name} has too many different codes and times. Give dates without a time of day.")
        self._entries = np.concatenate(list(self._packed(usable)))
        self._entries.sort()
        self._starts = np.searchsorted(self._entries, np.arange(len(ranks)) << self._code_shift)

    def first_entries(self, code: str) -> np.ndarray:
        """For each sample with a code or a range, its earliest entry, without the code's bits."""
        span = self._span(code)
        if len(span) and span[-1] - span[0] == len(span) - 1:
            entries = self._entries[self._starts[span[0]] : self._starts[span[-1] + 1]]
        else:
            slices = (self._entries[self._starts[rank] : self._starts[rank + 1]] for rank in span)
            entries = np.concatenate([self._entries[:0], *slices])
        return self._earliest(entries & ((1 << self._code_shift) - 1))

    def first_records(self, parts: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """The samples among several codes' first entries, and the earliest time of each."""
        entries = parts[0] if len(parts) == 1 else self._earliest(np.concatenate([self._entries[:0], *parts]))
        return (entries >> self._time_bits).astype(np.int32), self._times[entries & ((1 << self._time_bits) - 1)]

    def _earliest(self, entries: np.ndarray) -> np.ndarray:
        entries.sort()
        sample = entries >> self._time_bits
        is_first = np.ones(len(entries), bool)
        is_first[1:] = sample[1:] != sample[:-1]
        return entries.compress(is_first)

    def _packed(self, usable: np.ndarray) -> Iterator[np.ndarray]:
        codes = [self._table.column(name).codes for name in self._code_columns]
        dates = [self._table.column(name).codes for name in self._source.date]
        undated = len(self._times) - 1
        for start in range(0, len(usable), CACHED_ROWS):
            rows = slice(start, start + CACHED_ROWS)
            time = self._time_ranks[0].take(dates[0][rows])
            for ranks, cells in zip(self._time_ranks[1:], dates[1:], strict=True):
                time = np.where(time == undated, ranks.take(cells[rows]), time)
            for sample in self._owners.samples_of(rows):
                rest = sample << self._time_bits | time
                for ranks, cells in zip(self._code_ranks, codes, strict=True):
                    entries = ranks.take(cells[rows]) << self._code_shift | rest
                    # A code that is not wanted and a missing sample are -1, which makes the entry negative.
                    yield entries.compress((entries >= 0) & usable[rows])

    def _normalised(self, codes: pd.Series) -> pd.Series:
        """Without their points and spaces."""
        if codes.dropna().str.fullmatch(r"\d+\.0").all():  # whole numbers, in a column that had gaps
            codes = codes.str.removesuffix(".0")
        read_codes = codes[(codes.str.len() == 5) & codes.str.fullmatch(_READ_CODE)]
        if self._source.case_sensitive is None and len(read_codes):
            raise InputError(
                f"{self._table.name} has codes such as {examples(read_codes, 2)}. If they are Read codes, in which "
                "letter case counts, set case_sensitive: true. If not, set it to false."
            )
        codes = codes.str.replace(IGNORED_IN_CODES, "", regex=True)
        return codes if self._source.case_sensitive else codes.str.upper()

    def _span(self, code: str) -> np.ndarray:
        """The ranks of the distinct codes that a listed one finds."""
        low, high, starred = code_range(code)
        if not self._source.case_sensitive:
            low = low.upper()
            high = high.upper()
        ranks = np.arange(bisect_left(self._codes, low), bisect_left(self._codes, high + _AFTER_ANY_ENDING))
        if starred or self._source.match != "exact":
            return ranks
        return ranks[np.isin(self._lengths[ranks], [len(low), len(high)])]


def _each_listed(column: Column) -> Iterator[pd.Series]:
    """The first code of each distinct cell, then the second of those that list several, and so on."""
    cells = column.each_value().text()
    is_list = cells.str.contains(_BETWEEN_CODES) & cells.str.fullmatch(_LIST_OF_CODES)
    if not is_list.any():
        yield cells
        return
    listed = cells[is_list].str.findall(_CODE).explode().astype(cells.dtype)
    places = listed.groupby(level=0).cumcount()
    limits.enforce(column.name, "codes in a cell", places.max() + 1, _MOST_CODES_IN_A_CELL, "Give each code a row.")
    for place, codes in listed.groupby(places.to_numpy()):
        own = codes.reindex(cells.index)
        yield own.where(is_list, cells) if place == 0 else own


def _times(column: Column, dated: bool) -> np.ndarray:
    """Of each distinct cell, as it is recorded. A date is in microseconds since 1970."""
    distinct = column.each_value()
    if dated:
        moments = distinct.dates().to_numpy("datetime64[us]")
        return np.where(np.isnat(moments), UNDATED, moments.astype(np.int64))
    if not distinct.is_numeric() and look_like_dates(distinct.text()):
        raise InputError(f"{column.name!r} holds dates. Set the endpoint's origin_date to the column of time zero.")
    return distinct.numbers().fillna(UNDATED).to_numpy()
