"""First guesses, from the user's files alone, at how they fit together. They never decide what is analysed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from survcore.cohort.clinical.id_matching import r_name
from survcore.cohort.init.row_guesses import PERSON_NAME
from survcore.errors import InputError
from survcore.readers import IsSample, Table, open_matrix
from survcore.study.sources import MatrixSource

_ID_NAME = re.compile(r"sample|patient|subject|participant|barcode|(^|[^a-z])e?id([^a-z]|$)", re.IGNORECASE)
_STATUS_NAME = re.compile(r"status|event|dead|death|died|censor|cnsr|outcome|cause|^(os|dss|pf[is]|df[is]|rfs)$", re.I)
_TIME_NAME = re.compile(r"time|days|months|years|weeks|follow|surv|^fu|^aval$", re.IGNORECASE)
_LAST_SEEN_NAME = re.compile(r"follow|contact|alive|seen|visit|censor|^fu", re.IGNORECASE)
_DEATH_NAME = re.compile(r"death|dead|died|vital", re.IGNORECASE)
_END_NAME = re.compile(r"(?<![a-z])end|censor|last|link|follow", re.IGNORECASE)
_ORIGIN_NAME = re.compile(
    r"recruit|enrol|baseline|assess|attend|index|random|diagnos|(?<![a-z])dx|entry|start", re.IGNORECASE
)
_BEFORE_FOLLOW_UP = re.compile(r"birth|to.(initial.)?(pathologic.)?diagnosis|(^|[^a-z])age", re.IGNORECASE)
_ENTRY_NAME = re.compile(r"entry|^t?_?start", re.IGNORECASE)
_AGE_NAME = re.compile(r"(^|[^a-z])age", re.IGNORECASE)
_VISIT_NAMES = [re.compile(name, re.IGNORECASE) for name in ("^time$", "time|day|week|month|year|date", "visit|^age")]
_MARKER_NAME = re.compile(r"marker|test|analyte|variable|parameter|lab|name|item", re.IGNORECASE)
_VALUE_NAME = re.compile(r"(.*[\W_])?(value|result)(num)?", re.IGNORECASE)
_NO_CAUSE = re.compile(r"censor|alive|living|lost|unknown|withdr|^(none|no|not)([^a-z]|$)|free", re.IGNORECASE)
MOST_ID_CANDIDATES = 50  # only this many of a table's first columns are searched for IDs
MOST_STATUS_VALUES = 12
MOST_LONG_COLUMNS = 30
LEAST_FILLED = 0.9  # of the fullest status column
LEAST_SHARE = 0.02  # of the samples, for a status value to need its own time column
_PROFILED_LINE = "    profiled:  # TODO: who was sequenced: all, or a file of IDs"
_PANELS_LINE = "    # panels: genes.txt  # the genes that were sequenced, unless all were in every sample"


@dataclass(frozen=True)
class IdMatch:
    """How an assay's sample names meet a column of IDs."""

    matched: int = 0
    pattern: str | None = None
    problem: str = ""
    keys: tuple[str, ...] = ()  # further lines for the assay


@dataclass(frozen=True)
class VisitColumns:
    """The columns of a table with several rows for each sample."""

    id: str
    time: str | None
    matched: int
    long: tuple[str, str] | None


def id_columns(table: Table) -> list[str]:
    """The columns that could hold IDs, the likeliest first. One that is named for a person may repeat."""
    ranks = {}
    for name in table.columns[:MOST_ID_CANDIDATES]:
        ids = table.ids(name)
        is_person = bool(PERSON_NAME.fullmatch(name))
        if ids.notna().all() and (ids.is_unique or (is_person and ids.nunique() > 1)):
            ranks[name] = (not is_person, not ids.is_unique, not _ID_NAME.search(name), table.is_numeric(name))
    return sorted(ranks, key=ranks.__getitem__)[:4]


def link(source: MatrixSource, ids: pd.Series) -> IdMatch:
    """Match names as they are or, where the IDs have one length, as barcodes that start with an ID."""
    known = set(ids)
    width = ids.str.len().max() if ids.str.len().nunique() == 1 else 0

    def extends_an_id(name: str) -> bool:
        return name[:width] in known and not name[width : width + 1].isalnum()

    changed_by_r = {r_name(name): name for name in known}
    tests: list[IsSample] = [lambda name: name in known or extends_an_id(name), changed_by_r.__contains__]
    problems = []
    for is_sample in tests:
        try:
            matrix = open_matrix(source, is_sample)
            break
        except InputError as error:
            problems.append(str(error))
    else:
        return IdMatch(problem=problems[0])
    names = matrix.samples
    exact = len(known.intersection(changed_by_r.get(name, name) for name in names))
    longer = len({name[:width] for name in names if extends_an_id(name)})
    keys: tuple[str, ...] = ()
    if matrix.mutation_list:
        keys = (_PANELS_LINE,) if matrix.sequenced else (_PROFILED_LINE, _PANELS_LINE)
    return IdMatch(exact, keys=keys) if exact >= longer else IdMatch(longer, f"^(.{{{width}}})", keys=keys)


def repeated(table: Table, ids: pd.Series) -> VisitColumns | None:
    """How a table would be read as markers, if it has a column of these IDs."""
    matches = {name: int(ids.isin(table.ids(name)).sum()) for name in table.columns[:MOST_ID_CANDIDATES]}
    column = max(matches, key=lambda name: (bool(matches[name] and _ID_NAME.search(name)), matches[name]))
    if not matches[column]:
        return None
    times = (name for usual in _VISIT_NAMES for name in table.columns if usual.search(name) and name != column)
    time = next(times, None)
    return VisitColumns(column, time, matches[column], long_layout(table, column, time) if time else None)


