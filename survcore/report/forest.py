"""Ratios with their intervals, one to a line. Rows have label, hr, ci_low and ci_high, and may have a series."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from survcore.report.drawing import CHARACTER, GREY, INK, PENS, Panel, Pen, label_text, ratio_ticks
from survcore.report.formats import ratio_text

LINE, PLOT, LONGEST_LABEL, MARKERS = 0.2, 2.4, 40, "osD^"
LEADING = 0.7  # the height of a label's further line, in rows
# An interval that runs further than this, in log ratios beyond the estimates, is cut off at the plot's edge.
REACH = 3


def forest(title: str, description: str, rows: pd.DataFrame, x_label: str, source: str) -> Panel:
    placed, pens = _placed(rows), _pens(rows)
    left, right = (
        0.2 + CHARACTER * max(map(len, "\n".join(placed[text]).split("\n"))) for text in ("label", "numbers")
    )
    width, height = left + PLOT + right, 0.6 + LINE * (_bottom(placed) + 0.7)
    panel = Panel(
        title, description, pens if len(pens) > 1 else {}, data=rows, source=source, width=width, height=height
    )
    with panel.draw(x_label, "", left, right) as axes:
        draw_forest(axes, rows)
    return panel


def draw_forest(axes: Axes, rows: pd.DataFrame) -> dict[str, Pen]:
    pens, rows = _pens(rows), _placed(rows)
    with np.errstate(divide="ignore"):
        beta, low, high = (np.log(rows[column].to_numpy(float)) for column in ("hr", "ci_low", "ci_high"))
    begin = max(np.nanmin([*low, *beta, 0]), np.min(beta, initial=0) - REACH)
    end = min(np.nanmax([*high, *beta, 0]), np.max(beta, initial=0) + REACH)
    margin = 0.08 * (end - begin) or 0.1
    begin, end, y = begin - margin, end + margin, rows["y"].to_numpy()
    axes.axvline(0, color=GREY, linewidth=0.6)
    for name, pen in pens.items():
        at = np.flatnonzero(rows["series"] == name)
        ends = np.column_stack([low[at], high[at], np.full(len(at), np.nan)]).clip(begin, end)
        axes.plot(ends.ravel(), y[at].repeat(3), color=pen.colour)
        axes.plot(beta[at], y[at], pen.marker, color=pen.colour, markersize=5, label=name)
    beside: dict[str, Any] = {"transform": axes.get_yaxis_transform(), "va": "center", "size": 8, "color": INK}
    for row, first in zip(rows.itertuples(), ~rows["group"].duplicated(), strict=True):
        if first:
            axes.text(-0.03, row.y + (row.lines - 1) * LEADING / 2, row.label, ha="right", parse_math=False, **beside)
        axes.text(1.03, row.y, row.numbers, **beside)
    axes.set(xlim=(begin, end), ylim=(_bottom(rows), -0.7), yticks=[])
    axes.spines["left"].set_visible(False)
    ratio_ticks(axes.xaxis, begin, end)
    return pens


def _pens(rows: pd.DataFrame) -> dict[str, Pen]:
    return {
        name: Pen(PENS[place % len(PENS)].colour, marker=MARKERS[place % len(MARKERS)], joined=False)
        for place, name in enumerate(rows["series"].unique() if "series" in rows else [""])
    }


def _placed(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows that can be drawn, with those of one label together."""
    rows = rows[(rows["hr"] > 0) & np.isfinite(rows["hr"])]
    rows = rows.assign(group=pd.factorize(rows["label"])[0], series=rows.get("series", ""))
    rows = rows.sort_values("group", kind="stable")
    # Long labels often differ only in their ends, so they wrap.
    labels = [textwrap.wrap(label_text(str(label), 3 * LONGEST_LABEL), LONGEST_LABEL) for label in rows["label"]]
    lines, sizes = np.array([len(label) for label in labels]), rows.groupby("group")["hr"].transform("size").to_numpy()
    gap = 0.4 * (sizes > 1).any() + np.maximum(LEADING * (lines - 1) - (sizes - 1), 0)
    heights = 1 + gap * ~rows["group"].duplicated(keep="last").to_numpy()
    return rows.assign(
        y=np.cumsum(heights) - heights,
        lines=lines,
        label=["\n".join(label) for label in labels],
        numbers=[ratio_text(row) for row in rows.itertuples()],
    )


def _bottom(placed: pd.DataFrame) -> float:
    first = placed.drop_duplicates("group")
    return np.max([0, *placed["y"], *(first["y"] + LEADING * (first["lines"] - 1))]) + 0.7
