import json

import numpy as np
import pandas as pd
import pytest

import survcore as sc
from survcore.cohort.check import check_study
from survcore.estimators.joint.estimation import Estimation
from survcore.study.load import load_study
from tests.pipeline.projects import Project
from validation.joint_designs import simulate_joint

FITS = ("clean", "joint_fit", "joint_merge")
ENDPOINT = {"time": "time", "status": "status", "censored": [0], "causes": {"death": [1], "other": [2]}}
STUDY = {
    "samples": {"path": "samples.tsv", "id": "sample"},
    "endpoints": {"first": ENDPOINT | {"horizons": [4], "unit": "years"}},
    "markers": {"labs": {"path": "visits.tsv", "id": "sample", "time": "time"}},
    "analyses": {"main": {"kind": "joint", "markers": "labs", "endpoint": "first", "cause": "death", "adjust": ["x"]}},
}
PAIR = {"numerator": {"sample": "subject-1"}, "denominator": {"sample": "subject-2"}}
STATED = {"numerator": {"intercept": 2, "covariates": {"arm": "b"}}, "denominator": {"intercept": 1}, "features": "y"}


@pytest.fixture
def study(tmp_path):
    outcome, visits, samples = simulate_joint(1, 150, competing=True, delayed=True)
    samples = samples.assign(time=outcome.time, status=outcome.codes, entry=outcome.entry, arm=["a", "b", "b"] * 50)
    samples = samples.assign(weight=[1, 2] * 75, family=np.arange(150) // 3)
    names = pd.Series([f"subject-{number}" for number in range(150)], samples.index)
    samples.set_axis(names.rename("sample")).to_csv(tmp_path / "samples.tsv", sep="\t")
    visits = visits.assign(sample=visits["sample"].map(names), flat=1, never=np.nan)
    visits.loc[0, "time"] = outcome.time[0]
    visits.drop(visits.index[visits["sample"] == "subject-0"][1:]).to_csv(
        tmp_path / "visits.tsv", sep="\t", index=False
    )
    (tmp_path / "study.yaml").write_text(json.dumps(STUDY))
    return Project(tmp_path)


def test_every_setting_reaches_the_library_in_any_number_of_shards(study):
    settings = {"link": "area", "baseline": "piecewise", "knots": [3], "ties": "breslow", "min_events": 8}
    columns = {"strata": "arm", "weights": "weight", "cluster": "family"}
    shape = {"time": "spline", "random": "intercept", "adjust": ["arm"], "by_time": ["x"]}
    study.set({f"analyses.main.{key}": value for key, value in (settings | columns | {"trajectory": shape}).items()})
    study.set({"endpoints.first.entry": "entry", "markers.labs.per": "sd"})
    samples = pd.read_csv(study.folder / "samples.tsv", sep="\t", index_col="sample")
    expected = sc.scan_joint(
        sc.Outcome(samples["time"], samples["status"], 0, samples["entry"]),
        pd.read_csv(study.folder / "visits.tsv", sep="\t"),
        features=["y", "flat"],
        adjust=samples[["x"]],
        trajectory=sc.Trajectory("spline", "intercept", samples[["arm"]], samples[["x"]]),
        per="sd",
        **settings,
        **{key: samples[column] for key, column in columns.items()},
    )
    found = study.run(FITS, shards=2).table("associations").query("feature != 'never'").reset_index(drop=True)
    compared = ["feature", "status", "n", "beta", "se", "p", "q", "loglik", "cox_beta"]
    pd.testing.assert_frame_equal(found[compared], expected[compared], check_dtype=False, rtol=1e-5)
    assert found["n"][0] == 149 and "1 subject(s) were first measured at their exit" in found["note"][0]
    assert "flat" in study.table("exclusions")["id"].tolist()


def test_the_report_states_contrasts_and_names_no_subject(study):
    contrasts = {"pair": PAIR | {"times": [1, 3]}, "stated": STATED}
    study.set({"analyses.main.contrasts": contrasts, "analyses.main.adjust": ["x", "arm"]})
    page = (study.run().results / "report.html").read_text()
    rows = study.table("contrasts").query("cause == 'death'")
    assert rows[["contrast", "time"]].to_numpy().tolist() == [["pair", 1], ["pair", 3], ["stated", 4]]
    assert rows["hr"].iloc[-1] == pytest.approx(study.table("associations")["hr"][0])
    assert all(sentence[:150] in page for sentence in rows["sentence"])
    assert "subject A (the numerator) against subject B" in page and "subject-" not in page
    assert study.table("calibration")["landmark"].unique().tolist() == [2]
    study.set({"analyses.main.contrasts": None})
    assert study.run().redone == {"joint_contrasts.main", "draw.main", "report", "manifest"}
    assert study.table("contrasts")["contrast"].unique().tolist() == ["one_sd_above_mean"]


def test_a_study_with_no_estimate_still_gets_its_report(study):
    study.set({"analyses.main.features": ["flat"], "analyses.main.contrasts": {"pair": PAIR | {"features": "flat"}}})
    assert "All its measurements are equal" in (study.run().results / "report.html").read_text()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"models": ["fine_gray"]}, "competing event"),
        ({"censoring_groups": "arm"}, "no censoring weights"),
        ({"adjust": ["labs:flat"]}, "varies in time"),
        ({"link": "slope", "trajectory": {"random": "intercept"}}, "slopes that differ"),
        ({"baseline": "weibull", "knots": [1]}, "has none"),
        ({"knots": [90]}, "past the end of follow-up"),
        ({"landmarks": [5]}, "no horizon lies after 5"),
        ({"contrasts": {"c": PAIR | {"numerator": {"sample": "nobody"}}}}, "'nobody' is not in the analysis"),
        ({"contrasts": {"c": PAIR | {"numerator": {}}}}, "exactly one of sample and intercept"),
        ({"contrasts": {"c": PAIR | {"denominator": {"sample": "subject-3"}}}, "strata": "arm"}, "different strata"),
        ({"contrasts": {"c": STATED}}, "'arm' is not in adjust"),
        ({"contrasts": {"c": STATED | {"features": []}}}, "name the one marker"),
        ({"contrasts": {"c": PAIR | {"features": "absent"}}}, "absent"),
    ],
)
def test_check_refuses(study, settings, words):
    study.set({f"analyses.main.{key}": value for key, value in settings.items()})
    with pytest.raises(sc.InputError, match=words):
        check_study(load_study(study.file))


def test_the_later_steps_resume_at_the_scans_maximum(study, monkeypatch):
    study.set({"analyses.main.features": ["y"]})
    study.run(("clean", "joint_fit", "joint_merge", "joint_diagnostics"))
    resumed = study.table("parameters")
    with monkeypatch.context() as patch:
        patch.setattr(Estimation, "_resume", lambda self, **_: self._find_maximum())
        (study.results / "main/parameters.tsv").unlink()
        searched = study.run(("joint_diagnostics",)).table("parameters")
    pd.testing.assert_frame_equal(resumed, searched, check_exact=True)
    monkeypatch.delattr(Estimation, "_find_maximum")
    assert len(study.run(("joint_contrasts", "joint_prediction")).redone) == 2
