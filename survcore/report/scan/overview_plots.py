"""Plots of all the features of one model and cause."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, MaxNLocator

from survcore.report.drawing import GREY, INK, Panel, Pen, distinguishable, label_text

LABELLED, GRID = 5, 110
# A label's size as shares of the plot.
CHARACTER_WIDTH, LINE_HEIGHT = 0.023, 0.06


def volcano(title: str, measure: str, rows: pd.DataFrame, pen: Pen) -> Panel:
    rows = rows[np.isfinite(rows["beta"]) & np.isfinite(rows["neg_log10_p"])]
    key = {"q < 0.05": Pen(pen.colour, marker="o", joined=False), "others": Pen(GREY, marker=".", joined=False)}
    panel = Panel(title, f"Volcano plot, {title}: each feature's evidence against its {measure}", key)
    with panel.draw(measure[:1].upper() + measure[1:], "−log₁₀ p") as axes:
        significant = rows["q"] < 0.05
        for chosen, style in zip((~significant, significant), reversed(key.values()), strict=True):
            x, y = rows["beta"][chosen].to_numpy(), rows["neg_log10_p"][chosen].to_numpy()
            shown = distinguishable(x, y, GRID)
            axes.plot(x[shown], y[shown], style.marker, color=style.colour, alpha=0.75)
        axes.axvline(0, color=GREY, linewidth=0.6)
        reach = 1.15 * np.max(rows["beta"].abs().to_numpy(), initial=1e-6)
        axes.set(xlim=(-reach, reach), ylim=(0, 1.1 * np.max(rows["neg_log10_p"].to_numpy(), initial=2)))
        ratio_ticks(axes.xaxis, -reach, reach)
        _name_points(axes, rows[significant].nlargest(LABELLED, "neg_log10_p"))
    return panel


def ratio_ticks(axis: Axis, low: float, high: float) -> None:
    """Label an axis of log ratios with round ratios."""
    low, high = max(low, -30), min(high, 30)
    if high - low > np.log(6):
        base = 2 if high - low < np.log(2000) else 10
        ticks = np.log(base) * MaxNLocator(5, integer=True).tick_values(low / np.log(base), high / np.log(base))
    else:
        ratios = np.asarray(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(np.exp(low), np.exp(high)))
        ticks = np.log(ratios[ratios > 0])
    axis.set_ticks(ticks[(ticks >= low) & (ticks <= high)])
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{np.exp(value):.{3 if high - low > 0.1 else 6}g}"))


def _name_points(axes: Axes, rows: pd.DataFrame) -> None:
    """Name each point on its inner side, unless the name would run into an earlier one."""
    (left, right), top = axes.get_xlim(), axes.get_ylim()[1]
    taken: list[tuple[float, float, float]] = []
    for feature, beta, evidence in zip(rows["feature"], rows["beta"], rows["neg_log10_p"], strict=True):
        name = label_text(str(feature), 18)
        x, y, width = (beta - left) / (right - left), evidence / top, CHARACTER_WIDTH * len(name)
        leftwards = beta > 0
        begin = x - 0.02 - width if leftwards else x + 0.02
        if all(abs(y - height) > LINE_HEIGHT or begin > end or begin + width < start for start, end, height in taken):
            taken.append((begin, begin + width, y))
            side = "right" if leftwards else "left"
            axes.text(begin + width * leftwards, y, name, ha=side, va="center", size=8, transform=axes.transAxes)


def qq(title: str, inflation: float, points: pd.DataFrame, pen: Pen) -> Panel:
    panel = Panel(f"{title}: λ = {inflation:.2f}", f"QQ plot, {title}: observed against expected p-values")
    with panel.draw("Expected −log₁₀ p", "Observed −log₁₀ p") as axes:
        axes.fill_between(points["expected"], points["band_low"], points["band_high"], color=GREY, alpha=0.25, lw=0)
        axes.axline((0, 0), slope=1, color=INK, linewidth=0.6)
        axes.plot(points["expected"], points["observed"], "o", color=pen.colour, markersize=3)
        axes.set(xlim=(0, None), ylim=(0, None))
    return panel
