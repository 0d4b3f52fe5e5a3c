"""Small Matplotlib panels, each of which stands alone as SVG, PDF and PNG."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import KW_ONLY, dataclass, field
from functools import cache, cached_property
from io import BytesIO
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
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator, PercentFormatter
from matplotlib.transforms import Bbox
from numpy.typing import ArrayLike, NDArray

from survcore.report.axes import EDGE, GAP, UNDER, draw_frame
from survcore.report.lettering import OWN_WORDS, SMALL, text_height, text_width, wrapped, wrapped_labels
from survcore.study.paper import Paper

# Okabe and Ito's colours. Dashes and markers repeat what colour says.
BLUE = "#0072B2"
VERMILION = "#D55E00"
GREEN = "#009E73"
PURPLE = "#CC79A7"
ORANGE = "#E69F00"
SKY = "#56B4E9"
INK = "#222222"
GREY = "#8C939B"
# In inches. A panel that asks for about WIDTH gets a column of the paper, and one that asks for WIDE its page.
WIDTH = 3.6
WIDE = 7.4
HEIGHT = 2.6
SWATCH = 0.28
MM = 1 / 25.4
DOTS = 300
HEADING = 9  # in points. In bold, its second font would make each PDF take a third longer.
PAPER = ContextVar("paper", default=Paper())  # noqa: B039  (it is never changed)
EVERY_STEP = ContextVar("every_step", default=True)  # or else the curves are known only on a grid of times
W3 = "http://www.w3.org"
SVG_METADATA = ("Date", "Creator", "Format", "Type")
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "survcore",
    "text.parse_math": False,
    "path.simplify": False,  # the plots thin their own points
    "font.size": SMALL,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Helvetica"],
    "pdf.fonttype": 42,  # journals refuse Type 3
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


@contextmanager
def for_paper(paper: Paper, own_words: Callable[[str], str] = str, *, every_step: bool = True) -> Iterator[None]:
    """The widths, formats and nouns of the panels that are drawn within."""
    before = PAPER.set(paper)
    words_before = OWN_WORDS.set(own_words)
    steps_before = EVERY_STEP.set(every_step)
    try:
        yield
    finally:
        PAPER.reset(before)
        OWN_WORDS.reset(words_before)
        EVERY_STEP.reset(steps_before)


def column_width() -> float:
    return PAPER.get().column_mm * MM


def page_width() -> float:
    return PAPER.get().page_mm * MM


@dataclass
class Panel:
    """One figure. Its files have a heading and the key above the plot; the page crops those off and sets its own."""

    title: str
    description: str  # the text alternative
    key: dict[str, Pen] = field(default_factory=dict)
    _: KW_ONLY
    data: pd.DataFrame  # what is plotted
    source: str  # the result table that it comes from
    about: str = ""  # heads and names its files, if the title needs the page around it
    remark: str = ""  # a line above the plot, such as a test's p
    width: float = WIDTH
    height: float = HEIGHT
    points: list[tuple[float, float, str, str]] = field(default_factory=list)
    path: str = ""  # of its files, without their ending, once it is on a page
    endings: list[str] = field(default_factory=list)
    figure: Figure = field(init=False, repr=False)

    def __post_init__(self) -> None:
        self.width = column_width() if self.width <= max(column_width(), 4.7) else page_width()
        self.description = OWN_WORDS.get()(self.description)

    @property
    def image(self) -> str:
        """As an image, the drawing can neither run a script nor clash with another's IDs."""
        box = f"0 {72 * self._head:g} {72 * self.width:g} {72 * self.height:g}"
        inside = self.svg[self.svg.index(">", self.svg.index("<svg")) :]
        svg = f'<svg xmlns="{W3}/2000/svg" xmlns:xlink="{W3}/1999/xlink" viewBox="{box}"{" ".join(inside.split())}'
        return "data:image/svg+xml," + quote(svg, safe=' =:/;,()<>"')

    @contextmanager
    def canvas(self) -> Iterator[Figure]:
        with _style():
            self.figure = Figure((self.width, self.height), frameon=False)
            yield self.figure

    @contextmanager
    def draw(
        self, x_label: str, y_label: str, left: float = 0.6, right: float = 0.14, below: float = 0
    ) -> Iterator[Axes]:
        """`left` and `right` are the least room beside the plot, and `below` that under its label, in inches."""
        room = self.width - 2 * EDGE
        up = self.height - 0.55 - below
        x_label = wrapped(x_label, room)
        y_label = wrapped(y_label, up)
        remark = wrapped(self.remark, room)
        bottom = below + EDGE + text_height(x_label or " ") + GAP + UNDER
        self.height = bottom + up + 0.11 + text_height(remark)
        left += max(text_height(y_label) - text_height(" "), 0)
        with self.canvas() as figure:
            box = np.array([left, bottom, self.width - left - right, up]) / ([self.width, self.height] * 2)
            axes = figure.add_axes(tuple(box))
            axes.set_title("", y=1)  # spares Matplotlib a pass that measures all the text
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], min_n_ticks=3))
                axis.set_major_formatter(FuncFormatter(_plain_number))
            yield axes
            draw_frame(axes, x_label, y_label)
            if remark:
                figure.text(1 - EDGE / self.width, 1 - 0.02 / self.height, remark, ha="right", va="top")

    def name_points(self, axes: Axes, x: ArrayLike, y: ArrayLike, names: Iterable[str], details: Iterable[str]) -> None:
        """Let the page say what lies under the pointer. Call it once the limits are set."""
        places = (axes.transData + axes.figure.transFigure.inverted()).transform(np.column_stack([x, y]))
        self.points = list(zip(*np.round([places[:, 0], 1 - places[:, 1]], 3).tolist(), names, details, strict=True))

    @cached_property
    def box(self) -> Bbox:
        """Of its files, in inches."""
        return Bbox.from_bounds(0, 0, self.width, self.height + self._head)

    @property
    def finished(self) -> Figure:
        """With its heading and key, which wait until the page has named it."""
        _ = self._head
        return self.figure

    @cached_property
    def svg(self) -> str:
        return self._saved("svg", metadata=dict.fromkeys(SVG_METADATA)).decode()

    @cached_property
    def pdf(self) -> bytes:
        """Its text is in Helvetica, which every editor has. With a letter outside that, the font is embedded."""
        texts = {text: text.get_text() for text in _texts_of(self.finished)}
        western = {text: words.replace("−", "–") for text, words in texts.items()}
        is_western = all(words.encode("cp1252", "ignore").decode("cp1252") == words for words in western.values())
        weights = {text: text.get_fontweight() for text in texts}
        for text, words in western.items():  # Helvetica calls its normal weight medium
            text.set_text(words)
            text.set_fontweight("medium" if is_western and weights[text] == "normal" else weights[text])
        fonts = {"pdf.use14corefonts": is_western, "axes.unicode_minus": False}
        content = self._saved("pdf", fonts, metadata={"CreationDate": None})
        for text, words in texts.items():
            text.set_text(words)
            text.set_fontweight(weights[text])
        return content

    @property
    def png(self) -> bytes:
        self.figure.set_frameon(True)
        content = self._saved("png", dpi=DOTS, facecolor="white", metadata={"Software": None})
        self.figure.set_frameon(False)
        return content

    def files(self) -> dict[str, bytes]:
        """By ending."""
        return {"svg": self.svg.encode(), "pdf": self.pdf} | ({"png": self.png} if PAPER.get().png else {})

    def _saved(self, ending: str, settings: dict[str, Any] | None = None, **options: Any) -> bytes:
        content = BytesIO()
        with _style(settings):
            self.figure.savefig(content, format=ending, bbox_inches=self.box, **options)
        return content.getvalue()

    @cached_property
    def _head(self) -> float:
        """Draws the key and the heading above the plot, and gives their height. A legend would take far longer."""
        room = self.width - 2 * EDGE
        heading = wrapped(self.about or self.title, room, HEADING)
        x = EDGE
        down = EDGE + text_height(heading, HEADING) + GAP
        tall = 0.0
        places = []
        labels = wrapped_labels(self.key, room - SWATCH - GAP)
        for label in labels:
            wide = SWATCH + GAP + text_width(label)
            if x > EDGE and x + wide > EDGE + room:
                x = EDGE
                down = down + tall
                tall = 0
            places.append((x, down))
            x = x + wide + 0.15
            tall = max(tall, text_height(label) + 0.02)
        head = down + tall

        def up(down: float) -> float:
            return 1 + (head - down) / self.height

        with _style():
            self.figure.text(EDGE / self.width, up(EDGE), heading, size=HEADING, va="top")
            for label, pen, (x, down) in zip(labels, self.key.values(), places, strict=True):
                style: dict[str, Any] = pen.line | ({} if pen.joined else {"linestyle": "none"})
                swatch = (x + SWATCH * np.array([0, 0.5, 1])) / self.width, [up(down + 0.06)] * 3
                self.figure.add_artist(Line2D(*swatch, markevery=[1], **style))
                self.figure.text((x + SWATCH + GAP) / self.width, up(down), label, va="top")
        return head


