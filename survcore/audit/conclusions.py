"""Which findings of one run another run reverses."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from survcore.results.tables import read_table
from survcore.text import STR

# The columns that can name a row of those tables.
CONTEXT = ("endpoint", "model", "cause", "link", "fit", "predictors", "test")
SUBJECT = ("feature", "term")
COLUMNS = ["table", "context", "subject", "change", "measure", "before", "after", "hr_before", "hr_after"]


def changed_findings(name: str, first: Path, second: Path, measure: str, level: float) -> pd.DataFrame:
    """The rows that gained or lost significance by `measure`, or kept it and changed sign; the strongest first."""
    before = read_table(first)
    after = read_table(second)
    common = before.columns.intersection(after.columns)  # a later release may name its rows by more columns
    old, new = (_findings(table[common], measure) for table in (before, after))
    both = old.merge(new, "outer", on=["context", "subject", "repeat"], suffixes=("_before", "_after"))
    was = both["value_before"] < level
    now = both["value_after"] < level
    turned = was & now & ((both["hr_before"] - 1) * (both["hr_after"] - 1) < 0)
    both["change"] = np.select([now & ~was, was & ~now, turned], ["gained", "lost", "reversed"], "")
    both = both[both["change"] != ""].rename(columns={"value_before": "before", "value_after": "after"})
    order = both[["before", "after"]].min(axis=1).sort_values(kind="stable").index
    return both.loc[order].assign(table=name, measure=measure)[COLUMNS]


def _findings(table: pd.DataFrame, measure: str) -> pd.DataFrame:
    def joined(columns: tuple[str, ...]) -> pd.Series:
        first, *others = [table[column].astype(STR).fillna("") for column in columns if column in table]
        return first.str.cat(others, sep=", ") if others else first

    rows = pd.DataFrame({"context": joined(CONTEXT), "subject": joined(SUBJECT)})
    rows["repeat"] = rows.groupby(["context", "subject"]).cumcount()
    return rows.assign(value=table[measure].astype(float), hr=table["hr"].astype(float) if "hr" in table else np.nan)


def described(changes: pd.DataFrame, most: int) -> Iterator[str]:
    for (context, change), rows in changes.groupby(["context", "change"]):
        what = "changed direction" if change == "reversed" else f"{change} significance"
        yield f"{context}: {len(rows):,} {what}"
        for row in rows.head(most).itertuples():
            ratios = f", hazard ratio {_pair(row.hr_before, row.hr_after)}"
            has_ratio = pd.notna(row.hr_before) or pd.notna(row.hr_after)
            yield f"  {row.subject}: {row.measure} {_pair(row.before, row.after)}{ratios if has_ratio else ''}"
        if len(rows) > most:
            yield f"  and {len(rows) - most:,} more, which --output lists"


def _pair(*values: float) -> str:
    return " -> ".join("none" if np.isnan(value) else f"{value:.3g}" for value in values)


def changed_verdicts(first: Path, second: Path) -> Iterator[str]:
    old, new = (read_table(path).groupby("check")["verdict"].agg(_distinct) for path in (first, second))
    for check in old.index.union(new.index):
        before = old.get(check, "not made")
        after = new.get(check, "not made")
        if before != after:
            yield f"check {check!r}: {before} -> {after}"


def _distinct(verdicts: pd.Series) -> str:
    return " and ".join(sorted(set(verdicts)))


def changed_size(first: Path, second: Path) -> Iterator[str]:
    old, new = (read_table(path).groupby("kind", sort=False)["remaining"].last() for path in (first, second))
    for kind in old.index.intersection(new.index):
        if old[kind] != new[kind]:
            yield f"{kind}s analysed: {old[kind]:,} -> {new[kind]:,}"
