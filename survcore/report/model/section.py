"""What the page says about one model."""

from collections.abc import Callable

import pandas as pd

from survcore.estimators.grouping import NOT_ADJUSTED
from survcore.report.calibration import calibration_panels
from survcore.report.design_checks import censoring_tests
from survcore.report.formats import capital, listed, paragraph
from survcore.report.imputation import is_pooled
from survcore.report.methods import hazard_methods, spline_methods
from survcore.report.model.assumptions import assumptions_part
from survcore.report.model.curves import adjusted_part, survival_part, table_one_part
from survcore.report.model.estimates import ratios_part
from survcore.report.model.findings import findings
from survcore.report.model.labels import group_tests, lacking_likelihood
from survcore.report.section import Gallery, Note, Part, Results, Section
from survcore.report.wording import Wording
from survcore.significance import LEVEL


def describe(results: Results) -> Section:
    analysis = results.analysis
    wording = Wording(results.analysis, results.endpoint)
    terms = [*analysis.terms, *wording.components]
    measures = listed(dict.fromkeys(f"{wording.measure(model)}s" for model in analysis.models))
    subject = f"{'are' if len(terms) > 1 else 'is'} {listed(terms, 6)}"
    parts: tuple[Callable[[Results], Part], ...] = (
        table_one_part,
        survival_part,
        ratios_part,
        adjusted_part,
        _calibration_part,
        assumptions_part,
    )
    if results.withheld:
        parts = tuple(part for part in parts if part not in (survival_part, adjusted_part, _calibration_part))
    elif (results.varying or results.endpoint.interval_start) and results.table("adjusted")["cif"].isna().all():
        parts = (*(part for part in parts if part not in (adjusted_part, _calibration_part)), _no_risks_part)
    found = findings(results, wording)
    return Section(
        question=f"How {subject} associated with {analysis.cause}{wording.rivals}?",
        estimand=f"One model gives {measures}{', each adjusted for the other terms' if len(terms) > 1 else ''}.",
        findings=found,
        headline=paragraph(*dict.fromkeys([found[0], found[-1]])),  # the leading term, and the tally
        design=wording.setting(),
        meanings=wording.meanings(analysis.models),
        parts=[*(part(results) for part in parts), Part("checks", "Checks", censoring_tests(results))],
        methods=[hazard_methods(results), *_methods(results)],
    )


def _no_risks_part(results: Results) -> Part:
    onsets = list(results.onsets.values())
    why = "There are none. A model predicts absolute risks only if it could be fitted, and no follow-up has a gap."
    if results.varying:
        why = f"The model predicts no absolute risk, which would need the future of {listed(results.varying)}."
    hint = onsets and not results.changing_group and f"For curves from a landmark, set `group_by: {onsets[0]}`."
    return Part("curves", "Adjusted curves", [paragraph(why, hint)])


def _calibration_part(results: Results) -> Part:
    rows = results.table("calibration")
    title = "Apparent calibration"
    if rows.empty:
        return Part(
            "calibration", title, ["Set the endpoint's `horizons` to compare predicted with observed incidence."]
        )
    lead = (
        f"Samples are grouped by their predicted incidence of {results.analysis.cause}, and each group's mean is set "
        "against its Aalen–Johansen estimate. The same data fitted the model, so new samples are likely to agree less."
    )
    notes = [Note(note, "calibration") for note in rows["note"].dropna().unique() if note]
    panels = calibration_panels(title, rows, Wording(results.analysis, results.endpoint))
    return Part("calibration", title, [lead, Gallery(panels), *notes])


def _curve_model(results: Results) -> str:
    analysis = results.analysis
    if not analysis.group_by:
        return ""
    shape = "a constant hazard ratio" if analysis.constant_ratio else "separate baseline hazards"
    reduced = results.table("adjusted")["note"].str.contains(NOT_ADJUSTED, regex=False, na=False).any()
    return paragraph(
        f"For these, the groups of {analysis.group_by} had {shape}.",
        reduced and "Terms that cannot be held fixed while the group changes were left out of their model.",
    )


def _methods(results: Results) -> list[str]:
    analysis = results.analysis
    tests = results.table("tests")
    fits = results.table("fits")
    ran = set(tests.loc[pd.notna(tests["p"]), "test"])
    nested = "likelihood ratios" if "likelihood_ratio" in ran else "sandwich Wald tests"
    if "likelihood_ratio" in ran and lacking_likelihood(results):
        nested += " and, in the Fine–Gray model, by sandwich Wald tests"
    if is_pooled(results):
        nested = "pooled Wald tests"
    compared = [f"{test} [@gray1988]" if test == "Gray's test" else test for test in group_tests(results)]
    return [
        paragraph(
            f"The terms were {listed(analysis.terms, 500)}, fitted alone and together on the same samples."
            if len(analysis.terms) > 1
            else f"The only term was {analysis.terms[0]}.",
            spline_methods(results),
            analysis.interactions and f"The interactions were {listed(map(' × '.join, analysis.interactions), 100)}.",
            f"Whole variables{' and interactions' if analysis.interactions else ''} were tested by {nested}.",
            "trend" in ran and "An ordered factor's trend was tested with its level number as a linear term.",
            (fits["status"] == "firth").any()
            and "Where the likelihood had no maximum, it had Firth's penalty [@heinze2001].",
            "Discrimination was measured by Harrell's C [@harrell1982], in the data used for fitting.",
            not results.withheld and f"{capital(results.words.survival)} was estimated by the Kaplan–Meier method.",
            results.table("restricted_means")["estimate"].notna().any()
            and "Restricted mean times, and the time lost to each event, were areas under the unadjusted curves.",
            "logrank" in ran and f"The groups of {analysis.group_by} were compared by {listed(compared)}.",
        ),
        paragraph(
            "ph" in ran and "Proportional hazards were tested by the score test for a trend over time [@grambsch1994].",
            results.table("windows")["beta"].notna().any()
            and "Ratios were also estimated within windows of follow-up"
            + ("." if analysis.windows else f", for the terms that failed that test at p < {LEVEL}."),
            "linearity" in ran and "Each continuous term's line was tested against a restricted cubic spline.",
            "Influence was judged by each sample's approximate change to each coefficient (dfbeta).",
            results.table("adjusted")["cif"].notna().any()
            and "Adjusted curves were obtained by direct standardisation [@makuch1982] to the samples analysed, with "
            "pointwise 95% intervals from influence functions.",
            results.table("adjusted")["cif"].notna().any() and _curve_model(results),
        ),
    ]
