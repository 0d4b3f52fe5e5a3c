"""Kills and random edits must leave the files of a clean run: python -m validation.resilience"""

import argparse
import os
import random
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from survcore.pipeline.receipts import Receipts
from tests.pipeline.projects import SCAN, Project

TWO_SHARDS = ("--", "--config", "shards=2")
STOPS = ("ingest", "clean", "fit", "scan_merge", "incidence", "scan_diagnostics")
# The launch alone leaves its jobs running, as on a cluster.
KILLS = {
    "SIGKILL to all": (os.killpg, signal.SIGKILL),
    "SIGKILL to the launch": (os.kill, signal.SIGKILL),
    "SIGTERM to all": (os.killpg, signal.SIGTERM),
    "Ctrl-C": (os.killpg, signal.SIGINT),
}
CAUSES = [{"relapse": ["relapse"], "death": ["death"]}, {"relapse": ["death"], "death": ["relapse"]}]
GRID = {"kind": "scan", "assay": "rna", "endpoint": "first", "cause": "death", "models": ["cause_specific"]}
CHOICES = {
    "study.title": ["Small", "Other"],
    "study.seed": [1, 2],
    "samples.factors": [None, {"stage": {"levels": ["III", "II", "I"]}}],
    "endpoints.first.horizons": [[24], [12, 36]],
    "endpoints.first.causes": CAUSES,
    "endpoints.first.entry": [None, "entry"],
    "assays.rna.transform": ["none", "rank_normal"],
    "assays.rna.per": ["auto", "unit"],
    "assays.rna.winsorise": [None, 0.05],
    "analyses.main.adjust": [["age"], ["age", "stage"], ["stage", "age"], []],
    "analyses.main.cause": ["relapse", "death"],
    "analyses.main.ties": ["efron", "breslow"],
    "analyses.main.models": [None, ["fine_gray"]],
    "analyses.main.include": [None, "age > 55"],
    "analyses.main.strata": [None, ["sex"]],
    "analyses.main.weights": [None, "weight"],
    "analyses.main.cluster": [None, "family"],
    "analyses.main.group_by": [None, "stage"],
    "analyses.main.min_events": [5, 1000],
    "analyses.other": [None, SCAN],
    "analyses.many": [None, *(GRID | {"grid": {"adjust": names}} for names in (["age"], ["age", "sex"]))],
}


def finish(project: Project, *flags: str) -> None:
    run = project.survcore(*TWO_SHARDS, *flags)
    assert run.returncode == 0, run.stdout


def kills(folder: Path, count: int, seed: int) -> Iterator[str]:
    """Every other run that is killed is a rerun after an edit, with a good report to lose."""
    rng, clean = random.Random(seed), Project.create(folder / "clean")
    earlier = clean.copy(folder / "earlier")
    earlier.set({"analyses.main.adjust": ["sex"]})
    earlier.run(shards=2)
    shutil.copy(clean.file, earlier.file)
    started = time.monotonic()
    finish(clean)
    length, expected = time.monotonic() - started, clean.tables()
    for trial in range(count):
        project = earlier.copy(folder / "trial") if trial % 2 == 0 else Project.create(folder / "trial")
        before = project.tables()
        how, moment = list(KILLS)[trial // 2 % len(KILLS)], rng.uniform(0.1, 0.95) * length
        run = project.start(*TWO_SHARDS, stdout=subprocess.DEVNULL)
        with suppress(subprocess.TimeoutExpired):
            run.wait(moment)
        if run.returncode is None:
            send, number = KILLS[how]
            send(run.pid, number)
        ending = "was killed" if run.wait() else "had finished"
        left = project.tables()
        assert "report.html" not in left or left in (before, expected), "a report stands beside other tables"
        assert not before or project.contents("report*.html")
        plan = project.plan(shards=2)
        done = plan.jobs.keys() - Receipts(plan).verdicts().keys()
        kept = {name: when for name, when in project.receipts().items() if name in done}
        finish(project)
        assert project.tables() == expected
        assert project.receipts().items() >= kept.items(), "work was redone"
        assert not project.contents("*.partial") and not project.contents("*.edited-*")
        assert not project.stale(shards=2)
        with suppress(ProcessLookupError):
            os.killpg(run.pid, signal.SIGKILL)
        shutil.rmtree(project.folder)
        yield f"{how} at {moment:.1f} s of {length:.1f}: it {ending}, with {len(done)} of {len(plan.jobs)} jobs kept"


def edits(folder: Path, rounds: int, seed: int) -> Iterator[str]:
    """Each round makes a few edits and partial runs, then compares a finishing run with a fresh one."""
    rng, project = random.Random(seed), Project.create(folder / "edited")
    for number in range(rounds):
        for _ in range(3):
            done = [_edit(project, rng) for _ in range(rng.randint(1, 3))]
            finish(project, "--until", rng.choice(STOPS))
        fresh = Project(shutil.copytree(project.folder, folder / "fresh", ignore=shutil.ignore_patterns("results")))
        finish(project)
        expected, found = fresh.run(shards=2).tables(), project.tables()
        assert {name: found[name] for name in expected} == expected
        shutil.rmtree(fresh.folder)
        yield f"round {number + 1}: {len(expected)} files are equal after {', '.join(done)}"


def _edit(project: Project, rng: random.Random) -> str:
    if rng.random() < 0.75:
        key = rng.choice(list(CHOICES))
        project.set({key: rng.choice(CHOICES[key])})
        return key
    if rng.random() < 0.5 and (written := sorted(project.contents("*.parquet"))):
        (project.results / (name := rng.choice(written))).write_text("damaged")
        return f"damage to {name}"
    path = project.folder / rng.choice(["rna.tsv", "samples.tsv"])
    before = path.stat()
    path.write_text(path.read_text().replace(".2", ".3", 1))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    return f"a value of {path.name}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--edits", type=int, default=20, help="rounds, of about six edits each")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    for trials, count in ((kills, options.kills), (edits, options.edits)):
        with tempfile.TemporaryDirectory() as folder:
            for line in trials(Path(folder), count, options.seed) if count else ():
                print(line, flush=True)
