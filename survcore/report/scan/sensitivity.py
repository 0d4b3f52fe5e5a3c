"""Which of a scan's conclusions survive other analyses, in one figure."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.transforms import Affine2D

from survcore.report.axes import EDGE, draw_frame
from survcore.report.drawing import GREY, MODEL_PENS, WIDE, Panel, page_width, ratio_ticks
from survcore.report.formats import MISSING, capital, count, listed, p_value, paragraph, ratio_text, sentences
from survcore.report.lettering import text_height, widest, wrapped_labels
from survcore.report.scan.wording import ScanWording
from survcore.report.section import Cell, Fold, Gallery, PageTable, Part, Results
from survcore.significance import FALSE_DISCOVERY_RATE, HIT_TEXT, LEVEL

LABELS = {
    "main": "As scanned",
    "unadjusted": "Unadjusted",
    "adjusted": "Adjusted: {}",
    "rank_normal": "Rank-normalised",
    "spline": "As a spline",
    "without_early": "Without early events",
    "without_influential": "Without the most influential",
}
SHAKEN = ("lost", "reversed", "weakened", "appears")
ACROSS = 5  # features to a row of the figure
# In inches.
LONGEST_LABEL = 1.8
LINE = 0.24
UNDER = 0.3
BETWEEN = 0.3


def sensitivity_part(results: Results, wording: ScanWording) -> Part:
    rows = results.table("sensitivity")
    cause = results.analysis.cause
    if rows.empty:
        return Part("sensitivity", "Sensitivity", ["No feature was analysed again."])
    rows = rows.assign(label=[LABELS[row.variant].format(row.detail) for row in rows.itertuples()])
    significant = pd.Series(False, rows.index)
    for fits in results.pieces("associations", ("feature", "cause", "q")):
        significant |= rows["feature"].isin(
            results.labelled(fits[(fits["q"] < FALSE_DISCOVERY_RATE) & (fits["cause"] == cause)]).feature
        )
    tally = _tally(rows[significant])
    note = (
        f"A conclusion holds if p stays under {LEVEL} with at least half of the log ratio; a hollow point marks "
        "one that does not. For features picked from many this is a weak test, and does not replace replication."
    )
    lead = f"The leading features' models for {cause}, fitted again in other ways. {tally}"
    return Part("sensitivity", "Sensitivity", [lead, Gallery([_figure(rows, wording)], note), _numbers(rows, wording)])


def _numbers(rows: pd.DataFrame, wording: ScanWording) -> Fold:
    models = rows["model"].unique().tolist()
    lines: list[list[str | Cell]] = []
    for (feature, label), own in rows.groupby(["feature", "label"], sort=False):
        cells = {row.model: _cell(row) for row in own.itertuples()}
        first = own.iloc[0]
        early = f"the first {first['detail']} {wording.endpoint.unit}; " if first["variant"] == "without_early" else ""
        name = Cell(str(label), f"{early}n\u00a0=\u00a0{count(first['n'])}")
        lines.append([str(feature), name, *(cells.get(model, MISSING) for model in models)])
    header = ["Feature", "Analysis", *(capital(wording.measure(model)) for model in models)]
    note = paragraph(
        (rows["variant"] == "spline").any()
        and "A spline's ratio is its mean slope between the quartiles, and its p is for the whole curve.",
        rows["verdict"].isin(SHAKEN).any()
        and f"An association is lost if its p reaches {LEVEL}, weakened if its log ratio falls below half, and "
        f"reversed if its sign changes. It appears if p is under {LEVEL} here, but not in the main fit.",
    )
    return Fold("The numbers behind the figure", [PageTable("", header, lines, ["sensitivity"], labels=2, note=note)])


def _cell(row: Any) -> Cell:
    if row.verdict == "not_fitted":
        return Cell(MISSING, row.note or "not fitted")
    linearity = "" if pd.isna(row.p_linearity) else f" · linearity p {p_value(row.p_linearity)}"
    return Cell(ratio_text(row), f"p {p_value(row.p)}{linearity}", flag=row.verdict if row.verdict in SHAKEN else "")


def _tally(rows: pd.DataFrame) -> str:
    claimed = rows[rows["verdict"].isin(["holds", "weakened", "lost", "reversed"])]
    steady = (claimed["verdict"] == "holds").groupby(claimed["feature"], sort=False).all()
    if steady.empty:
        return f"None has {HIT_TEXT} to begin with."
    held, fragile = (listed(steady.index[kept]) for kept in (steady, ~steady))
    clauses = sentences(held and f"holds in every fit for {held}", fragile and f"fails in some fit for {fragile}")
    return f"Among those with {HIT_TEXT}, the association {', and '.join(clauses)}."


def _labels(rows: pd.DataFrame) -> list[str]:
    """In one order, although a feature may lack some."""
    return list(
        rows.sort_values("variant", key=lambda names: names.map(list(LABELS).index), kind="stable")["label"].unique()
    )


def _figure(rows: pd.DataFrame, wording: ScanWording) -> Panel:
    features = rows["feature"].unique()
    labels = _labels(rows)
    names = wrapped_labels(labels, LONGEST_LABEL)
    across = min(len(features), ACROSS)
    line = max(LINE, *(text_height(name) + 0.04 for name in names))
    left = EDGE + widest(names) + 0.25
    wide = min((page_width() - left) / across, 2.6)
    titles = wrapped_labels(features, wide - 0.1)
    tall = line * len(labels)
    row = UNDER + tall + max(map(text_height, titles)) + 0.1
    down = math.ceil(len(features) / across)
    key = {wording.model(model): MODEL_PENS[model] for model in rows["model"].unique()}
    description = f"The ratios of {listed(features)} under each analysis, as in the table below."
    measure = "Ratios of ratios" if wording.analysis.interaction else "Hazard ratios"
    size: dict[str, Any] = {"width": WIDE, "height": down * row}
    panel = Panel("Each feature's ratio under each analysis", description, key, data=rows, source="sensitivity", **size)
    panel.about = f"Sensitivity: {measure.lower()} for {wording.analysis.cause}"
    inches = np.array([panel.width, panel.height])
    with panel.canvas() as figure:
        by_inch = Affine2D().scale(*1 / inches) + figure.transFigure
        for place, (feature, title) in enumerate(zip(features, titles, strict=True)):
            level, column = divmod(place, across)
            x = left + column * wide
            y = (down - 1 - level) * row + UNDER
            axes = figure.add_axes(tuple(np.array([x, y, wide - BETWEEN, tall]) / np.tile(inches, 2)))
            axes.set_title("", y=1)
            figure.text(x + (wide - BETWEEN) / 2, y + tall + 0.03, title, ha="center", va="bottom", transform=by_inch)
            for number, name in enumerate(() if column else names):
                figure.text(x - 0.2, y + tall - line * (number + 0.5), name, ha="right", va="center", transform=by_inch)
            _draw(axes, rows[rows["feature"] == feature], labels)
    return panel


def _draw(axes: Axes, rows: pd.DataFrame, labels: list[str]) -> None:
    """One feature, with a line for each of `labels`."""
    rows = rows[np.isfinite(rows["beta"].astype(float))]
    low, high = (np.log(rows[column].astype(float).clip(1e-300, 1e300)) for column in ("ci_low", "ci_high"))
    begin = max(low.min(), rows["beta"].min() - 2)
    end = min(high.max(), rows["beta"].max() + 2)
    begin = np.fmin(begin, 0)
    end = np.fmax(end, 0)
    margin = 0.1 * (end - begin) or 0.1
    models = rows["model"].unique()
    axes.axvline(0, color=GREY, linewidth=0.6)
    for place, model in enumerate(models):
        own = rows[rows["model"] == model]
        pen = MODEL_PENS[model]
        y = own["label"].map(labels.index) + 0.32 * (place - (len(models) - 1) / 2)
        axes.hlines(y, low[own.index], high[own.index], color=pen.colour, linewidth=1)
        faces = np.where(own["verdict"].isin(SHAKEN), "#FFFFFF", pen.colour)
        axes.scatter(own["beta"], y, 16, faces, marker=pen.marker, edgecolors=pen.colour, linewidths=1, zorder=3)
    axes.spines["left"].set_visible(False)
    axes.set(xlim=(begin - margin, end + margin), ylim=(len(labels) - 0.5, -0.5), yticks=[])
    ratio_ticks(axes.xaxis, begin - margin, end + margin)
    draw_frame(axes)
