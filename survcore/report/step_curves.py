"""Step curves of incidence or of event-free survival, with their bands."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedLocator
from matplotlib.transforms import blended_transform_factory
from numpy.typing import ArrayLike

from survcore.report.axes import EDGE, GAP, apart, box_of, keep_margins, size_of
from survcore.report.drawing import EVERY_STEP, INK, Pen, column_width, distinguishable, percent_ticks
from survcore.report.formats import count
from survcore.report.lettering import SMALLEST, text_height, widest, wrapped_labels

MOST_BANDS = 4
# A curve ends once fewer are at risk than both this number and this share of the most.
FEW = 5
FEW_SHARE = 0.05
# Of the numbers at risk, in inches: a row, where its label begins, and the widest label that stands beside it.
ROW = 0.14
LABEL_AT = 0.29
BESIDE = 0.62


def curve_ends(incidence: pd.DataFrame, at_risk: pd.DataFrame) -> pd.Series:
    """Each group's last known time with more than a few at risk. After it, one event would make the curve leap."""
    # A horizon before a group's first entry is unknown too, but ends nothing.
    withheld = incidence[incidence["cif"].isna() & (incidence["at_risk"] > 0)].groupby("group")["time"].min()
    rows = pd.concat([incidence, at_risk], ignore_index=True)
    enough = rows["at_risk"] >= np.minimum(FEW, FEW_SHARE * rows.groupby("group")["at_risk"].transform("max"))
    return rows[enough & ~(rows["time"] >= _by_row(withheld, rows))].groupby("group")["time"].max()


def until(table: pd.DataFrame, ends: pd.Series, *, flat: bool = True) -> pd.DataFrame:
    """The curves up to their group's end. With `flat`, they have a row for every step and so go on level to there."""
    table = table[table["time"] <= _by_row(ends, table)]
    last = table.drop_duplicates(table.columns.intersection(["group", "cause"]), keep="last")
    goes_on_level = (flat and EVERY_STEP.get()) & (last["time"] < _by_row(ends, last))
    last = last[goes_on_level].drop(columns="at_risk", errors="ignore")
    return pd.concat([table, last.assign(time=_by_row(ends, last))], ignore_index=True)


def _by_row(times: pd.Series, table: pd.DataFrame) -> np.ndarray:
    return times.reindex(table["group"]).to_numpy(float)


def group_key(pens: Mapping[str, Pen], by: str | None) -> dict[str, Pen]:
    """In a figure's own file, groups such as 0 and 1 need their variable's name."""
    bare = by and all(re.fullmatch(r"[-\d.]+|yes|no|true|false", group, re.IGNORECASE) for group in pens)
    return {f"{by}: {group}" if bare else group: pen for group, pen in pens.items()}


def _row_labels(groups: Collection[str]) -> tuple[list[str], bool]:
    """With whether they fit beside their numbers. If not, each has lines of its own above them."""
    labels = wrapped_labels(groups, column_width() - LABEL_AT - EDGE, SMALLEST)
    return labels, widest(labels, SMALLEST) <= BESIDE


def room_for_counts(pens: Collection[str]) -> float:
    labels, beside = _row_labels(pens)
    return ROW * (len(pens) + 1.3) + (0 if beside else sum(text_height(label, SMALLEST) for label in labels))


