"""Reporting guidelines, paraphrased, with where the report answers each item and what only the author knows."""

from typing import NamedTuple

from survcore.report.section import Results


class Item(NamedTuple):
    number: str
    asks: str
    topics: str = ""  # of the parts that answer it, or question, methods or provenance
    author: str = ""  # what is left to add; with no topics, everything is


NOTHING = "", ""
UNMODELLED = "those of any variable that is not a term or covariate"
REMARK = [
    Item("1", "Markers, aims and hypotheses", "question", "which hypotheses were set beforehand"),
    Item("2", "The patients, their source and eligibility", "samples", "where they came from"),
    Item("3", "Treatments, and how they were assigned"),
    Item("4", "Specimens and their storage"),
    Item("5", "The assay, its quality control and blinding", "quality", "the laboratory protocol and blinding"),
    Item("6", "Selection of cases, dates and length of follow-up", "samples methods", "the design and its dates"),
    Item("7", "Exact endpoints", "question methods", "how events were ascertained"),
    Item("8", "Every candidate variable", "methods provenance", "any that were tried outside this run"),
    Item("9", "Why this sample size"),
    Item("10", "Statistical methods, assumptions and missing data", "methods checks"),
    Item("11", "Scales and cut points of the markers", "methods"),
    Item("12", "Numbers of patients and events at each stage", "samples"),
    Item("13", "Distributions of age, sex, established factors and markers, and gaps", "samples quality", UNMODELLED),
    Item("14", "How the marker relates to established factors"),
    Item("15", "The marker's unadjusted ratio, with curves", "estimates incidence"),
    Item("16", "Adjusted ratios with intervals, for the marker and every other variable", "estimates"),
    Item("17", "Estimates beside the established factors", "estimates", "whether the covariates are those factors"),
    Item(
        "18",
        "Assumptions, sensitivity and internal validation",
        "features assumptions sensitivity checks",
        "any internal validation",
    ),
    Item("19", "Interpretation and limitations"),
    Item("20", "Clinical value and further research"),
]
TRIPOD_AI = [
    Item("1", "A title that names the model, population and outcome"),
    Item("2", "A structured abstract"),
    Item("3", "Context, intended users and known inequalities"),
    Item("4", "Aims", "question", "whether it is development, evaluation or both"),
    Item("5", "Sources and dates of the data", "provenance", "how and when they were collected"),
    Item("6", "Setting, eligibility and treatments", "samples", "the setting and treatments"),
    Item("7", "Cleaning and quality control", "quality methods"),
    Item("8", "The outcome and its horizon", "question methods", "who assessed it, and blinding"),
    Item("9", "Predictors, and their choice", "methods", "how and when they were measured"),
    Item("10", "Why this sample size"),
    Item("11", "Missing data", "samples methods"),
    Item("12", "Model building, tuning, validation and measures", "methods"),
    Item("13", "Any handling of class imbalance"),
    Item("14", "Fairness"),
    Item("15", "What the model returns", "question predictions", "any thresholds for decisions"),
    Item("16", "How development and evaluation data differ"),
    Item("17", "Ethical approval and consent"),
    Item("18", "Funding, protocol, registration, data and code", "provenance", "all but the code and its settings"),
    Item("19", "Involvement of patients and the public"),
    Item("20", "Flow and characteristics of participants", "samples incidence", "those of any external cohort"),
    Item("21", "Participants and events in each analysis", "samples performance"),
    Item(
        "22",
        "The full model, so that others can use it",
        "estimates predictions",
        "how to get model.json, which alone holds the baselines",
    ),
    Item("23", "Performance, with intervals", "performance calibration", "results in key subgroups"),
    Item("24", "Any updating of the model"),
    Item("25", "Interpretation"),
    Item("26", "Limitations"),
    Item("27", "Use in practice, and next steps"),
]
CHECKLISTS = {"REMARK": (REMARK, "mcshane2005"), "TRIPOD+AI": (TRIPOD_AI, "collins2024")}


def as_answered(items: list[Item], answers: dict[str, tuple[str, str]]) -> list[Item]:
    """The lists above hold for a model of several terms with groups. Any other analysis answers less."""
    return [Item(item.number, item.asks, *answers[item.number]) if item.number in answers else item for item in items]


def model_answers(results: Results) -> dict[str, tuple[str, str]]:
    model = results.analysis
    if results.table("coefficients")["hr"].isna().all():
        return dict.fromkeys(("15", "16", "17"), NOTHING)
    answers = dict.fromkeys(("16", "17"), NOTHING) if len(model.terms) == 1 else {}
    if model.group_by not in model.terms:
        answers["15"] = "estimates", "curves by the marker, which group_by gives"
    return answers


def scan_answers(results: Results) -> dict[str, tuple[str, str]]:
    """Also for joint models. Only the scanned features get ratios, and only the leading ones curves."""
    scan = results.analysis
    if results.table("leading")["hr"].isna().all():
        return dict.fromkeys(("15", "16", "17"), NOTHING)
    curves = scan.kind == "scan" and len(results.table("feature_incidence")) > 0
    if not (scan.adjust or scan.principal_components or getattr(scan, "feature_adjust", None)):
        unadjusted = (
            ("estimates features", "curves of any but the leading features") if curves else ("estimates", "curves")
        )
        return {"15": unadjusted, "16": NOTHING, "17": NOTHING}
    answers = {"15": NOTHING, "16": ("estimates", "the covariates' ratios, which an analysis of kind model gives")}
    if scan.kind == "scan" and "unadjusted" in set(results.table("sensitivity")["variant"]):
        rest = "those of any but the leading features"
        answers["15"] = ("sensitivity features", rest) if curves else ("sensitivity", f"curves, and {rest}")
    elif curves:
        answers["15"] = "features", "the unadjusted ratios"
    return answers
