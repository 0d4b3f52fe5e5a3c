"""Each transition's ratios, and the tests of its assumptions."""

import pandas as pd

from survcore.report.drawing import Panel
from survcore.report.forest import forest
from survcore.report.formats import MISSING, count, duration, p_value, paragraph, ratio_text
from survcore.report.model.estimates import main_effects
from survcore.report.model.labels import term_label, term_labels, whole_tests
from survcore.report.section import Block, Cell, Gallery, Note, PageTable, Part, Results
from survcore.report.truncation import cut_note
from survcore.significance import LEVEL

MOST_DRAWN = 8


def with_moves(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(move=[f"{source} → {target}" for source, target in table[["from", "to"]].to_numpy()])


def ratios_part(results: Results) -> Part:
    analysis = results.analysis
    transitions = with_moves(results.table("transitions"))
    ratios = with_moves(results.table("coefficients"))
    tests = with_moves(results.table("tests"))
    blocks: list[Block] = [
        paragraph(
            "Each transition has its own model, of those who are in the state that it leaves.",
            analysis.splines and "A spline has no single ratio, only a test.",
            analysis.interactions and len(ratios) > 0 and main_effects(results),
        )
    ]
    for transition in transitions.itertuples():
        rows = ratios[ratios["move"] == transition.move]
        if len(rows):
            caption = f"{transition.move}: {count(transition.events)} events among {count(transition.n)}"
            blocks.append(_ratios(caption, rows, tests[tests["move"] == transition.move]))
        if transition.note:
            blocks.append(Note(str(transition.note), str(transition.move)))
    drawn = ratios[~ratios["spline"].astype(bool)]
    # A transition that lacks the reference level has another, so its ratios get plots of their own.
    drawn = drawn.assign(compared=list(map(term_label, drawn.itertuples())))
    labels = list(drawn["compared"].unique())
    panels = [_forest(label, drawn[drawn["compared"] == label]) for label in labels[:MOST_DRAWN]]
    blocks.append(Gallery(panels, cut_note(labels, MOST_DRAWN, "terms")))
    return Part("estimates", "Ratios", blocks)


def _forest(term: str, rows: pd.DataFrame) -> Panel:
    description = f"Forest plot of the hazard ratio of {term} in each transition, as in the tables."
    return forest(
        f"{term}, by transition", description, rows.assign(label=rows["move"]), "Hazard ratio", "coefficients"
    )


def _ratios(caption: str, rows: pd.DataFrame, tests: pd.DataFrame) -> PageTable:
    labels = term_labels(rows)
    p = whole_tests(tests).set_index("term")["p"]
    lines: list[list[str | Cell]] = []
    for variable, own in rows.groupby("variable", sort=False):
        if own["spline"].any():
            lines.append([f"{variable}, as a spline", MISSING, p_value(p[variable])])
            continue
        for place, row in enumerate(own.itertuples()):
            cell = Cell(ratio_text(row), f"p {p_value(row.p_wald)}", flag="Firth" if row.status == "firth" else "")
            lines.append([labels[row.term], cell, "" if place else p_value(p[variable])])
    return PageTable(
        caption, ["Term", "Hazard ratio (95% CI)", "p for the whole variable"], lines, ["coefficients", "tests"]
    )


def assumptions_part(results: Results) -> Part:
    tests = with_moves(results.table("tests"))
    markov = with_moves(results.table("markov"))
    tests = tests[tests["test"].isin(["ph", "linearity"]) & (tests["term"] != "global")]
    lines: list[list[str | Cell]] = []
    for (move, term), rows in tests.groupby(["move", "term"], sort=False):
        found = (rows.loc[rows["test"] == test, "p"].min() for test in ("ph", "linearity"))
        lines.append([move, term, *(Cell(p_value(p), strong=p < LEVEL) for p in found)])
    note = f"Bold marks p < {LEVEL}. Some of many tests pass that by chance, so the checks use a smaller level."
    header = ["Transition", "Term", "Constant ratio", "Linearity"]
    assumed = PageTable("p-values for proportional hazards and for linearity", header, lines, ["tests"], 2, note)
    arrivals: list[list[str | Cell]] = [
        [str(row.move), ratio_text(row), Cell(p_value(row.p), str(row.note), strong=row.p < LEVEL)]
        for row in markov.itertuples()
    ]
    header = ["Transition", f"Hazard ratio for arriving {duration(1, results.endpoint.unit)} later (95% CI)", "p"]
    note = (
        "The time at which the state was reached is added to the transition's model. The Markov assumption is that "
        "this ratio is 1. A later arrival also means less time in this state, and either may be what matters."
    )
    earlier = PageTable("Does time in the earlier states matter?", header, arrivals, ["markov"], note=note)
    return Part("assumptions", "Assumptions", [earlier, assumed] if lines or arrivals else ["There is none to test."])
