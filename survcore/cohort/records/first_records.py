"""Each sample's first record of many lists of codes, from one reading of each source."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from survcore.arrays import Mask
from survcore.cohort.clinical.samples import SampleTable
from survcore.cohort.records.code_index import UNDATED, CodeIndex
from survcore.cohort.records.owners import RecordOwners
from survcore.errors import InputError, Problems
from survcore.readers.frame import FrameTable
from survcore.readers.joined import RecordTable
from survcore.study.endpoints import Endpoint
from survcore.study.records import CodeSearch, Records

_MICROSECONDS_A_DAY = 86_400e6


@dataclass(frozen=True)
class FirstRecords:
    """Sparse: the arrays have an entry for each sample with a match."""

    sample: np.ndarray  # its position in the table of samples
    time: np.ndarray  # of its earliest match as recorded, or UNDATED. A date is in microseconds since 1970.
    people: list[tuple[str, str, int]]  # each source and code, with the number of samples that it found
    notes: list[str]

    def repeated(self, rows: np.ndarray) -> "FirstRecords":
        """For a table whose rows are these positions in the table of samples."""
        entry = pd.Index(self.sample).get_indexer(rows)
        return FirstRecords(np.flatnonzero(entry >= 0), self.time[entry[entry >= 0]], self.people, self.notes)


def by_set(table: SampleTable, found: "Found | None", column: str) -> "tuple[SampleTable, Found | None]":
    """The samples and their records, with a row for each person and matched set."""
    finer = table.by_set(column)
    rows = table.ids.get_indexer(finer.people)
    return finer, found and {search: first.repeated(rows) for search, first in found.items()}


Found = Mapping[CodeSearch, FirstRecords]


def find_records(sources: Mapping[str, Records], table: SampleTable, searches: Iterable[CodeSearch]) -> Found:
    found: dict[CodeSearch, FirstRecords] = {}
    searches = list(dict.fromkeys(searches))
    problems = Problems()
    for name in sorted({name for search in searches for name, _ in search.codes}):
        with problems.collect(f"records.{name}"):
            own = [search for search in searches if name in dict(search.codes)]
            for search, first in _in_source(name, sources[name], table, own):
                found[search] = _earlier(found[search], first) if search in found else first
    problems.raise_if_any()
    return found


def _in_source(
    name: str, source: Records, table: SampleTable, searches: Sequence[CodeSearch]
) -> Iterator[tuple[CodeSearch, FirstRecords]]:
    records = RecordTable(source)
    owners = RecordOwners(table, records, source.id)
    for dated in sorted({search.dated for search in searches}):
        lists = {search: dict(search.codes)[name] for search in searches if search.dated == dated}
        index = CodeIndex(source, records, owners, set().union(*lists.values()), dated)
        for search, codes in lists.items():
            entries = [index.first_entries(code) for code in codes]
            people = [(name, code, len(own)) for code, own in zip(codes, entries, strict=True)]
            yield search, FirstRecords(*index.first_records(entries), people, records.notes)


def _earlier(first: FirstRecords, second: FirstRecords) -> FirstRecords:
    """Each sample's earlier record, of those in two sources."""
    sample = np.concatenate([first.sample, second.sample])
    order = np.argsort(sample, kind="stable")
    starts = np.flatnonzero(np.diff(sample[order], prepend=-1))
    time = np.concatenate([first.time, second.time])[order]
    earliest = np.minimum.reduceat(time, starts) if len(time) else time
    return FirstRecords(sample[order[starts]], earliest, first.people + second.people, first.notes + second.notes)


def on_plain_days(table: SampleTable, endpoint: Endpoint, found: Found) -> Found:
    """The endpoint's first records. One on the day of a plain date, such as the death's, loses its time of day.

    It then ties with that date, instead of coming after it.
    """
    firsts = {search: found[search] for search in endpoint.searches.values()}
    timed = [search for search, first in firsts.items() if search.dated and (_days(first.time) != first.time).any()]
    if not timed:
        return firsts
    others = [pd.Series(first.time, first.sample).reindex(range(len(table))).to_numpy() for first in firsts.values()]
    for column in filter(None, (endpoint.origin_date, endpoint.entry, *endpoint.time_columns)):
        with suppress(InputError):  # it is a record's, or holds durations, or its fault is reported later
            others.append(table.dates(column).to_numpy("datetime64[us]").astype(np.int64))
    if endpoint.end_date:
        others.append(np.full(len(table), np.datetime64(endpoint.end_date, "us").astype(np.int64)))
    for search in timed:
        first = firsts[search]
        days = _days(first.time)
        meets = np.any([dates[first.sample] == days for dates in others], axis=0)
        firsts[search] = replace(first, time=np.where(meets, days, first.time))
    return firsts


def _days(microseconds: np.ndarray) -> np.ndarray:
    return np.floor(microseconds / _MICROSECONDS_A_DAY) * _MICROSECONDS_A_DAY


class RecordColumn(FrameTable):
    """The time of the first record, as a column of the samples."""

    def __init__(self, name: str, search: CodeSearch, found: FirstRecords, size: int) -> None:
        self.has_match: Mask = np.zeros(size, bool)
        self.has_match[found.sample] = True
        known = found.time != UNDATED
        times = np.full(size, None, "datetime64[us]" if search.dated else float)
        times[found.sample[known]] = found.time[known].astype(np.int64) if search.dated else found.time[known]
        sources = " or ".join(f"records.{source}" for source, _ in search.codes)
        super().__init__(pd.DataFrame({name: times}, copy=False), sources)
