"""A plot's ticks and axis labels, placed by their measured widths. Lengths are in inches.

Matplotlib's own axis takes as long as all the rest of a figure, and lets its labels overlap or leave the page.
"""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike, NDArray

from survcore.report.lettering import SMALL, text_height, text_width, widest

EDGE = 0.04
TICK = 0.045
GAP = 0.035
UNDER = 0.22  # from the axis to the end of its ticks' labels


def size_of(axes: Axes) -> NDArray[np.float64]:
    """The width and height of its figure."""
    return np.array(axes.figure.bbox.size) / axes.figure.dpi


def box_of(axes: Axes) -> NDArray[np.float64]:
    """Left, bottom, right and top."""
    return axes.get_position(original=True).extents * np.tile(size_of(axes), 2)


def keep_margins(axes: Axes, left: float = 0, right: float = 0) -> None:
    """Narrow the plot, if it leaves less than these beside it."""
    (begin, bottom, end, top) = box_of(axes)
    size = size_of(axes)
    begin = max(begin, left)
    end = min(end, size[0] - right)
    axes.set_position(tuple(np.array([begin, bottom, end - begin, top - bottom]) / np.tile(size, 2)))


def apart(places: ArrayLike, widths: ArrayLike, keep: int = 0) -> NDArray[np.intp]:
    """The positions of labels that do not touch: every nth if that leaves several, and among them `keep`."""
    middles = np.asarray(places, float)
    halves = np.asarray(widths, float) / 2 + GAP / 2
    for step in (1, 2):
        chosen = np.arange(len(middles))[keep % step :: step]
        if (np.abs(np.diff(middles[chosen])) >= halves[chosen][1:] + halves[chosen][:-1]).all():
            return chosen
    taken: list[int] = []
    for at in [keep, *range(len(middles))]:
        if (np.abs(middles[taken] - middles[at]) >= halves[taken] + halves[at]).all():
            taken.append(at)
    return np.sort(taken)


def _ticks(axis: Axis) -> tuple[NDArray[np.float64], list[str]]:
    """Those in view, as shares of the axis's length, with their labels."""
    values = np.asarray(axis.get_majorticklocs(), float)
    labels = axis.get_major_formatter().format_ticks(list(values))
    low, high = axis.get_transform().transform(np.array(axis.get_view_interval()))
    shares = (axis.get_transform().transform(values) - low) / (high - low)
    inside = np.flatnonzero((shares > -1e-9) & (shares < 1 + 1e-9))
    return shares[inside], [labels[at] for at in inside]


def draw_frame(axes: Axes, x_label: str = "", y_label: str = "") -> None:
    """Draw the ticks, and the axis labels, which must be wrapped already, in place of Matplotlib's own."""
    # Reading the limits makes Matplotlib settle them.
    axes.get_xlim()
    axes.get_ylim()
    (across, x_texts) = _ticks(axes.xaxis)
    (up, y_texts) = _ticks(axes.yaxis)
    beside = widest(y_texts) + TICK + GAP
    overhang = text_width(x_texts[-1]) / 2 if x_texts and across[-1] > 0.9 else 0
    keep_margins(axes, EDGE + text_height(y_label) + GAP + beside, EDGE + overhang)
    figure = axes.figure
    (left, bottom, right, top) = box_of(axes)
    size = size_of(axes)
    x = left + across * (right - left)
    y = bottom + up * (top - bottom)

    def write(x: float, y: float, text: str, **style: Any) -> None:
        if text:
            figure.text(x / size[0], y / size[1], text, size=SMALL, **style)

    marks = []
    keep = x_texts.index("1") if "1" in x_texts and "0" not in x_texts else 0  # a ratio is read against 1
    for at in apart(x, [text_width(text) for text in x_texts], keep):
        marks += [(x[at], bottom), (x[at], bottom - TICK), (np.nan, np.nan)]
        write(x[at], bottom - TICK - GAP, x_texts[at], ha="center", va="top")
    for at in apart(y, [text_height(text) - GAP for text in y_texts]):
        marks += [(left, y[at]), (left - TICK, y[at]), (np.nan, np.nan)]
        write(left - TICK - GAP, y[at], y_texts[at], ha="right", va="center")
    colour = axes.spines["bottom"].get_edgecolor()
    figure.add_artist(Line2D(*(np.reshape(marks, (-1, 2)) / size).T, color=colour, linewidth=0.8))
    half = text_width(x_label) / 2 + EDGE
    write(np.clip((left + right) / 2, half, size[0] - half), bottom - UNDER - GAP, x_label, ha="center", va="top")
    upright: dict[str, Any] = {"rotation": 90, "rotation_mode": "anchor", "ha": "center", "va": "bottom"}
    write(left - beside - GAP, (bottom + top) / 2, y_label, **upright)
    axes.xaxis.set_visible(False)
    axes.yaxis.set_visible(False)
