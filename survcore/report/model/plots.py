"""Each function draws one table on a Matplotlib axis, and returns the key to its pens."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from survcore.estimators.grouping import EVERYONE
from survcore.report.drawing import GREY, INK, PENS, Pen, ratio_ticks
from survcore.report.step_curves import joining

Key = dict[str, Pen]
DOTTED = (1.5, 2)
BAND: dict[str, Any] = {"alpha": 0.14, "linewidth": 0}
REACH = 2  # in log ratios: how far a band may widen the plot beyond its curves


def group_pens(table: pd.DataFrame) -> Key:
    """`all` is drawn only where there is no other group."""
    groups = [str(group) for group in table["group"].unique() if group != EVERYONE]
    return dict(zip(groups or [EVERYONE], PENS, strict=False))


def _ratio_axis(axes: Axes, curves: pd.Series, low: pd.Series, high: pd.Series) -> None:
    bottom = min(max(low.min(), curves.min() - REACH), 0)
    top = max(min(high.max(), curves.max() + REACH), 0)
    margin = 0.05 * (top - bottom) or 0.1
    axes.axhline(0, color=GREY, linewidth=0.6)
    axes.set_ylim(bottom - margin, top + margin)
    ratio_ticks(axes.yaxis, bottom - margin, top + margin)


def draw_over_time(axes: Axes, curves: Mapping[str, pd.DataFrame], pens: Key) -> Key:
    """One term's smoothed ratio in each model, against that model's single ratio."""
    for name, curve in curves.items():
        axes.fill_between(curve["time"], curve["ci_low"], curve["ci_high"], color=pens[name].colour, **BAND)
        axes.plot(curve["time"], curve["beta"], **replace(pens[name], marker="").line)
        axes.axhline(curve["overall"].iloc[0], color=pens[name].colour, linewidth=0.9, dashes=DOTTED)
    every = pd.concat(curves)
    _ratio_axis(axes, every["beta"], every["ci_low"], every["ci_high"])
    return {name: replace(pens[name], marker="") for name in curves} | {"single ratio": Pen(GREY, DOTTED)}


def draw_shape(axes: Axes, curves: Mapping[str, pd.DataFrame], pens: Key) -> Key:
    """One variable's ratio against its median in each model, as a spline and, if it was fitted so, as a line."""
    every = pd.concat(curves)
    low, high = (np.log(every[column].clip(1e-300, 1e300)) for column in ("ci_low", "ci_high"))
    for name, curve in curves.items():
        axes.fill_between(curve["value"], low[name], high[name], color=pens[name].colour, **BAND)
        axes.plot(curve["value"], curve["beta"], **replace(pens[name], marker="").line)
        axes.plot(curve["value"], curve["linear"], color=pens[name].colour, linewidth=0.9, dashes=DOTTED)
    _ratio_axis(axes, every["beta"], low, high)
    straight = {"as a line": Pen(GREY, DOTTED)} if every["linear"].notna().any() else {}
    return {name: replace(pens[name], marker="") for name in curves} | straight


def draw_log_log(axes: Axes, table: pd.DataFrame) -> Key:
    """The time axis is logarithmic, so an event at or before 0 shows only in the level that it leaves."""
    pens = group_pens(table)
    for group, pen in pens.items():
        curve = table[(table["group"] == group) & (table["time"] > 0)]
        axes.step(curve["time"], curve["log_hazard"], where="post", **pen.line)
    times = table["time"][table["time"] > 0]
    if times.nunique() > 1:
        axes.set_xscale("log")
        span = times.max() / times.min()
        if span > 200:
            ticks = LogLocator(subs=(1,))
        elif span > 5:
            ticks = LogLocator(subs=(1, 2, 5))
        else:
            ticks = LogLocator(subs="all")
        axes.xaxis.set_major_locator(ticks)
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    return pens


def draw_unadjusted(axes: Axes, table: pd.DataFrame, column: str, pens: Key, begin: float) -> Key:
    """Faint curves to go behind the adjusted ones."""
    for group, pen in pens.items():
        curve = table[(table["group"] == group) & table[column].notna()]
        start = 1.0 if column == "event_free" else 0.0
        values = np.r_[start, curve[column]]
        axes.plot(np.r_[begin, curve["time"]], values, drawstyle=joining(), color=pen.colour, linewidth=0.6, alpha=0.8)
    return {"unadjusted": Pen(GREY)}


def draw_influence(axes: Axes, table: pd.DataFrame) -> Key:
    """How far the most influential samples move each coefficient."""
    row, terms = pd.factorize(table["term"])
    axes.axvline(0, color=GREY, linewidth=0.6)
    axes.plot(table["dfbetas"], row, "o", color=INK, alpha=0.5)
    axes.set_yticks(range(len(terms)), terms, parse_math=False)
    axes.set_ylim(len(terms) - 0.5, -0.5)
    return {}