def _texts_of(figure: Figure) -> Iterator[Text]:
    """Searching the whole figure would make its hidden axes build their ticks."""
    yield from figure.texts
    for axes in figure.axes:
        yield from (*axes.texts, axes.title)
        for axis in (axes.xaxis, axes.yaxis):
            yield from axis.findobj(Text) if axis.get_visible() else ()


def _plain_number(value: float, _: object = None) -> str:
    """With no thousands' commas, since it may be a year."""
    return f"{round(value, 12):z.10g}".replace("-", "−")


@contextmanager
def _style(more: dict[str, Any] | None = None) -> Iterator[None]:
    """As a plain dictionary, since `rc_context` would validate every setting again for each figure."""
    current = cast(dict[str, Any], matplotlib.rcParams)
    ours = _settings() | (more or {})
    before = {name: dict.__getitem__(current, name) for name in ours}
    dict.update(current, ours)
    try:
        with warnings.catch_warnings():
            # The browser draws the text, with fonts that Matplotlib need not have.
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
            yield
    finally:
        dict.update(current, before)


@cache
def _settings() -> dict[str, Any]:
    """Matplotlib's defaults and ours, whatever the user's matplotlibrc says."""
    with matplotlib.style.context(["default", STYLE]):
        return {name: value for name, value in dict.items(matplotlib.rcParams) if name != "backend"}


