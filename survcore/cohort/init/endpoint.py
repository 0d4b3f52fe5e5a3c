"""The endpoint of a drafted study file. What status codes mean is left to the user."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from survcore.cohort.init.guesses import (
    dates_of_follow_up,
    entry_columns,
    evident_causes,
    outcome_columns,
    time_columns,
)
from survcore.cohort.init.layout import Joins
from survcore.cohort.init.row_guesses import (
    date_columns,
)
from survcore.cohort.init.yaml_lines import comment_lines, key_lines, quoted
from survcore.readers import Table
from survcore.study.endpoints import DAYS_IN


class DraftEndpoint(NamedTuple):
    lines: list[str]
    columns: list[str]  # those that it uses
    causes: list[str] | None  # if they are evident


def endpoint_of_records(tables: dict[Path, Table], records: Iterable[str]) -> DraftEndpoint:
    dates = [name for table in tables.values() for name in date_columns(table)]
    origin, end, death = dates_of_follow_up(dates)
    lines = [
        "endpoints:",
        "  outcome:",
        *key_lines("origin_date", origin, "the column with the date of time zero"),
        *key_lines("time", end, "the column with the date on which the records end; samples.derive can make one"),
        *comment_lines("Columns of dates", map(quoted, dates), 4),
        "    after_gap: censor  # an event after the records' end does not count",
        "    exclude_prevalent: true",
        "    first_of:",
        f"      disease: {{records: [{', '.join(records)}], codes: []}}  # TODO: such as [I60-I64, G45]",
        f"      death: {{time: {quoted(death)}}}" if death else "      death: {time: }  # TODO: the date of death",
        "    tie_order: [disease, death]",
        "    unit: years",
        "    origin: the time origin  # TODO: what time zero is, such as recruitment",
        "    horizons: []  # TODO: the times, in `unit`, at which to report and check risks",
    ]
    return DraftEndpoint(lines, list(filter(None, [origin, end, death])), ["disease", "death"])


def endpoint_of_columns(by_path: dict[Path, Table], base: Path, joins: Joins) -> DraftEndpoint:
    tables = list(by_path.values())
    times, statuses = outcome_columns(tables)
    entry, near = entry_columns(tables, times[0]) if times else (None, [])
    lines = ["endpoints:", "  outcome:"]
    chosen = time_columns(_side_by_side(by_path, base, joins, [*times, *statuses]), times, next(iter(statuses), None))
    origin, end, _ = dates_of_follow_up([name for table in tables for name in date_columns(table)])
    is_dated = bool(not chosen and origin and end)
    if is_dated:
        chosen = [str(end)]
        lines += key_lines("origin_date", origin, "")
    if len(chosen) > 1:
        lines.append(f"    time: [{', '.join(map(quoted, chosen))}]  # the first that is filled in")
    else:
        lines += key_lines("time", next(iter(chosen), None), "the column with the time; for dates, add origin_date")
    lines += comment_lines("Or", (quoted(name) for name in times if name not in (*chosen, entry)), 4)
    if entry:
        lines.append(f"    entry: {quoted(entry)}  # delayed entry: a sample is at risk only after this time")
    if near:
        lines.append(f"    # entry_age: {quoted(near[0])}  # makes age the time scale; it must be in `unit`")
    status_lines, causes = _status_lines(statuses)
    lines += status_lines
    unit = next((unit for unit in DAYS_IN if times and unit in times[0].lower()), "years" if is_dated else None)
    lines += [
        f"    unit: {unit}" if unit else "    unit: time units  # TODO: days, months or years",
        "    # recorded_in: days  # converts the columns' times to `unit`",
        "    origin: the time origin  # TODO: what time zero is, such as diagnosis, or birth if the times are ages",
        "    horizons: []  # TODO: the times, in `unit`, at which to report and check risks",
    ]
    return DraftEndpoint(lines, [*chosen, *list(statuses)[:1], entry or ""], causes)


def _status_lines(statuses: dict[str, pd.Series]) -> tuple[list[str], list[str] | None]:
    """`statuses` are the likely columns, best first, with the counts of their values. Also gives any evident causes."""
    lines = key_lines("status", next(iter(statuses), None), "the column that says how follow-up ended")
    for number, (name, counts) in enumerate(list(statuses.items())[:8]):
        values = (f"{quoted(value)} ({count})" for value, count in sorted(counts.items()))
        lines += comment_lines(f"Or {quoted(name)}" if number else "Its values, with their counts", values, 4)
    evident = evident_causes(sorted(next(iter(statuses.values())).index) if statuses else [])
    if not evident:
        lines += [
            "    censored: []  # TODO: the status values that mean no event",
            "    causes:",
            "      event: []  # TODO: name the cause and list its values; add a line for each competing cause",
        ]
        return lines, None
    censored, causes = evident
    lines += [f"    censored: [{quoted(censored)}]", "    causes:  # each with its status values"]
    lines += [f"      {quoted(cause)}: [{quoted(cause)}]" for cause in causes]
    return lines, causes


def _side_by_side(tables: dict[Path, Table], base: Path, joins: Joins, names: list[str]) -> pd.DataFrame:
    """The first value of each of these columns for each row of the base, from the first table that has any."""
    columns = {}
    for path, keys in reversed(joins.items()):
        if not keys:
            continue
        own_id, base_id = keys
        for name in filter(tables[path].has, names):
            firsts = tables[path].text(name).groupby(tables[path].ids(own_id)).first()
            columns[name] = tables[base].ids(base_id).map(firsts)
    for name in filter(tables[base].has, names):
        columns[name] = tables[base].text(name)
    return pd.DataFrame(columns)
