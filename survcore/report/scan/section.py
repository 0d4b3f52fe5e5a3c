"""What the report shows of a scan."""

from dataclasses import replace
from typing import Any

import pandas as pd

from survcore.estimators.outcome import CENSORED
from survcore.report.design_checks import MOST_ROWS, censoring_tests
from survcore.report.drawing import MODEL_PENS
from survcore.report.explorer import explorer
from survcore.report.formats import count, p_value, paragraph, percent, sentences
from survcore.report.scan import gene_sets, overview_plots, replication
from survcore.report.scan.features import features_part, ratio_cell
from survcore.report.scan.hits import hits_forest, oncoprint
from survcore.report.scan.methods import scan_methods
from survcore.report.scan.sensitivity import sensitivity_part
from survcore.report.scan.thinning import plotted_rows
from survcore.report.scan.wording import ScanWording
from survcore.report.section import Block, Cell, Fold, Gallery, PageTable, Part, Results, Section, of_fit
from survcore.report.truncation import cut_note
from survcore.significance import CHANGING_LEVEL, HIT_TEXT

FEWEST_FOR_VOLCANO = 3
FEWEST_FOR_QQ = 20


def describe(results: Results) -> Section:
    scan = results.analysis
    wording = ScanWording.of(results)
    # The cause of interest first, and the subdistribution ratio last.
    fits = sorted(
        results.table("summary").itertuples(), key=lambda fit: (fit.model == "fine_gray", fit.cause != scan.cause)
    )
    leading = {str(feature): rows for feature, rows in results.table("leading").groupby("feature", sort=False)}
    pers = results.counts("associations", "per").index.tolist()
    estimates: list[Block] = [f"No feature has an estimate for {scan.cause}. The checks below give the reasons."]
    if leading:
        estimates = [_leading_table(leading, fits, wording), hits_forest(results, wording), oncoprint(results)]
    findings = [wording.tally(fits), *wording.headlines(leading)]
    methods = scan_methods(results, wording, pers)
    further = []
    if scan.gene_sets:
        further.append(gene_sets.gene_sets_part(results, fits, wording))
        findings.append(gene_sets.gene_sets_finding(results, fits[0]))
        methods.append(gene_sets.METHODS)
    if scan.replicate_in:
        further.append(replication.replication_part(results, fits, wording))
        findings.append(replication.replication_finding(results, fits[0]))
        methods.append(replication.replication_methods(results))
    return Section(
        question=wording.question(),
        estimand=wording.estimand(pers),
        findings=findings,
        design=wording.design(),
        meanings=wording.meanings(scan.models),
        parts=[
            Part(
                "estimates",
                "Associations",
                [
                    *_plots(results, fits, wording),
                    *estimates,
                    explorer(results, wording, f"Each ratio is {wording.adjustment}."),
                ],
            ),
            *further,
            features_part(results, wording, leading),
            sensitivity_part(results, wording),
            Part("checks", "Checks", [_qq(results, fits, wording), *_counts(results), *censoring_tests(results)]),
        ],
        methods=methods,
        headline=paragraph(findings[0], *wording.headlines(leading)[:1], wording.mirrored(leading)),
    )


def _title(fit: Any, wording: ScanWording) -> str:
    return f"{wording.model(fit.model)}, {fit.cause}"


def _plots(results: Results, fits: list[Any], wording: ScanWording) -> list[Block]:
    volcanoes = []
    manhattans = []
    unplaced = 0
    genotypes = "minor_allele_count" in results.table("leading")
    for fit in (fit for fit in fits if fit.tested >= FEWEST_FOR_VOLCANO):
        rows, without_position = plotted_rows(results, fit)
        title = _title(fit, wording)
        pen = MODEL_PENS[fit.model]
        volcanoes.append(overview_plots.volcano(title, wording.measure(fit.model), rows, pen, fit))
        if without_position < fit.tested and "position" in rows and fit.cause == wording.analysis.cause:
            placed = rows.dropna(subset=["chromosome", "position"])
            manhattans.append(overview_plots.manhattan(title, placed, pen, fit, genotypes))
            unplaced = max(unplaced, without_position)
    note = (
        "q is the false discovery rate within each model and cause. Point at a feature to see its name, and click "
        "to open it. Of many that overlap, one is drawn."
    )
    along_genome = paragraph(
        genotypes and "The dashed line is genome-wide significance, p = 5 × 10⁻⁸.",
        unplaced and f"Without a position, and so not drawn: {count(unplaced)}.",
    )
    return [Gallery(volcanoes, note), Gallery(manhattans, along_genome)]


