"""Each sample's entry, time and status, from an endpoint as it was recorded."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from survcore.cohort.clinical.samples import Mask, SampleTable
from survcore.cohort.clinical.selection import passing
from survcore.cohort.endpoints.clock import Clock, Times, later
from survcore.cohort.endpoints.first_event import read_events
from survcore.cohort.endpoints.impossible_outcomes import refuse_impossible_times, refuse_placeholders
from survcore.cohort.endpoints.later_events import AfterEvent, Transitions, follow_path
from survcore.cohort.endpoints.onsets import read_onset
from survcore.cohort.endpoints.selective_gaps import refuse_lost_outcome
from survcore.cohort.endpoints.start_stop import StartStop
from survcore.cohort.endpoints.status import CENSORED, Code, decode
from survcore.cohort.endpoints.time_columns import date_outcomes, first_filled
from survcore.cohort.quality.cautions import Caution
from survcore.cohort.records.code_counts import causes_without_records, record_notes
from survcore.cohort.records.first_records import FirstRecords, Found, RecordColumn, on_plain_days
from survcore.errors import InputError, Problems
from survcore.study.endpoints import Endpoint

UNDATED = "Event without a time of its own, only that of a last visit"
UNFILTERED = "Missing a value that the include filter needs"
PREVALENT = "Prevalent: event at or before entry"
_DECLARED_UNKNOWN = "(unknown)"


@dataclass(frozen=True)
class FollowUp:
    frame: pd.DataFrame  # time, status and, with delayed entry, entry
    lacking: dict[str, Mask]  # the samples without a whole outcome, by reason; a sample's first is the one to report
    not_at_risk: dict[str, Mask]  # likewise, those that the endpoint is not about
    clock: Clock
    notes: list[str]
    cautions: list[Caution]
    included: Mask  # by the endpoint's own filter
    past_closing: Times  # the time of an event that came after follow-up had closed, else NaN
    intervals: StartStop | None = None
    path: pd.DataFrame | None = None  # the cohort's columns for what followed the first event

    @property
    def exits(self) -> Times:
        """When follow-up ends, which on a path is after its last stay."""
        return (self.frame["time"] if self.path is None else self.path["followed:until"]).to_numpy()

    @property
    def usable(self) -> Mask:
        return ~np.any([*self.lacking.values(), *self.not_at_risk.values()], axis=0)


def read_follow_up(
    table: SampleTable,
    endpoint: Endpoint,
    rows: Mask,
    found: Found | None = None,
    transitions: Transitions | None = None,
) -> FollowUp:
    """The endpoint for every sample. Impossible values are refused only among `rows`.

    Without what was `found` in the records, it is as if nobody had one. With `transitions`, the frame has each
    sample's first event, and a sample stays if any part of its path is seen.
    """
    if found is None:
        found = dict.fromkeys(endpoint.searches.values(), FirstRecords(np.zeros(0, int), np.zeros(0), [], []))
    try:
        included = passing(endpoint.include, table, rows)
    except InputError as error:
        raise InputError(*(f"include: {problem}" for problem in error.problems)) from None
    excluded = ~included.to_numpy(bool, na_value=True)
    rows = rows & included.to_numpy(bool, na_value=False)
    intervals = StartStop(table, endpoint, _meanings(endpoint), rows) if endpoint.interval_start else None
    table = intervals.of_people(table) if intervals else table
    table.derived.refuse_faults(endpoint.own_columns, rows)
    recorded = {}
    firsts = on_plain_days(table, endpoint, found)
    for cause, search in endpoint.searches.items():
        first = RecordColumn(endpoint.time_of(cause), search, firsts[search], len(table))
        table = table.with_columns(first)
        recorded[cause] = first.has_match

    clock = Clock(table, endpoint)
    problems = Problems()
    times = {}
    for column in endpoint.time_columns:
        with problems.collect():
            times[column] = clock.read(table, column)
    entry = clock.zero if endpoint.entry_age else None
    if endpoint.entry:
        with problems.collect():
            entry = clock.read(table, endpoint.entry)
    if intervals and later(intervals.entry, clock.zero)[rows].any():
        entry = intervals.entry
    if not problems.found:
        refuse_placeholders(table, endpoint, rows)
    end = _closing_times(table, endpoint, clock, rows)

    undated = declared_unknown = np.zeros(len(table), bool)
    cautions: list[Caution] = []
    after = path = None
    with problems.collect():
        if endpoint.first_of:
            followed = first_filled({name: times[name] for name in endpoint.time if name in times}, len(table))
            events = read_events(table, endpoint, clock, followed, rows, recorded)
            if endpoint.after:
                after = AfterEvent(events, clock, entry, end, rows)
                events = after.events
                clock = after.clock
                entry = after.entry
                end = after.end
                rows = rows & after.reached
            path = follow_path(events, transitions, rows, end) if transitions else None
            time, status, notes, cautions = path.last if path else events.first(endpoint.cause_names, rows, end)
        else:
            _refuse_unsorted_visits(table, endpoint, rows)
            status = decode(table, endpoint.status, _meanings(endpoint), rows)
            declared_unknown = (status == _DECLARED_UNKNOWN).to_numpy()
            status = status.mask(declared_unknown)
            time, undated, notes = date_outcomes(table, times, status, rows)
    problems.raise_if_any()

    # Whoever was last seen after `end` was event-free then, whenever the event came.
    undated = undated & ~later(time, end)
    begins = clock.zero.clip(0) if entry is None else entry
    first_time, first_status = (path.first.time, path.first.status) if path else (time, status)
    lacking = {
        UNFILTERED: included.isna().to_numpy(),
        **({"First event not known": after.unknown} if after else {}),
        **({"An interval without its start or stop": intervals.untimed} if intervals else {}),
        "Outcome not known": status.isna().to_numpy(),
        "Missing time": np.isnan(time),
        UNDATED: undated,
    }
    refuse_lost_outcome(table, endpoint, status, np.isnan(time) | undated, rows & ~declared_unknown)
    lacking["Missing entry time"] = np.isnan(begins)
    not_at_risk = {"Not at risk, by the endpoint's include": excluded, **(after.not_at_risk if after else {})}
    outside = np.any(list(not_at_risk.values()), axis=0)
    lacking = {reason: mask & ~outside for reason, mask in lacking.items()}
    if endpoint.exclude_prevalent:
        had_event = (first_status != CENSORED).to_numpy()
        not_at_risk[PREVALENT] = had_event & ~later(first_time, begins)
    in_use = rows & ~np.any([*lacking.values(), *not_at_risk.values()], axis=0)
    refuse_impossible_times(table, endpoint, time, begins, in_use)
    if path:
        refuse_impossible_times(table, endpoint, first_time, clock.zero, in_use)

    if (
        endpoint.entry_age
        and not after
        and (known := time + begins > 0).sum() >= 20
        and (time > 2 * begins)[known].all()
    ):
        notes.append(
            f"Every time is greater than {endpoint.entry_age}, and was added to it. If the times are ages already, "
            f"set entry: {endpoint.entry_age} instead of entry_age."
        )

    past_closing = np.where(later(time, end) & status.isin(endpoint.cause_names).to_numpy(), time, np.nan)
    time, status = _censored_at(end, time, status)
    not_at_risk["Entered after follow-up had closed"] = later(begins, time)
    if entry is not None:
        not_at_risk["Never at risk: time equals entry"] = ~later(time, entry)
    if path:
        time, status = _censored_at(end, first_time, first_status)
    if endpoint.start is not None:
        not_at_risk[f"Event or censoring by the start, {endpoint.start:g}"] = ~later(time, endpoint.start)
    if path and entry is not None:
        time = np.maximum(time, entry)  # whoever enters in a later state is never at risk of a first event
    if after:
        notes = [*after.first.notes, *notes]
        cautions = list(dict.fromkeys([*after.first.cautions, *cautions]))

    notes += record_notes(endpoint, found)
    cautions += causes_without_records(endpoint, found)
    frame = pd.DataFrame({"time": time, "status": status} | ({} if entry is None else {"entry": entry}), table.ids)
    passes = included.to_numpy(bool, na_value=False)
    later_columns = path.columns(end, table.ids) if path else None
    return FollowUp(frame, lacking, not_at_risk, clock, notes, cautions, passes, past_closing, intervals, later_columns)


def _closing_times(table: SampleTable, endpoint: Endpoint, clock: Clock, rows: Mask) -> Times:
    """When each sample is censored, if it is still followed. On a clock that is reset, `end` is not yet known."""
    end = np.full(len(table), np.inf if endpoint.end is None or endpoint.clock == "reset" else endpoint.end)
    if endpoint.end_date:
        end = np.minimum(end, clock.since_origin(np.datetime64(endpoint.end_date)))
    for onset in endpoint.censor_at:
        end = np.fmin(end, read_onset(table, onset, clock, rows))
    return end


def _censored_at(end: Times, time: Times, status: pd.Series) -> tuple[Times, pd.Series]:
    beyond = later(time, end)
    return np.where(beyond, end, time), status.mask(beyond & status.notna(), CENSORED)


def _refuse_unsorted_visits(table: SampleTable, endpoint: Endpoint, rows: Mask) -> None:
    """`last` goes by the file's order, so it could pair one visit's time with another's status."""
    for time in endpoint.time:
        for column in (*endpoint.status, time):
            problem = f"is the `last` in the file, but not that of the sample's latest {time}"
            table.refuse(rows & table.last_is_not_latest(column, time), column, problem, f"Sort the rows by {time}.")


def _meanings(endpoint: Endpoint) -> dict[Code, str | None]:
    groups = [(CENSORED, endpoint.censored), *endpoint.causes.items(), (_DECLARED_UNKNOWN, endpoint.unknown)]
    return {tuple(code): meaning for meaning, codes in groups for code in codes}
