"""Figures of risk curves and their validation. `series` names the line that a row belongs to."""

import numpy as np
import pandas as pd

from survcore.report.drawing import GREY, INK, PENS, Panel, Pen, percent_ticks
from survcore.report.lettering import text_height, wrapped_labels

_EVENT_FREE = Pen("#D5D9DE")
_MARKERS = "os^Dv<>p"


def _pens(rows: pd.DataFrame) -> dict[str, Pen]:
    return dict(zip(rows["series"].unique(), PENS, strict=False))


def calibration(title: str, groups: pd.DataFrame, curves: pd.DataFrame) -> Panel:
    pens = {name: Pen(pen.colour, pen.dashes, _MARKERS[n]) for n, (name, pen) in enumerate(_pens(groups).items())}
    data = pd.concat([groups.assign(shown="group"), curves.assign(shown="curve")], ignore_index=True)
    panel = Panel(
        title,
        f"Observed against predicted risk: {title}",
        pens,
        data=data,
        source="calibration",
        about=f"Calibration: {title}",
    )
    with panel.draw("Predicted risk", "Observed risk") as axes:
        axes.axline((0, 0), slope=1, color=GREY, linewidth=0.6)
        for name, pen in pens.items():
            own = groups[groups["series"] == name]
            curve = curves[curves["series"] == name]
            axes.vlines(own["predicted"], own["ci_low"], own["ci_high"], pen.colour, linewidth=0.8, alpha=0.5)
            axes.plot(own["predicted"], own["observed"], pen.marker, color=pen.colour)
            axes.plot(curve["predicted"], curve["observed"], **Pen(pen.colour, pen.dashes).line)
            axes.fill_between(curve["predicted"], curve["ci_low"], curve["ci_high"], color=pen.colour, alpha=0.1, lw=0)
        top = min(1.05 * max(data["predicted"].max(), groups["ci_high"].max(), 0.001), 1.01)
        axes.set(xlim=(0, top), ylim=(0, top))
        for axis in (axes.xaxis, axes.yaxis):
            percent_ticks(axis, top)
    return panel


def decision_curve(title: str, rows: pd.DataFrame) -> Panel:
    pens = _pens(rows)
    everyone = Pen(GREY, (1.5, 1.5))
    nobody = Pen(INK)
    key = pens | {"Treat all": everyone, "Treat none": nobody}
    panel = Panel(
        title,
        f"Net benefit by risk threshold: {title}",
        key,
        data=rows,
        source="decision_curve",
        about=f"Decision curve: {title}",
    )
    with panel.draw("Risk at which to treat", "Net benefit") as axes:
        axes.axhline(0, color=nobody.colour, linewidth=0.8)
        alike = rows.drop_duplicates("threshold").sort_values("threshold")
        axes.plot(alike["threshold"], alike["treat_all"], **everyone.line)
        for name, pen in pens.items():
            own = rows[rows["series"] == name]
            axes.plot(own["threshold"], own["net_benefit"], **pen.line)
            axes.fill_between(own["threshold"], own["ci_low"], own["ci_high"], color=pen.colour, alpha=0.12, lw=0)
        top = 1.05 * max(rows["ci_high"].max(), 0.001)
        axes.set(xlim=(0, rows["threshold"].max()), ylim=(-0.15 * top, top))
        percent_ticks(axes.xaxis, rows["threshold"].max())
    return panel


def risk_curves(title: str, rows: pd.DataFrame, begin: float, x_label: str) -> Panel:
    pens = _pens(rows)
    cause = rows["cause"].iloc[0]
    panel = Panel(
        title,
        f"Predicted risk over time: {title}",
        pens,
        data=rows,
        source="risk_curves",
        about=f"Predicted risk of {cause}: {title}",
    )
    with panel.draw(x_label, f"Risk of {cause}") as axes:
        for name, pen in pens.items():
            own = rows[rows["series"] == name]
            time = np.r_[begin, own["time"]]
            (cif, low, high) = (np.r_[0, own[c]] for c in ("cif", "ci_low", "ci_high"))
            axes.step(time, cif, where="post", **pen.line)
            axes.fill_between(time, low, high, step="post", color=pen.colour, alpha=0.13, linewidth=0)
        top = min(1.05 * np.nanmax([0.01, *rows[["cif", "ci_high"]].max()]), 1.01)
        axes.set(xlim=(begin, None), ylim=(0, top))
        percent_ticks(axes.yaxis, top)
    return panel


