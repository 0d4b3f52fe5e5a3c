"""Plots of one leading feature's residuals."""

import numpy as np
import pandas as pd

from survcore.report.calibration import model_key, with_intervals
from survcore.report.cohort import time_label
from survcore.report.drawing import GREY, INK, MODEL_PENS, ORANGE, SKY, Panel, Pen, ratio_ticks
from survcore.report.formats import ratio, with_unit
from survcore.report.scan.wording import ScanWording

LOW = Pen(SKY, (5, 2))
MIDDLE = Pen(ORANGE, (6, 2, 1.5, 2))
HIGH = Pen(INK)


def level_pens(rows: pd.DataFrame) -> dict[str, Pen]:
    """The feature's levels come lowest first."""
    levels = rows["group"].unique().tolist()
    pens = {1: [HIGH], 2: [LOW, HIGH], 3: [LOW, MIDDLE, HIGH]}
    return dict(zip(levels, pens[len(levels)], strict=True))


def schoenfeld(feature: str, rows: pd.DataFrame, wording: ScanWording) -> Panel:
    first, last = np.exp(rows.loc[rows["model"] == rows["model"].iloc[0], "beta"].iloc[[0, -1]].clip(-30, 30))
    description = (
        f"The ratio of {feature} over time, from scaled Schoenfeld residuals: about {ratio(first)} in the first "
        f"period and {ratio(last)} in the last."
    )
    panel = Panel(
        "Does the ratio hold over time?", description, model_key(rows, wording), data=rows, source="schoenfeld"
    )
    panel.about = f"{feature}: ratio for {wording.analysis.cause} over time"
    measure = "Ratio of ratios" if wording.analysis.interaction else "Hazard ratio"
    with panel.draw(time_label(wording.endpoint), measure) as axes:
        axes.axhline(0, color=GREY, linewidth=0.6)
        for model, bins in rows.groupby("model", sort=False):
            pen = MODEL_PENS[str(model)]
            axes.fill_between(bins["time"], bins["ci_low"], bins["ci_high"], color=pen.colour, alpha=0.13, linewidth=0)
            axes.plot(bins["time"], bins["beta"], **pen.line)
            axes.axhline(bins["overall"].iloc[0], color=pen.colour, linewidth=0.8, dashes=(1.5, 2))
        ratio_ticks(axes.yaxis, *axes.get_ylim())
    return panel


def martingale(feature: str, rows: pd.DataFrame) -> Panel:
    away = ((rows["ci_low"] > 0) | (rows["ci_high"] < 0)).sum()
    description = f"Mean martingale residuals along {feature}: {away} of {len(rows)} intervals leave out zero."
    panel = Panel("Is the feature's shape right?", description, data=rows, source="martingale")
    panel.about = f"{feature}: martingale residuals for {rows['cause'].iloc[0]}"
    with panel.draw(with_unit(feature, next(rows.itertuples())), "Mean martingale residual") as axes:
        axes.axhline(0, color=GREY, linewidth=0.6)
        with_intervals(axes, rows["value"], rows["residual"], rows, Pen(INK, marker="o"))
    return panel


def observed_expected(feature: str, rows: pd.DataFrame, wording: ScanWording) -> Panel:
    ends = rows.drop_duplicates("group", keep="last").itertuples()
    totals = "; ".join(f"{end.group}, {end.observed:.0f} against {end.expected:.0f}" for end in ends)
    description = f"Observed against expected events over time, by level of {feature}. In the end: {totals}."
    panel = Panel("Are events where expected?", description, data=rows, source="observed_expected")
    panel.about = f"{feature}: observed and expected {wording.analysis.cause}"
    with panel.draw(time_label(wording.endpoint), "Cumulative events") as axes:
        for group, curve in rows.groupby("group", sort=False):
            pen = level_pens(rows)[str(group)]
            panel.key[str(group)] = pen
            axes.plot(curve["time"], curve["observed"], **pen.line)
            axes.plot(curve["time"], curve["expected"], color=pen.colour, dashes=(1, 1.5), linewidth=1)
        panel.key["expected"] = Pen(GREY, (1, 1.5))
        axes.set_ylim(bottom=0)
    return panel