def long_layout(table: Table, sample: str, time: str) -> tuple[str, str] | None:
    """The columns of names and of values, if a table seems to have a row for each sample, time and marker."""
    others = [name for name in table.columns if name not in (table.find(sample), table.find(time))]
    if len(others) > MOST_LONG_COLUMNS:
        return None
    numeric = [name for name in others if table.is_numeric(name)]
    usual = next(filter(_VALUE_NAME.fullmatch, numeric), None)
    if not usual and len(numeric) != 1:
        return None
    visits = pd.DataFrame({"sample": table.ids(sample), "time": table.text(time)})
    repeats = visits.duplicated().mean()
    for name in sorted(set(others) - set(numeric), key=lambda name: (not _MARKER_NAME.search(name), name)):
        names = table.text(name)
        tells_apart = repeats > 0.2 and visits.assign(name=names).duplicated().mean() < repeats / 4
        if tells_apart or (usual and _MARKER_NAME.search(name) and names.nunique() > 1):
            return name, usual or numeric[0]
    return None


def entry_columns(tables: Sequence[Table], time: str) -> tuple[str | None, list[str]]:
    """The column that can only be the delayed entry of `time`, and others whose names suggest an entry."""
    table = next(table for table in tables if time in table.columns)
    named = [name for name in table.columns if name != time and _ENTRY_NAME.search(name) and table.is_numeric(name)]
    for name in named:
        try:
            fits = (table.numbers(name) > table.numbers(time)).mean() < 0.01 and (table.numbers(name) > 0).any()
        except InputError:
            continue
        # An age in years can lie below every time in days.
        if fits and (_AGE_NAME.search(time) or not _AGE_NAME.search(name)):
            return name, []
    return None, named


def evident_causes(values: Sequence[str]) -> tuple[str, list[str]] | None:
    """The value for no event and those for events, if the status is in words and one of them is "censored"."""
    causes = [value for value in values if not _NO_CAUSE.search(value)]
    rest = [value for value in values if value not in causes]
    return (rest[0], causes) if len(rest) == 1 and rest[0].lower() == "censored" else None


def join_columns(base: Table, other: Table) -> tuple[str, str] | None:
    """The other table's ID column, and the base's column that holds most of those IDs."""
    named = [name for name in base.columns[:MOST_ID_CANDIDATES] if _ID_NAME.search(name) or PERSON_NAME.fullmatch(name)]
    candidates = named or id_columns(base)
    counts = {
        (theirs, ours): base.ids(ours).isin(other.ids(theirs)).sum()
        for theirs in id_columns(other)
        for ours in candidates
    }
    return max(counts, key=counts.__getitem__) if any(counts.values()) else None


def dates_of_follow_up(names: Sequence[str]) -> tuple[str | None, str | None, str | None]:
    """Among columns of dates, the likeliest origin, end of follow-up and date of death."""
    death = next(filter(_DEATH_NAME.search, names), None)
    end = next((name for name in names if name != death and _END_NAME.search(name)), None)
    origin = next((name for name in names if name not in (death, end) and _ORIGIN_NAME.search(name)), None)
    return origin, end, death


def outcome_columns(tables: Sequence[Table]) -> tuple[list[str], dict[str, pd.Series]]:
    """Likely time columns, and likely status columns with the counts of their values; the likeliest first."""
    columns = {name: table for table in reversed(tables) for name in table.columns}
    timed = [name for name in columns if _TIME_NAME.search(name) and not name.lower().endswith("_id")]
    times = [name for name in timed if columns[name].is_numeric(name)]
    counts = {name: table.text(name).value_counts() for name, table in columns.items() if _STATUS_NAME.search(name)}
    statuses = [name for name in counts if 2 <= len(counts[name]) <= MOST_STATUS_VALUES and name not in times]

    def kinship(status: str, time: str) -> bool:
        """Whether two names start with the same word, as OS_STATUS and OS_MONTHS do."""
        return len({re.split(r"[\W_]", name.lower())[0] for name in (status, time)}) == 1

    def plain(name: str) -> bool:
        return name.lower() in ("time", "status", "event")

    def patchy(status: str) -> bool:
        """As a cause of death is, which says nothing of the living."""
        return counts[status].sum() < LEAST_FILLED * max(counts[name].sum() for name in counts if name not in times)

    def rank(time: str) -> tuple[bool, ...]:
        status = statuses[0] if statuses else ""
        of_death = _DEATH_NAME.search(status) and _DEATH_NAME.search(time)
        return not kinship(status, time), not plain(time), not of_death, bool(_BEFORE_FOLLOW_UP.search(time))

    statuses.sort(key=lambda name: (not plain(name), not any(kinship(name, time) for time in times), patchy(name)))
    return sorted(times, key=rank), {name: counts[name] for name in statuses}


def time_columns(columns: pd.DataFrame, times: list[str], status: str | None) -> list[str]:
    """The likeliest time and, if nearly all with one status lack it, the column that has theirs; the events' first.

    `columns` has the samples' values of the times and the status, from whichever table.
    """
    if not times or status is None or not {times[0], status} <= set(columns):
        return times[:1]
    filled = columns[[name for name in times if name in columns]].notna()
    values = columns[status]
    common = values.map(values.value_counts(normalize=True)) >= LEAST_SHARE
    shares = filled[common].groupby(values[common]).mean()
    lacking = shares[shares[times[0]] < 0.5]
    partners = [name for name in shares if _LAST_SEEN_NAME.search(name) or _DEATH_NAME.search(name)]
    if lacking.empty or not partners:
        return times[:1]
    best = lacking[partners].min()
    if best.max() < 0.5:
        return times[:1]
    return sorted([times[0], str(best.idxmax())], key=lambda name: bool(_LAST_SEEN_NAME.search(name)))
