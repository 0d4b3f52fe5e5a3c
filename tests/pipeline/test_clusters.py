"""Groups, requests and the machine. What needs a real SLURM is in test_slurm.py."""

import os
import shutil
import subprocess
import sys
from collections import defaultdict
from graphlib import TopologicalSorter
from types import SimpleNamespace

import pytest

from survcore.pipeline import cluster
from survcore.pipeline.machine import usable_cores
from survcore.pipeline.planning import make_plan
from survcore.pipeline.rules import Jobs
from tests.pipeline.projects import SCAN, command


def plan_at(project, samples, features):
    """As if the data had this size."""
    settings = project.settings()
    settings.samples = samples
    settings.sizes = {"rna": [samples, features]}
    return make_plan(settings, project.results)


def cluster_jobs(plan):
    """Each job's cluster job, as Snakemake forms them: connected jobs of one group, and then so many of those."""
    groups, leader = cluster.groups(plan), {name: name for name in plan.jobs}

    def find(name):
        return name if leader[name] == name else find(leader[name])

    for job in plan.jobs.values():
        for need in plan.needs(job):
            if job.id in groups and groups.get(need.id) == groups[job.id]:
                leader[find(need.id)] = find(job.id)
    seen = defaultdict(dict)
    for name, group in groups.items():
        seen[group].setdefault(find(name), len(seen[group]) // int(group.rpartition("x")[2]))
    return {name: (groups[name], seen[groups[name]][find(name)]) if name in groups else name for name in plan.jobs}


@pytest.mark.parametrize(
    ("analyses", "size", "most"), [(1, (1903, 489), 9), (12, (1000, 850_000), 30), (1000, (500_000, 3000), 500)]
)
def test_a_study_is_few_cluster_jobs_and_none_waits_for_itself(project, analyses, size, most):
    project.set({"analyses.main": SCAN | {"grid": {"min_events": list(range(1, analyses + 1))}}})
    plan = plan_at(project, *size)
    place, waits = cluster_jobs(plan), defaultdict(set)
    for job in plan.jobs.values():
        waits[place[job.id]] |= {place[need.id] for need in plan.needs(job)} - {place[job.id]}
    assert len(list(TopologicalSorter(waits).static_order())) <= most


def test_requests_grow_with_the_data_and_on_retry(project):
    def request(size, attempt, group=None):
        plan = plan_at(project, *size)
        launch = SimpleNamespace(plan=plan, study=None, results="", workflow=SimpleNamespace(global_resources={}))
        launch.groups = dict.fromkeys(plan.jobs, group)
        jobs = Jobs(launch, "fit", "analysis", "part")
        wildcards = next(job.wildcards for job in plan.jobs.values() if job.rule == "fit")
        return [ask(wildcards, attempt) for ask in jobs.resources.values()], jobs.threads(wildcards)

    (small, one), (large, several) = request((240, 4), 1), request((20_000_000, 300), 1)
    assert all(a < b for a, b in zip(small, large, strict=True)) and one == 1 < several
    assert request((240, 4), 3)[0] == [4 * amount for amount in small]
    assert request((240, 4), 1, "fit2x64")[0] == [small[0], 2], "a group's members share its time to start"


def test_the_libraries_keep_to_a_jobs_threads():
    code = """
from survcore.pipeline.worker import prepare
prepare(1)
import numba, pyarrow, scipy.linalg, threadpoolctl
pools = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
print({numba.config.NUMBA_NUM_THREADS, pyarrow.cpu_count(), pyarrow.io_thread_count(), *pools})"""
    greedy = os.environ | dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), "8")
    assert subprocess.check_output([sys.executable, "-c", code], env=greedy, text=True) == "{1}\n"


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/pod/box", {"pod/cpu.max": "50000 100000", "pod/box/cpu.max": "max 100000"}, 1),
        (
            "4:cpu,cpuacct:/docker/1",
            {"cpu,cpuacct/cpu.cfs_quota_us": "200000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
            2,
        ),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_a_containers_quota_limits_the_cores(tmp_path, monkeypatch, membership, files, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert usable_cores(tmp_path, tmp_path / "membership") == cores


def test_it_runs_from_a_folder_and_a_home_that_cannot_be_written(project, tmp_path):
    """A file stands where each folder should be, since permissions do not bind root."""
    (project.folder / ".snakemake").write_text("")
    (tmp_path / "home").write_text("")
    environment = {key: os.environ[key] for key in os.environ if not key.startswith("XDG_")}
    environment["HOME"] = str(tmp_path / "home")
    arguments = ("run", "study.yaml", "--results", tmp_path / "elsewhere", "--", "--until", "clean")
    run = command("survcore", *arguments, cwd=project.folder, env=environment)
    assert run.returncode == 0 and (tmp_path / "elsewhere/main/variables.tsv").exists(), run.stdout
    shutil.rmtree(tmp_path / "elsewhere")
    (tmp_path / "elsewhere").write_text("")
    run = command("survcore", *arguments, cwd=project.folder, env=environment)
    assert run.stdout == f"Error: {tmp_path}/elsewhere is not writable. Choose another results folder.\n"
