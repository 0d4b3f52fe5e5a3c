"""One result table, as it may be disclosed."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from survcore.disclosure.columns import Role, role_of
from survcore.disclosure.curves import TimeGrid, blanked
from survcore.disclosure.numbers import coarse, is_small, rounded_up
from survcore.disclosure.prose import whole_sentences, without_numbers
from survcore.disclosure.rare_ratios import RareRatios, few_carriers
from survcore.disclosure.shapes import at_round_values
from survcore.results.declaration import ResultTable

WITHHELD = "withheld"
_PRECISION = ["se", "ci_low", "ci_high"]
_NO_PEOPLE = ("fewest_controls", "most_controls", "cause_of_cases")  # measures of a design


def may_be_disclosed(table: ResultTable, columns: Sequence[str]) -> bool:
    if not table.shared or table.masking == "withheld":
        return False
    if "time" in columns and table.masking not in ("curves", "at_risk"):  # it could be one person's
        return False
    return table.annotated or all(role_of(table.name, name) for name in columns)


def disclosed(
    table: ResultTable, rows: pd.DataFrame, min_count: int, grid: TimeGrid | None, rare: RareRatios | None = None
) -> pd.DataFrame:
    """`grid` is that of the analysis's `incidence`, if it has one."""
    if table.masking == "flow":
        return _flow(rows, min_count)
    if table.masking == "design":
        return _design(rows, min_count)
    if table.masking == "shapes":
        rows = at_round_values(rows)
    rows = _with_round_times(table, rows, min_count, grid)
    rows = _without_estimates_from_few(table, rows, min_count, grid, rare)
    rows = _without_numeric_annotations(table, rows)
    rows = _with_round_counts(table, rows, min_count)
    rows = _with_coarse_summaries(table, rows)
    return _with_masked_prose(table, rows, min_count).reset_index(drop=True)


def _columns(table: ResultTable, rows: pd.DataFrame, *roles: Role | None) -> list[str]:
    return [column for column in rows if role_of(table.name, column) in roles]


def _numeric_columns(table: ResultTable, rows: pd.DataFrame, role: Role | None) -> list[str]:
    return [column for column in _columns(table, rows, role) if pd.api.types.is_numeric_dtype(rows[column])]


def _without_numeric_annotations(table: ResultTable, rows: pd.DataFrame) -> pd.DataFrame:
    """A number that has no role, such as an allele's frequency, may come from the same people."""
    return rows.drop(columns=_numeric_columns(table, rows, None))


def _with_round_times(table: ResultTable, rows: pd.DataFrame, min_count: int, grid: TimeGrid | None) -> pd.DataFrame:
    if table.masking == "curves":
        grid = grid or TimeGrid.up_to(rows["time"].max(), (), min_count, weighted=True)
        return grid.applied(rows)
    if table.masking == "at_risk":  # the first is at the earliest entry
        is_first = rows["time"] == rows["time"].min()
        return rows.assign(time=rows["time"].mask(is_first, coarse(rows["time"])))
    if table.masking == "sensitivity":
        return rows.assign(detail=_details(rows, min_count))
    return rows


def _without_estimates_from_few(
    table: ResultTable, rows: pd.DataFrame, min_count: int, grid: TimeGrid | None, rare: RareRatios | None
) -> pd.DataFrame:
    is_rare = few_carriers(rows, min_count)
    if rare:
        is_rare |= rare.among(rows)
        rows = rare.without_top(rows)
    few = is_rare | _rests_on_few(rows, min_count, grid)
    if "status" in rows and "hr" in rows:
        rows = rows.assign(status=rows["status"].mask(few & rows["hr"].notna(), WITHHELD))
    rows = blanked(rows, few, _columns(table, rows, "estimate", "summary"))

    if table.masking == "medians":  # an empty one would read as not reached
        rows = rows[~few]
    if table.masking in ("hits", "leading", "sensitivity") and "carriers" not in rows:  # nothing else is left of it
        rows = rows[~is_rare]
    if table.masking == "leading":
        rows = rows[rows["hr"].notna().groupby(rows["feature"]).transform("any")]
    return rows


def _with_round_counts(table: ResultTable, exact: pd.DataFrame, min_count: int) -> pd.DataFrame:
    """Shares are taken again from the rounded counts."""
    counts = _numeric_columns(table, exact, "count")
    rows = exact.assign(**{column: rounded_up(exact[column], min_count) for column in counts})
    if table.masking == "splits":
        rows = blanked(rows, _pinned(exact, min_count), ["count", "share"])
    if "share" in rows:
        rows = rows.assign(share=coarse(_shares(rows).where(rows["share"].notna())))
    if "events_per_coefficient" in rows:
        rows = rows.assign(events_per_coefficient=rows["events"] / rows["coefficients"])
    return rows


def _with_coarse_summaries(table: ResultTable, rows: pd.DataFrame) -> pd.DataFrame:
    if table.masking == "metrics":
        return rows
    summaries = _columns(table, rows, "summary")
    if "hr" not in rows:  # a proportion's exact standard error gives its two counts
        summaries += [column for column in _PRECISION if column in rows]
    return rows.assign(**{column: coarse(rows[column]) for column in summaries})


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
    if "count" in rows:
        return rows["count"] / rows["n"]
    return rows["n"] / rows.groupby(["variable", "group"], dropna=False)["n"].transform("sum")


def _with_masked_prose(table: ResultTable, rows: pd.DataFrame, min_count: int) -> pd.DataFrame:
    for column in _columns(table, rows, "prose"):
        masked = {text: without_numbers(text, min_count) for text in rows[column].dropna().unique()}
        texts = rows[column].map(masked)
        if column == "message" and "verdict" in rows:
            texts = texts.mask(rows["verdict"] == "pass", texts.map(whole_sentences, na_action="ignore"))
        rows = rows.assign(**{column: texts.astype(rows[column].dtype)})
    return rows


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
