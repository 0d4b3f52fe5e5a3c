"""The library's figures: the report's plots on the user's own axis, with labels and a legend."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager

import matplotlib
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from survcore.errors import InputError
from survcore.report.drawing import MODEL_PENS
from survcore.report.forest import draw_forest
from survcore.report.model import plots
from survcore.report.model.labels import ratio_rows, subgroup_rows, window_rows
from survcore.report.step_curves import draw_steps, visible_steps

MEASURES = {"cause_specific": "Hazard ratio", "fine_gray": "Subdistribution hazard ratio"}


@contextmanager
def _drawing(axes: Axes | None, x_label: str, y_label: str = "", lines: int = 0) -> Iterator[tuple[Axes, plots.Key]]:
    """Gives the axis, and a key to fill in. A plot of `lines` labelled lines has no empty corner for its key."""
    if axes is None:
        from matplotlib import pyplot

        axes = pyplot.subplots(figsize=(6.4, 1.2 + 0.25 * lines) if lines else None, layout="constrained")[1]
    figure = axes.figure
    if lines and isinstance(figure, Figure) and not figure.get_layout_engine() and figure.axes == [axes]:
        figure.set_layout_engine("constrained")  # or the labels would fall off the page
    axes.spines[["top", "right"]].set_visible(False)
    key: plots.Key = {}
    with matplotlib.rc_context({"text.parse_math": False}):
        yield axes, key
        axes.set_xlabel(x_label, parse_math=False)
        axes.set_ylabel(y_label, parse_math=False)
        if len(key) > 1:
            swatches = [Line2D([], [], linewidth=None if pen.joined else 0, **pen.line) for pen in key.values()]
            if lines:
                axes.legend(swatches, list(key), frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
            else:
                axes.legend(swatches, list(key), frameon=False)


def _forest(rows: pd.DataFrame, model: str, ax: Axes | None) -> Axes:
    if rows.empty:
        raise InputError("The model has no such ratio to draw. Subgroups need `interactions`; a spline has plot_shape.")
    with _drawing(ax, MEASURES[model], lines=len(rows)) as (axes, key):
        key |= draw_forest(axes, rows)
    return axes


def ratios(table: pd.DataFrame, model: str, ax: Axes | None) -> Axes:
    return _forest(ratio_rows(table), model, ax)


def subgroups(table: pd.DataFrame, model: str, ax: Axes | None) -> Axes:
    return _forest(subgroup_rows(table), model, ax)


def windows(table: pd.DataFrame, model: str, ax: Axes | None) -> Axes:
    return _forest(window_rows(table), model, ax)


def over_time(table: pd.DataFrame, term: str, model: str, ax: Axes | None) -> Axes:
    if term not in set(table["term"]):
        raise InputError(f"There is no curve for {term!r}. Choose one of {table['term'].unique().tolist()}.")
    with _drawing(ax, "Time", f"{MEASURES[model]} of {term}") as (axes, key):
        key |= plots.draw_over_time(axes, {"smoothed": table[table["term"] == term]}, {"smoothed": MODEL_PENS[model]})
    return axes


def shape(table: pd.DataFrame, model: str, ax: Axes | None) -> Axes:
    with _drawing(ax, table["variable"].iloc[0], f"{MEASURES[model]} against the median") as (axes, key):
        key |= plots.draw_shape(axes, {"as a spline": table}, {"as a spline": MODEL_PENS[model]})
    return axes


def influence(table: pd.DataFrame, ax: Axes | None) -> Axes:
    with _drawing(ax, "Change in the coefficient, in standard errors", lines=table["term"].nunique()) as (axes, _):
        plots.draw_influence(axes, table)
    return axes


def plot_curves(table: pd.DataFrame, cause: Hashable | None = None, ax: Axes | None = None) -> Axes:
    """The curves of `aalen_johansen`, `adjusted` or `risk_curves` for one cause, or those of `kaplan_meier`."""
    table = table.rename(columns={"target": "group"})
    column = "cif" if "cif" in table else "event_free"
    causes = table["cause"].unique().tolist() if "cause" in table else [None]
    if cause not in causes and (cause is not None or len(causes) > 1):
        raise InputError(f"cause is {cause!r}. This table has {causes}.")
    rows = table if cause is None else table[table["cause"] == cause]
    label = (
        f"Cumulative incidence of {causes[0] if cause is None else cause}" if column == "cif" else "Event-free survival"
    )
    with _drawing(ax, "Time", label) as (axes, key):
        key |= plots.group_pens(rows)
        # Where time is age, the curves begin long after 0.
        first = rows["time"].min()
        begin = first if first < 0 or first > 0.2 * rows["time"].max() else 0
        draw_steps(axes, visible_steps(rows, column, key), key, begin, column, rows["ci_high"].max())
    return axes


def plot_log_log(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The curves of `log_log`."""
    with _drawing(ax, "Time", "Log cumulative hazard") as (axes, key):
        key |= plots.draw_log_log(axes, table)
    return axes
