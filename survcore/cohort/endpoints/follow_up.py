"""Each sample's entry, time and status, from an endpoint as it was recorded."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from survcore.arrays import Mask
from survcore.cohort.clinical.samples import SampleTable
from survcore.cohort.clinical.selection import passing
from survcore.cohort.endpoints.clock import Clock, Times, later
from survcore.cohort.endpoints.first_event import read_events
from survcore.cohort.endpoints.impossible_outcomes import refuse_impossible_times, refuse_placeholders
from survcore.cohort.endpoints.later_events import AfterEvent, StatePath, Transitions, follow_path
from survcore.cohort.endpoints.onsets import read_onset
from survcore.cohort.endpoints.selective_gaps import refuse_lost_outcome
from survcore.cohort.endpoints.start_stop import StartStop
from survcore.cohort.endpoints.status import Code, decode
from survcore.cohort.endpoints.time_columns import date_outcomes, first_filled
from survcore.cohort.quality.cautions import Caution
from survcore.cohort.records.code_counts import causes_without_records, record_notes
from survcore.cohort.records.first_records import FirstRecords, Found, RecordColumn, on_plain_days
from survcore.errors import InputError, Problems
from survcore.estimators.outcome import CENSORED
from survcore.study.endpoints import Endpoint

UNDATED = "Event without a time of its own, only that of a last visit"
UNFILTERED = "Missing a value that the include filter needs"
PREVALENT = "Prevalent: event at or before entry"
FEWEST_TO_SUSPECT_AGES = 20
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
    return _FollowUpReader(table, endpoint, rows, found).read(transitions)


class _FollowUpReader:
    """Holds what each stage of `read` leaves for the next."""

    def __init__(self, table: SampleTable, endpoint: Endpoint, rows: Mask, found: Found) -> None:
        self.endpoint = endpoint
        self.found = found
        try:
            self.included = passing(endpoint.include, table, rows)
        except InputError as error:
            raise InputError(*(f"include: {problem}" for problem in error.problems)) from None
        self.passes = self.included.to_numpy(bool, na_value=False)
        self.rows = rows & self.passes
        self.intervals = None
        if endpoint.interval_start:
            self.intervals = StartStop(table, endpoint, _meanings(endpoint), self.rows)
            table = self.intervals.of_people(table)
        table.derived.refuse_faults(endpoint.own_columns, self.rows)
        self.table, self.recorded = _with_first_records(table, endpoint, found)
        self.clock = Clock(self.table, endpoint)

        self.entry: Times | None = None
        self.after: AfterEvent | None = None
        self.path: StatePath | None = None
        self.undated = np.zeros(len(table), bool)
        self.declared_unknown = np.zeros(len(table), bool)
        self.notes: list[str] = []
        self.cautions: list[Caution] = []

    def read(self, transitions: Transitions | None) -> FollowUp:
        problems = Problems()
        times = self._read_times(problems)
        self.end = _closing_times(self.table, self.endpoint, self.clock, self.rows)
        with problems.collect():
            if self.endpoint.first_of:
                self._read_first_event(times, transitions)
            else:
                self._read_status(times)
        problems.raise_if_any()

        lacking, not_at_risk = self._unusable()
        self._refuse_impossible(self.rows & ~np.any([*lacking.values(), *not_at_risk.values()], axis=0))
        self._note_times_that_may_be_ages()
        is_event = self.status.isin(self.endpoint.cause_names).to_numpy()
        return FollowUp(
            frame=self._frame(),
            lacking=lacking,
            not_at_risk=not_at_risk | self._never_followed(),
            clock=self.clock,
            notes=[*self.notes, *record_notes(self.endpoint, self.found)],
            cautions=[*self.cautions, *causes_without_records(self.endpoint, self.found)],
            included=self.passes,
            past_closing=np.where(later(self.time, self.end) & is_event, self.time, np.nan),
            intervals=self.intervals,
            path=self.path.columns(self.end, self.table.ids) if self.path else None,
        )

    @property
    def begins(self) -> Times:
        return self.clock.zero.clip(0) if self.entry is None else self.entry

    @property
    def first_outcome(self) -> tuple[Times, pd.Series]:
        """`time` and `status`, except that on a path those are its last."""
        if self.path:
            return self.path.first.time, self.path.first.status
        return self.time, self.status

    def _read_times(self, problems: Problems) -> dict[str, Times]:
        """The columns of times, by name. It also settles the entry."""
        endpoint = self.endpoint
        times = {}
        for column in endpoint.time_columns:
            with problems.collect():
                times[column] = self.clock.read(self.table, column)
        if endpoint.entry_age:
            self.entry = self.clock.zero
        if endpoint.entry:
            with problems.collect():
                self.entry = self.clock.read(self.table, endpoint.entry)
        if self.intervals and later(self.intervals.entry, self.clock.zero)[self.rows].any():
            self.entry = self.intervals.entry
        if not problems.found:
            refuse_placeholders(self.table, endpoint, self.rows)
        return times

    def _read_first_event(self, times: dict[str, Times], transitions: Transitions | None) -> None:
        endpoint = self.endpoint
        followed = first_filled({name: times[name] for name in endpoint.time if name in times}, len(self.table))
        events = read_events(self.table, endpoint, self.clock, followed, self.rows, self.recorded)
        if endpoint.after:
            self.after = AfterEvent(events, self.clock, self.entry, self.end, self.rows)
            events = self.after.events
            self.clock = self.after.clock
            self.entry = self.after.entry
            self.end = self.after.end
            self.rows = self.rows & self.after.reached
        if transitions:
            self.path = follow_path(events, transitions, self.rows, self.end)
            outcome = self.path.last
        else:
            outcome = events.first(endpoint.cause_names, self.rows, self.end)
        self.time, self.status, self.notes, self.cautions = outcome
        if self.after:
            self.notes = [*self.after.first.notes, *self.notes]
            self.cautions = list(dict.fromkeys([*self.after.first.cautions, *self.cautions]))

    def _read_status(self, times: dict[str, Times]) -> None:
        _refuse_unsorted_visits(self.table, self.endpoint, self.rows)
        status = decode(self.table, self.endpoint.status, _meanings(self.endpoint), self.rows)
        self.declared_unknown = (status == _DECLARED_UNKNOWN).to_numpy()
        self.status = status.mask(self.declared_unknown)
        self.time, undated, self.notes = date_outcomes(self.table, times, self.status, self.rows)
        # Whoever was last seen after `end` was event-free then, whenever the event came.
        self.undated = undated & ~later(self.time, self.end)

    def _unusable(self) -> tuple[dict[str, Mask], dict[str, Mask]]:
        """By reason, the samples that lack part of the outcome, and those that the endpoint is not about."""
        not_at_risk = {"Not at risk, by the endpoint's include": ~self.included.to_numpy(bool, na_value=True)}
        lacking = {UNFILTERED: self.included.isna().to_numpy()}
        if self.after:
            not_at_risk |= self.after.not_at_risk
            lacking["First event not known"] = self.after.unknown
        if self.intervals:
            lacking["An interval without its start or stop"] = self.intervals.untimed
        lacking["Outcome not known"] = self.status.isna().to_numpy()
        lacking["Missing time"] = np.isnan(self.time)
        lacking[UNDATED] = self.undated
        lacking["Missing entry time"] = np.isnan(self.begins)
        outside = np.any(list(not_at_risk.values()), axis=0)
        lacking = {reason: mask & ~outside for reason, mask in lacking.items()}
        if self.endpoint.exclude_prevalent:
            time, status = self.first_outcome
            not_at_risk[PREVALENT] = (status != CENSORED).to_numpy() & ~later(time, self.begins)
        return lacking, not_at_risk

    def _refuse_impossible(self, in_use: Mask) -> None:
        untimed = np.isnan(self.time) | self.undated
        refuse_lost_outcome(self.table, self.endpoint, self.status, untimed, self.rows & ~self.declared_unknown)
        refuse_impossible_times(self.table, self.endpoint, self.time, self.begins, in_use)
        if self.path:
            refuse_impossible_times(self.table, self.endpoint, self.path.first.time, self.clock.zero, in_use)

    def _note_times_that_may_be_ages(self) -> None:
        age = self.endpoint.entry_age
        if not age or self.after:
            return
        known = self.time + self.begins > 0
        # `time` already has the age added, so this asks whether the recorded time exceeds the age.
        if known.sum() >= FEWEST_TO_SUSPECT_AGES and (self.time > 2 * self.begins)[known].all():
            self.notes.append(
                f"Every time is greater than {age}, and was added to it. If the times are ages already, "
                f"set entry: {age} instead of entry_age."
            )

    def _never_followed(self) -> dict[str, Mask]:
        """By reason, the samples with no time at risk once follow-up is closed."""
        exits, _ = _censored_at(self.end, self.time, self.status)
        reasons = {"Entered after follow-up had closed": later(self.begins, exits)}
        if self.entry is not None:
            reasons["Never at risk: time equals entry"] = ~later(exits, self.entry)
        start = self.endpoint.start
        if start is not None:
            first_exits, _ = _censored_at(self.end, *self.first_outcome)
            reasons[f"Event or censoring by the start, {start:g}"] = ~later(first_exits, start)
        return reasons

    def _frame(self) -> pd.DataFrame:
        time, status = _censored_at(self.end, *self.first_outcome)
        if self.entry is None:
            return pd.DataFrame({"time": time, "status": status}, self.table.ids)
        if self.path:  # whoever enters in a later state is never at risk of a first event
            time = np.maximum(time, self.entry)
        return pd.DataFrame({"time": time, "status": status, "entry": self.entry}, self.table.ids)


def _with_first_records(table: SampleTable, endpoint: Endpoint, found: Found) -> tuple[SampleTable, dict[str, Mask]]:
    """The table with a column of times for each cause that has codes; and by cause, who has such a record."""
    recorded = {}
    firsts = on_plain_days(table, endpoint, found)
    for cause, search in endpoint.searches.items():
        first = RecordColumn(endpoint.time_of(cause), search, firsts[search], len(table))
        table = table.with_columns(first)
        recorded[cause] = first.has_match
    return table, recorded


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
