"""The process of one batch: runs its jobs in turn, each with its own log."""

import argparse
import gc
import logging
import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from survcore.errors import InputError
from survcore.pipeline.exits import exit_on_bad_input
from survcore.pipeline.job import run_job
from survcore.pipeline.plan import Job, Plan, refuse_if_superseded
from survcore.pipeline.receipts import read_receipt
from survcore.pipeline.schedule import FAILED, FINISHED, NOTE, STARTED, Schedule, log_path

logger = logging.getLogger("survcore")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, required=True)
    parser.add_argument("--batch", required=True)
    parser.add_argument("--threads", type=int, required=True)
    options = parser.parse_args(arguments)
    options.results = options.results.absolute()  # Arrow takes a relative path with a colon for a URI
    os.chdir(Path(__file__).parent)  # numba and Matplotlib obey files of settings in the working folder
    limit_threads(options.threads)
    gc.set_threshold(20_000)  # imports make many objects, and no garbage
    events = _Events(log_path(options.results, options.batch))
    logger.addHandler(events)
    logger.setLevel(logging.INFO)
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # on a full disk, the job's own error says enough
    with exit_on_bad_input():
        schedule, plan = Schedule.of_batch(options.results, options.batch), Plan.frozen(options.results)
        failed: set[str] = set()
        for job in (plan.jobs[name] for name in schedule.batches[options.batch].jobs):
            refuse_if_superseded(plan.results, schedule.run)
            if not failed.isdisjoint(job.needs) or not _succeeds(plan, job, options.threads, events):
                failed.add(job.id)
    gc.freeze()  # the process is about to end
    return bool(failed)


def limit_threads(threads: int) -> None:
    """Takes effect when the libraries are imported. Linear algebra gets one thread, since more change its rounding."""
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "NUMBA_NUM_THREADS"), str(threads)))  # Arrow reads the first
    single = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "ARROW_IO_THREADS")
    os.environ.update(dict.fromkeys(single, "1"))


def _succeeds(plan: Plan, job: Job, threads: int, events: "_Events") -> bool:
    if read_receipt(plan, job).get("run") != plan.run:  # else an earlier attempt at this batch has done it
        events.tell(STARTED, job.id)
        spent = time.process_time()
        try:
            with _logged(plan.results / job.log):
                run_job(plan, job, threads)
        except Exception as error:
            events.tell(FAILED, f"{job.id} {_cause(error)}")
            return False
        if time.process_time() - spent > 2:  # only a long job can have left much behind
            gc.collect()
    events.tell(FINISHED, job.id)
    return True


def _cause(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "It ran out of memory."
    if isinstance(error, InputError | OSError):
        return str(error)
    return f"A fault in survcore: {type(error).__name__}: {error}"


@contextmanager
def _logged(path: Path) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    handler = logging.FileHandler(path, "w", encoding="utf-8")
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logging.root.addHandler(handler)
    try:
        yield
    except Exception as error:
        logger.error("%s", _cause(error), exc_info=not isinstance(error, InputError | OSError))
        raise
    finally:
        logging.root.removeHandler(handler)
        with suppress(OSError):
            handler.close()


class _Events(logging.Handler):
    """Tells the launch, which may be on another machine, what the batch is doing. Warnings are for the user."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno == logging.WARNING:
            self.tell(NOTE, record.getMessage())

    def tell(self, word: str, text: str) -> None:
        try:
            with self.path.open("a", encoding="utf-8") as file:
                file.write(f"{word} {' '.join(text.splitlines())}\n")
        except OSError:
            if word == FAILED:
                print(f"Failed: {text}", file=sys.stderr)
