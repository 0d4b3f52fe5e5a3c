"""Through a real SLURM: sudo scripts/one_node_slurm.sh .venv/bin/pytest tests/pipeline/test_slurm.py"""

import os
import subprocess
import time

import pytest

from tests.pipeline.projects import Project, command

pytestmark = pytest.mark.skipif("SURVCORE_TEST_SLURM" not in os.environ, reason="needs scripts/one_node_slurm.sh")

# This cluster keeps no accounts, so it has no sacct.
FLAGS = ("--slurm-status-command=squeue", "--slurm-no-account", "--slurm-init-seconds-before-status-checks=1")


def slurm(*arguments):
    return subprocess.run(arguments, check=True, capture_output=True, text=True).stdout


def test_the_demo_gives_the_local_tables_despite_a_cancelled_job_and_an_edit(tmp_path):
    local, cluster = Project(tmp_path / "local"), Project(tmp_path / "on the cluster")
    for demo in (local, cluster):
        demo.folder.mkdir()
        assert command("survcore", "init", "--demo", cwd=demo.folder).returncode == 0
        demo.file.write_text(demo.file.read_text().partition("  clinical:")[0])  # the scan alone is quicker
    assert local.survcore("--", "--config", "shards=2").returncode == 0

    slurm("scontrol", "update", "PartitionName=test", "State=DOWN")  # jobs wait in the queue
    run = cluster.start("--profile", "slurm", "--", *FLAGS, "--config", "shards=2", "batch_seconds=5")
    while not (queued := slurm("squeue", "--noheader", "--format=%i").split()):
        assert run.poll() is None, run.communicate()[0]
        time.sleep(0.2)
    cluster.file.write_text(cluster.file.read_text().replace("adjust: [age, stage]", "adjust: [sex]"))
    slurm("scancel", queued[0])
    slurm("scontrol", "update", "PartitionName=test", "State=UP")
    output = run.communicate(timeout=300)[0]

    assert run.returncode == 0, output
    assert "CANCELLED" in output and "Trying again" in output, output
    assert cluster.tables() == local.tables()
    listing = slurm("squeue", "--noheader", "--states=all", "--format=%k %T %m %l").splitlines()
    jobs = [line.split() for line in listing]
    assert all(comment.startswith("rule_fit") for comment, *_ in jobs), "small steps stay off the cluster"
    (cancelled,) = (job for job in jobs if job[1] == "CANCELLED")
    (retried,) = (job for job in jobs if job[:2] == [cancelled[0], "COMPLETED"])
    assert int(retried[2].rstrip("M")) == 2 * int(cancelled[2].rstrip("M"))
    assert (cancelled[3], retried[3]) == ("11:00", "22:00")
