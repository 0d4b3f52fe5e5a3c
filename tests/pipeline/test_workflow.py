"""Through Snakemake itself."""

import json
import os
import re
import zipfile
from itertools import pairwise

import pytest
import yaml

from survcore.pipeline import ROOT
from tests.pipeline.projects import SCAN, Project, command


def planned(run):
    """What a dry run says of each subject."""
    assert run.returncode == 0, run.stdout
    return dict(re.findall(r"^  (\w+): (.*, because .*)\.$", run.stdout, re.MULTILINE))


def test_a_dry_run_says_why_and_changes_nothing(finished):
    finished.set({"endpoints.first.horizons": [12]})
    before = finished.contents()
    run = finished.survcore("--dry-run")
    assert planned(run)["main"] == "incidence, diagnostics, calibration, draw, because horizons changed in first"
    assert len(run.stdout.splitlines()) == 3
    assert finished.contents() == before


def test_a_forced_rule_takes_its_dependents_with_it_and_gets_its_resources(finished):
    before = finished.receipts()
    flags = ("--forcerun", "fit", "--set-resources", "fit:mem_mb=1234", "--until", "scan_merge")
    run = finished.survcore("--verbose", "--", *flags)
    steps = "fit, merge, refit, diagnostics, sensitivity, calibration, draw"
    assert planned(run)["main"] == f"{steps}, because it was forced"
    assert re.search(r"(?s)rule fit:.*mem_mb=1234.*rule scan_merge:", run.stdout)
    assert {job for job, when in finished.receipts().items() if when != before[job]} == {
        "fit.main.1-of-1",
        "scan_merge.main",
    }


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


def test_a_cohort_that_cannot_be_built_is_explained_and_leaves_the_results_whole(finished):
    before = finished.tables()
    finished.set({"analyses.main.adjust": ["agee"], "analyses.main.strata": ["nowhere"]})
    run = finished.survcore()
    assert run.returncode == 1
    assert "clean.main failed" in run.stdout and "Did you mean 'age'?" in run.stdout and "'nowhere'" in run.stdout
    assert "Traceback" not in run.stdout and "rule" not in run.stdout
    assert finished.tables() == before


def test_a_run_obeys_no_settings_that_lie_about(project):
    for folder in ("profiles/default", "default", "elsewhere"):
        (project.folder / folder).mkdir(parents=True)
        (project.folder / folder / "config.yaml").write_text("dry-run: true")
    (project.folder / ".numba_config.yaml").write_text(f"cache_dir: {project.folder / 'cache'}")
    environment = os.environ | {"SNAKEMAKE_PROFILE": str(project.folder / "elsewhere")}
    run = command("survcore", "run", "study.yaml", "--", "--until", "fit", cwd=project.folder, env=environment)
    assert run.returncode == 0, run.stdout
    assert "fit.main.1-of-1" not in project.stale() and not (project.folder / "cache").exists()


USERS_SNAKEFILE = """
from survcore.pipeline import SNAKEFILE

module survival:
    snakefile: SNAKEFILE
    config: {"study_file": "study.yaml"}

rule mine:
    input: "results/mine.tsv"

use rule * from survival as survival_*

rule normalise:
    input: "raw.tsv"
    output: "rna.tsv"
    run: open(output[0], "w").write(open(input[0]).read())

rule count:
    input: "results/main/associations.tsv"
    output: "results/mine.tsv"
    shell: "cp {input} {output} && echo run >> runs.txt"

rule poster:
    input: "results/main/figures/incidence-of-relapse.svg"
    output: "poster.svg"
    shell: "cp {input} {output}"
"""


def test_a_users_rules_make_its_input_and_take_its_tables_and_figures(project):
    raw = (project.folder / "rna.tsv").rename(project.folder / "raw.tsv")
    (project.folder / "Snakefile").write_text(USERS_SNAKEFILE)

    def snakemake(*arguments):
        run = command("snakemake", "--cores", 1, "--scheduler", "greedy", *arguments, cwd=project.folder)
        assert run.returncode == 0, run.stdout
        return run.stdout

    snakemake()
    assert set(project.receipts()) == {"ingest.rna", "clean.main", "fit.main.1-of-1", "scan_merge.main"}
    assert "Nothing to be done" in snakemake()

    raw.write_text(raw.read_text().replace("fading", "renamed"))
    snakemake()
    assert "\nrenamed\t" in (project.results / "mine.tsv").read_text()
    assert (project.folder / "runs.txt").read_text() == "run\n" * 2
    assert '"normalise' in snakemake("--dag").partition("digraph")[2]

    snakemake("poster")
    assert (project.folder / "poster.svg").read_text().startswith("<")
    assert "rule survival_report:" in snakemake("--dry-run", "survival_all")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("demo"))
    assert command("survcore", "init", "--demo", cwd=project.folder).returncode == 0
    return project


