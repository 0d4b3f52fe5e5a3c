"""Small Matplotlib panels as SVG. Titles and legends are left to the page, where they wrap and can be searched."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import StringIO
from itertools import cycle
from typing import Any
from urllib.parse import quote

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike, NDArray

# Okabe and Ito's colours. Dashes and markers repeat what colour says.
BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"
INK, GREY = "#222222", "#8C939B"
WIDTH, HEIGHT = 3.6, 2.6
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "survcore",
    "text.parse_math": False,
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


@dataclass
class Panel:
    title: str
    description: str
    key: dict[str, Pen] = field(default_factory=dict)
    svg: str = ""

    @property
    def source(self) -> str:
        """As an image, the drawing can neither run a script nor clash with another's IDs."""
        return "data:image/svg+xml," + quote(" ".join(self.svg[self.svg.index("<svg") :].split()), safe=" =:/;,()")

    @contextmanager
    def draw(self, x_label: str, y_label: str) -> Iterator[Axes]:
        with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
            # The browser draws the text, with fonts that Matplotlib need not have.
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
            figure = Figure((WIDTH, HEIGHT), frameon=False)
            # Fixed margins and label places spare Matplotlib a pass that measures all the text.
            axes = figure.add_axes((0.185, 0.17, 0.775, 0.79))
            axes.set_title("", y=1)
            for axis, label, place in ((axes.xaxis, x_label, (0.5, -0.135)), (axes.yaxis, y_label, (-0.185, 0.5))):
                axis.set_label_text(label_text(label, 44))
                axis.set_label_coords(*place)
                axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], min_n_ticks=3))
            yield axes
            text = StringIO()
            FigureCanvasSVG(figure).print_svg(text, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
        self.svg = text.getvalue()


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
