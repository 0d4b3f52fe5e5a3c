"""Through Snakemake itself."""

import os
import re
import sys
import zipfile

import pytest

from survcore.pipeline import ROOT
from survcore.pipeline.folder import claim
from tests.pipeline.projects import SCAN, command


def planned(run):
    assert run.returncode == 0, run.stdout
    return set(re.findall(r"^(?:local)?rule (\w+):", run.stdout, re.MULTILINE)) - {"all"}


def test_snakemake_follows_the_receipts_and_not_dates_or_its_own_records(finished):
    os.utime(finished.results / ".survcore/assays/rna.parquet", (2e9, 2e9))
    assert "Nothing to be done" in finished.snakemake().stdout

    finished.set({"endpoints.first.horizons": [12]})
    (finished.results / ".survcore/analyses/main/fits/1-of-1.parquet").write_text("damaged")
    before = finished.contents()
    curves = {"scan_incidence"}
    rest = {"scan_fit", "scan_calibration", "report", "manifest"}
    assert planned(finished.survcore("--dry-run")) == curves | rest
    assert planned(finished.snakemake("--dry-run", "results/main/incidence.tsv")) == curves
    assert finished.contents() == before


def test_a_forced_rule_takes_its_dependents_with_it(finished):
    run = finished.survcore("--dry-run", "--", "--forcerun", "scan_incidence", "--config", "shards=1")
    assert planned(run) == {"scan_incidence", "report", "manifest"}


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


def test_a_failed_job_names_its_cause_and_keeps_the_last_report(finished):
    report = (finished.results / "report.html").read_bytes()
    finished.set({"study.title": "New"})
    run = finished.snakemake("--no-hooks")  # so that no plan is frozen
    assert run.returncode == 1
    assert "holds no plan" in run.stdout
    assert "holds no plan" in (finished.results / "logs/report.log").read_text()
    assert (finished.results / "report.html").read_bytes() == report


def test_a_cluster_job_follows_the_plan_frozen_at_launch(finished):
    finished.set({"analyses.main.ties": "breslow"})
    plan = finished.plan()
    plan.freeze()
    finished.set({"analyses.main.ties": "efron", "analyses.main.adjust": ["absent"]})
    job = ("--target-jobs", "scan_fit:analysis=main,shard=1-of-1", "--allowed-rules", "scan_fit")
    run = finished.snakemake("--mode", "remote", "--force", "--no-hooks", "--nolock", *job)
    assert run.returncode == 0, run.stdout
    finished.set({"analyses.main.ties": "breslow", "analyses.main.adjust": ["age"]})
    assert "scan_fit.main.1-of-1" not in finished.stale()


def test_a_removed_analysis_leaves_the_report_and_its_files_stay(finished):
    tables = finished.contents("*.tsv")
    finished.set({"analyses": {"renamed": SCAN}})
    finished.run({"clean", "scan_fit", "scan_merge", "scan_diagnostics", "scan_incidence", "scan_calibration"})
    claim(finished.plan())
    run = finished.survcore()
    assert "results/main is left from an analysis that the study no longer has" in run.stdout
    assert tables.items() <= finished.contents("*.tsv").items()
    assert "main/" not in (finished.results / "manifest.json").read_text()
    assert "main/" not in (finished.results / "report.html").read_text()


def test_the_wheel_holds_the_workflow(project, tmp_path):
    assert command("hatchling", "build", "--target", "wheel", "--directory", tmp_path, cwd=ROOT).returncode == 0
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        assert not [name for name in wheel.namelist() if "demo/" in name or "__pycache__" in name]
    arguments = ("run", "study.yaml", "--", "--printshellcmds", "--quiet", "host", "--until", "ingest")
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    run = command("survcore", *arguments, cwd=project.folder, env=environment)
    assert f"{sys.executable} {tmp_path}/site/survcore/bundled/scripts/run_job.py" in run.stdout
    assert "ingest.rna" not in project.stale()
