"""What every kind of analysis shows: who was studied, data quality and the incidence curves."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter

from survcore.estimators.grouping import EVERYONE
from survcore.report.drawing import BLUE, PENS, Panel, distinguishable
from survcore.study.endpoints import Endpoint

Tables = Callable[..., pd.DataFrame]  # by name, and optionally only some columns
CENSORED = "censored"
MOST_BANDS = 4


def time_label(endpoint: Endpoint) -> str:
    return f"{endpoint.unit[:1].upper()}{endpoint.unit[1:]} since {endpoint.origin}"


def describe_cohort(tables: Tables, endpoint: Endpoint, cause: str) -> dict[str, Any]:
    incidence, at_risk = tables("incidence"), tables("at_risk")
    causes = sorted(endpoint.cause_names, key=lambda name: name != cause)
    groups = [group for group in at_risk["group"].unique() if group != EVERYONE]
    drawn = groups[: len(PENS)] or [EVERYONE]
    measures = [bins for _, bins in tables("qc").groupby(["assay", "measure"], sort=False)]
    filled = [bins[bins["count"] > 0] for bins in measures]
    return {
        "causes": causes,
        "outcomes": tables("outcomes").set_index("status").loc[[*causes, CENSORED]].reset_index(),
        "flow": tables("flow"),
        "variables": tables("variables"),
        "notes": tables("notes")["message"].tolist(),
        "quality": [_histogram(bins) for bins, full in zip(measures, filled, strict=True) if len(full) > 1],
        "uniform": [next(full.itertuples()) for full in filled if len(full) == 1],
        "curves": [_curves(incidence, name, drawn, at_risk, endpoint) for name in causes],
        "undrawn_groups": len(groups[len(PENS) :]),
        "at_risk": at_risk,
        "at_horizons": incidence[incidence["time"].isin(endpoint.horizons)].sort_values("time", kind="stable"),
        "curve_notes": incidence.loc[incidence["note"] != "", ["group", "note"]].drop_duplicates(),
    }


def _histogram(bins: pd.DataFrame) -> Panel:
    assay, measure = bins[["assay", "measure"]].iloc[0]
    panel = Panel(f"{assay}: {measure}", f"Histogram for {assay}: {measure}")
    with panel.draw(measure, "Count") as axes:
        outline = np.column_stack([bins["low"], bins["low"], bins["high"], bins["high"]]).ravel()
        axes.fill(outline, np.outer(bins["count"], [0, 1, 1, 0]).ravel(), color=BLUE, linewidth=0.5)
        axes.set_ylim(bottom=0)
    return panel


def _curves(incidence: pd.DataFrame, cause: str, groups: list[str], at_risk: pd.DataFrame, endpoint: Endpoint) -> Panel:
    pens = dict(zip(groups, PENS, strict=False))
    description = f"Cumulative incidence of {cause} over time; the table below gives its values at the horizons"
    panel = Panel(cause, description, pens if len(pens) > 1 else {})
    known = incidence[incidence["cif"].notna() & incidence["group"].isin(groups)]
    begin = at_risk["time"].min()
    with panel.draw(time_label(endpoint), "Cumulative incidence") as axes:
        for group, pen in pens.items():
            curve = known[(known["cause"] == cause) & (known["group"] == group)]
            if curve.empty:
                continue
            curve = curve.iloc[np.union1d(distinguishable(curve["time"], curve["cif"], 300), [len(curve) - 1])]
            time = np.r_[begin, curve["time"]]
            cif, low, high = (np.r_[0, curve[column]] for column in ("cif", "ci_low", "ci_high"))
            axes.step(time, cif, where="post", **pen.line)
            if len(pens) <= MOST_BANDS:
                axes.fill_between(time, low, high, step="post", color=pen.colour, alpha=0.15, linewidth=0)
        axes.set_xticks(at_risk["time"].unique())
        axes.set_xlim(left=begin)
        # One scale for all the causes lets the panels be compared.
        axes.set_ylim(0, min(1.01, 1.05 * np.max(known["ci_high"].to_numpy(), initial=0.01)))
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=None if axes.get_ylim()[1] < 0.05 else 0))
    return panel
