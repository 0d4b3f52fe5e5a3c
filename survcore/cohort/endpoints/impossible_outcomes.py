"""Refuse outcomes that cannot have happened, by the cell that holds them."""

import re
from collections.abc import Mapping

import numpy as np

from survcore.arrays import Mask
from survcore.cohort.clinical.samples import SampleTable
from survcore.cohort.endpoints.clock import Clock, Times, later
from survcore.study.endpoints import DAYS_IN, Endpoint, days_in

CORRECT = "Correct it, declare it under its table's `missing` if it is a code, or leave the sample out with include."
YEAR = np.timedelta64(365, "D")
# Between a placeholder and the nearest real date.
GAP_TO_FUTURE = 5 * YEAR
GAP_TO_PAST = 20 * YEAR
LAST_PAST_PLACEHOLDER = np.datetime64("1910-01-01")
TIME_CODES = [999, 9998, 9999, 99998, 99999, 999999]
FEWEST_TO_JUDGE_A_CODE = 10
LONGEST_LIFE_YEARS = 125
RECORDS_LAG_DAYS = 7  # a hospital's last record of a patient can be dated just after the death
_DEATH = re.compile(r"death|dead|died|decease|mortality|(?<![a-z])(dod|dth|nrm|trm|os|vital)(?![a-z])", re.IGNORECASE)
_COMPOSITE = re.compile(r"(^|[^a-z])(or|free)([^a-z]|$)", re.IGNORECASE)


def refuse_placeholders(table: SampleTable, endpoint: Endpoint, rows: Mask) -> None:
    """Registries write a day far in the future or the past, or a row of nines, where they have no time."""
    if endpoint.origin_date:
        columns = [endpoint.origin_date, *endpoint.time_columns]
        _refuse_placeholder_dates(table, {name: table.dates(name).to_numpy() for name in columns}, rows)
        return
    times = {name: table.numbers(name).to_numpy() for name in endpoint.time_columns}
    pooled = np.concatenate(list(times.values()))
    real = pooled[~np.isnan(pooled) & ~np.isin(pooled, TIME_CODES)]
    if len(real) >= FEWEST_TO_JUDGE_A_CODE:
        for name, values in times.items():
            wrong = rows & np.isin(values, TIME_CODES) & (values > 1.5 * real.max())
            table.refuse(wrong, name, f"looks like a code, since no other time passes {real.max():g}", CORRECT)


def _refuse_placeholder_dates(table: SampleTable, dates: Mapping[str, np.ndarray], rows: Mask) -> None:
    pooled = np.concatenate(list(dates.values()))
    if not ((pooled > np.datetime64("today")) | (pooled < LAST_PAST_PLACEHOLDER)).any():
        return
    known = np.unique(pooled)
    known = known[~np.isnat(known)]
    gaps = np.diff(known)
    # Today's date only ever lifts this refusal, so a study that ran once runs again.
    future = known[1:][(gaps > GAP_TO_FUTURE) & (known[1:] > np.datetime64("today"))]
    past = known[:-1][(gaps > GAP_TO_PAST) & (known[:-1] < LAST_PAST_PLACEHOLDER)]
    for name, values in dates.items():
        if len(future):
            table.refuse(rows & (values >= future[0]), name, "lies in the future, years after any other date", CORRECT)
        if len(past):
            table.refuse(rows & (values <= past[-1]), name, "lies decades before any other date", CORRECT)


def refuse_impossible_times(table: SampleTable, endpoint: Endpoint, time: Times, begins: Times, rows: Mask) -> None:
    def refuse(wrong: Mask, problem: str, remedy: str) -> None:
        if wrong.any():
            row = wrong.argmax()
            clock = Clock(table, endpoint)
            holding = [name for name in endpoint.time_columns if clock.read(table, name)[row] == time[row]]
            table.refuse(wrong, (holding or endpoint.outcome_columns)[0], problem, remedy)

    remedy = f"{CORRECT} For events before the study, set exclude_prevalent: true."
    early = rows & later(begins, time)
    negative = rows & (time < 0)
    if endpoint.entry and (early & ~negative).any():
        row = (early & ~negative).argmax()
        table.refuse(early & ~negative, endpoint.entry, f"is an entry after the time, {time[row]:g}", remedy)
    refuse(early | negative, "is before origin_date" if endpoint.origin_date else "is a negative time", remedy)
    days = days_in(endpoint.unit)
    if days:
        too_long = rows & ((time - begins) * days > LONGEST_LIFE_YEARS * DAYS_IN["years"])
        problem = f"makes follow-up longer than {LONGEST_LIFE_YEARS} years"
        refuse(too_long, problem, f"{CORRECT} If the times are not in {endpoint.unit}, set recorded_in.")


def refuse_events_after_death(
    table: SampleTable, endpoint: Endpoint, events: Mapping[str, Times], rows: Mask
) -> list[str]:
    """`events` has the time of each cause of `first_of`, where it happened. Returns a note on those just after."""
    deaths = [cause for cause in events if _is_death(cause, endpoint)]
    if not deaths:
        return []
    died = np.fmin.reduce([events[cause] for cause in deaths])
    days = days_in(endpoint.unit)
    lag = RECORDS_LAG_DAYS / days if days else 0
    notes = []
    for cause in (cause for cause in events if cause not in deaths):
        wrong = rows & later(events[cause], died + lag)
        # Among millions of records some are always misdated, and the death comes first in any case.
        is_record = not endpoint.first_of[cause].time
        table.refuse(
            wrong & (not is_record), endpoint.time_of(cause), f"puts {cause} after the sample's death", CORRECT
        )
        count = np.count_nonzero(rows & later(events[cause], died))
        if count:
            within = "" if is_record else f"up to {RECORDS_LAG_DAYS} days "
            notes.append(
                f"{count} sample(s) have {cause} recorded {within}after their death. "
                "The death counts as their first event."
            )
    return notes


def _is_death(cause: str, endpoint: Endpoint) -> bool:
    """By its name or that of its own column. Beside an indicator, a column may hold the times of other events too."""
    columns = endpoint.first_of[cause]
    names = [cause, columns.status or columns.time or cause]
    return any(map(_DEATH.search, names)) and not any(map(_COMPOSITE.search, names))
