"""Through Snakemake itself."""

import os
import re
import sys
import zipfile
from dataclasses import replace

import pytest

from survcore.pipeline import ROOT
from survcore.pipeline.batches import Batch
from survcore.pipeline.schedule import Schedule
from tests.pipeline.projects import command


def planned(run):
    """What a dry run says of each subject."""
    assert run.returncode == 0, run.stdout
    return dict(re.findall(r"^  (\w+): (.*, because .*)\.$", run.stdout, re.MULTILINE))


def test_snakemake_follows_the_receipts_and_not_dates_or_its_own_records(finished):
    os.utime(finished.results / ".survcore/assays/rna.parquet", (2e9, 2e9))
    assert "Nothing to be done" in finished.snakemake().stdout

    finished.set({"endpoints.first.horizons": [12]})
    before = finished.contents()
    run = finished.survcore("--dry-run")
    assert planned(run)["main"] == "incidence, calibration, draw, because horizons changed in first"
    assert len(run.stdout.splitlines()) == 3
    assert finished.contents() == before


def test_a_forced_rule_takes_its_dependents_with_it(finished):
    run = finished.survcore("--dry-run", "--verbose", "--", "--forcerun", "fit", "--config", "shards=1")
    assert planned(run)["main"] == "fit, merge, diagnostics, sensitivity, calibration, draw, because it was forced"
    assert "rule fit:" in run.stdout


@pytest.mark.parametrize("launcher", ["survcore", "snakemake"])
def test_bad_input_gives_every_problem_and_leaves_the_results_whole(finished, launcher):
    before = finished.contents()
    finished.set({"analyses.main.adjsut": ["age"], "endpoints.first.censored": ["alive"]})
    run = getattr(finished, launcher)()
    assert run.returncode == 1
    assert "Did you mean 'adjust'?" in run.stdout
    assert "'censored'" in run.stdout
    assert "Traceback" not in run.stdout
    assert finished.contents() == before


def test_a_run_obeys_no_settings_that_lie_about(project):
    for folder in ("profiles/default", "default", "elsewhere"):
        (project.folder / folder).mkdir(parents=True)
        (project.folder / folder / "config.yaml").write_text("dry-run: true")
    (project.folder / ".numba_config.yaml").write_text(f"cache_dir: {project.folder / 'cache'}")
    environment = os.environ | {"SNAKEMAKE_PROFILE": str(project.folder / "elsewhere")}
    run = command("survcore", "run", "study.yaml", "--", "--until", "fit", cwd=project.folder, env=environment)
    assert run.returncode == 0, run.stdout
    assert "scan_fit.main.1-of-1" not in project.stale() and not (project.folder / "cache").exists()


def test_a_cluster_job_follows_the_plan_frozen_at_launch(finished):
    finished.set({"analyses.main.ties": "breslow"})
    plan = replace(finished.plan(), run="abc")
    plan.freeze()
    Schedule(plan.results, "abc", {"1-abc": Batch("fit", ["scan_fit.main.1-of-1"], [], 1, 1, 1)}).freeze()
    finished.set({"analyses.main.ties": "efron", "analyses.main.adjust": ["absent"]})
    run = finished.snakemake("--mode", "remote", "--force", "--no-hooks", "--target-jobs", "fit:batch=1-abc")
    assert run.returncode == 0, run.stdout
    finished.set({"analyses.main.ties": "breslow", "analyses.main.adjust": ["age"]})
    assert "scan_fit.main.1-of-1" not in finished.stale()


def test_another_workflow_uses_it_as_a_module(finished):
    (finished.folder / "Snakefile").write_text("""
from survcore.pipeline import SNAKEFILE

module survival:
    snakefile: SNAKEFILE
    config: {"study_file": "study.yaml"}

use rule * from survival as survival_*

rule count:
    input: "results/main/incidence.tsv"
    output: "results/mine.tsv"
    shell: "cp {input} {output} && echo run >> runs.txt"
""")
    for horizon in (12, 12, 18):
        finished.set({"endpoints.first.horizons": [horizon]})
        run = command("snakemake", "--cores", 1, "count", cwd=finished.folder)
        assert run.returncode == 0, run.stdout
        assert f"\t{horizon}\t" in (finished.results / "mine.tsv").read_text()
    assert (finished.folder / "runs.txt").read_text() == "run\n" * 2
    assert finished.stale() == set()


def test_the_wheel_holds_the_workflow(project, tmp_path):
    assert command("hatchling", "build", "--target", "wheel", "--directory", tmp_path, cwd=ROOT).returncode == 0
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        assert not [name for name in wheel.namelist() if "demo/" in name or "__pycache__" in name]
    arguments = ("run", "study.yaml", "--profile", "laptop", "--", "--printshellcmds", "--until", "ingest")
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    run = command("survcore", *arguments, cwd=project.folder, env=environment)
    assert f"{sys.executable} {tmp_path}/site/survcore/bundled/scripts/run_batch.py" in run.stdout
    assert set(project.plan().jobs) - project.stale() == {"ingest.rna"}