def draw_counts(axes: Axes, at_risk: pd.DataFrame, pens: Mapping[str, Pen]) -> None:
    """The numbers at risk, under their ticks. Each row has its group's line and name, and so is also the key."""
    figure = axes.figure
    (width, height) = size_of(axes)
    (labels, beside) = _row_labels(pens)
    rows = at_risk[at_risk["group"].isin(list(pens))]
    counts = {(group, time): count(n) for group, time, n in rows[["group", "time", "at_risk"]].to_numpy()}
    times = np.unique(rows["time"].to_numpy(float))
    if not len(times):
        return
    widths = [widest((counts.get((group, time), "") for group in pens), SMALLEST) for time in times]
    names = LABEL_AT + widest(labels, SMALLEST) + 2 * GAP if beside else EDGE
    keep_margins(axes, names + widths[0] / 2, EDGE + widths[-1] / 2)
    (left, _, right, _) = box_of(axes)
    (begin, end) = axes.get_xlim()
    times = times[apart((right - left) * times / (end - begin), np.add(widths, GAP))]
    axes.xaxis.set_major_locator(FixedLocator(times.tolist()))
    under = blended_transform_factory(axes.transData, figure.transFigure)
    style: dict[str, Any] = {"size": SMALLEST, "color": INK, "va": "top"}
    top = room_for_counts(pens) - 0.02
    figure.text(EDGE / width, top / height, "Number at risk", **style)
    for label, (group, pen) in zip(labels, pens.items(), strict=True):
        top -= ROW
        figure.add_artist(Line2D(np.array([EDGE, LABEL_AT - GAP]) / width, [(top - 0.05) / height] * 2, **pen.line))
        figure.text(LABEL_AT / width, top / height, label, **style)
        top -= 0 if beside else text_height(label, SMALLEST)
        for time in times:
            figure.text(time, top / height, counts.get((group, time), ""), transform=under, ha="center", **style)


def set_time_axis(axes: Axes, ticks: ArrayLike) -> None:
    """It ends at the last tick."""
    times = np.asarray(ticks, float)
    if len(times) > 1:
        axes.set_xlim(times[0], times[-1])
        axes.xaxis.set_major_locator(FixedLocator(times.tolist()))


def on_axis(table: pd.DataFrame, ticks: ArrayLike) -> pd.DataFrame:
    """The curves up to the last tick. One that goes on is cut there, at the level that it has."""
    times = np.asarray(ticks, float)
    if len(times) < 2:
        return table
    keys = table.columns.intersection(["group", "cause"]).tolist()
    within = table["time"] <= times[-1]
    goes_on = table.groupby(keys)["time"].transform("max") > times[-1]
    last = table[within & goes_on].drop_duplicates(keys, keep="last")
    last = last[(last["time"] < times[-1]) & EVERY_STEP.get()].drop(columns="at_risk", errors="ignore")
    return pd.concat([table[within], last.assign(time=times[-1])], ignore_index=True)


def visible_steps(table: pd.DataFrame, column: str, groups: Collection[str]) -> dict[str, pd.DataFrame]:
    """Each group's known rows, less those that a plot could not tell apart."""
    known = table[table[column].notna() & table["group"].isin(list(groups))]
    return {
        str(group): curve.iloc[np.union1d(distinguishable(curve["time"], curve[column], 300), [len(curve) - 1])]
        for group, curve in known.groupby("group", sort=False)
    }


def joining() -> str:
    """Between the times of a coarse grid, a level stretch would claim that nothing happened."""
    return "steps-post" if EVERY_STEP.get() else "default"


def draw_steps(
    axes: Axes, curves: Mapping[str, pd.DataFrame], pens: Mapping[str, Pen], begin: float, column: str, highest: float
) -> None:
    """`column` is `cif` or `event_free`, and `highest` the largest value that the axis must hold."""
    for group, curve in curves.items():
        time = np.r_[begin, curve["time"]]
        start = 1.0 if column == "event_free" else 0.0
        middle, low, high = (np.r_[start, curve[name]] for name in (column, "ci_low", "ci_high"))
        axes.plot(time, middle, drawstyle=joining(), **pens[group].line)
        if len(pens) <= MOST_BANDS:
            step: Any = "post" if EVERY_STEP.get() else None
            axes.fill_between(time, low, high, step=step, color=pens[group].colour, alpha=0.15, linewidth=0)
    axes.set_xlim(left=begin)
    top = 1.01 if column == "event_free" else min(1.01, 1.05 * np.fmax(highest, 0.01))
    axes.set_ylim(0, top)
    percent_ticks(axes.yaxis, top)