def test_the_readme_draws_the_demos_rule_graph(demo):
    def edges(graph):
        names = dict(re.findall(r"(id\d+)\[(\w+)\]", graph))
        return {(names.get(a, a), names.get(b, b)) for a, b in re.findall(r"(\w+) --> (\w+)", graph)}

    drawn = edges(demo.snakemake("--rulegraph", "mermaid-js").stdout)
    assert {("ingest", "clean"), ("clean", "fit"), ("fit", "scan_merge"), ("draw", "report")} <= drawn
    # The README leaves out an edge that a longer path implies.
    later = {rule: {b for a, b in drawn if a == rule} for edge in drawn for rule in edge}
    for _ in later:
        later = {rule: own.union(*(later[each] for each in own)) for rule, own in later.items()}
    direct = {(a, b) for a, b in drawn if b != "all" and not any(b in later[other] for other in later[a])}
    shown = re.search(r"(?s)```mermaid(.*?)```", (ROOT / "README.md").read_text())[1]
    lines = [[step.split(" & ") for step in line.strip().split(" --> ")] for line in shown.splitlines()]
    assert {(a, b) for line in lines for one, two in pairwise(line) for a in one for b in two} == direct


def test_the_rules_list_every_file_of_every_job(demo):
    study = yaml.safe_load(demo.file.read_text())
    common = {"endpoint": next(iter(study["endpoints"])), "cause": "relapse"}
    study["analyses"]["hits"] = SCAN | common | {"grid": {"adjust": ["age", "sex"]}}
    study["analyses"]["risks"] = common | {"kind": "risk", "grid": {"terms": ["age", "sex"]}}
    study["analyses"]["hits-apart"] = common | {"kind": "model", "terms": ["age"]}
    study["endpoints"]["events"] = {"time": "time", "first_of": {"relapse": {"time": "time"}}}
    study["analyses"]["course"] = {"kind": "multistate", "endpoint": "events", "transitions": {"start": "relapse"}}
    wider = demo.copy(demo.folder.with_name("wider"))
    wider.file.write_text(json.dumps(study))
    listed = re.findall(r"^results/(\S+)\t", wider.snakemake("--summary").stdout, re.MULTILINE)
    assert sorted(listed) == sorted(wider.plan().writers)
    assert {"hits/leading.tsv", "risks/overview.tsv"} <= set(listed)


@pytest.mark.parametrize("snakefile", ["Snakefile", "workflow/Snakefile"])
def test_it_passes_snakemakes_lint(project, snakefile):
    run = command("snakemake", "--lint", "-s", ROOT / snakefile, "--configfile", project.file, cwd=project.folder)
    assert run.returncode == 0, run.stdout


def test_snakemakes_report_holds_ours(finished):
    finished.set({"study.title": "New", "analyses.main": SCAN | {"adjust": ["age"]}})
    assert finished.snakemake().returncode == 0
    run = finished.snakemake("--report", "all.zip")
    assert run.returncode == 0, run.stdout
    with zipfile.ZipFile(finished.folder / "all.zip") as archive:
        assert any(name.endswith("/results.xlsx") for name in archive.namelist())


def test_only_public_names_of_snakemake_are_used():
    files = [*(ROOT / "survcore/pipeline").glob("*.py"), *(ROOT / "workflow/rules").glob("*.smk")]
    private = r"workflow(\.\w+)*\._|snakemake\.logging|\.persistence|\.dag\b|addFilter"
    assert [file.name for file in files if re.search(private, file.read_text())] == []


def test_the_wheel_holds_the_workflow(project, tmp_path):
    assert command("hatchling", "build", "--target", "wheel", "--directory", tmp_path, cwd=ROOT).returncode == 0
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        assert not [name for name in wheel.namelist() if "demo/" in name or "__pycache__" in name]
    arguments = ("run", "study.yaml", "--profile", "laptop", "--verbose", "--", "--until", "ingest")
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    run = command("survcore", *arguments, cwd=project.folder, env=environment)
    assert f"{tmp_path}/site/survcore/bundled/Snakefile" in run.stdout
    assert set(project.receipts()) == {"ingest.rna"}
