"""The ratios of a model: alone and adjusted, within subgroups, and the tests of its terms."""

from typing import Any

import pandas as pd

from survcore.report.disagreement import disagreement
from survcore.report.forest import forest
from survcore.report.formats import MISSING, capital, count, number, p_value, paragraph, ratio_text, sentences
from survcore.report.imputation import is_pooled
from survcore.report.model.assumptions import spline_curves
from survcore.report.model.labels import (
    conditions,
    fits_of,
    lacking_likelihood,
    ratio_rows,
    subgroup_rows,
    term_labels,
    whole_tests,
)
from survcore.report.section import Block, Cell, Fold, Gallery, Note, PageTable, Part, Results, of_fit
from survcore.report.truncation import cut_note
from survcore.report.wording import Wording

FITS = ("univariable", "multivariable")
MOST_DRAWN = 60


def ratios_part(results: Results) -> Part:
    analysis = results.analysis
    blocks: list[Block] = [
        paragraph(
            "A univariable model has one term, and the multivariable model has all. Both use the same samples"
            f"{' and strata' if analysis.strata else ''}, so a difference between them comes from the adjustment"
            f"{' or an interaction' if analysis.interactions else ''}.",
            analysis.splines and "A spline has no single ratio: see its curve below.",
            analysis.interactions and main_effects(results),
        )
    ]
    for fit, title in fits_of(results):
        own = [Note(fit.note, title)] if pd.isna(fit.loglik) else _ratios(results, fit, title)
        blocks += own if fit.cause == analysis.cause else [Fold(f"The competing event: {fit.cause}", own)]
    blocks += spline_curves(results)
    adjusted = results.table("coefficients").query("fit == 'multivariable' and not spline")
    labels = term_labels(adjusted)
    for term, rows in adjusted.groupby("term", sort=False):
        overall = rows["variable"].iloc[0] in set(analysis.terms).difference(*analysis.interactions)
        text = disagreement(rows, analysis.cause, labels[str(term)], "p_wald") if overall else ""
        if text:
            blocks.append(Note(text))
    return Part("estimates", "Ratios", [*blocks, _summary(results), *_subgroups(results)])


def _ratios(results: Results, fit: Any, title: str) -> list[Block]:
    rows, tests = (of_fit(results.table(name), fit) for name in ("coefficients", "tests"))
    measure = Wording(results.analysis, results.endpoint).measure(fit.model)
    labels = term_labels(rows)
    where = conditions(rows)
    by_term = {(row.fit, row.term): row for row in rows.itertuples()}
    p, trend = (part.set_index("term")["p"] for part in (whole_tests(tests), tests[tests["test"] == "trend"]))
    lines: list[list[str | Cell]] = []
    for variable, own in rows[rows["fit"] == "multivariable"].groupby("variable", sort=False):
        test = Cell(p_value(p[variable]), f"trend {p_value(trend[variable])}" if variable in trend else "")
        if own["spline"].any():
            lines.append([f"{variable}, as a spline", MISSING, MISSING, test])
            continue
        for place, term in enumerate(own["term"]):
            alone = _cell(by_term.get(("univariable", term)))
            adjusted = _cell(by_term.get(("multivariable", term)), where.get(str(variable), ""))
            lines.append([labels[term], alone, adjusted, "" if place else test])
    header = ["Term", *(f"{capital(name)} (95% CI)" for name in FITS), "p for the whole variable"]
    table = PageTable(f"{title}: {measure}s, from {count(fit.events)} events", header, lines, ["coefficients", "tests"])
    drawn = ratio_rows(rows)
    terms = drawn["term"].unique()
    drawn = drawn[drawn["term"].isin(terms[:MOST_DRAWN])]
    description = f"Forest plot of the univariable and multivariable {measure}s for {fit.cause}, as in the table."
    panels = (
        [forest(f"Forest plot: {title}", description, drawn, capital(measure), "coefficients")] if len(drawn) else []
    )
    return [table, Gallery(panels, cut_note(terms, MOST_DRAWN, "terms"))]


