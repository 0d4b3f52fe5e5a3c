import pandas as pd
import pytest

from survcore.errors import printable
from survcore.report import console

RATIO = {"cause": "relapse", "model": "cause_specific", "hr": 2, "ci_low": 1.5, "ci_high": 3}
TERM = RATIO | {"term": "age", "variable": "age", "reference": "", "fit": "multivariable"}
TERM |= {"per": 10, "per_sd": "false", "spline": "false", "note": ""}


def said(folder, keys=(), **tables):
    (folder / "main").mkdir()
    for name, rows in tables.items():
        pd.DataFrame(rows).to_csv(folder / f"main/{name}.tsv", sep="\t", index=False)
    analysis = {"cause": "relapse", "models": ["fine_gray", "cause_specific"], "endpoint": "e", "interactions": []}
    analysis["design"] = {"matched": None}
    settings = {"analyses": {"main": analysis | dict(keys)}, "endpoints": {"e": {"unit": "months"}}}
    headline = {"leading": console.top_hits, "coefficients": console.terms, "performance": console.performance}
    return list(map(printable, headline[next(iter(tables))]("main", folder / "main", settings)))


def test_hits_are_significant_and_of_one_model_and_cause(tmp_path):
    hit = RATIO | {"feature": "a\x1b", "per": "sd", "p": 1e-4, "q": 0.01}
    others = [{"feature": "b", "q": 0.06}, {"feature": "c", "cause": "death"}, {"model": "fine_gray", "p": 0, "hr": 9}]
    assert said(tmp_path, leading=[hit, *(hit | other for other in others)]) == [
        "Top hits in main, for relapse:",
        "  a?: hazard ratio 2.00 (1.50 to 3.00) per SD, q = 0.01",
    ]


def test_a_scan_without_hits_says_so(tmp_path):
    assert said(tmp_path, leading=[RATIO | {"feature": "a", "p": 0.3, "q": 0.6}])[0].startswith("Nothing in main")


def test_a_hit_of_fine_gray_alone_is_not_denied(tmp_path):
    miss = RATIO | {"feature": "a", "p": 0.3, "q": 0.6}
    lines = said(tmp_path, leading=[miss, miss | {"model": "fine_gray", "p": 1e-4, "q": 0.01}])
    assert lines == [
        "Top hits in main, for relapse:",
        "  a: subdistribution hazard ratio 2.00 (1.50 to 3.00), q = 0.01",
    ]


def test_a_model_gives_its_adjusted_ratios(tmp_path):
    others = [{"fit": "univariable"}, {"model": "fine_gray"}]
    lines = said(tmp_path, coefficients=[TERM, *(TERM | other for other in others)])
    assert lines == ["Terms of main, for relapse:", "  age: hazard ratio 2.00 (1.50 to 3.00) per 10"]


def test_no_term_of_an_interaction_or_a_spline_passes_for_a_plain_ratio(tmp_path):
    others = [
        {"term": "arm=b", "variable": "arm", "reference": "a", "per": ""},
        {"term": "age*arm=b", "variable": "age*arm", "per": ""},
        {"term": "size", "variable": "size", "spline": "true"},
    ]
    assert said(tmp_path, {"interactions": [["age", "arm"]]}, coefficients=[TERM, *(TERM | row for row in others)]) == [
        "Terms of main, for relapse, each adjusted for the others:",
        "  age: hazard ratio 2.00 (1.50 to 3.00) per 10, where arm is a",
        "  arm=b: hazard ratio 2.00 (1.50 to 3.00), where age is 0",
        "  age*arm=b: ratio of hazard ratios 2.00 (1.50 to 3.00)",
        "  size: no single ratio, because of a spline",
    ]


@pytest.mark.parametrize(
    ("keys", "columns", "words"),
    [
        ({"interaction": "arm"}, {}, "a by arm: ratio of hazard ratios 2.00"),
        ({}, {"link": "slope", "per": "unit"}, "per unit of its slope"),
        ({}, {"status": "firth"}, "with Firth's penalty"),
    ],
)
def test_a_hit_says_what_its_ratio_is(tmp_path, keys, columns, words):
    assert words in said(tmp_path, keys, leading=[RATIO | {"feature": "a", "p": 1e-4, "q": 0.01} | columns])[1]


def test_a_risk_model_gives_its_last_validated_auc(tmp_path):
    auc = RATIO | {"metric": "auc", "cohort": "cross_validated", "predictors": "clinical", "estimate": 0.7}
    rows = [auc | {"horizon": 12}, auc | {"horizon": 6}, auc | {"horizon": 12, "cohort": "apparent"}]
    (_, line) = said(tmp_path, performance=rows, coefficients=[RATIO])
    assert line.startswith("  cross_validated, clinical: AUC 0.700") and line.endswith("at 12 months")
