"""The demo, run as a user would, must find what was planted."""

import json

import pytest

from tests.pipeline.projects import Project, command

PLANTED = ["relapse_driver", "death_driver", "fading"]
RESULTS = "my: results #1; $(é) 'x'"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    demo = Project(tmp_path_factory.mktemp("demo"))
    demo.results = demo.folder / RESULTS
    assert command("survcore", "init", "--demo", cwd=demo.folder).returncode == 0
    run = demo.survcore("--results", RESULTS)
    assert run.returncode == 0, run.stdout
    assert f"Report: {RESULTS}/report.html" in run.stdout
    return demo


@pytest.fixture(scope="module")
def fits(demo):
    return demo.table("associations", "expression").set_index(["feature", "model", "cause"]).sort_index()


def test_the_effect_on_relapse_shows_in_both_models(fits):
    for model in ("cause_specific", "fine_gray"):
        row = fits.loc["relapse_driver", model, "relapse"]
        assert row["ci_low"] > 1 and row["q"] < 1e-6 and row["ph_p"] > 0.01
    assert fits.loc["relapse_driver", "cause_specific", "death"]["q"] > 0.05


def test_the_effect_on_death_makes_the_models_disagree(fits):
    death = fits.loc["death_driver", "cause_specific", "death"]
    relapse = fits.loc["death_driver", "cause_specific", "relapse"]
    incidence = fits.loc["death_driver", "fine_gray", "relapse"]
    assert death["ci_low"] > 1 and death["q"] < 1e-6
    assert relapse["ci_low"] < 1 < relapse["ci_high"]
    assert incidence["ci_high"] < 1 and incidence["q"] < 0.05


def test_the_fading_effect_fails_the_ph_test(fits):
    for model in ("cause_specific", "fine_gray"):
        ph_p = fits.xs((model, "relapse"), level=["model", "cause"])["ph_p"]
        assert ph_p.idxmin() == "fading" and ph_p.min() < 1e-5


def test_the_other_genes_look_null(fits):
    others = fits.drop(PLANTED, level="feature")
    assert (others["status"] == "ok").all()
    assert 0.02 < (others["p"] < 0.05).mean() < 0.08
    assert (others["q"] < 0.05).sum() <= 2


def test_the_report_names_the_planted_genes_and_each_job_has_a_log(demo):
    page = (demo.results / "report.html").read_text(encoding="utf-8")
    assert all(gene in page for gene in PLANTED)
    jobs = json.loads((demo.results / "manifest.json").read_text(encoding="utf-8"))["jobs"]
    assert len(jobs) == 10
    assert all("wrote" in (demo.results / job["log"]).read_text() for job in jobs)


def test_a_second_run_changes_nothing(demo):
    dates = {file: file.stat().st_mtime_ns for file in demo.results.rglob("*")}
    assert "Nothing to be done" in demo.survcore("--results", demo.results).stdout
    assert {file: file.stat().st_mtime_ns for file in demo.results.rglob("*")} == dates
