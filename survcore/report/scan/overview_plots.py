"""Plots of all the features of one model and cause."""

import re
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from survcore.report.axes import box_of
from survcore.report.drawing import GREY, INK, WIDE, Panel, Pen, distinguishable, ratio_ticks
from survcore.report.formats import capital, count, counted, listed, p_value, ratio
from survcore.report.lettering import distinct_labels, text_width
from survcore.report.scan.thinning import GRID
from survcore.significance import FALSE_DISCOVERY_RATE, HIT_TEXT, LEVEL

LABELLED = 5
MOST_CHROMOSOMES = 30
# Of a label, as shares of the plot.
LINE_HEIGHT = 0.072
GAP = 0.025
GENOME_WIDE = -np.log10(5e-8)
PALE = "#B9BFC6"


def volcano(title: str, measure: str, rows: pd.DataFrame, pen: Pen, fit: Any = None) -> Panel:
    """`rows` has feature, beta, neg_log10_p and q. If they are only some, `fit` is their row of the summary."""
    rows = rows[np.isfinite(rows["beta"]) & np.isfinite(rows["neg_log10_p"])]
    shown = _thinned(rows, rows["beta"], GRID)
    significant = shown["q"] < FALSE_DISCOVERY_RATE
    leading = shown[significant].head(LABELLED)
    key = {HIT_TEXT: Pen(pen.colour, marker="o", joined=False), "others": Pen(GREY, marker=".", joined=False)}
    description = f"Volcano plot, {title}: each feature's evidence against its {measure}. {_tally(rows, leading, fit)}"
    panel = Panel(f"Volcano: {title}", description, key, data=shown, source="associations")
    with panel.draw(capital(measure), "−log10 p") as axes:
        _dots(axes, shown[~significant], "beta", GREY, 2.4)
        _dots(axes, shown[significant], "beta", pen.colour, 4)
        axes.axvline(0, color=GREY, linewidth=0.6)
        reach = 1.3 * np.max(rows["beta"].abs().to_numpy(), initial=1e-6)
        axes.set(xlim=(-reach, reach), ylim=(0, _top(rows, fit)))
        ratio_ticks(axes.xaxis, -reach, reach)
        _label(axes, leading, shown, "beta")
        panel.name_points(axes, shown["beta"], shown["neg_log10_p"], shown["feature"], _details(shown))
    return panel


def manhattan(title: str, rows: pd.DataFrame, pen: Pen, fit: Any = None, genotypes: bool = False) -> Panel:
    """`rows` also has chromosome and position, known for all."""
    spans = rows.groupby("chromosome")["position"].agg(["min", "max"]).astype(float)
    spans = spans.loc[sorted(spans.index, key=_chromosome_order)]
    lengths = spans["max"] - spans["min"] + 1
    gap = 0.1 * lengths.mean()
    starts = (lengths + gap).cumsum() - lengths
    place = spans.index.get_indexer(rows["chromosome"])
    rows = rows.assign(x=rows["position"].to_numpy(float) + (starts - spans["min"]).to_numpy()[place], odd=place % 2)
    shown = _thinned(rows, rows["x"], GRID)
    significant = shown["q"] < FALSE_DISCOVERY_RATE
    leading = shown[significant].drop_duplicates("chromosome").head(LABELLED)
    description = f"Manhattan plot, {title}: each feature's evidence along the genome. {_tally(rows, leading, fit)}"
    key = {HIT_TEXT: Pen(pen.colour, marker="o", joined=False), "others": Pen(GREY, marker=".", joined=False)}
    panel = Panel(
        f"Manhattan: {title}",
        description,
        key,
        data=shown.drop(columns=["x", "odd"]),
        source="associations",
        width=WIDE,
    )
    with panel.draw("Chromosome", "−log10 p") as axes:
        for odd, colour in enumerate((GREY, PALE)):
            _dots(axes, shown[~significant & (shown["odd"] == odd)], "x", colour, 4)
        _dots(axes, shown[significant], "x", pen.colour, 4.5)
        end = starts.iloc[-1] + lengths.iloc[-1] + gap
        top = _top(rows, fit)
        if genotypes:
            axes.axhline(GENOME_WIDE, color=GREY, linewidth=0.6, linestyle="--")
            top = max(top, 1.1 * GENOME_WIDE)
        axes.set(xlim=(0, end), ylim=(0, top))
        middles = (starts + lengths / 2).to_numpy()
        named = np.unique((middles / end * MOST_CHROMOSOMES).astype(int), return_index=True)[1]
        axes.set_xticks(middles[named], distinct_labels(map(_bare, spans.index[named]), 9))
        _label(axes, leading, shown, "x", 0.42)
        panel.name_points(axes, shown["x"], shown["neg_log10_p"], shown["feature"], _details(shown))
    return panel


def _dots(axes: Axes, rows: pd.DataFrame, x: str, colour: str, size: float) -> None:
    """As one line of tiny strokes with round ends, which a browser opens far sooner than thousands of markers."""
    heights = rows["neg_log10_p"].to_numpy(float)[:, None] * [1, 1.0001, np.nan] + [0, 1e-4, 0]
    across = rows[x].to_numpy(float).repeat(3)
    axes.plot(across, heights.ravel(), color=colour, linewidth=size, solid_capstyle="round", snap=False)


