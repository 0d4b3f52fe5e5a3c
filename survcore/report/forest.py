"""Ratios with their intervals, one to a line.

Rows have label, hr, ci_low and ci_high. They may have a series, and a `detail` that is written once for each label.
"""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from survcore.report.axes import EDGE, box_of
from survcore.report.drawing import GREY, INK, PENS, Panel, Pen, column_width, page_width, ratio_ticks
from survcore.report.formats import ratio_text
from survcore.report.lettering import SMALL, widest, wrapped_labels

MARKERS = "osD^"
# In inches: a row, the narrowest plot, the widest label, and the room between columns.
LINE = 0.17
PLOT = 1.3
LONGEST_LABEL = 2.7
GAP = 0.1
LEADING = 0.86  # the height of a label's further line, in rows
# An interval that runs further than this, in log ratios beyond the estimates, is cut off at the plot's edge.
REACH = 3
NUMBERS = "Ratio (95% CI)"


def forest(title: str, description: str, rows: pd.DataFrame, x_label: str, source: str, detail: str = "") -> Panel:
    """`detail` heads the column of that name."""
    known = _known(rows)
    pens = _pens(rows)
    numbers = GAP + widest([NUMBERS, *known["numbers"]])
    right = numbers + (GAP + widest([detail, *known["detail"]]) if detail else 0) + EDGE
    longest = min(LONGEST_LABEL, page_width() - PLOT - right - GAP - EDGE)
    placed = _placed(known, longest)
    left = EDGE + widest(placed["label"]) + GAP
    width = column_width() if left + PLOT + right <= column_width() else page_width()
    height = 0.55 + LINE * (_bottom(placed) + 1.7)
    panel = Panel(
        title, description, pens if len(pens) > 1 else {}, data=rows, source=source, width=width, height=height
    )
    with panel.draw(x_label, "", left, right) as axes:
        begin, _, end, _ = box_of(axes)
        _draw(axes, placed, pens, GAP / (end - begin))
        axes.set_ylim(top=-1.7)
        _write(axes, 1 + GAP / (end - begin), -1.1, NUMBERS)
        firsts = placed.drop_duplicates("group")
        if detail:
            for y, text in zip([-1.1, *firsts["y"]], [detail, *firsts["detail"]], strict=True):
                _write(axes, 1 + (numbers + GAP) / (end - begin), y, text)
    return panel


def draw_forest(axes: Axes, rows: pd.DataFrame) -> dict[str, Pen]:
    """On an axis of any size."""
    _draw(axes, _placed(_known(rows), LONGEST_LABEL), _pens(rows), 0.03)
    return _pens(rows)


def _write(axes: Axes, x: float, y: float, text: str, **style: Any) -> None:
    beside = axes.get_yaxis_transform()
    axes.text(x, y, text, transform=beside, va="center", size=SMALL, color=INK, parse_math=False, **style)


def _draw(axes: Axes, rows: pd.DataFrame, pens: dict[str, Pen], gap: float) -> None:
    with np.errstate(divide="ignore"):
        beta, low, high = (np.log(rows[column].to_numpy(float)) for column in ("hr", "ci_low", "ci_high"))
    begin = max(np.nanmin([*low, *beta, 0]), np.min(beta, initial=0) - REACH)
    end = min(np.nanmax([*high, *beta, 0]), np.max(beta, initial=0) + REACH)
    margin = 0.08 * (end - begin) or 0.1
    begin = begin - margin
    end = end + margin
    y = rows["y"].to_numpy()
    axes.axvline(0, color=GREY, linewidth=0.6)
    for name, pen in pens.items():
        at = np.flatnonzero(rows["series"] == name)
        ends = np.column_stack([low[at], high[at], np.full(len(at), np.nan)]).clip(begin, end)
        axes.plot(ends.ravel(), y[at].repeat(3), color=pen.colour)
        axes.plot(beta[at], y[at], pen.marker, color=pen.colour, markersize=5, label=name)
    for row, first in zip(rows.itertuples(), ~rows["group"].duplicated(), strict=True):
        if first:
            _write(axes, -gap, row.y + (row.lines - 1) * LEADING / 2, row.label, ha="right")
        _write(axes, 1 + gap, row.y, row.numbers)
    axes.set(xlim=(begin, end), ylim=(_bottom(rows), -0.7), yticks=[])
    axes.spines["left"].set_visible(False)
    ratio_ticks(axes.xaxis, begin, end)


def _pens(rows: pd.DataFrame) -> dict[str, Pen]:
    return {
        name: Pen(PENS[place % len(PENS)].colour, marker=MARKERS[place % len(MARKERS)], joined=False)
        for place, name in enumerate(rows["series"].unique() if "series" in rows else [""])
    }


def _known(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows that can be drawn, with those of one label together."""
    rows = rows[(rows["hr"] > 0) & np.isfinite(rows["hr"])]
    rows = rows.assign(group=pd.factorize(rows["label"])[0], series=rows.get("series", ""))
    rows = rows.sort_values("group", kind="stable")
    return rows.assign(numbers=[ratio_text(row) for row in rows[["hr", "ci_low", "ci_high"]].itertuples()])


def _placed(rows: pd.DataFrame, longest: float) -> pd.DataFrame:
    """With each row's `y`, and its label wrapped into `lines`. The last row of a label leaves room for those."""
    labels = wrapped_labels(rows["label"], longest)
    lines = np.array([label.count("\n") + 1 for label in labels])
    sizes = rows.groupby("group")["hr"].transform("size").to_numpy()
    gap = 0.4 * (sizes > 1).any() + np.maximum(LEADING * (lines - 1) - (sizes - 1), 0)
    heights = 1 + gap * ~rows["group"].duplicated(keep="last").to_numpy()
    return rows.assign(y=np.cumsum(heights) - heights, lines=lines, label=labels)


def _bottom(placed: pd.DataFrame) -> float:
    first = placed.drop_duplicates("group")
    return np.max([0, *placed["y"], *(first["y"] + LEADING * (first["lines"] - 1))]) + 0.7