def _qq(results: Results, fits: list[Any], wording: ScanWording) -> Gallery:
    panels = [
        overview_plots.qq(_title(fit, wording), fit.inflation, of_fit(results.table("qq"), fit), MODEL_PENS[fit.model])
        for fit in fits
        if fit.tested >= FEWEST_FOR_QQ
    ]
    note = (
        "If no feature were associated, the points would follow the line, mostly within the grey band, and the "
        "inflation factor λ would be near 1. Triangles lie above the plot."
    )
    return Gallery(panels, note)


def _leading_table(leading: dict[str, pd.DataFrame], fits: list[Any], wording: ScanWording) -> PageTable:
    rows = []
    for feature, table in leading.items():
        first = table[table["hr"].notna()].iloc[0]
        name = Cell(feature, " · ".join(sentences(first.get("note"), wording.basis(first))))
        cells = [_estimate(next(of_fit(table, fit).itertuples()), wording) for fit in fits]
        rows.append([name, *cells])
    note = (
        f"With 95% intervals; bold marks {HIT_TEXT}, and † a ratio that changes over time (p < {CHANGING_LEVEL}). "
        "Ratios picked for being extreme tend to overstate the association."
    )
    header: list[str | Cell] = [
        "Feature",
        *(Cell(fit.cause, wording.measure(fit.model)) for fit in fits),
    ]
    opens = [(feature, "") for feature in leading]
    features = fits[0].features
    if features > len(rows):
        note = f"{count(len(rows))} of {count(features)} features. {note}"
    caption = f"The smallest p for {wording.analysis.cause}"
    if wording.analysis.examine:
        caption += ", and those named"
    return PageTable(caption, header, rows, ["leading", "summary"], note=note, opens=opens)


def _estimate(row: Any, wording: ScanWording) -> Cell:
    subgroups = wording.analysis.interaction and pd.notna(row.hr) and wording.subgroups(row)
    cell = ratio_cell(row, " · ".join(sentences(f"p\u00a0{p_value(row.p)}", f"q\u00a0{p_value(row.q)}", subgroups)))
    return replace(cell, text=f"† {cell.text}") if row.ph_p < CHANGING_LEVEL else cell


def _counts(results: Results) -> list[Block]:
    statuses = [CENSORED, *results.endpoint.cause_names]
    table = list(results.table("status_counts").head(MOST_ROWS * len(statuses)).itertuples())
    groups = [table[start : start + len(statuses)] for start in range(0, len(table), len(statuses))]
    rows = [
        [
            *(str(group[0].variable), str(group[0].group), count(group[0].n)),
            *(f"{count(row.count)} ({percent(row.share)})" for row in group),
        ]
        for group in groups
    ]
    note = paragraph(
        "Q1 is the lowest group of a continuous predictor.",
        (results.analysis.weights or results.analysis.design.case_cohort) and "No count is weighted.",
        results.analysis.design.columns and "The shares are of the sample, which was chosen by its outcome.",
        cut_note(range(len(results.table("status_counts")) // len(statuses)), MOST_ROWS),
    )
    none = "controls" if results.analysis.design.matched else statuses[0]
    counts = PageTable("", ["Predictor", "Group", "Samples", none, *statuses[1:]], rows, ["status_counts"], 2, note)
    return [Fold("Events and censoring by predictor group", [counts])] if rows else []
