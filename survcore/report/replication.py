"""The figure of a replication."""

import numpy as np
import pandas as pd

from survcore.report.drawing import BLUE, GREY, VERMILION, Panel, Pen, distinguishable, ratio_ticks

_PENS = {
    "Not a discovery": Pen(GREY, marker=".", joined=False),
    "Not replicated": Pen(VERMILION, marker="s", joined=False),
    "Replicated": Pen(BLUE, marker="o", joined=False),
}


def discovery_against_replication(title: str, combined: pd.DataFrame) -> Panel:
    """For one model and cause. Points that would overlap are drawn once."""
    rows = combined[["feature", "discovery_beta", "replication_beta", "replicated"]]
    rows = rows.dropna(subset=["discovery_beta", "replication_beta"])
    verdict = rows["replicated"].astype(float).fillna(-1).to_numpy() + 1
    description = "Each feature's ratio in the replication cohorts against that in the discovery cohort"
    panel = Panel(f"Replication: {title}", description, _PENS, data=rows, source="meta_analysis", height=3.3)
    with panel.draw("Ratio in the discovery cohort", "Ratio in the other cohorts") as axes:
        axes.axline((0, 0), slope=1, color=GREY, linewidth=0.6)
        axes.axhline(0, color=GREY, linewidth=0.6, dashes=(1.5, 2))
        axes.axvline(0, color=GREY, linewidth=0.6, dashes=(1.5, 2))
        for code, pen in enumerate(_PENS.values()):
            x, y = rows.loc[verdict == code, ["discovery_beta", "replication_beta"]].to_numpy().T
            kept = distinguishable(x, y, 150)
            axes.plot(x[kept], y[kept], pen.marker, color=pen.colour)
        reach = 1.08 * np.abs(rows[["discovery_beta", "replication_beta"]].to_numpy()).max(initial=0.01)
        axes.set(xlim=(-reach, reach), ylim=(-reach, reach))
        for axis in (axes.xaxis, axes.yaxis):
            ratio_ticks(axis, -reach, reach)
    return panel
