import json
import os
import pty
import resource
import socket
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace

import psutil
import pytest

from survcore.errors import InputError
from survcore.pipeline.job import run_job
from survcore.results import locks
from validation.resilience import kills


def test_a_killed_rerun_loses_nothing(tmp_path):
    assert len(list(kills(tmp_path, 1, seed=5))) == 1


def test_a_full_disk_names_the_cause_and_the_log_and_keeps_the_report(finished):
    before = finished.tables()
    finished.set({"study.title": "New"})
    limit = len(before["report.html"]) // 2
    run = finished.start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    output = run.communicate()[0]
    assert run.returncode == 1
    assert "report failed. [Errno 27] File too large" in output and "results/logs/report.log" in output
    assert "Traceback" not in output and "rule" not in output
    assert finished.tables() == before and not finished.contents("*.partial")

    terminal, screen = pty.openpty()
    run, shown = finished.start(stdout=screen, env=os.environ | {"TERM": "xterm"}), b""
    os.close(screen)
    with suppress(OSError):  # the end of a terminal's output
        while part := os.read(terminal, 4096):
            shown += part
    os.close(terminal)
    assert run.wait() == 0
    assert all(text in shown.decode() for text in ("━", "2 of 2 jobs", "Top hits in main", "Report: results/report"))
    assert b"New" in finished.tables()["report.html"]


def test_a_job_of_a_killed_run_cannot_write_once_another_has_begun(finished):
    finished.set({"analyses.main.ties": "breslow"})
    before, plan = finished.contents("*.parquet"), replace(finished.plan(), run="killed")
    with pytest.raises(InputError, match="belongs to a run that has ended"):
        run_job(plan, plan.jobs["fit.main.1-of-1"], 1)
    assert finished.contents("*.parquet") == before


def test_a_second_run_is_refused_until_the_first_is_dead(tmp_path):
    code = "import pathlib, survcore.results.locks as l; l.lock(pathlib.Path()); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path, stdin=-1, stdout=-1) as first:
        first.stdout.readline()
        with pytest.raises(InputError, match=f"Another run is writing .* process {first.pid} on"):
            locks.lock(tmp_path)
        first.kill()
    locks.lock(tmp_path)


@pytest.mark.parametrize(
    ("holder", "age", "refused"),
    [
        ({"host": "login2"}, 5, True),
        ({"host": "login2"}, locks.SILENT_SECONDS + 1, False),
        ({"host": "login2", "inode": 0}, 5, False),  # the folder is a copy
        ({}, 1000, True),
        ({"since": 0}, 5, False),  # the process ID was reused
    ],
)
def test_without_file_locks_the_signature_decides(tmp_path, holder, age, refused):
    path = tmp_path / ".survcore/lock"
    path.parent.mkdir()
    path.touch()
    alive = {"host": socket.gethostname(), "pid": os.getpid(), "since": psutil.Process().create_time()}
    path.write_text(json.dumps(alive | {"inode": path.stat().st_ino} | holder))
    os.utime(path, (time.time() - age,) * 2)
    if refused:
        with pytest.raises(InputError, match="Another run"):
            locks.lock(tmp_path)
    else:
        locks.lock(tmp_path)
        assert json.loads(path.read_text()).items() >= alive.items()
