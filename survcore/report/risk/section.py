"""A risk model's section: held-out performance first, then calibration, the model and its curves."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from survcore.report.cohort import time_label
from survcore.report.drawing import Panel
from survcore.report.formats import (
    MISSING,
    carriers_text,
    count,
    counted,
    listed,
    paragraph,
    percent,
    ratio_with_interval,
)
from survcore.report.model.estimates import main_effects
from survcore.report.model.labels import term_label
from survcore.report.risk import plots
from survcore.report.risk.centres import centres
from survcore.report.risk.comparison import comparison, roc_curves
from survcore.report.risk.conclusions import conclusions
from survcore.report.risk.findings import findings
from survcore.report.risk.groups import risk_groups
from survcore.report.risk.score import by_hand
from survcore.report.risk.wording import (
    MEANINGS,
    METRICS,
    MOST_PLOTTED,
    RiskWording,
    cohort_name,
    estimate_cell,
    figure,
    methods,
)
from survcore.report.section import Block, Cell, Fold, Gallery, Note, PageTable, Part, Results, Section
from survcore.report.truncation import cut_note
from survcore.study.risk import APPARENT, CROSS_VALIDATED

MOST_STACKED = 4
MOST_PROFILES = 6
MOST_FEATURES = 25

Rows = list[list[str | Cell]]


def describe(results: Results) -> Section:
    analysis = results.analysis
    words = RiskWording(analysis, results.endpoint, results.table("risk_curves")["start"].min(), results.words.model)
    ends = conclusions(results, words)
    parts = [
        Part(
            "performance",
            "Performance",
            [
                *comparison(results, words),
                *_performance(results, words),
                *roc_curves(results, words),
                ends["performance"],
            ],
        ),
        Part("calibration", "Calibration and net benefit", [*_calibration(results, words), ends["calibration"]]),
        Part("predictions", "Predicted risks", list(_predictions(results, words))),
        Part("estimates", "The model", [*_model(results, words), *by_hand(results, words)]),
    ]
    if analysis.validate_by:
        parts.append(
            Part("performance", f"Validation by {analysis.validate_by}", [*centres(results, words), ends["centres"]])
        )
    if analysis.risk_groups:
        parts.append(Part("predictions", "Risk groups", [*risk_groups(results, words), ends["groups"]]))
    if analysis.signature:
        parts.append(Part("features", "The signature", list(_signature(results, words))))
    found = [text for text in findings(words, results.table) if text]
    if analysis.signature:
        found.append(_final_signature(results))
    design = words.setting()
    return Section(
        question=words.question(),
        estimand=words.estimand(),
        findings=found,
        design=design,
        meanings=MEANINGS,
        parts=parts,
        methods=methods(results),
        checklist="TRIPOD+AI",
        headline=ends["performance"].text,
    )


def _performance(results: Results, words: RiskWording) -> Iterator[Block]:
    analysis = results.analysis
    performance = results.table("performance")
    gain = results.table("gain")
    cohorts = [CROSS_VALIDATED, APPARENT, *analysis.external]

    def table(caption: str, rows: pd.DataFrame, source: str) -> PageTable:
        labels = ["Measure", "Predictors"] if words.further_predictors else ["Measure"]
        lines: Rows = []
        for metric, name in METRICS.items():
            for predictors, own in rows[rows["metric"] == metric].groupby("predictors", sort=False):
                found = {row.cohort: row for row in own.itertuples()}
                cells = [estimate_cell(found.get(cohort), strong=cohort == CROSS_VALIDATED) for cohort in cohorts]
                which = [words.predictors(str(predictors))] if words.further_predictors else []
                lines.append([name, *which, *cells])
        sizes = rows.groupby("cohort")[["n", "events"]].max() if "n" in rows else pd.DataFrame()
        details = {name: f"{count(n)} samples, {count(events)} events" for name, n, events in sizes.itertuples()}
        header: list[str | Cell] = [*labels, *(Cell(cohort_name(name), details.get(name, "")) for name in cohorts)]
        return PageTable(caption, header, lines, [source], len(labels))

    yield f"Risks are of {analysis.cause}, with time {words.clock}. Beneath each figure is its 95% interval."
    change = f"Difference from {words.reference}" if analysis.compare else "Change from adding the signature"
    for number, model in enumerate(analysis.models):
        blocks: list[Block] = []
        for horizon, rows in performance[performance["model"] == model].groupby("horizon"):
            about = f"{analysis.cause} by {words.when(horizon)}, {words.model(model)} model"
            blocks.append(table(f"Risk of {about}", rows, "performance"))
            added = gain[(gain["model"] == model) & (gain["horizon"] == horizon)]
            blocks += [table(f"{change}: {about}", added, "gain")] if len(added) else []
        yield from [Fold(f"The {words.model(model)} model", blocks)] if number else blocks
    for cohort, note in performance.loc[performance["note"] != "", ["cohort", "note"]].drop_duplicates().to_numpy():
        yield Note(note, cohort_name(cohort))
    counts = results.table("cohorts").pivot(index="cohort", columns="status", values="count")
    rows = [[name, *map(count, counts.loc[name])] for name in analysis.external]
    yield PageTable("Outcomes in the external cohorts", ["Cohort", *counts.columns], rows, ["cohorts"])


def _calibration(results: Results, words: RiskWording) -> Iterator[Block]:
    analysis = results.analysis

    def rows(name: str, cohort: str, horizon: float) -> pd.DataFrame:
        table = results.table(name)
        return words.as_series(table[(table["cohort"] == cohort) & (table["horizon"] == horizon)])

    agreement: list[Panel] = []
    benefit: list[Panel] = []
    judged: list[tuple[float, str]] = []
    for horizon in sorted(results.endpoint.horizons):
        for cohort in words.unseen:
            groups = rows("calibration", cohort, horizon).dropna(subset=["predicted", "observed"])
            judged += [(horizon, cohort)] if len(groups) else []
            if len(groups) and len(agreement) < MOST_PLOTTED:
                title = f"{cohort_name(cohort)}, {analysis.cause} by {words.when(horizon)}"
                agreement.append(plots.calibration(title, groups, rows("calibration_curve", cohort, horizon)))
                by_threshold = rows("decision_curve", cohort, horizon)
                if len(by_threshold):
                    benefit.append(plots.decision_curve(title, by_threshold))
    if not agreement:
        yield "No held-out predictions could be judged."
        return
    yield paragraph(
        f"Time is {words.clock}.",
        words.series_note,
        "Points set the Aalen–Johansen risk of each group against its mean prediction, and the line is a smooth "
        "estimate. Both should follow the diagonal, within their 95% intervals.",
    )
    yield Gallery(agreement, cut_note(judged, MOST_PLOTTED, "horizons and cohorts"))
    if not benefit:
        return
    yield (
        "Net benefit is the share of people rightly treated, less the share needlessly treated weighted by the odds of "
        "the threshold. A model is useful at the thresholds where it lies above both simple policies."
    )
    yield Gallery(benefit, "The result tables hold every cohort, model and horizon, the apparent ones too.")


def _target(target: str, name: str, outside: str) -> str:
    if target == "profile":
        return f"Profile {name}{' (extrapolated)' if outside else ''}"
    return f"Mean of {'this study' if name == APPARENT else name}"


def _predictions(results: Results, words: RiskWording) -> Iterator[Block]:
    analysis = results.analysis
    endpoint = results.endpoint
    curves = results.table("risk_curves")
    curves = curves.assign(series=[_target(*row) for row in curves[["target", "name", "outside"]].to_numpy()])
    own = curves[curves["cause"] == analysis.cause]
    begin = words.start
    x_label = time_label(endpoint)
    shown = own["series"].unique()[:MOST_PROFILES]
    yield (
        f"Time is {words.clock}. An average is the mean of the curves of a cohort's samples. "
        "Curves stop where follow-up does, and bands are pointwise 95% intervals."
        + (f" They are those of {words.reference} alone." if words.further_predictors and analysis.terms else "")
        + (" They use no signature." if not analysis.terms else "")
    )
    panels = []
    for model in analysis.models:
        rows = own[(own["model"] == model) & own["series"].isin(shown)]
        if len(rows):
            panels.append(plots.risk_curves(f"{words.model(model)} model", rows, begin, x_label))
    yield Gallery(panels, cut_note(own["series"].unique(), MOST_PROFILES, "curves"))
    if words.competing and "cause_specific" in analysis.models:
        stacks = list(curves[curves["model"] == "cause_specific"].groupby("series", sort=False))
        causes = [analysis.cause, *words.competing]
        note = paragraph(
            "From the cause-specific models.",
            "fine_gray" in analysis.models and "Fine–Gray gives one cause only, and its fits can sum past one.",
        )
        panels = [plots.stacked_risks(name, rows, causes, begin, x_label) for name, rows in stacks[:MOST_STACKED]]
        yield Gallery(panels, paragraph(note, cut_note(stacks, MOST_STACKED, "plots")))
    horizons = sorted(endpoint.horizons)
    lines: Rows = []
    for name, target in own.groupby("series", sort=False):
        for model, rows in target.groupby("model", sort=False):
            outside = rows["outside"].iloc[0] if rows["target"].iloc[0] == "profile" else ""
            risks = [
                Cell(percent(row.cif), f"{percent(row.ci_low)} to {percent(row.ci_high)}")
                for row in rows.set_index("time").reindex(horizons).itertuples()
            ]
            lines.append([Cell(name, outside and f"outside the data in {outside}"), words.model(model), *risks])
    header = ["Target", "Model", *(f"By {words.when(horizon)}" for horizon in horizons)]
    yield PageTable(f"Risk of {analysis.cause}, {words.clock}", header, lines, ["risk_curves"], 2)


def _model(results: Results, words: RiskWording) -> Iterator[Block]:
    yield (
        f"In the results folder, `{results.name}/model.json` holds the full models with their baselines and cleaning "
        "constants. `survcore predict` applies it to new samples. A bundle includes it only with `--with-samples`."
    )
    analysis = results.analysis
    table = results.table("coefficients").query("fit == 'multivariable'")
    note = paragraph(
        analysis.splines and "The rows of a spline have no meaning singly.",
        analysis.interactions and main_effects(results),
    )
    for name, rows in table.groupby("predictors", sort=False):
        is_named = name in analysis.compare or words.label
        which = f"the model {words.predictors(str(name))}" if is_named else "the model of the terms alone"
        header, lines = _ratios(rows, words)
        yield PageTable(f"Ratios in {which}, with 95% intervals", header, lines, ["coefficients"], note=note)


def _ratios(rows: pd.DataFrame, words: RiskWording) -> tuple[list[str | Cell], Rows]:
    fits = dict.fromkeys(zip(rows["model"], rows["cause"], strict=True))
    # A fit may lack a level, or have another reference.
    cells: dict[str, dict[tuple, Cell]] = {}
    for row in rows.itertuples():
        ratio, low, high = ratio_with_interval(row)
        cells.setdefault(term_label(row), {})[row.model, row.cause] = Cell(ratio, f"{low} to {high}")
    lines: Rows = [[label, *(own.get(fit, MISSING) for fit in fits)] for label, own in cells.items()]
    return ["Term", *(Cell(cause, words.measure(model)) for model, cause in fits)], lines


def _coefficient(row: Any) -> list[str]:
    if pd.isna(row.carriers):
        return [figure(row.beta, ""), "SD"]
    return [figure(row.beta_unit, ""), f"unit; {carriers_text(row)}"]


def _final_signature(results: Results) -> str:
    analysis = results.analysis
    table = results.table("signature")
    own = table[(table["model"] == analysis.models[0]) & (table["cause"] == analysis.cause)]
    chosen = own.loc[own["beta"] != 0, "feature"]
    if chosen.empty:
        return f"The final signature for {analysis.cause} has no feature."
    return f"The final signature for {analysis.cause} has {counted(len(chosen), 'feature')}: {listed(chosen)}."


def _signature(results: Results, words: RiskWording) -> Iterator[Block]:
    analysis = results.analysis
    table = results.table("signature")
    search = results.table("tuning")
    yield (
        "A feature that few folds choose could as well be another. Coefficients are log ratios, and have no "
        "valid interval, since the same samples chose the features."
    )
    for model in analysis.models:
        own = table[(table["model"] == model) & (table["cause"] == analysis.cause)]
        chosen = own[own["beta"] != 0]
        others = len(own) - len(chosen)
        note = f"Some folds chose {counted(others, 'other feature')}." if others else ""
        note = paragraph(cut_note(chosen, MOST_FEATURES, "features"), note)
        lines = [
            [row.feature, *_coefficient(row), f"{row.frequency:.0%}"] for row in chosen.head(MOST_FEATURES).itertuples()
        ]
        caption = f"{words.model(model)} model of {analysis.cause}: {count(len(chosen))} chosen"
        header = ["Feature", "Coefficient", "Per", "Folds that chose it"]
        yield PageTable(caption, header, lines, ["signature"], note=note) if lines else f"{caption}. {note}".strip()
    search = search[search["assay"].isna()]  # the others only set the ratios of the assays' penalties
    if len(search):
        yield Gallery([plots.tuning(search.assign(series=search["model"].map(words.model) + ", " + search["cause"]))])
