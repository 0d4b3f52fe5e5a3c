"""Plots of all the features of one model and cause."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, MaxNLocator

from survcore.report.drawing import GREY, INK, Panel, Pen, distinguishable, label_text

LABELLED, GRID = 5, 110
# A label's size as shares of the plot.
CHARACTER_WIDTH, LINE_HEIGHT, GAP = 0.023, 0.06, 0.025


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
        reach = 1.3 * np.max(rows["beta"].abs().to_numpy(), initial=1e-6)
        axes.set(xlim=(-reach, reach), ylim=(0, 1.1 * np.max(rows["neg_log10_p"].to_numpy(), initial=2)))
        ratio_ticks(axes.xaxis, -reach, reach)
        _name_points(axes, rows[significant].nlargest(LABELLED, "neg_log10_p"))
    return panel


def ratio_ticks(axis: Axis, low: float, high: float) -> None:
    """Label an axis of log ratios with round ratios."""
    low, high = max(low, -30), min(high, 30)
    if high - low > np.log(6):
        base = np.log(2 if high - low < np.log(2000) else 10)
        ticks = base * np.asarray(MaxNLocator(5, integer=True).tick_values(low / base, high / base))
    elif high - low > np.log(2) and low <= 0 <= high:
        ticks = np.log([0.25, 0.33, 0.5, 0.7, 1, 1.4, 2, 3, 4])
    else:
        ticks = np.log(np.clip(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(np.exp(low), np.exp(high)), 1e-30, None))
    axis.set_ticks(ticks[(ticks >= low) & (ticks <= high)])
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{np.exp(value):.{3 if high - low > 0.1 else 6}g}"))


def _name_points(axes: Axes, rows: pd.DataFrame) -> None:
    """Name each point beside it, outwards if there is room, and on another line if something is in the way."""
    (left, right), top = axes.get_xlim(), axes.get_ylim()[1]
    points = list(zip((rows["beta"] - left) / (right - left), rows["neg_log10_p"] / top, strict=True))
    taken = [(x, x, y) for x, y in points]
    for feature, (x, y) in zip(rows["feature"], points, strict=True):
        name = label_text(str(feature), 18)
        width = CHARACTER_WIDTH * len(name)
        leftwards = x + GAP + width > 1.04 if x > 0.5 else x - GAP - width > 0
        begin = x - GAP - width if leftwards else x + GAP
        rivals = [height for start, end, height in taken if begin < end and start < begin + width]
        for place in (y, y + LINE_HEIGHT, y - LINE_HEIGHT, y - 2 * LINE_HEIGHT):
            if LINE_HEIGHT / 2 < place < 1 and all(abs(place - height) > 0.9 * LINE_HEIGHT for height in rivals):
                taken.append((begin, begin + width, place))
                edge, side = (begin + width, "right") if leftwards else (begin, "left")
                axes.text(edge, place, name, ha=side, va="center", size=8, transform=axes.transAxes)
                if place != y:
                    axes.plot([x, edge], [y, place], color=GREY, linewidth=0.5, transform=axes.transAxes)
                break


def qq(title: str, inflation: float, points: pd.DataFrame, pen: Pen) -> Panel:
    panel = Panel(f"{title}: λ = {inflation:.2f}", f"QQ plot, {title}: observed against expected p-values")
    with panel.draw("Expected −log₁₀ p", "Observed −log₁₀ p") as axes:
        axes.fill_between(points["expected"], points["band_low"], points["band_high"], color=GREY, alpha=0.25, lw=0)
        axes.axline((0, 0), slope=1, color=INK, linewidth=0.6)
        # A few strong features must not flatten the rest.
        ceiling = max(3 * points["band_high"].max(), points["observed"].iloc[min(9, len(points) - 1)])
        for marker, chosen in (("o", points["observed"] <= ceiling), ("^", points["observed"] > ceiling)):
            shown = points[chosen]
            size = 3 if marker == "o" else 5
            axes.plot(shown["expected"], shown["observed"].clip(upper=ceiling), marker, color=pen.colour, ms=size)
        axes.set(xlim=(0, None), ylim=(0, None))
    return panel
