"""What the page says of itself is true: of its checklist, its citations, and whatever it leaves out."""

import re
from html import unescape
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from survcore.analyses.checks import by_model, judged_models
from survcore.errors import InputError
from survcore.report.risk.conclusions import conclusions
from survcore.report.risk.findings import findings
from survcore.report.risk.wording import RiskWording
from survcore.study.endpoints import Endpoint
from survcore.study.risk import Risk
from tests.analyses.crossing import Crossed, example_data

DATA = example_data(150)
SCAN = {"kind": "scan", "assay": "rna", "models": "cause_specific", "sensitivity": {"top": 1}}
JOINT = {"kind": "joint", "markers": "labs", "features": "g1", "trajectory": {"random": "intercept"}}


def page_of(folder, analysis, data=DATA, **keys):
    return unescape(Crossed(folder, data, analysis, **keys).report()["report.html"].decode())


def left_to_author(page, number):
    return re.sub("<[^>]+>", "", re.search(rf'(?s)"row">{number}\. .*?</td>\s*<td[^>]*>(.*?)</td>', page)[1])


@pytest.mark.parametrize(
    ("analysis", "unadjusted", "adjusted"),
    [
        (SCAN | {"adjust": "age"}, "any but the leading features", "the covariates' ratios"),
        (SCAN, "curves of any but", "all of it"),
        (JOINT | {"adjust": "age", "baseline": "weibull"}, "all of it", "the covariates' ratios"),
    ],
)
def test_the_checklist_leaves_to_the_author_what_a_scan_does_not_give(tmp_path, analysis, unadjusted, adjusted):
    page = page_of(tmp_path, analysis, endpoint={"horizons": []})
    assert unadjusted in left_to_author(page, 15) and adjusted in left_to_author(page, 16)


def test_a_model_says_who_and_what_it_leaves_out_and_cites_its_tests(tmp_path, monkeypatch):
    monkeypatch.setattr("survcore.report.model.curves.MOST_ROWS", 3)
    monkeypatch.setattr("survcore.report.model.estimates.MOST_DRAWN", 1)
    data = DATA | {"samples": DATA["samples"].assign(site=DATA["samples"].site[7:])}
    model = {"kind": "model", "terms": ["age", "arm"], "group_by": "site", "models": "cause_specific"}
    page = page_of(tmp_path, model, data)
    for topic in ("incidence", "incidence2", "samples2"):
        assert (
            "7 sample(s) have no site" in page.partition(f'.{topic}">')[2].partition(f'.{topic}">')[2].split("<h3")[0]
        )
    assert "in neither these models nor the average" in page
    assert "Only the first 3 of 6 rows are shown" in page and "Only the first 1 of 2 terms" in page
    assert re.search(r"Gray's test \[\d+\]", page) and "Ann Stat 1988" in page
    assert "curves by the marker" in left_to_author(page, 15) and not left_to_author(page, 16)


def test_one_verdict_on_a_model_covers_every_horizon_and_allows_for_the_others():
    external = {name: {"samples": "other.tsv"} for name in "abc"}
    analysis = Risk(kind="risk", endpoint="e", terms="x", signature="rna", compare={"rival": "y"}, external=external)
    about = {"model": "cause_specific", "predictors": "clinical+signature", "metric": "auc"}
    rows = pd.DataFrame(
        about | {"cohort": cohort, "horizon": horizon, "estimate": low + 0.03, "ci_low": low, "ci_high": low + 0.06}
        for cohort in ("cross_validated", "c")
        for horizon, low in ((1, -0.01), (2, 0.03), (5, 0.04))
    )
    means = rows.query("horizon == 2").assign(horizons="1, 2, 5", p=0.001, p_bonferroni=0.002)
    means = pd.concat([means, means.assign(predictors="rival", p=0.04, p_bonferroni=0.08)])
    words = RiskWording(analysis, Endpoint(unit="years"), 0)
    own, verdict, *_, last = findings(words, {"performance": rows, "comparison": means}.get)
    assert (
        "At 5 years and with the signature, the cross-validated AUC is 0.070" in own
        and "0.020 at 1 year and 0.060 at 2 years" in own
    )
    assert "over 1, 2 and 5 years, the signature raises the cross-validated AUC: the difference is 0.060" in verdict
    assert "does not clearly change the cross-validated AUC, given the number of models" in verdict
    assert last.startswith("In the external cohort c") and "the signature raises the AUC there" in last


@pytest.mark.parametrize(("p", "credited"), [(0.01, True), (0.2, False)])
def test_a_panel_that_fails_its_one_test_is_credited_by_no_other_figure(p, credited):
    analysis = Risk(kind="risk", endpoint="e", signature="rna", risk_groups=[0.5])
    about = {"cohort": "cross_validated", "model": "cause_specific", "predictors": "clinical+signature", "horizon": 2}
    auc = pd.DataFrame([about | {"metric": "auc", "estimate": 0.58, "ci_low": 0.51, "ci_high": 0.65}])
    tables = {
        "performance": auc,
        "comparison": auc.assign(estimate=0.04, horizons="1, 2", p=p, p_bonferroni=p),
        "risk_groups": pd.DataFrame([about | {"observed": 0.2}, about | {"observed": 0.3}]),
        "risk_group_tests": pd.DataFrame([about | {"p": 0.03}]),
    }
    ends = conclusions(SimpleNamespace(table=tables.get), RiskWording(analysis, Endpoint(unit="years"), 0))
    assert ("ranks risks better than chance" in ends["performance"].text) == credited
    assert ("rises from 20" in ends["groups"].text) == credited
    assert ("given the number of tests" in ends["groups"].text) != credited


@pytest.mark.parametrize(
    ("causes", "expected"),
    [(["a", "b"], "'x' in both models; 'y' in the Fine–Gray model"), (["a"], "'x' in the Cox model")],
)
def test_a_failed_assumption_names_its_model(causes, expected):
    fits = pd.DataFrame(
        [*(("cause_specific", cause) for cause in causes), ("fine_gray", "a")], columns=["model", "cause"]
    )
    failed = pd.DataFrame({"term": list("xxy"), "model": ["cause_specific", "fine_gray", "fine_gray"]})
    assert by_model(failed, "term", judged_models(fits)) == expected


def test_a_penalised_model_is_reported_with_its_ratios(tmp_path):
    samples = DATA["samples"]
    spared = (samples.status2 != "relapse") & (np.arange(len(samples)) % 4 == 0)
    data = DATA | {"samples": samples.assign(kind=np.where(spared, "b", "a"))}
    page = page_of(tmp_path, {"kind": "model", "terms": ["kind"], "models": "cause_specific"}, data)
    assert "could be fitted" not in page and "kind: b vs a" in page.partition("Ratios</h3>")[2].split("<h3")[0]
    assert "A group without events" in page.partition('<section class="summary">')[2].split("</section>")[0]


def test_an_external_cohort_is_held_to_the_same_outcomes(tmp_path):
    samples, risk = DATA["samples"], {"kind": "risk", "terms": ["age"], "folds": 2, "models": "cause_specific"}
    risk["external"] = {"other": {"samples": "other.csv"}}
    thinned = Crossed(tmp_path, DATA | {"other": samples.assign(age=samples.age[30:])}, risk)
    assert "30 of 150 samples (20%)" in thinned["checks"].set_index("check").message["External cohort other"]
    untimed = samples.assign(time=samples.time.mask(samples.status2 == "censored"))
    with pytest.raises(InputError, match=r"external\.other.*whose status2 is 'censored' have no usable time"):
        Crossed(tmp_path, DATA | {"other": untimed}, risk).check()
