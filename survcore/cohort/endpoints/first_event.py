"""The outcome of an endpoint whose causes each have their own time and indicator."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from survcore.arrays import Mask
from survcore.cohort.clinical.samples import SampleTable
from survcore.cohort.endpoints.clock import Clock, Times, later
from survcore.cohort.endpoints.impossible_outcomes import refuse_events_after_death
from survcore.cohort.endpoints.status import Code, decode
from survcore.cohort.quality.cautions import EVENTS_AFTER_GAP, Caution
from survcore.errors import InputError, Problems
from survcore.estimators.outcome import CENSORED
from survcore.readers.cells import SPREADSHEET_ERRORS
from survcore.study.endpoints import Endpoint
from survcore.study.wording import examples
from survcore.text import STR

LARGEST_SHARE_AFTER_GAP = 0.05  # of the events, for them to count without failing a check
AFTER_GAP = (
    "Set after_gap: count if that was a last visit, and any event since would be known. Set after_gap: censor if the "
    "records of some cause end there, as when deaths are linked for longer than diagnoses."
)


class FirstEvent(NamedTuple):
    time: Times
    status: pd.Series
    notes: list[str]
    cautions: list[Caution]


@dataclass(frozen=True)
class EventTimes:
    """The arrays are causes x samples, with the winner of a tie first."""

    table: SampleTable
    endpoint: Endpoint
    causes: list[str]
    times: Times  # of the event or, without one, of its last assessment
    happened: Mask
    unknown: Mask
    followed: Times  # by sample, the end of follow-up from the endpoint's own `time`, or NaN
    notes: list[str]

    def when(self, cause: str) -> Times:
        """NaN if it did not happen."""
        place = self.causes.index(cause)
        return np.where(self.happened[place], self.times[place], np.nan)

    def not_before(self, earliest: Times, zero: Times) -> Self:
        """With earlier times moved up, and all counted from `zero`. Where `earliest` is NaN, nothing is known."""
        times = np.maximum(self.times, earliest) - zero
        followed = np.maximum(self.followed, earliest) - zero
        return replace(self, times=times, followed=followed, unknown=self.unknown | np.isnan(earliest))

    def first(self, among: Collection[str], rows: Mask, end: Times) -> FirstEvent:
        """The first of these causes. At `end` everyone is censored."""
        places = [place for place, cause in enumerate(self.causes) if cause in among]
        causes = [self.causes[place] for place in places]
        own = replace(self, causes=causes, times=self.times[places], happened=self.happened[places])
        return _first_event(own, np.logical_or.reduce(self.unknown[places]), rows, end)


def read_events(
    table: SampleTable, endpoint: Endpoint, clock: Clock, followed: Times, rows: Mask, recorded: Mapping[str, Mask]
) -> EventTimes:
    """`recorded` says who has a record of each cause that is found in records, even if without a date."""
    causes = endpoint.tie_order or list(endpoint.first_of)
    times = np.full((len(causes), len(table)), np.nan)
    happened = np.zeros(times.shape, bool)
    unknown = np.zeros(times.shape, bool)
    problems = Problems()
    for i, cause in enumerate(causes):
        columns = endpoint.first_of[cause]
        with problems.collect():
            times[i] = clock.read(table, endpoint.time_of(cause))
            if cause in recorded:
                happened[i] = recorded[cause]
            elif not columns.status:
                happened[i] = has_time(table, endpoint.time_of(cause), bool(endpoint.origin_date), rows)
        if columns.status:
            with problems.collect():
                meanings: dict[Code, str | None] = {(value,): cause for value in columns.event}
                status = decode(table, [columns.status], meanings | {(v,): CENSORED for v in columns.censored}, rows)
                happened[i] = status == cause
                unknown[i] = status.isna()
    problems.raise_if_any()

    by_cause = dict(zip(causes, np.where(happened, times, np.nan), strict=True))
    notes = refuse_events_after_death(table, endpoint, by_cause, rows)
    return EventTimes(table, endpoint, causes, times, happened, unknown, followed, notes)


def _first_event(seen: EventTimes, unknown: Mask, rows: Mask, end: Times) -> FirstEvent:
    table = seen.table
    endpoint = seen.endpoint
    causes = seen.causes
    times = seen.times
    happened = seen.happened
    followed = seen.followed
    notes = list(seen.notes)
    events = np.where(happened, times, np.inf)
    first = events.min(axis=0)  # NaN if an event has no time, since it may then have been the first
    winners = happened & ~later(events, first)
    # Being free of every cause is known only until the earliest last assessment.
    assessed = np.fmin(np.fmin.reduce(np.where(happened, np.nan, times)), followed)
    has_event = happened.any(axis=0)
    winner = np.select(list(winners), range(len(causes)))
    after_gap = has_event & later(first, assessed) & ~unknown
    if not endpoint.after_gap:
        late = rows & after_gap & later(np.minimum(first, end), followed)
        _refuse_late_events(table, endpoint, np.array(causes, object)[winner], late)
    if endpoint.after_gap == "censor":
        has_event &= ~after_gap
    if not endpoint.tie_order:
        tied = rows & has_event & ~unknown & np.isfinite(first) & (winners.sum(axis=0) > 1)
        column = endpoint.time_of(causes[winner[tied.argmax()]])
        remedy = f"Say which cause wins, as in tie_order: [{', '.join(causes)}]."
        table.refuse(tied, column, "is also the time of another cause", remedy)

    cautions = []
    count = np.count_nonzero(after_gap & rows & later(end, assessed))
    if count:
        treated = "are censored there" if endpoint.after_gap == "censor" else "count as events"
        message = f"{count:,} event(s) came after the end of follow-up for some cause. They {treated}"
        if not endpoint.after_gap and count > LARGEST_SHARE_AFTER_GAP * np.count_nonzero(has_event & rows):
            cautions.append(Caution(EVENTS_AFTER_GAP, f"{message}, which may overstate every rate. {AFTER_GAP}"))
        else:
            notes.append(f"{message} (after_gap).")
    statuses = [*causes, CENSORED, None]
    codes = np.select([unknown, has_event], [statuses.index(None), winner], default=len(causes))
    status = pd.Series(pa.array(statuses, pa.large_string()).take(codes), table.ids, STR)
    return FirstEvent(np.where(has_event, first, assessed), status, notes, cautions)


def _refuse_late_events(table: SampleTable, endpoint: Endpoint, cause: np.ndarray, late: Mask) -> None:
    """Counting them follows those who had an event for longer than those who had none."""
    if late.any():
        row = int(late.argmax())
        counts = ", ".join(f"{n:,} {name}" for name, n in pd.Series(cause[late]).value_counts().items())
        raise InputError(
            f"{late.sum():,} event(s) ({counts}) come after follow-up ended, by {examples(endpoint.time)}. "
            f"The first is in {table.place(row, endpoint.time_of(cause[row]))}. {AFTER_GAP}"
        )


def has_time(table: SampleTable, column: str, dated: bool, rows: Mask) -> Mask:
    """Who has a time. Without an indicator a gap means no event, so a word such as "unknown" or #REF! is refused."""
    filled = (table.dates(column) if dated else table.numbers(column)).notna().to_numpy()
    remedy = "If it means that there was no event, list it under the table's key missing."
    declared = {word.lower() for source in table.settings.tables() for word in source.missing}
    written = table.text(column, set(SPREADSHEET_ERRORS) - declared).notna().to_numpy()
    table.refuse(rows & ~filled & written, column, "is not a time", remedy)
    return filled
