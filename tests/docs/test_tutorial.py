"""The tutorial, followed as a user would. Its run of the demo also shows what was planted, and what a run writes."""

import contextlib
import doctest
import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from survcore.analyses.reference import refreshed
from survcore.pipeline.demo import DEMO_STUDY
from tests.docs.pages import DOCS, blocks, names, table_rows
from tests.pipeline.projects import Project

TUTORIAL, RESULTS_PAGE = DOCS / "tutorial.md", DOCS / "results.md"
PLANTED = ["relapse_driver", "death_driver", "fading"]
AWKWARD = "my: study #1; $(é) 'x'"


def shell(line):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(line, shell=True, text=True, env=os.environ | {"PATH": path}, **streams)
    assert done.returncode == 0, f"{line}\n{done.stdout}"
    return done.stdout


def edit(file, diff):
    old, new = ("".join(line[1:] for line in diff.splitlines(True) if line[0] != other) for other in "+-")
    assert file.read_text().count(old) == 1
    file.write_text(file.read_text().replace(old, new))


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The tutorial's folder at its end. `session` pairs each output that the page shows with the real one."""
    demo, namespace = Project(tmp_path_factory.mktemp("tutorial") / AWKWARD), {}
    demo.folder.mkdir()
    demo.session = []
    with contextlib.chdir(demo.folder):
        for block in blocks(TUTORIAL, "console", "diff", "python", "text"):
            if block.info == "console":
                steps = (step.partition("\n") for step in re.split(r"^\$ ", block.content, flags=re.MULTILINE)[1:])
                demo.session += [(shown, shell(line)) for line, _, shown in steps]
            elif block.info == "diff":
                edit(demo.file, block.content)
            elif block.info == "python":
                with contextlib.redirect_stdout(printed := io.StringIO()):
                    exec(block.content, namespace)
            else:
                demo.session.append((block.content, printed.getvalue()))
    return demo


def test_each_step_prints_what_the_page_shows(demo):
    assert len(demo.session) > 8
    for shown, printed in demo.session:
        matches = doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
        assert matches, f"The page shows:\n{shown}\nIt printed:\n{printed}"


def test_the_pages_excerpts_and_figures_are_the_demos(demo):
    study = yaml.safe_load(DEMO_STUDY.read_text())
    endpoints, analyses, *_ = (yaml.safe_load(block.content) for block in blocks(TUTORIAL, "yaml"))
    assert endpoints["endpoints"] == study["endpoints"]
    assert analyses["analyses"].items() <= study["analyses"].items()
    auc = demo.table("performance", "prognosis").query("cohort == 'cross_validated' and metric == 'auc'")["estimate"]
    marker = demo.table("associations", "monitoring").query("feature == 'tumour_marker' and cause == 'relapse'").iloc[0]
    text = " ".join(TUTORIAL.read_text(encoding="utf-8").split())
    assert "from {:.2f} to {:.2f}.".format(*auc) in text
    assert f"a ratio of {marker.hr:.2f}." in text and f"gives only {marker.cox_hr:.2f}," in text


def test_the_page_on_results_is_current():
    page = RESULTS_PAGE.read_text(encoding="utf-8")
    assert page == refreshed(page), "run: python -m survcore.analyses.reference docs/results.md"


def test_the_page_on_results_lists_every_other_file(demo):
    listed = set().union(*(names(row[0]) for row in table_rows(RESULTS_PAGE, "files")))
    analyses = yaml.safe_load(demo.file.read_text())["analyses"]
    found = {file.name for file in demo.results.iterdir() if file.name not in analyses}
    inside = (file for name in analyses for file in (demo.results / name).iterdir())
    found |= {f"ANALYSIS/{file.name}" for file in inside if file.is_dir()}
    assert found <= {name.rstrip("/") for name in listed}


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
    assert jobs and all("wrote" in (demo.results / job["log"]).read_text() for job in jobs)


def test_another_run_changes_nothing(demo):
    dates = {file: file.stat().st_mtime_ns for file in demo.results.rglob("*")}
    assert "Nothing to be done" in demo.survcore("--results", f"../{AWKWARD}/results").stdout
    assert {file: file.stat().st_mtime_ns for file in demo.results.rglob("*")} == dates
