"""Each further model beside the clinical one: the verdict over all horizons, and the ROC curves."""

from collections.abc import Iterator

from survcore.report.formats import listed, p_value, paragraph
from survcore.report.risk import plots
from survcore.report.risk.wording import METRICS, MOST_PLOTTED, RiskWording, cohort_name, estimate_cell
from survcore.report.section import Block, Cell, Gallery, PageTable, Results
from survcore.report.truncation import cut_note

SHOWN = ("auc", "c_index", "brier")


def comparison(results: Results, words: RiskWording) -> Iterator[Block]:
    analysis = results.analysis
    if analysis.compare:
        lines = [[words.predictors(name), listed(terms, 30) or "None"] for name, terms in analysis.term_sets.items()]
        yield PageTable("The models compared", ["Predictors", "Terms"], lines, [], labels=2)
    if words.further_predictors:
        yield _differences(results, words)


def _differences(results: Results, words: RiskWording) -> PageTable:
    lines: list[list[str | Cell]] = []
    by_model = results.table("comparison").groupby(["cohort", "model", "predictors"], sort=False)
    for (cohort, model, predictors), rows in by_model:
        found = {row.metric: row for row in rows.itertuples()}
        labels: list[str | Cell] = [
            cohort_name(str(cohort)),
            Cell(words.predictors(str(predictors)), words.model(str(model))),
        ]
        differences = [estimate_cell(found[metric]) for metric in SHOWN]
        lines.append([*labels, found["auc"].horizons, *differences, p_value(found["auc"].p_bonferroni)])
    header = ["Cohort", "Predictors", "Horizons", *(METRICS[metric] for metric in SHOWN), "p of the AUC"]
    several = len(words.further_predictors)
    note = paragraph(
        "Paired differences on the same samples, averaged over the horizons, with 95% intervals.",
        "A better model has a higher AUC and C-index, and a lower Brier score.",
        several > 1 and f"The p-values allow for the {several} comparisons, by Bonferroni's rule.",
    )
    return PageTable(f"Difference from {words.reference}", header, lines, ["comparison"], labels=3, note=note)


def roc_curves(results: Results, words: RiskWording) -> Iterator[Block]:
    table = words.as_series(results.table("roc_curve"))
    curves = list(table[table["cohort"].isin(words.unseen)].groupby(["horizon", "cohort"], sort=False))
    panels = [
        plots.roc_curve(f"{cohort_name(cohort)}, {results.analysis.cause} by {words.when(horizon)}", rows)
        for (horizon, cohort), rows in curves[:MOST_PLOTTED]
    ]
    if panels:
        yield paragraph(
            "A ROC curve shows, for every threshold of risk, the share of those with the event who lie above it, "
            "against the share of the others who do.",
            words.series_note,
        )
        yield Gallery(panels, cut_note(curves, MOST_PLOTTED, "horizons and cohorts"))
