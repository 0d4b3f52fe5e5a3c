"""Plots that examine one leading feature."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from survcore.report.cohort import time_label
from survcore.report.drawing import BLUE, GREY, INK, ORANGE, SKY, VERMILION, Panel, Pen
from survcore.report.scan.overview_plots import ratio_ticks
from survcore.report.scan.wording import Wording

MODEL_PENS = {"cause_specific": Pen(BLUE, marker="o"), "fine_gray": Pen(VERMILION, (5, 2), "s")}
LEVEL_PENS = {"low": Pen(SKY), "middle": Pen(ORANGE), "high": Pen(INK), "all": Pen(INK)}


def _model_key(rows: pd.DataFrame, wording: Wording) -> dict[str, Pen]:
    return {wording.model(model): MODEL_PENS[model] for model in rows["model"].unique()}


def _with_intervals(axes: Axes, x: pd.Series, y: pd.Series, rows: pd.DataFrame, pen: Pen) -> None:
    gaps = np.full(len(rows), np.nan)
    bars = np.column_stack([x, x, gaps]).ravel(), np.column_stack([rows["ci_low"], rows["ci_high"], gaps]).ravel()
    axes.plot(*bars, color=pen.colour, linewidth=1, alpha=0.5)
    axes.plot(x, y, **pen.line)


def schoenfeld(feature: str, rows: pd.DataFrame, wording: Wording) -> Panel:
    description = f"Scaled Schoenfeld residuals of {feature}, averaged in periods of time"
    panel = Panel("Does the ratio hold over time?", description, _model_key(rows, wording))
    with panel.draw(
        time_label(wording.endpoint), "Ratio of ratios" if wording.scan.interaction else "Hazard ratio"
    ) as axes:
        axes.axhline(0, color=GREY, linewidth=0.6)
        for model, bins in rows.groupby("model", sort=False):
            pen = MODEL_PENS[str(model)]
            axes.fill_between(bins["time"], bins["ci_low"], bins["ci_high"], color=pen.colour, alpha=0.13, linewidth=0)
            axes.plot(bins["time"], bins["beta"], **pen.line)
            axes.axhline(bins["overall"].iloc[0], color=pen.colour, linewidth=0.8, dashes=(1.5, 2))
        ratio_ticks(axes.yaxis, *axes.get_ylim())
    return panel


def martingale(feature: str, rows: pd.DataFrame) -> Panel:
    panel = Panel("Is the feature's shape right?", f"Martingale residuals, averaged along the values of {feature}")
    with panel.draw(feature, "Mean martingale residual") as axes:
        axes.axhline(0, color=GREY, linewidth=0.6)
        _with_intervals(axes, rows["value"], rows["residual"], rows, Pen(INK, marker="o"))
    return panel


def observed_expected(feature: str, rows: pd.DataFrame, wording: Wording) -> Panel:
    panel = Panel("Are events where expected?", f"Observed and expected events over time, by level of {feature}")
    with panel.draw(time_label(wording.endpoint), "Cumulative events") as axes:
        for group, curve in rows.groupby("group", sort=False):
            pen = panel.key[str(group)] = LEVEL_PENS[str(group)]
            axes.plot(curve["time"], curve["observed"], color=pen.colour)
            axes.plot(curve["time"], curve["expected"], color=pen.colour, dashes=(1.5, 1.5))
        panel.key["expected"] = Pen(GREY, (1.5, 1.5))
        axes.set_ylim(bottom=0)
    return panel


def calibration(feature: str, horizon: float, rows: pd.DataFrame, wording: Wording) -> Panel:
    when = f"{horizon:g} {wording.endpoint.unit}"
    description = f"Apparent calibration for {feature}: observed against predicted incidence at {when}"
    panel = Panel(f"{feature} at {when}", description, _model_key(rows, wording))
    with panel.draw("Predicted incidence", "Observed incidence") as axes:
        axes.axline((0, 0), slope=1, color=GREY, linewidth=0.6)
        for model, groups in rows.groupby("model", sort=False):
            _with_intervals(axes, groups["predicted"], groups["observed"], groups, MODEL_PENS[str(model)])
        top = 1.05 * max(rows[["predicted", "ci_high"]].max().max(), 0.001)
        axes.set(xlim=(0, top), ylim=(0, top))
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1, decimals=None if top < 0.05 else 0))
    return panel
