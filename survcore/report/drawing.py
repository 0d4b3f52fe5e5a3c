"""Small Matplotlib panels, each drawn as SVG and PDF."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, field
from functools import cache
from io import BytesIO, StringIO
from itertools import cycle
from typing import Any, cast
from urllib.parse import quote

import matplotlib.style
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import Normal
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter
from matplotlib.transforms import Bbox
from numpy.typing import ArrayLike, NDArray

# Okabe and Ito's colours. Dashes and markers repeat what colour says.
BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"
INK, GREY = "#222222", "#8C939B"
# In inches.
WIDTH, WIDE, HEIGHT = 3.6, 7.4, 2.6
KEY_INDENT, KEY_LINE, SWATCH, CHARACTER = 0.15, 0.18, 0.28, 0.064
W3 = "http://www.w3.org"
SVG_METADATA = ("Date", "Creator", "Format", "Type")
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "survcore",
    "text.parse_math": False,
    "path.simplify": False,  # the plots thin their own points
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.formatter.useoffset": False,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "lines.linewidth": 1.4,
    "lines.markersize": 4,
    "lines.markeredgewidth": 0,
    "lines.scale_dashes": False,
}


@dataclass(frozen=True)
class Pen:
    colour: str
    dashes: tuple[float, ...] = ()
    marker: str = ""
    joined: bool = True

    @property
    def line(self) -> dict[str, Any]:
        return {"color": self.colour, "linestyle": (0, self.dashes) if self.dashes else "-", "marker": self.marker}


DASHES = ((), (5, 2), (1.5, 1.5), (6, 2, 1.5, 2))
PENS = [Pen(*pair) for pair in zip((BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, INK, GREY), cycle(DASHES))]
MODEL_PENS = {"cause_specific": Pen(BLUE, marker="o"), "fine_gray": Pen(VERMILION, (5, 2), "s")}


@dataclass
class Panel:
    """One figure. Its files carry the key above the plot; the page crops that off and sets its own, which can wrap."""

    title: str
    description: str  # the text alternative
    key: dict[str, Pen] = field(default_factory=dict)
    _: KW_ONLY
    data: pd.DataFrame  # what is plotted
    source: str  # the result table that it comes from
    width: float = WIDTH
    height: float = HEIGHT
    points: list[tuple[float, float, str, str]] = field(default_factory=list)
    path: str = ""  # of its files, without their ending, once it is on a page
    svg: str = ""
    pdf: bytes = b""
    _key_height: float = 0

    @property
    def image(self) -> str:
        """As an image, the drawing can neither run a script nor clash with another's IDs."""
        box = f"0 {72 * self._key_height:g} {72 * self.width:g} {72 * self.height:g}"
        inside = self.svg[self.svg.index(">", self.svg.index("<svg")) :]
        svg = f'<svg xmlns="{W3}/2000/svg" xmlns:xlink="{W3}/1999/xlink" viewBox="{box}"{" ".join(inside.split())}'
        return "data:image/svg+xml," + quote(svg, safe=' =:/;,()<>"')

    @contextmanager
    def canvas(self) -> Iterator[Figure]:
        with matplotlib.rc_context(), warnings.catch_warnings():
            dict.update(cast(dict[str, Any], matplotlib.rcParams), _settings())  # validated once, not for every figure
            # The browser draws the text, with fonts that Matplotlib need not have.
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
            figure = Figure((self.width, self.height), frameon=False)
            yield figure
            self._draw_key(figure)
            box = Bbox.from_bounds(0, 0, self.width, self.height + self._key_height)
            svg, pdf = StringIO(), BytesIO()
            figure.savefig(svg, format="svg", bbox_inches=box, metadata=dict.fromkeys(SVG_METADATA))
            # Journals refuse Type 3 fonts, and embedding TrueType takes three times as long as the rest of a figure.
            for text in figure.findobj(Text):
                text.set_path_effects([Normal()])  # draws the letters as outlines
            figure.savefig(pdf, format="pdf", bbox_inches=box, metadata={"CreationDate": None})
        self.svg, self.pdf = svg.getvalue(), pdf.getvalue()

    @contextmanager
    def draw(
        self, x_label: str, y_label: str, left: float = 0.67, right: float = 0.14, below: float = 0
    ) -> Iterator[Axes]:
        """`left` and `right` are the room beside the plot, and `below` that under its label, in inches."""
        with self.canvas() as figure:
            # Fixed margins and label places spare Matplotlib a pass that measures all the text.
            across, up = self.width - left - right, self.height - 0.55 - below
            corner = left / self.width, (0.44 + below) / self.height
            axes = figure.add_axes((*corner, across / self.width, up / self.height))
            axes.set_title("", y=1)
            places = (0.5, -0.275 / up), (-0.515 / across, 0.5)
            for axis, label, place in zip((axes.xaxis, axes.yaxis), (x_label, y_label), places, strict=True):
                axis.set_label_text(label_text(label, 44))
                axis.set_label_coords(*place)
                axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], min_n_ticks=3))
            yield axes

    def name_points(self, axes: Axes, x: ArrayLike, y: ArrayLike, names: Iterable[str], details: Iterable[str]) -> None:
        """Let the page say what lies under the pointer. Call it once the limits are set."""
        places = (axes.transData + axes.figure.transFigure.inverted()).transform(np.column_stack([x, y]))
        self.points = list(zip(*np.round([places[:, 0], 1 - places[:, 1]], 3).tolist(), names, details, strict=True))

    def _draw_key(self, figure: Figure) -> None:
        """By hand, since a Matplotlib legend takes as long to lay out as the plot takes to draw."""
        labels = [label_text(label, 40) for label in self.key]
        x, line, places = KEY_INDENT, 0, []
        for label in labels:
            room = SWATCH + 0.2 + CHARACTER * len(label)
            if x > KEY_INDENT and x + room > self.width:
                x, line = KEY_INDENT, line + 1
            places.append((x, line))
            x += room
        self._key_height = KEY_LINE * (line + 1) if labels else 0
        for label, pen, (x, line) in zip(labels, self.key.values(), places, strict=True):
            y = 1 + (self._key_height - KEY_LINE * (line + 0.5)) / self.height
            style: dict[str, Any] = pen.line | ({} if pen.joined else {"linestyle": "none"})
            figure.add_artist(
                Line2D((x + SWATCH * np.array([0, 0.5, 1])) / self.width, [y] * 3, markevery=[1], **style)
            )
            figure.text((x + SWATCH + 0.05) / self.width, y, label, size=8, va="center")


@cache
def _settings() -> dict[str, Any]:
    """Matplotlib's defaults and ours, whatever the user's matplotlibrc says."""
    with matplotlib.style.context(["default", STYLE]):
        return {name: value for name, value in dict.items(matplotlib.rcParams) if name != "backend"}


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


def percent_ticks(axis: Axis, top: float) -> None:
    axis.set_major_formatter(PercentFormatter(1, decimals=None if top < 0.05 else 0))


def label_text(text: str, longest: int) -> str:
    """Short enough to fit, and free of the control characters that XML forbids."""
    text = "".join(character if character.isprintable() else " " for character in text)
    return text if len(text) <= longest else text[: longest - 1] + "…"


def distinguishable(x: ArrayLike, y: ArrayLike, cells: int) -> NDArray[np.intp]:
    """The positions of one point for each occupied cell of a grid, so that plots stay small."""
    places = [np.asarray(values, float) for values in (x, y)]
    if len(places[0]) <= cells:
        return np.arange(len(places[0]))
    column, row = (((v - v.min()) / (np.ptp(v) or 1) * cells).astype(int) for v in places)
    return np.sort(np.unique(column * (cells + 1) + row, return_index=True)[1])
