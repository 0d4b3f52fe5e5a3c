"""The outcome of an endpoint whose causes each have their own time and indicator."""

import numpy as np
import pandas as pd

from survcore.cohort.clock import Clock, Times, later
from survcore.cohort.samples import Mask, SampleTable
from survcore.cohort.status import CENSORED, Code, decode
from survcore.errors import Problems
from survcore.readers.cells import SPREADSHEET_ERRORS
from survcore.study.endpoints import Endpoint


def first_event(
    table: SampleTable, endpoint: Endpoint, clock: Clock, followed: Times, rows: Mask
) -> tuple[Times, pd.Series, list[str]]:
    """Time, status and notes. `followed` is the end of follow-up from the endpoint's own `time`, or NaN."""
    causes = endpoint.tie_order or endpoint.cause_names
    times = np.full((len(causes), len(table)), np.nan)
    happened, unknown = np.zeros(times.shape, bool), np.zeros(len(table), bool)
    problems = Problems()
    for i, cause in enumerate(causes):
        columns = endpoint.first_of[cause]
        with problems.collect():
            times[i] = clock.read(table, columns.time)
            if not columns.status:
                happened[i] = _has_time(table, columns.time, bool(endpoint.origin_date), rows)
        if columns.status:
            with problems.collect():
                meanings: dict[Code, str | None] = {(value,): cause for value in columns.event}
                status = decode(table, [columns.status], meanings | {(v,): CENSORED for v in columns.censored}, rows)
                happened[i] = status == cause
                unknown |= status.isna().to_numpy()
    problems.raise_if_any()

    events = np.where(happened, times, np.inf)
    first = events.min(axis=0)  # NaN if an event has no time, since it may then have been the first
    winners = happened & ~later(events, first)
    # Being free of every cause is known only until the earliest last assessment.
    assessed = np.fmin(np.fmin.reduce(np.where(happened, np.nan, times)), followed)
    has_event = happened.any(axis=0)
    after_gap = has_event & later(first, assessed) & ~unknown
    if endpoint.after_gap == "censor":
        has_event &= ~after_gap
    if not endpoint.tie_order:
        tied = rows & has_event & ~unknown & np.isfinite(first) & (winners.sum(axis=0) > 1)
        column = endpoint.first_of[causes[winners[:, tied.argmax()].argmax()]].time
        remedy = f"Say which cause wins, as in tie_order: [{', '.join(causes)}]."
        table.refuse(tied, column, "is also the time of another cause", remedy)

    notes = []
    if count := int((after_gap & rows).sum()):
        treated = "count as events" if endpoint.after_gap == "count" else "are censored where it ended"
        notes.append(f"{count} event(s) came after follow-up for another cause had ended. They {treated} (after_gap).")
    names = np.where(has_event, np.array(causes, object)[winners.argmax(axis=0)], CENSORED)
    return np.where(has_event, first, assessed), pd.Series(names, table.ids, "str").mask(unknown), notes


def _has_time(table: SampleTable, column: str, dated: bool, rows: Mask) -> Mask:
    """Without an indicator a gap means no event, which a word such as "unknown" or #REF! may not."""
    filled = (table.dates(column) if dated else table.numbers(column)).notna().to_numpy()
    remedy = "If it means that there was no event, list it under the table's key missing."
    declared = {word.lower() for source in table.settings.tables() for word in source.missing}
    written = table.text(column, set(SPREADSHEET_ERRORS) - declared).notna().to_numpy()
    table.refuse(rows & ~filled & written, column, "is not a time", remedy)
    return filled
