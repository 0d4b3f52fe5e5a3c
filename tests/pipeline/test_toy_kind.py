"""A new kind of analysis is one package, one rule file and one line. This one repeats a step and pools it."""

import os
import shutil
import zipfile

import pytest

from survcore.pipeline import PACKAGE, ROOT
from tests.pipeline.projects import command

LINE = '    "toy": ("survcore.analyses.toy.settings:Toy", "survcore.analyses.toy:KIND"),\n'
FILES = {
    "survcore/analyses/toy/settings.py": """
from typing import Literal
from survcore.study.analyses import Analysis

class Toy(Analysis):
    kind: Literal["toy"]
    draws: int = 2
    versus: str | None = None

    @property
    def references(self):
        return [*super().references, ("versus", self.versus, "analyses")]
""",
    "survcore/analyses/toy/__init__.py": """
from survcore.analyses.kind import Kind
from survcore.analyses.steps import ACCOUNTS, INCIDENCE, Step
from survcore.analyses import common_tables as common
from survcore.results.declaration import ResultTable

MEAN = ResultTable("mean", "The mean time over the draws, less that of another analysis", "draws mean gap", shared=True)
DRAWN = ResultTable("drawn")
TIMES = ResultTable("times", "Each sample's time", "sample time", keys="sample")

def draws(size, asked):
    return {f"draw{number}": number for number in range(size.analysis.draws)}

KIND = Kind(
    (
        Step("toy_draw", "survcore.analyses.toy.steps:draw", (DRAWN,), parts=draws, ignores=("analysis.draws",)),
        Step(
            "toy_pool",
            "survcore.analyses.toy.steps:pool",
            (MEAN, TIMES, common.FLOW, common.EXCLUSIONS),
            reads=("drawn", *ACCOUNTS),
            borrows=lambda toy: [f"{toy.versus}/mean"] if toy.versus else [],
        ),
        INCIDENCE,
    ),
    section="survcore.analyses.toy.section:describe",
)
""",
    "survcore/analyses/toy/steps.py": """
import pandas as pd

def draw(task):
    return {"drawn": pd.DataFrame({"mean": [task.cohort.outcome.time.mean() + task.part]})}

def pool(task):
    drawn, outcome = task.table("drawn")["mean"], task.cohort.outcome
    other = task.table(f"{task.analysis.versus}/mean")["mean"][0] if task.analysis.versus else 0.0
    return {
        "mean": pd.DataFrame({"draws": [len(drawn)], "mean": drawn.mean(), "gap": drawn.mean() - other}),
        "times": pd.DataFrame({"sample": outcome.index, "time": outcome.time}),
        "flow": task.cohort.flow,
        "exclusions": task.cohort.exclusions,
    }
""",
    "survcore/analyses/toy/section.py": """
from survcore.report.section import Section

def describe(results):
    gap = results.table("mean")["gap"][0]
    return Section("How long?", "The mean time.", [f"The gap is {gap:.1f}."], [], {}, [], [])
""",
    "workflow/rules/toy.smk": """
jobs = Jobs(study, "toy_draw", "analysis", "part")

rule toy_draw:
    input: jobs.reads("assays", "cohort")
    output: jobs.tables("drawn")
    log: jobs.log
    shell: JOB

jobs = Jobs(study, "toy_pool", "analysis")

rule toy_pool:
    input: jobs.reads("assays", "cohort", "drawn", "cohort/exclusions", "cohort/flow", "other analyses")
    output: jobs.tables("mean", "times", "flow", "exclusions")
    log: jobs.log
    shell: JOB
""",
}


def test_a_toy_kind_runs_reruns_reports_and_is_bundled(project, tmp_path):
    root = tmp_path / "checkout"
    for folder in (PACKAGE, ROOT / "workflow", ROOT / "scripts"):
        shutil.copytree(folder, root / folder.name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("Snakefile", "pyproject.toml"):
        shutil.copy(ROOT / name, root)
    for name, text in FILES.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)
    registry = root / "survcore/study/kinds.py"
    registry.write_text(registry.read_text().replace("\n}", f"\n{LINE}}}"))

    def survcore(*arguments):
        run = command("survcore", *arguments, cwd=project.folder, env=os.environ | {"PYTHONPATH": str(root)})
        return run.returncode, run.stdout

    toy = {"kind": "toy", "endpoint": "first", "cause": "relapse"}
    project.set({"analyses": {"main": toy | {"draws": 4, "versus": "base"}, "base": toy}})
    status, output = survcore("run", "study.yaml", "--cores", 1)
    assert status == 0, output
    assert "The gap is 1.0." in (project.results / "report.html").read_text()
    assert survcore("bundle", "results")[0] == 0
    with zipfile.ZipFile(project.folder / "results.zip") as bundle:
        assert "results/main/mean.tsv" in bundle.namelist() and "results/main/times.tsv" not in bundle.namelist()

    before = project.receipts()
    project.set({"analyses.base.draws": 3})
    assert survcore("run", "study.yaml", "--cores", 1, "--", "results/main/mean.tsv")[0] == 0
    redone = {job for job, when in project.receipts().items() if when != before.get(job)}
    assert redone - {"clean.base"} == {"toy_draw.base.draw2", "toy_pool.base", "toy_pool.main"}
    assert project.table("mean")["gap"][0] == pytest.approx(0.5)

    project.set({"analyses.base.versus": "main"})
    assert "read each other's tables" in survcore("run", "study.yaml")[1]
