"""Observed against predicted incidence."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from survcore.report.drawing import GREY, MODEL_PENS, Panel, Pen, percent_ticks
from survcore.report.formats import duration, listed, percent
from survcore.report.wording import Wording


def model_key(rows: pd.DataFrame, wording: Wording) -> dict[str, Pen]:
    return {wording.model(model): MODEL_PENS[model] for model in rows["model"].unique()}


def with_intervals(axes: Axes, x: pd.Series, y: pd.Series, rows: pd.DataFrame, pen: Pen) -> None:
    gaps = np.full(len(rows), np.nan)
    bars = np.column_stack([x, x, gaps]).ravel(), np.column_stack([rows["ci_low"], rows["ci_high"], gaps]).ravel()
    axes.plot(*bars, color=pen.colour, linewidth=1, alpha=0.5)
    axes.plot(x, y, **pen.line)


def calibration_panels(subject: str, rows: pd.DataFrame, wording: Wording) -> list[Panel]:
    """One for each horizon, from rows of a calibration table. `subject` is such as "Apparent calibration"."""
    known = rows.dropna(subset=["predicted", "observed"])
    return [
        calibration_panel(
            f"{subject} at {duration(horizon, wording.endpoint.unit)}",
            own,
            own["model"].map(wording.model),
            model_key(own, wording),
        )
        for horizon, own in known.groupby("horizon")
    ]


def calibration_panel(title: str, rows: pd.DataFrame, series: pd.Series, key: dict[str, Pen]) -> Panel:
    """`series` gives each row's label in the key."""
    worst = rows.iloc[np.argmax(np.abs(rows["observed"] - rows["predicted"]))]
    description = (
        f"{title}: observed against predicted incidence. The widest gap is {percent(worst['observed'])} observed "
        f"against {percent(worst['predicted'])} predicted."
    )
    panel = Panel(title, description, key, data=rows, source="calibration")
    panel.about = f"{title}: {listed(rows['cause'].unique())}"
    with panel.draw("Predicted incidence", "Observed incidence") as axes:
        top = 1.05 * max(rows[["predicted", "observed", "ci_high"]].max().max(), 0.001)
        axes.plot([0, top], [0, top], color=GREY, linewidth=0.6)
        for label, groups in rows.groupby(series, sort=False):
            with_intervals(axes, groups["predicted"], groups["observed"], groups, key[str(label)])
        axes.set(xlim=(0, top), ylim=(0, top))
        for axis in (axes.xaxis, axes.yaxis):
            percent_ticks(axis, top)
    return panel
