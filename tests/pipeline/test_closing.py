from types import SimpleNamespace

import pandas as pd

from survcore.pipeline.closing import closing_lines

RATIO = {"cause": "relapse", "model": "cause_specific", "hr": 2, "ci_low": 1.5, "ci_high": 3}


def said(folder, **tables):
    (folder / "main").mkdir()
    for name, rows in tables.items():
        pd.DataFrame(rows).to_csv(folder / f"main/{name}.tsv", sep="\t", index=False)
    jobs = {"job": SimpleNamespace(outputs=[f"main/{name}.tsv" for name in tables])}
    settings = {"analyses": {"main": {"cause": "relapse", "models": ["fine_gray", "cause_specific"]}}}
    return list(closing_lines(SimpleNamespace(results=folder, jobs=jobs, settings=settings)))[:-1]


def test_hits_are_significant_and_of_one_model_and_cause(tmp_path):
    hit = RATIO | {"feature": "a\x1b", "per": "sd", "p": 1e-4, "q": 0.01}
    others = [{"feature": "b", "q": 0.06}, {"feature": "c", "cause": "death"}, {"model": "fine_gray", "p": 0, "hr": 9}]
    assert said(tmp_path, leading=[hit, *(hit | other for other in others)]) == [
        "Top hits in main:",
        "  a?: hazard ratio 2.00 (1.50 to 3.00) per SD, q = 0.01",
    ]


def test_a_scan_without_hits_says_so(tmp_path):
    assert said(tmp_path, leading=[RATIO | {"feature": "a", "p": 0.3, "q": 0.6}])[0].startswith("No feature of main")


def test_a_hit_of_fine_gray_alone_is_not_denied(tmp_path):
    miss = RATIO | {"feature": "a", "p": 0.3, "q": 0.6}
    lines = said(tmp_path, leading=[miss, miss | {"model": "fine_gray", "p": 1e-4, "q": 0.01}])
    assert lines == ["Top hits in main:", "  a: subdistribution hazard ratio 2.00 (1.50 to 3.00), q = 0.01"]


def test_a_model_gives_its_adjusted_ratios(tmp_path):
    term = RATIO | {"term": "age", "fit": "multivariable", "per": 10, "per_sd": "false", "spline": "false"}
    others = [{"fit": "univariable"}, {"spline": "true"}, {"model": "fine_gray"}]
    lines = said(tmp_path, coefficients=[term, *(term | other for other in others)])
    assert lines[1:] == ["  age: hazard ratio 2.00 (1.50 to 3.00) per 10"]


def test_a_risk_model_gives_its_last_validated_auc(tmp_path):
    auc = RATIO | {"metric": "auc", "cohort": "cross_validated", "predictors": "clinical", "estimate": 0.7}
    rows = [auc | {"horizon": 12}, auc | {"horizon": 6}, auc | {"horizon": 12, "cohort": "apparent"}]
    (_, line) = said(tmp_path, performance=rows, coefficients=[RATIO])
    assert line.startswith("  cross_validated, clinical: AUC 0.700") and line.endswith("at time 12")
