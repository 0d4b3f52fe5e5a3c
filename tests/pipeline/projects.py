"""A small study in a folder, and ways to edit and run it."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import reduce
from pathlib import Path

import numpy as np

from survcore.pipeline import ROOT
from survcore.pipeline.job import run_job
from survcore.pipeline.planning import make_plan
from survcore.pipeline.receipts import Receipts
from survcore.pipeline.settings import Settings
from survcore.results.tables import read_table
from survcore.simulation import simulate
from survcore.study.load import load_study

SCAN = {"kind": "scan", "assay": "rna", "endpoint": "first", "cause": "relapse"}
STUDY = {
    "study": {"title": "Small"},
    "samples": {"path": "samples.tsv", "id": "sample"},
    "endpoints": {
        "first": {
            "time": "time",
            "status": "status",
            "censored": ["censored"],
            "causes": {"relapse": ["relapse"], "death": ["death"]},
            "horizons": [24],
        }
    },
    "assays": {"rna": {"path": "rna.tsv"}},
    "analyses": {"main": SCAN | {"adjust": ["age"]}},
}


def command(*arguments, cwd, **options):
    """Run a program of this environment, with its output and errors together."""
    program = Path(sys.executable).with_name(arguments[0])
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run([program, *map(str, arguments[1:])], cwd=cwd, text=True, **streams, **options)


class Project:
    def __init__(self, folder):
        self.folder, self.file, self.results = folder, folder / "study.yaml", folder / "results"
        self.memo = {}

    @classmethod
    def create(cls, folder):
        study, rng = simulate(n_samples=240, n_features=4), np.random.default_rng(5)
        samples = study.samples.assign(
            entry=(study.samples["time"] * rng.uniform(0, 0.3, 240)).round(3),
            weight=rng.uniform(0.5, 2, 240).round(2),
            family=[f"f{number // 4}" for number in range(240)],
        )
        folder.mkdir(exist_ok=True)
        samples.to_csv(folder / "samples.tsv", sep="\t")
        study.features.round(4).to_csv(folder / "rna.tsv", sep="\t")
        (folder / "study.yaml").write_text(json.dumps(STUDY))
        return cls(folder)

    def copy(self, folder):
        return Project(shutil.copytree(self.folder, folder))

    def set(self, changes):
        """Change settings, given by keys such as "analyses.main.ties". None removes one."""
        study = json.loads(self.file.read_text())
        for place, value in changes.items():
            *parents, key = place.split(".")
            section = reduce(lambda mapping, name: mapping.setdefault(name, {}), parents, study)
            section.pop(key, None) if value is None else section.update({key: value})
        self.file.write_text(json.dumps(study))

    def settings(self):
        settings = Settings(load_study(self.file), self.folder, self.memo)
        self.memo = settings.memo
        return settings

    def plan(self, shards=None):
        return replace(make_plan(self.settings(), self.results, shards), run="test")

    def stale(self, **options):
        """The jobs that are out of date whatever the jobs before them do."""
        return {job for job, certain in Receipts(self.plan(**options)).verdicts().items() if certain}

    def run(self, rules=None, shards=None, report=True):
        """Run the jobs in this process, which is far quicker than Snakemake. `redone` lists those that worked."""
        plan = self.plan(shards)
        skipped = () if report else ("draw", "report", "manifest")
        due = [plan.jobs[name] for name in Receipts(plan).verdicts()]
        due = [job for job in due if job.rule not in skipped and job.rule in (rules or [job.rule])]
        plan.freeze()
        self.redone = {job.id for job in due if run_job(plan, job, threads=1)}
        shutil.rmtree(plan.run_folder)
        return self

    def fit(self, shards=None):
        return self.run(("ingest", "clean", "fit", "scan_merge"), shards).table("associations")

    def receipts(self):
        """When each job last did its work."""
        return {file.stem: file.stat().st_mtime_ns for file in self.results.glob(".survcore/receipts/*.json")}

    def table(self, name, analysis="main"):
        return read_table(self.results / analysis / f"{name}.parquet")

    def contents(self, pattern="*"):
        files = (file for file in self.results.rglob(pattern) if file.is_file())
        return {file.relative_to(self.results).as_posix(): file.read_bytes() for file in files}

    def tables(self):
        """Every table that is a result, and the report."""
        found = self.contents("*.tsv") | self.contents("*.parquet") | self.contents("report.html")
        return {name: content for name, content in found.items() if not name.startswith(".")}

    def survcore(self, *arguments):
        """On one core, since a second worker would only import the libraries again. `start` takes two."""
        return command("survcore", "run", self.file.name, "--cores", 1, *arguments, cwd=self.folder)

    def start(self, *arguments, **options):
        """`survcore run` in the background, in a process group of its own."""
        program = [Path(sys.executable).with_name("survcore"), "run", self.file.name, "--cores", "2", *arguments]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True} | options
        return subprocess.Popen(program, cwd=self.folder, start_new_session=True, **streams)

    def snakemake(self, *arguments, **options):
        start = ("--snakefile", ROOT / "Snakefile", "--configfile", self.file, "--cores", 1)
        return command("snakemake", *start, *arguments, cwd=self.folder, **options)
