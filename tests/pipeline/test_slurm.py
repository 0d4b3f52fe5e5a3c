"""Through a real SLURM: sudo scripts/one_node_slurm.sh .venv/bin/pytest tests/pipeline/test_slurm.py"""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.pipeline.projects import Project

pytestmark = pytest.mark.skipif("SURVCORE_TEST_SLURM" not in os.environ, reason="needs scripts/one_node_slurm.sh")

QUICKLY = ("--slurm-init-seconds-before-status-checks=1", "--seconds-between-status-checks=1")
# This cluster keeps no accounts. So this answers as sacct would, from the queue, which remembers finished jobs.
SACCT = """#!/bin/sh
echo "$@" >> "$0.calls"
while [ $# -gt 0 ] && [ "$1" != --name ]; do shift; done
[ $# -eq 0 ] || squeue '--format=%i|%T' --states=all --noheader --name "$2" | sed 's/CANCELLED/& by 1000/'
"""


def slurm(*arguments):
    return subprocess.run(arguments, check=True, capture_output=True, text=True).stdout


def all_jobs():
    return set(slurm("squeue", "--noheader", "--states=all", "--format=%i %k %T %m %l").splitlines())


def queued_alone():
    """The reading of the assay, which is in no group. For a group, Snakemake does not print SLURM's status."""
    listing = slurm("squeue", "--noheader", "--format=%i %k").splitlines()
    return [line.split()[0] for line in listing if "ingest" in line]


def test_it_gives_the_local_tables_despite_a_cancelled_job_and_an_edit(tmp_path):
    local = Project.create(tmp_path / "local")
    local.set({"analyses.model": {"kind": "model", "endpoint": "first", "cause": "relapse", "terms": ["age"]}})
    cluster = local.copy(tmp_path / "on the cluster")
    local.run(shards=2)
    (tmp_path / "sacct").write_text(SACCT)
    (tmp_path / "sacct").chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}

    earlier = all_jobs()
    slurm("scontrol", "update", "PartitionName=test", "State=DOWN")  # jobs wait in the queue
    run = cluster.start("--profile", "slurm", "--", *QUICKLY, "--config", "shards=2", env=environment)
    while not (queued := queued_alone()):
        assert run.poll() is None, run.communicate()[0]
        time.sleep(0.2)
    cluster.set({"analyses.main.adjust": ["sex"]})
    slurm("scancel", queued[0])
    slurm("scontrol", "update", "PartitionName=test", "State=UP")
    output = run.communicate(timeout=400)[0]

    assert run.returncode == 0, output
    assert "CANCELLED" in output and "JobIdRaw" in (tmp_path / "sacct.calls").read_text(), output
    assert cluster.tables() == local.tables()
    jobs = [line.split()[1:] for line in all_jobs() - earlier]
    assert len(jobs) < len(local.receipts()) * 2 / 3, "small jobs go in groups"
    (cancelled,) = (job for job in jobs if job[1] == "CANCELLED")
    (retried,) = (job for job in jobs if job[:2] == [cancelled[0], "COMPLETED"])
    for before, after in zip(cancelled[2:], retried[2:], strict=True):
        assert int(after.rstrip("M").partition(":")[0]) == 2 * int(before.rstrip("M").partition(":")[0])


def test_it_needs_no_sacct_and_takes_spaces_in_its_path_and_a_start_inside_a_job(tmp_path):
    project, tools = Project.create(tmp_path / "study"), tmp_path / "tools"
    (tmp_path / "my env").symlink_to(sys.prefix)
    tools.mkdir()
    for file in Path(slurm("which", "sbatch").strip()).parent.iterdir():
        if file.name != "sacct":
            (tools / file.name).symlink_to(file)
    command = [tmp_path / "my env/bin/python", "-m", "survcore", "run", "study.yaml", "--profile", "slurm"]
    environment = os.environ | {"PATH": str(tools), "SLURM_JOB_ID": "1"}
    run = subprocess.run(
        [*command, "--", *QUICKLY, "--until", "ingest"],
        cwd=project.folder,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0 and set(project.receipts()) == {"ingest.rna"}, run.stderr
    assert "SLURM job context" in run.stderr, "the executor's warnings are shown"
