"""Plots of one marker's joint model. Each point is a bin of subjects, never one subject."""

from itertools import cycle

import numpy as np
import pandas as pd

from survcore.report.cohort import time_label
from survcore.report.drawing import BLUE, GREY, INK, PENS, VERMILION, Panel, Pen, ratio_ticks
from survcore.study.endpoints import Endpoint


def trajectories(marker: str, bins: pd.DataFrame, statuses: list[str], endpoint: Endpoint) -> Panel:
    pens = {name: pen for name, pen in zip(statuses, cycle(PENS)) if (bins["status"] == name).any()}
    description = f"Mean {marker} over time, by how follow-up ended: measured as points, fitted as lines"
    panel = Panel(f"{marker} by outcome", description, pens, data=bins, source="trajectories")
    with panel.draw(time_label(endpoint), marker) as axes:
        for status, pen in pens.items():
            own = bins[bins["status"] == status]
            axes.plot(own["time"], own["fitted"], **pen.line)
            axes.plot(own["time"], own["observed"], "o", color=pen.colour)
    return panel


def fitted_observed(marker: str, bins: pd.DataFrame) -> Panel:
    description = f"Mean measured against mean fitted {marker}, in bins of the fitted value"
    panel = Panel("Fitted against observed", description, data=bins, source="residuals")
    with panel.draw(f"Fitted {marker}", "Observed") as axes:
        axes.plot(bins["fitted"], bins["observed"], "o", color=INK)
        axes.axline((bins["fitted"].iloc[0],) * 2, slope=1, color=GREY, linewidth=0.6)
    return panel


def residuals(marker: str, bins: pd.DataFrame, by: str, label: str) -> Panel:
    title = "Is the shape in time right?" if by == "time" else "Is the noise even?"
    description = f"Standardised residuals of {marker} by {label}: their mean, with a band of one SD"
    panel = Panel(title, description, data=bins, source="residuals", about=f"{marker}: residuals by {label.lower()}")
    with panel.draw(label, "Residual: mean ± SD") as axes:
        for level in (-1, 0, 1):
            axes.axhline(level, color=GREY, linewidth=0.6, dashes=(1.5, 2) if level else ())
        mean = bins["residual"]
        sd = bins["residual_sd"]
        axes.fill_between(bins[by], mean - sd, mean + sd, color=BLUE, alpha=0.15, linewidth=0)
        axes.plot(bins[by], mean, "o-", color=BLUE)
    return panel


def normality(marker: str, points: pd.DataFrame) -> Panel:
    description = f"Quantiles of the standardised residuals of {marker} against the normal distribution's"
    panel = Panel("Is the noise normal?", description, data=points, source="residual_quantiles")
    panel.about = f"{marker}: normal quantiles of the residuals"
    with panel.draw("Normal quantile", "Residual quantile") as axes:
        axes.axline((0, 0), slope=1, color=GREY, linewidth=0.6)
        axes.plot(points["normal"], points["residual"], "o", color=INK)
    return panel


def events(marker: str, rows: pd.DataFrame, causes: list[str], endpoint: Endpoint) -> Panel:
    pens = cause_pens(causes)
    description = f"Observed events of each cause over time, and those that the model of {marker} expects"
    key = pens | {"expected": Pen(GREY, (1.5, 1.5))}
    panel = Panel("Are events when expected?", description, key, data=rows, source="observed_expected")
    panel.about = f"{marker}: observed and expected events"
    with panel.draw(time_label(endpoint), "Cumulative events") as axes:
        for cause, pen in pens.items():
            own = rows[rows["cause"] == cause]
            axes.plot(own["time"], own["observed"], **pen.line)
            axes.plot(own["time"], own["expected"], color=pen.colour, dashes=(1.5, 1.5))
        axes.set_ylim(bottom=0)
    return panel


def contrast(title: str, curve: pd.DataFrame, endpoint: Endpoint) -> Panel:
    first = curve.iloc[0]
    key = {"whole ratio": Pen(BLUE)}
    if not first["covariates_equal"]:
        key |= {"marker's share": Pen(VERMILION, (5, 2)), "covariates' share": Pen(INK, (1.5, 1.5))}
    description = (
        f"Conditional hazard ratio of {first['cause']} over time: {first['numerator']} over {first['denominator']}"
    )
    panel = Panel(title, description, key if len(key) > 1 else {}, data=curve, source="contrast_curves")
    panel.about = f"{title}: conditional hazard ratio of {first['cause']}"
    logs = np.log(curve[["hr", "marker_hr", "covariate_hr", "ci_low", "ci_high"]].clip(1e-13, 1e13))
    with panel.draw(time_label(endpoint), "Conditional hazard ratio") as axes:
        axes.axhline(0, color=GREY, linewidth=0.6)
        axes.fill_between(curve["time"], logs["ci_low"], logs["ci_high"], color=BLUE, alpha=0.15, linewidth=0)
        for column, pen in zip(logs, key.values(), strict=False):
            axes.plot(curve["time"], logs[column], **pen.line)
        beyond = curve["time"][curve["extrapolated"]]
        if len(beyond):
            axes.axvspan(beyond.min(), beyond.max(), color=GREY, alpha=0.15, linewidth=0)
        ratio_ticks(axes.yaxis, *axes.get_ylim())
    return panel


def cause_pens(causes: list[str]) -> dict[str, Pen]:
    return {cause: Pen(pen.colour, marker=mark) for cause, pen, mark in zip(causes, cycle(PENS), cycle("os"))}