def stacked_risks(title: str, rows: pd.DataFrame, causes: list[str], begin: float, x_label: str) -> Panel:
    """Every cause's risk and event-free survival, which fill the plot between them."""
    wide = rows.pivot(index="time", columns="cause", values="cif")
    pens = dict(zip((cause for cause in causes if cause in wide), PENS * len(causes), strict=False))
    layers = [*(np.r_[0, wide[cause]] for cause in pens), np.r_[1, rows.groupby("time")["event_free"].first()]]
    key = {cause: Pen(pen.colour, marker="s", joined=False) for cause, pen in pens.items()}
    key["Event-free"] = Pen(_EVENT_FREE.colour, marker="s", joined=False)
    panel = Panel(
        title, f"Stacked probability of each first event, and of none: {title}", key, data=rows, source="risk_curves"
    )
    panel.about = f"Predicted probability of each event: {title}"
    with panel.draw(x_label, "Probability") as axes:
        colours = [pen.colour for pen in (*pens.values(), _EVENT_FREE)]
        axes.stackplot(np.r_[begin, wide.index], layers, colors=colours, step="post", edgecolor="white", linewidth=0.4)
        axes.set(xlim=(begin, wide.index.max()), ylim=(0, 1))
        percent_ticks(axes.yaxis, 1)
    return panel


def tuning(rows: pd.DataFrame) -> Panel:
    pens = _pens(rows)
    description = "Held-out log likelihood against the number of chosen features; a dot marks the choice"
    panel = Panel("Choice of the penalty", description, pens, data=rows, source="tuning")
    with panel.draw("Features in the signature", "Gain in held-out log likelihood") as axes:
        axes.axhline(0, color=GREY, linewidth=0.6)
        for name, pen in pens.items():
            own = rows[rows["series"] == name]
            axes.plot(own["features"], own["loglik_gain"], **pen.line)
            axes.plot(*own.loc[own["chosen"], ["features", "loglik_gain"]].to_numpy().T, "o", color=pen.colour, ms=6)
    return panel


def roc_curve(title: str, rows: pd.DataFrame) -> Panel:
    pens = _pens(rows)
    panel = Panel(
        title,
        f"Sensitivity against the false-positive rate: {title}",
        pens,
        data=rows,
        source="roc_curve",
        about=f"ROC curve: {title}",
    )
    with panel.draw("False-positive rate", "Sensitivity", right=0.22) as axes:
        axes.axline((0, 0), slope=1, color=GREY, linewidth=0.6)
        for name, pen in pens.items():
            own = rows[rows["series"] == name]
            axes.plot(own["false_positive_rate"], own["sensitivity"], **pen.line)
        axes.set(xlim=(0, 1), ylim=(0, 1.01))
        for axis in (axes.xaxis, axes.yaxis):
            percent_ticks(axis, 1)
    return panel


def by_centre(title: str, measure: str, rows: pd.DataFrame, line: float) -> Panel:
    """A row for each centre, with an interval for each series."""
    pens = {
        name: Pen(pen.colour, marker=_MARKERS[n], joined=False) for n, (name, pen) in enumerate(_pens(rows).items())
    }
    centres = pd.Index(rows["centre"].unique())
    names = wrapped_labels(centres, 1.5)
    height = 0.7 + len(centres) * max(0.1 + 0.07 * len(pens), *(text_height(name) + 0.03 for name in names))
    panel = Panel(title, f"{title}, with 95% intervals", pens, data=rows, source="centres", height=max(height, 1.5))
    with panel.draw(measure, "") as axes:
        axes.axvline(line, color=GREY, linewidth=0.6)
        for number, (name, pen) in enumerate(pens.items()):
            own = rows[rows["series"] == name]
            y = centres.get_indexer(own["centre"]) + 0.7 * (number - (len(pens) - 1) / 2) / len(pens)
            axes.hlines(y, own["ci_low"], own["ci_high"], pen.colour, linewidth=0.9)
            axes.plot(own["estimate"], y, pen.marker, color=pen.colour)
        axes.set_yticks(range(len(centres)), names)
        axes.set_ylim(len(centres) - 0.5, -0.5)
    return panel
