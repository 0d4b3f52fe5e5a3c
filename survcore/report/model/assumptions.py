"""Whether a model's ratios hold over time, along each variable, and without its most influential samples."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from survcore.report.cohort import time_label
from survcore.report.drawing import MODEL_PENS, Panel, distinguishable
from survcore.report.forest import forest
from survcore.report.formats import MISSING, capital, count, number, p_value, ratio_text, with_unit
from survcore.report.model import plots
from survcore.report.model.labels import adjusted_labels, fits_of, term_labels, window_rows
from survcore.report.section import Block, Cell, Gallery, Note, PageTable, Part, Results, of_fit
from survcore.report.truncation import cut_note
from survcore.report.wording import Wording
from survcore.significance import LEVEL
from survcore.study.wording import spelling

MOST_PANELS = 9
MOST_ROWS = 60
ONLY_SOME = f" Only the {MOST_PANELS} with the smallest p are drawn; the table's file has all."


def assumptions_part(results: Results) -> Part:
    blocks = [_tests(results), *_over_time(results), *_windows(results), *_log_log(results)]
    return Part("assumptions", "Assumptions", [*blocks, *_shapes(results), _influence(results)])


def _own(results: Results, name: str) -> pd.DataFrame:
    """The rows for the cause of interest, with the name of each model as `series`."""
    table = results.table(name)
    wording = Wording(results.analysis, results.endpoint)
    rows = table[(table["cause"] == results.analysis.cause) & table["model"].isin(results.analysis.models)]
    return rows.assign(series=[wording.model(model) for model in rows["model"]])


def _tests(results: Results) -> PageTable:
    tests = results.table("tests")
    fits = list(fits_of(results))
    lines: list[list[str | Cell]] = []
    for test, name in (("ph", "Constant ratio"), ("linearity", "Linearity")):
        for term, rows in tests[tests["test"] == test].groupby("term", sort=False):
            found = (of_fit(rows, fit)["p"].min() for fit, _ in fits)
            cells = (Cell(p_value(p), strong=p < LEVEL) for p in found)
            lines.append([name, "all together" if term == "global" else str(term), *cells])
    note = (
        f"Bold marks p < {LEVEL}: evidence that the ratio changes over time, or that a spline fits better than a line."
    )
    header = ["Assumption", "Term", *(title for _, title in fits)]
    return PageTable(
        "p-values for proportional hazards and for linearity", header, lines, ["tests"], labels=2, note=note
    )


def _panel(
    results: Results, rows: pd.DataFrame, draw: Callable[..., plots.Key], source: str, labels: tuple[str, str, str, str]
) -> Panel:
    title, description, x_label, y_label = labels
    pens = {name: MODEL_PENS[model] for name, model in rows[["series", "model"]].drop_duplicates().to_numpy()}
    panel = Panel(title, description, data=rows, source=source)
    with panel.draw(x_label, y_label) as axes:
        panel.key = draw(axes, dict(list(rows.groupby("series", sort=False))), pens)
    return panel


def _most_doubtful(results: Results, test: str, variables: pd.Series) -> list[Any]:
    """The index of the variables whose test has the smallest p, in their own order."""
    p = _own(results, "tests").query("test == @test").groupby("term")["p"].min()
    chosen = variables.map(p).sort_values(kind="stable").index[:MOST_PANELS]
    return [name for name in variables.index if name in chosen]


def _over_time(results: Results) -> list[Block]:
    curves = _own(results, "over_time")
    terms = results.table("coefficients").drop_duplicates("term")
    terms = terms[terms["term"].isin(curves["term"]) & ~terms["spline"]]
    panels = []
    labels = adjusted_labels(results.table("coefficients"))
    cause = results.analysis.cause
    for term in _most_doubtful(results, "ph", terms.set_index("term")["variable"]):
        description = f"The ratio of {labels[term]} for {cause} over follow-up, smoothed, beside its single ratio."
        texts = f"{labels[term]}, over time", description, time_label(results.endpoint), "Hazard ratio"
        panels.append(_panel(results, curves[curves["term"] == term], plots.draw_over_time, "over_time", texts))
        panels[-1].about = f"{labels[term]}: ratio for {cause} over time"
    note = (
        f"Smoothed scaled Schoenfeld residuals trace each ratio for {cause} over time, with a 95% band. "
        "Under proportional hazards it keeps to the dotted line."
    )
    if len(terms) > MOST_PANELS:
        note += ONLY_SOME
    return [Gallery(panels, note)]


def _windows(results: Results) -> list[Block]:
    table = _own(results, "windows")
    terms = results.table("coefficients")
    notes: list[Block] = [Note(row.note, f"{row.series}: no windows") for row in table.itertuples() if row.note]
    rows = table[table["term"].isin(terms.loc[~terms["spline"], "term"])]
    if rows.empty:
        return notes
    labels = adjusted_labels(terms)
    unit = results.endpoint.unit
    models = rows["model"].unique()
    rows = window_rows(rows.assign(name=rows["term"].map(labels)), unit)
    lines = []
    for (name, span), own in rows.groupby(["name", "span"], sort=False):
        cells = {
            row.model: Cell(ratio_text(row), flag="Firth" if row.status == "firth" else "") for row in own.itertuples()
        }
        lines.append([name, span, count(own["events"].iloc[0]), *(cells.get(model, MISSING) for model in models)])
    wording = Wording(results.analysis, results.endpoint)
    header = ["Term", capital(unit), "Events", *(capital(wording.measure(model)) for model in models)]
    note = (
        "These terms have a ratio for each window, in one model with the others. A later window compares those who "
        "are still at risk by then, who are a selected group."
    )
    if not results.analysis.windows:
        note += " The windows hold about equal numbers of events; `windows` sets others."
    title = f"Ratios for {results.analysis.cause} within windows of follow-up"
    drawn = rows.head(MOST_ROWS)
    panel = forest(title, f"Forest plot of the {title.lower()}, as in the table.", drawn, "Hazard ratio", "windows")
    return [
        *notes,
        PageTable(title, header, lines, ["windows"], labels=2, note=note),
        Gallery([panel], cut_note(rows, MOST_ROWS)),
    ]


def _log_log(results: Results) -> list[Block]:
    by = results.analysis.group_by
    panels = []
    if by:
        for name, rows in _own(results, "log_log").groupby("series", sort=False):
            rows = rows.iloc[distinguishable(rows["time"].rank(), rows["log_hazard"], 400)]
            description = f"Log cumulative hazard of {results.analysis.cause} against log time, by {by}."
            panel = Panel(f"Log-log plot by {by}: {name}", description, data=rows, source="log_log")
            panels.append(panel)
            panel.about = f"Log-log plot of {results.analysis.cause} by {by}: {name}"
            with panel.draw(time_label(results.endpoint), "Log cumulative hazard") as axes:
                panel.key = plots.draw_log_log(axes, rows)
    return [Gallery(panels, "Without any adjustment: where hazards are proportional, the curves are parallel.")]


def spline_curves(results: Results) -> list[Block]:
    """The ratios of the terms that were fitted as splines, which are results and no diagnostics."""
    return _along(results, [name for name in _own(results, "shapes")["variable"].unique() if _is_spline(results, name)])


def _is_spline(results: Results, variable: str) -> bool:
    return spelling(variable) in map(spelling, results.analysis.splines)


def _shapes(results: Results) -> list[Block]:
    linear = [name for name in _own(results, "shapes")["variable"].unique() if not _is_spline(results, name)]
    doubtful = _most_doubtful(results, "linearity", pd.Series(linear, linear))
    return _along(results, doubtful, ONLY_SOME if len(linear) > len(doubtful) else "")


def _along(results: Results, variables: list[str], more: str = "") -> list[Block]:
    curves = _own(results, "shapes")
    cause = results.analysis.cause
    panels = []
    for variable in variables:
        rows = curves[curves["variable"] == variable]
        first = next(rows.itertuples())
        title = f"{variable}, against its median of {number(first.median)}"
        description = f"The ratio for {cause} along {variable}, as a restricted cubic spline with a 95% band."
        texts = title, description, with_unit(variable, first), f"Hazard ratio against {number(first.median)}"
        panels.append(_panel(results, rows, plots.draw_shape, "shapes", texts))
        panels[-1].about = f"{variable} as a spline: ratio for {cause}"
    note = f"A term's ratio for {cause} as a spline, from its 1st to its 99th percentile, with a 95% band."
    if results.analysis.interactions:
        note += " A variable that it interacts with is at its reference or median."
    return [Gallery(panels, note + more)]


def _influence(results: Results) -> PageTable:
    rows = _own(results, "influence")
    labels = term_labels(results.table("coefficients"))
    largest = rows["dfbetas"].abs().groupby([rows["term"], rows["series"]], sort=False).max().unstack(sort=False)
    lines = [[labels[str(term)], *(f"{value:.2f}" for value in values)] for term, values in largest.iterrows()]
    note = "In standard errors, for the sample that moves it most. `influence.tsv` names the ten strongest for each."
    return PageTable("How far one sample moves each coefficient", ["Term", *largest.columns], lines, [], note=note)
