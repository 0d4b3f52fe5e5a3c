"""The process in which jobs run: one job, or all that a pool sends it."""

import gc
import json
import logging
import os
import signal
import sys
import time
from functools import lru_cache
from pathlib import Path

from survcore.errors import exit_on_bad_input
from survcore.pipeline.job import succeeds
from survcore.pipeline.plan import RUN_VARIABLE, Plan

PATIENCE = 60  # seconds for a shared file system to show the plan


def run_one(log: str, threads: int) -> bool:
    """A job's log names both the job and its results folder, whatever a module has called its rule."""
    spent = time.process_time()
    with exit_on_bad_input():
        plan = _plan(Path(log).parent.parent)
    done = succeeds(plan, plan.jobs[Path(log).stem], threads)
    if time.process_time() - spent > 2:  # only a long job can have left much behind
        gc.collect()
    return done


def serve() -> None:
    """Answer each line of the standard input, which names a job, with 0 or 1."""
    answers = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)  # so that nothing a library prints can pass for an answer
    for line in sys.stdin:
        answers.write(b"0" if run_one(*json.loads(line)) else b"1")


def prepare(threads: int) -> None:
    """Takes effect when the libraries are imported. Linear algebra gets one thread, since more change its rounding."""
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "NUMBA_NUM_THREADS"), str(threads)))  # Arrow reads the first
    single = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "ARROW_IO_THREADS")
    os.environ.update(dict.fromkeys(single, "1"))
    os.chdir(Path(__file__).parent)  # numba and Matplotlib obey files of settings in the working folder
    gc.set_threshold(20_000)  # imports make many objects, and no garbage
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C needs no traceback
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # on a full disk, the job's own error says enough


@lru_cache(maxsize=4)
def _plan(results: Path) -> Plan:
    return Plan.frozen(results, os.environ[RUN_VARIABLE], PATIENCE)
