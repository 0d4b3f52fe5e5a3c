"""Step curves of incidence or of event-free survival, with their bands."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.transforms import blended_transform_factory

from survcore.report.drawing import INK, Pen, distinguishable, percent_ticks
from survcore.report.formats import count

MOST_BANDS = 4
FEW, FEW_SHARE = 5, 0.05  # a curve ends once fewer are at risk than both this number and this share of the most
ROW = 0.15  # of the numbers at risk, in inches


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
    last = last[flat & (last["time"] < _by_row(ends, last))].drop(columns="at_risk", errors="ignore")
    return pd.concat([table, last.assign(time=_by_row(ends, last))], ignore_index=True)


def _by_row(times: pd.Series, table: pd.DataFrame) -> np.ndarray:
    return times.reindex(table["group"]).to_numpy(float)


def group_key(pens: Mapping[str, Pen], by: str | None) -> dict[str, Pen]:
    """In a figure's own file, groups such as 0 and 1 need their variable's name."""
    bare = by and all(re.fullmatch(r"[-\d.]+|yes|no|true|false", group, re.IGNORECASE) for group in pens)
    return {f"{by} = {group}" if bare else group: pen for group, pen in pens.items()}


def room_for_counts(pens: Collection[str]) -> float:
    return ROW * (len(pens) + 1.3)


def draw_counts(axes: Axes, at_risk: pd.DataFrame, pens: Mapping[str, Pen]) -> None:
    """The numbers at risk, under their ticks. Each row begins with its group's line."""
    figure = axes.figure
    height = figure.bbox.height / figure.dpi
    under = blended_transform_factory(axes.transData, figure.transFigure)
    style: dict[str, Any] = {"size": 7.5, "color": INK, "va": "center"}
    figure.text(0.02, ROW * (len(pens) + 0.7) / height, "Number at risk", **style)
    for row, (group, pen) in enumerate(pens.items()):
        y = ROW * (len(pens) - row - 0.3) / height
        figure.add_artist(Line2D([0.02, 0.09], [y, y], **pen.line))
        for time, n in at_risk.loc[at_risk["group"] == group, ["time", "at_risk"]].to_numpy():
            figure.text(time, y, count(n), transform=under, ha="center", **style)


def visible_steps(table: pd.DataFrame, column: str, groups: Collection[str]) -> dict[str, pd.DataFrame]:
    """Each group's known rows, less those that a plot could not tell apart."""
    known = table[table[column].notna() & table["group"].isin(list(groups))]
    return {
        str(group): curve.iloc[np.union1d(distinguishable(curve["time"], curve[column], 300), [len(curve) - 1])]
        for group, curve in known.groupby("group", sort=False)
    }


def draw_steps(
    axes: Axes, curves: Mapping[str, pd.DataFrame], pens: Mapping[str, Pen], begin: float, column: str, highest: float
) -> None:
    """`column` is `cif` or `event_free`, and `highest` the largest value that the axis must hold."""
    for group, curve in curves.items():
        time = np.r_[begin, curve["time"]]
        middle, low, high = (np.r_[column == "event_free", curve[name]] for name in (column, "ci_low", "ci_high"))
        axes.step(time, middle, where="post", **pens[group].line)
        if len(pens) <= MOST_BANDS:
            axes.fill_between(time, low, high, step="post", color=pens[group].colour, alpha=0.15, linewidth=0)
    axes.set_xlim(left=begin)
    axes.set_ylim(0, top := 1.01 if column == "event_free" else min(1.01, 1.05 * np.fmax(highest, 0.01)))
    percent_ticks(axes.yaxis, top)
