"""Each sample's entry, time and status, from an endpoint as it was recorded."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from survcore.cohort.clock import Clock, Times, later
from survcore.cohort.first_event import first_event
from survcore.cohort.samples import Mask, SampleTable
from survcore.cohort.status import CENSORED, Code, decode
from survcore.errors import Problems
from survcore.study.endpoints import Endpoint


@dataclass(frozen=True)
class FollowUp:
    frame: pd.DataFrame  # time, status and, with delayed entry, entry
    unusable: dict[str, Mask]  # by reason; a sample's first is the one to report
    clock: Clock
    notes: list[str]

    @property
    def usable(self) -> Mask:
        return ~np.any(list(self.unusable.values()), axis=0)


def read_follow_up(table: SampleTable, endpoint: Endpoint, rows: Mask) -> FollowUp:
    """The endpoint for every sample. Impossible values are refused only among `rows`."""
    clock, problems = Clock(table, endpoint), Problems()
    time = np.full(len(table), np.nan)
    entry = clock.zero if endpoint.entry_age else None
    notes: list[str] = []
    for column in endpoint.time:
        with problems.collect():
            time = np.where(np.isnan(time), clock.read(table, column), time)
    if endpoint.entry:
        with problems.collect():
            entry = clock.read(table, endpoint.entry)
    with problems.collect():
        if endpoint.first_of:
            time, status, notes = first_event(table, endpoint, clock, time, rows)
        else:
            status = decode(table, endpoint.status, _meanings(endpoint), rows)
    problems.raise_if_any()

    begins = clock.zero if entry is None else entry
    unusable = {"Outcome not known": status.isna().to_numpy(), "Missing time": np.isnan(time)}
    unusable["Missing entry time"] = np.isnan(begins)
    if endpoint.exclude_prevalent:
        unusable["Prevalent: event at or before entry"] = (status != CENSORED).to_numpy() & ~later(time, begins)
    _refuse_impossible(table, endpoint, time, begins, rows & ~np.any(list(unusable.values()), axis=0))

    if endpoint.entry_age and (known := time + begins > 0).sum() >= 20 and (time > 2 * begins)[known].all():
        notes.append(
            f"Every time is greater than {endpoint.entry_age}, and was added to it. If the times are ages already, "
            f"set entry: {endpoint.entry_age} instead of entry_age."
        )

    end = np.full(len(table), np.inf if endpoint.end is None else endpoint.end)
    if endpoint.end_date:
        end = np.minimum(end, clock.since_origin(np.datetime64(endpoint.end_date)))
    beyond = later(time, end)
    time, status = np.where(beyond, end, time), status.mask(beyond & status.notna(), CENSORED)
    unusable["Entered after follow-up had closed"] = later(begins, time)
    if entry is not None:
        unusable["Never at risk: time equals entry"] = ~later(time, entry)
    if endpoint.start is not None:
        unusable[f"Event or censoring by the start, {endpoint.start:g}"] = ~later(time, endpoint.start)

    frame = pd.DataFrame({"time": time, "status": status} | ({} if entry is None else {"entry": entry}), table.ids)
    return FollowUp(frame, unusable, clock, notes)


def _meanings(endpoint: Endpoint) -> dict[Code, str | None]:
    groups = [(CENSORED, endpoint.censored), *endpoint.causes.items(), (None, endpoint.unknown)]
    return {tuple(code): meaning for meaning, codes in groups for code in codes}


def _refuse_impossible(table: SampleTable, endpoint: Endpoint, time: Times, begins: Times, rows: Mask) -> None:
    remedy = (
        "Correct it, declare it under samples.missing if it is a code, or leave the sample out with include. "
        "For events before the study, set exclude_prevalent: true."
    )
    early = rows & later(begins, time)
    negative = rows & (time < 0)
    if endpoint.entry and (early & ~negative).any():
        row = (early & ~negative).argmax()
        table.refuse(early & ~negative, endpoint.entry, f"is an entry after the time, {time[row]:g}", remedy)
    if (wrong := early | negative).any():
        row = wrong.argmax()
        columns = [*endpoint.time, *(cause.time for cause in endpoint.first_of.values())]
        clock = Clock(table, endpoint)
        column = next(name for name in columns if clock.read(table, name)[row] == time[row])
        table.refuse(wrong, column, "is before origin_date" if endpoint.origin_date else "is a negative time", remedy)