def _top(rows: pd.DataFrame, fit: Any) -> float:
    """At least Bonferroni's threshold, so that noise does not fill the plot and look like evidence."""
    tested = fit.tested if fit else len(rows)
    return 1.1 * np.max(rows["neg_log10_p"].to_numpy(), initial=np.log10(max(tested, 5) / LEVEL))


def _bare(chromosome: str) -> str:
    return re.sub(r"(?i)^chr(?=.)", "", chromosome)


def _chromosome_order(chromosome: str) -> tuple[float, str]:
    name = _bare(chromosome)
    return (int(name) if name.isdecimal() else {"X": 1e9, "Y": 2e9}.get(name.upper(), np.inf)), name


def _thinned(rows: pd.DataFrame, x: pd.Series, grid: int) -> pd.DataFrame:
    """The strongest first. Of points that would overlap only the strongest stays, unless there are few in all."""
    order = np.argsort(-rows["neg_log10_p"].to_numpy(), kind="stable")
    if len(order) > 10 * grid:
        apart = distinguishable(x.to_numpy()[order], rows["neg_log10_p"].to_numpy()[order], grid)
        order = order[np.union1d(apart, np.arange(LABELLED))]
    return rows.iloc[order]


def _names(rows: pd.DataFrame) -> list[str]:
    symbols = rows["symbol"].fillna("") if "symbol" in rows else [""] * len(rows)
    return [symbol or str(feature) for feature, symbol in zip(rows["feature"], symbols, strict=True)]


def _details(rows: pd.DataFrame) -> list[str]:
    ratios = np.exp(rows["beta"].clip(-700, 700))
    return [
        f"{name + ', ' if name != feature else ''}ratio {ratio(hr)}, q {p_value(q)}"
        for name, feature, hr, q in zip(_names(rows), rows["feature"].astype(str), ratios, rows["q"], strict=True)
    ]


def _tally(rows: pd.DataFrame, leading: pd.DataFrame, fit: Any) -> str:
    led = f", led by {listed(_names(leading))}" if len(leading) else ""
    tested = fit.tested if fit else len(rows)
    significant = fit.significant if fit else (rows["q"] < FALSE_DISCOVERY_RATE).sum()
    return f"Of {counted(tested, 'feature')}, {count(significant)} have {HIT_TEXT}{led}."


def _label(axes: Axes, rows: pd.DataFrame, shown: pd.DataFrame, column: str, narrowing: float = 1) -> None:
    """Name each point at the nearest place that no point or label takes, outwards first."""
    (left, right) = axes.get_xlim()
    top = axes.get_ylim()[1]
    gap = GAP * narrowing
    across = (shown[column] - left) / (right - left)
    up = shown["neg_log10_p"] / top
    # Each place that is taken: its left and right edges, its height, and how far it reaches up and down.
    taken = np.column_stack([across - gap / 2, across + gap / 2, up, np.full(len(shown), 0.6 * LINE_HEIGHT)])
    inches = np.ptp(box_of(axes)[::2])
    for name, x, y in zip(distinct_labels(_names(rows), 18), across[rows.index], up[rows.index], strict=True):
        width = text_width(name) / inches
        for away, lines, side in product((1, 4), (0, 1, -1, 2), (1, -1) if x > 0.5 else (-1, 1)):
            edge = x + side * away * gap
            place = y + lines * LINE_HEIGHT
            begin, end = sorted((edge, edge + side * width))
            inside = begin > 0 and end < 1 + 0.04 * narrowing and LINE_HEIGHT / 2 < place < 1
            clashes = (begin < taken[:, 1]) & (taken[:, 0] < end) & (abs(place - taken[:, 2]) < taken[:, 3])
            if inside and not clashes.any():
                taken = np.vstack([taken, (begin, end, place, 0.99 * LINE_HEIGHT)])
                align = "left" if side > 0 else "right"
                axes.text(edge, place, name, ha=align, va="center", size=8, transform=axes.transAxes)
                if lines or away > 1:
                    axes.plot([x, edge], [y, place], color=GREY, linewidth=0.5, transform=axes.transAxes)
                break


def qq(title: str, inflation: float, points: pd.DataFrame, pen: Pen) -> Panel:
    description = f"QQ plot, {title}: observed against expected p-values. The inflation factor is {inflation:.2f}."
    panel = Panel(f"QQ plot: {title}", description, data=points, source="qq")
    with panel.draw("Expected −log10 p", "Observed −log10 p") as axes:
        axes.fill_between(points["expected"], points["band_low"], points["band_high"], color=GREY, alpha=0.25, lw=0)
        axes.axline((0, 0), slope=1, color=INK, linewidth=0.6)
        # A few strong features must not flatten the rest.
        ceiling = max(3 * points["band_high"].max(), points["observed"].iloc[min(9, len(points) - 1)])
        for marker, chosen in (("o", points["observed"] <= ceiling), ("^", points["observed"] > ceiling)):
            shown = points[chosen]
            size = 3 if marker == "o" else 5
            axes.plot(shown["expected"], shown["observed"].clip(upper=ceiling), marker, color=pen.colour, ms=size)
        axes.text(0.04, 0.95, f"Inflation factor {inflation:.2f}", transform=axes.transAxes, va="top")
        axes.set(xlim=(0, None), ylim=(0, None))
    return panel