def _cell(row: Any, where: str = "") -> Cell:
    if row is None:
        return Cell(MISSING)
    detail = " · ".join(sentences(where, f"p {p_value(row.p_wald)}"))
    return Cell(ratio_text(row), detail, flag="Firth" if row.status == "firth" else "")


def test_cell(tests: pd.DataFrame, test: str, term: str) -> Cell:
    for row in tests[(tests["test"] == test) & (tests["term"] == term) & tests["p"].notna()].itertuples():
        return Cell(f"p {p_value(row.p)}", f"χ² {number(row.statistic)} on {row.df} df")
    return Cell(MISSING)


def _summary(results: Results) -> PageTable:
    tests = {"likelihood_ratio": "Likelihood ratio", "wald": "Wald", "score": "Score"}
    lines: list[list[str | Cell]] = [
        [
            title,
            Cell(f"{fit.events_per_coefficient:,.1f}", f"{count(fit.events)} for {fit.coefficients}"),
            *(test_cell(of_fit(results.table("tests"), fit), test, "global") for test in tests),
            MISSING if pd.isna(fit.c_index) else Cell(f"{fit.c_index:.3f}", f"SE {fit.se:.3f}"),
        ]
        for fit, title in fits_of(results)
    ]
    note = paragraph(
        "The tests ask whether any ratio differs from 1. C is the share of comparable pairs that the model ranks "
        "rightly, in the data that it was fitted to; 0.5 is chance.",
        "Imputations are pooled through Wald's test alone, whose χ² is then its F times the degrees of freedom."
        if is_pooled(results)
        else lacking_likelihood(results)
        and "A likelihood ratio is invalid with weights or clusters, and for Fine–Gray with delayed entry. The other "
        "tests then use the sandwich variance.",
    )
    header = ["Model", "Events per coefficient", *tests.values(), "Harrell's C"]
    return PageTable("Each model as a whole", header, lines, ["fits", "tests"], note=note)


def main_effects(results: Results) -> str:
    held = conditions(results.table("coefficients"))
    clauses = "; ".join(f"that of {name} only {where}" for name, where in held.items())
    return (
        f"Beside an interaction, a main effect is no overall ratio: the multivariable model gives {clauses}. "
        "The row of a product is a ratio of ratios."
    )


def _subgroups(results: Results) -> list[Block]:
    blocks: list[Block] = []
    labels = term_labels(results.table("coefficients"))
    wording = Wording(results.analysis, results.endpoint)
    table = results.table("subgroups")
    for pair, rows in table[table["cause"] == results.analysis.cause].groupby("interaction", sort=False):
        names = [labels.get(term, term) for term in rows["term"]]
        rows = subgroup_rows(rows.assign(name=names, series=rows["model"].map(wording.model)))
        fits = [fit for fit, _ in fits_of(results) if len(of_fit(rows, fit))]
        lines: list[list[str | Cell]] = [
            [name, within, *map(count, own[["n", "events"]].iloc[0]), *map(ratio_text, own.itertuples())]
            for (name, within), own in rows.groupby(["name", "within"], sort=False)
        ]
        verdicts = (test_cell(of_fit(results.table("tests"), fit), "interaction", str(pair)) for fit in fits)
        lines.append(["Test of the interaction", "", "", "", *verdicts])
        header = ["Ratio of", "Within", "Samples", "Events", *(capital(wording.measure(fit.model)) for fit in fits)]
        note = (
            f"{main_effects(results)} Only the test says whether subgroups differ: a ratio that is significant in one "
            "and not in another does not. For a continuous modifier, ratios are read at its quartiles."
        )
        title = f"{pair}: ratios for {results.analysis.cause} within subgroups"
        drawn = rows.head(2 * MOST_DRAWN)
        panel = forest(title, f"Forest plot of {title}, as in the table.", drawn, "Hazard ratio", "subgroups")
        blocks += [PageTable(title, header, lines, ["subgroups", "tests"], labels=2, note=note)]
        blocks += [Gallery([panel], cut_note(rows, 2 * MOST_DRAWN))]
    return blocks