def ratio_ticks(axis: Axis, low: float, high: float) -> None:
    """Label an axis of log ratios with round ratios."""
    low = max(low, -30)
    high = min(high, 30)
    if high - low > np.log(6):
        base = np.log(2 if high - low < np.log(2000) else 10)
        ticks = base * np.asarray(MaxNLocator(5, integer=True).tick_values(low / base, high / base))
    elif high - low > np.log(2) and low <= 0 <= high:
        ticks = np.log([0.25, 0.33, 0.5, 0.7, 1, 1.4, 2, 3, 4])
    else:
        ticks = np.log(np.clip(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(np.exp(low), np.exp(high)), 1e-30, None))
    axis.set_major_locator(FixedLocator(ticks[(ticks >= low) & (ticks <= high)].tolist()))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{np.exp(value):.{3 if high - low > 0.1 else 6}g}"))


def percent_ticks(axis: Axis, top: float) -> None:
    axis.set_major_formatter(PercentFormatter(1, decimals=None if top < 0.05 else 0))


def distinguishable(x: ArrayLike, y: ArrayLike, cells: int) -> NDArray[np.intp]:
    """The positions of one point for each occupied cell of a grid, so that plots stay small."""
    places = [np.asarray(values, float) for values in (x, y)]
    if len(places[0]) <= cells:
        return np.arange(len(places[0]))
    shares = [(values - values.min()) / (np.ptp(values) or 1) for values in places]
    column, row = ((share * cells).astype(int) for share in shares)
    return np.sort(np.unique(column * (cells + 1) + row, return_index=True)[1])
