"""The risk groups of samples that the models had not seen, and who moves between them."""

from collections.abc import Iterator

import pandas as pd

from survcore.report.cohort import curves
from survcore.report.drawing import PENS, Panel
from survcore.report.formats import count, counted, p_text, p_value, paragraph, percent, percent_text
from survcore.report.risk.wording import RiskWording, cohort_name
from survcore.report.section import Block, Cell, Fold, Gallery, Note, PageTable, Results
from survcore.report.step_curves import curve_ends, until
from survcore.study.risk import CLINICAL, CROSS_VALIDATED


def risk_groups(results: Results, words: RiskWording) -> Iterator[Block]:
    analysis = results.analysis
    groups = results.table("risk_groups")
    if groups.empty:
        yield "No training sample was followed to the horizon, so there are no cut-points."
        return
    yield paragraph(
        f"Groups are of the predicted risk of {analysis.cause} by {words.when(groups['horizon'].iloc[0])}, from 1 for "
        "the lowest. Each sample's group came from a model and cut-points that were fixed without that sample.",
        analysis.risk_groups.quantiles
        and "The limits shown are the final model's, which `predict` uses; each fold had its own.",
        f"These are the groups of {words.first_model}.",
    )
    for cohort in words.unseen:
        blocks = list(_of_cohort(results, words, cohort))
        yield from blocks if cohort == CROSS_VALIDATED else [Fold(cohort_name(cohort), blocks, open=True)]


def _of_cohort(results: Results, words: RiskWording, cohort: str) -> Iterator[Block]:
    def rows(name: str) -> dict[str, pd.DataFrame]:
        table = results.table(name)
        own = table[(table["cohort"] == cohort) & (table["model"] == results.analysis.models[0])]
        return {str(predictors): part for predictors, part in own.groupby("predictors", sort=False)}

    groups = rows("risk_groups")
    tests = rows("risk_group_tests")
    incidence = rows("risk_group_incidence")
    at_risk = rows("risk_group_at_risk")
    followed = {name: until(own, curve_ends(own, at_risk[name])) for name, own in incidence.items()}
    top = pd.Series([own["ci_high"].max() for own in followed.values()], dtype=float).max()
    yield Gallery(
        [
            _incidence(
                results, f"{cohort_name(cohort)}: {words.predictors(name)}", own, at_risk[name], tests[name], top
            )
            for name, own in followed.items()
            if name in words.informed
        ]
    )
    for name, own in groups.items():
        if name in words.informed:
            yield _table(f"{cohort_name(cohort)} groups: {words.predictors(name)}", own, tests[name].iloc[0])
            yield from (Note(note) for note in own["note"].unique() if note)
    if results.analysis.terms:
        for name, own in rows("reclassification").items():
            yield _moves(words, name, own)


def _incidence(
    results: Results, title: str, incidence: pd.DataFrame, at_risk: pd.DataFrame, test: pd.DataFrame, top: float
) -> Panel:
    pens = {group: PENS[int(group) - 1] for group in at_risk["group"].unique()}
    ticks = at_risk["time"].unique().tolist()
    cause = results.analysis.cause
    source = "risk_group_incidence"
    p = p_text(test["p"].iloc[0]) if results.study.paper.p_values else ""
    remark = p and f"Gray's test: {p}"
    panel = curves(title, cause, incidence, pens, ticks, results.endpoint, source, at_risk, "group", top, remark)
    panel.about = f"Incidence of {cause} by risk group. {title}"
    return panel


def _table(caption: str, groups: pd.DataFrame, test: pd.Series) -> PageTable:
    lines = [
        [
            row.group,
            f"{percent(row.above)} to {percent(row.up_to)}",
            count(row.n),
            count(row.events),
            percent(row.predicted),
            percent_text(row.observed, row.ci_low, row.ci_high),
        ]
        for row in groups.itertuples()
    ]
    header = ["Group", "Limits", "Samples", "Events by then", "Mean predicted", "Observed (95% CI)"]
    note = paragraph(pd.notna(test["p"]) and f"Gray's test over all follow-up: p {p_value(test['p'])}.", test["note"])
    return PageTable(caption, header, lines, ["risk_groups", "risk_group_tests"], labels=2, note=note)


def _moves(words: RiskWording, predictors: str, moves: pd.DataFrame) -> PageTable:
    numbers = sorted({*moves["from_group"], *moves["to_group"]})
    cells = {
        (row.from_group, row.to_group): Cell(count(row.n), counted(row.events, "event"), row.from_group == row.to_group)
        for row in moves.itertuples()
    }
    lines = [[Cell(str(before)), *(cells.get((before, after), Cell("0")) for after in numbers)] for before in numbers]
    up = moves.loc[moves["to_group"] > moves["from_group"], ["n", "events"]].sum()
    down = moves.loc[moves["to_group"] < moves["from_group"], ["n", "events"]].sum()
    note = (
        f"{count(up['n'])} samples move up, with {counted(up['events'], 'event')} by the horizon, and "
        f"{count(down['n'])} down, with {count(down['events'])}. Noise moves samples too, so judge a model by its gain."
    )
    header: list[str | Cell] = [
        f"{words.predictors(CLINICAL)} group",
        *(Cell(f"Group {number}", words.predictors(predictors)) for number in numbers),
    ]
    return PageTable(
        f"Who moves between groups: {words.predictors(predictors)}", header, lines, ["reclassification"], note=note
    )
