"""One result table, as it may be disclosed."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from survcore.disclosure.columns import Role, role_of
from survcore.disclosure.curves import TimeGrid, blanked, is_curve
from survcore.disclosure.numbers import coarse, is_small, rounded_up
from survcore.disclosure.prose import without_numbers
from survcore.disclosure.rare import Rare, few_carriers
from survcore.results.declaration import ResultTable

WITHHELD = "withheld"
_PRECISION = ["se", "ci_low", "ci_high"]
_SELECTIONS = ("hits", "leading", "sensitivity")  # a row of these is there only for its ratio
_NO_PEOPLE = ("fewest_controls", "most_controls", "cause_of_cases")  # measures of a design


def may_be_disclosed(table: ResultTable, columns: Sequence[str]) -> bool:
    # Each of its features divides the same people anew, and some have curves at other times in `feature_incidence`.
    if table.name == "level_incidence":
        return False
    if not table.shared or not (table.annotated or all(role_of(table.name, name) for name in columns)):
        return False
    return "time" not in columns or is_curve(columns) or "at_risk" in columns


def disclosed(
    name: str, rows: pd.DataFrame, min_count: int, grid: TimeGrid | None, rare: Rare | None = None
) -> pd.DataFrame:
    """`grid` is that of the analysis's `incidence`, if it has one."""

    def having(*roles: Role | None) -> list[str]:
        return [column for column in rows if role_of(name, column) in roles]

    if "remaining" in rows:
        return _flow(rows, min_count)
    if name == "design":
        return _design(rows, min_count)
    if "variant" in rows:
        rows = rows.assign(detail=_details(rows, min_count))
    hidden = few_carriers(rows, min_count)
    if rare:
        rows, hidden = rare.without_top(rows), hidden | rare.among(rows)
    if name in _SELECTIONS and "carriers" not in rows:
        rows = rows[~hidden]
    # Numbers among the annotations, such as an allele's frequency, may come from these same people.
    rows = rows.drop(columns=[column for column in having(None) if pd.api.types.is_numeric_dtype(rows[column])])
    if is_curve(list(rows)):
        grid = grid or TimeGrid.up_to(rows["time"].max(), (), min_count, weighted=True)
        rows = grid.applied(rows)
    elif "time" in rows:  # the first of the numbers at risk is at the earliest entry
        rows = rows.assign(time=rows["time"].mask(rows["time"] == rows["time"].min(), coarse(rows["time"])))

    few = _rests_on_few(rows, min_count, grid)
    if hidden.any():
        few |= hidden[rows.index]
    if "measure" in rows and "median" in rows:  # where an empty median would read as not reached
        rows = rows[~few]
        few = few[~few]
    if "status" in rows and "hr" in rows:
        rows = rows.assign(status=rows["status"].mask(few & rows["hr"].notna(), WITHHELD))
    rows = blanked(rows, few, having("estimate", "summary"))
    if "events_per_coefficient" in rows:
        rows = rows.assign(events_per_coefficient=rounded_up(rows["events"], min_count) / rows["coefficients"])
    if name == "leading":
        rows = rows[rows["hr"].notna().groupby(rows["feature"]).transform("any")]

    counts = [column for column in having("count") if pd.api.types.is_numeric_dtype(rows[column])]
    exact = rows
    rows = rows.assign(**{column: rounded_up(rows[column], min_count) for column in counts})
    if name == "status_counts":
        rows = blanked(rows, _pinned(exact, min_count), ["count", "share"])
    if "share" in rows:
        rows = rows.assign(share=_shares(rows).where(rows["share"].notna()))
    summaries = having("summary")
    if "metric" in rows:  # a score of a model, and no count of people
        summaries = []
    elif "hr" not in rows:  # a proportion's exact standard error gives its two counts
        summaries += [column for column in _PRECISION if column in rows]
    rows = rows.assign(**{column: coarse(rows[column]) for column in summaries})
    return rows.assign(**{column: _prose(rows[column]) for column in having("prose")}).reset_index(drop=True)


def _rests_on_few(rows: pd.DataFrame, min_count: int, grid: TimeGrid | None) -> pd.Series:
    """The rows whose estimates describe so few that a reader could count them from those."""
    counts = [rows[name] for name in ("n", "cases", "events") if name in rows]
    if "observed" in rows and "n" in rows:
        counts += [(rows["n"] * share).round(6) for share in (rows["observed"], 1 - rows["observed"])]
    few = pd.Series(False, rows.index)
    for count in counts:
        few |= is_small(count, min_count)
    if grid and {"measure", "horizon", "cause"} <= set(rows):  # an area under a curve, or a difference of two
        places = zip(rows["horizon"], rows["cause"], strict=True)
        few |= np.array([horizon not in grid.allowed(cause) for horizon, cause in places], bool)
    return few


def _details(rows: pd.DataFrame, min_count: int) -> pd.Series:
    """By default the early events end at one person's own time, and the most influential are only a few."""
    is_time = rows["variant"] == "without_early"
    is_count = rows["variant"] == "without_influential"
    numbers = pd.to_numeric(rows["detail"], errors="coerce").astype(float)
    masked = coarse(numbers).where(is_time, rounded_up(numbers, min_count))
    return rows["detail"].mask((is_time | is_count) & numbers.notna(), masked.map("{:.15g}".format))


def _pinned(rows: pd.DataFrame, min_count: int) -> pd.Series:
    """The splits whose total leaves a small part no room: five groups that share up to 5 events have one each."""
    splits = [rows[key] for key in ("role", "variable", "cause")]

    def total(values: pd.Series) -> pd.Series:
        return values.groupby(splits, dropna=False).transform("sum")

    least = (rounded_up(rows["count"], min_count) - min_count + 1).clip(lower=0)
    room = rounded_up(total(rows["count"]), min_count) - total(least)
    return (total(least == 1) > 0) & (room < min_count - 1)


def _shares(rows: pd.DataFrame) -> pd.Series:
    """From the rounded counts."""
    if "count" in rows:
        return rows["count"] / rows["n"]
    return rows["n"] / rows.groupby(["variable", "group"], dropna=False)["n"].transform("sum")


def _prose(texts: pd.Series) -> pd.Series:
    masked = {text: without_numbers(text) for text in texts.dropna().unique()}
    return texts.map(masked).astype(texts.dtype)


def _flow(rows: pd.DataFrame, min_count: int) -> pd.DataFrame:
    """Each total is the sum of the rounded counts below it, and so tells nothing more."""
    chain = rows["kind" if "kind" in rows else "endpoint"]
    excluded = rounded_up(rows["excluded"], min_count)
    later = excluded.groupby(chain).transform("sum") - excluded.groupby(chain).cumsum()
    remaining = rounded_up(rows["remaining"], min_count).groupby(chain).transform("last") + later
    of_people = (chain != "feature") | (chain.name != "kind")
    return rows.assign(
        excluded=excluded.where(of_people, rows["excluded"]), remaining=remaining.where(of_people, rows["remaining"])
    )


def _design(rows: pd.DataFrame, min_count: int) -> pd.DataFrame:
    is_count = ~rows["measure"].isin([*_NO_PEOPLE, "weight"])
    values = coarse(rows["value"]).mask(is_count, rounded_up(rows["value"], min_count))
    return rows.assign(value=values)
