"""Step curves of incidence or of event-free survival, with their bands."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from survcore.report.drawing import Pen, distinguishable, percent_ticks

MOST_BANDS = 4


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
