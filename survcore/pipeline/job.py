"""Runs one job of a frozen plan, with its log, and leaves its receipt."""

import logging
import pkgutil
import resource
import shutil
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from survcore.errors import InputError
from survcore.pipeline.events import FAILED, FINISHED, KEPT, STARTED, Events
from survcore.pipeline.folder import LOG_OPENING, publish, put_back
from survcore.pipeline.machine import machine
from survcore.pipeline.plan import Job, Plan
from survcore.pipeline.receipts import Receipts
from survcore.results.digests import Digests

logger = logging.getLogger("survcore")


def succeeds(plan: Plan, job: Job, threads: int) -> bool:
    """Run the job, and tell the run how it went."""
    events = Events(plan, job)
    events.tell(STARTED)
    logger.addHandler(events)
    try:
        events.tell(FINISHED if run_job(plan, job, threads) else KEPT)
    except Exception as error:
        events.tell(FAILED, _causes(error))
        return False
    finally:
        logger.removeHandler(events)
    return True


def run_job(plan: Plan, job: Job, threads: int) -> bool:
    """False if there was nothing to do, since the jobs before it have left its inputs as they were."""
    plan.refuse_if_superseded()
    put_back(plan.results, plan.run_folder, job.outputs)
    with _logged(plan.results / job.log):
        return _run(plan, job, threads)


def _run(plan: Plan, job: Job, threads: int) -> bool:
    started = time.perf_counter()
    cpu_started = time.process_time()
    receipts = Receipts(plan)
    stamp = receipts.stamp(job)
    logger.info("%s %s %s", job.id, LOG_OPENING, stamp)
    _refuse_changed_inputs(receipts, job)
    if job.id not in plan.forced and receipts.hold(job):
        logger.info("what it reads has not changed, so its files stand. They came from:\n%s", receipts.of(job)["log"])
        return False
    staging = plan.staging(job)
    try:
        # A job's function names any further outputs, such as figures, whose names depend on the results.
        further = pkgutil.resolve_name(job.function)(plan, job, stamp, threads) or ()
        _refuse_changed_inputs(Receipts(plan), job)
        logger.info("wrote %s", ", ".join(job.outputs))
        seconds = time.perf_counter() - started
        cpu_seconds = time.process_time() - cpu_started
        logger.info("took %.2f s, %.2f s of CPU; the process has peaked at %.0f MiB", seconds, cpu_seconds, _peak_mib())
        receipt = {
            "stamp": stamp,
            "recipe": job.recipe,
            "outputs": {name: Digests().sha256(staging / name) for name in (*job.outputs, *further)},
            "plan": plan.history_key,
            "code": job.code,
            "part": job.part,
            "machine": machine(),
            "log": (plan.results / job.log).read_text(encoding="utf-8"),  # which Snakemake deletes before any attempt
        }
        plan.refuse_if_superseded()
        publish(plan, job, receipt)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    return True


def _peak_mib() -> float:
    units_per_mib = 2**20 if sys.platform == "darwin" else 2**10  # macOS counts bytes, and Linux KiB
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / units_per_mib


def _refuse_changed_inputs(receipts: Receipts, job: Job) -> None:
    """Stop if an input is not as planned. It is asked before and after the work, so that none is swapped in between."""
    plan = receipts.plan
    for name in job.sources:
        if plan.digests.sha256(plan.folder / name) != plan.inputs[name]:
            raise InputError(f"{name} changed after the run started. Start the run again.")
    for earlier in plan.needs(job):
        if receipts.of(earlier)["recipe"] != earlier.recipe:
            raise InputError(f"{earlier.id} last ran with other settings. Start the run again.")
    if job.rule == "manifest":
        written: Mapping[str, str | None] = receipts.results()
    else:
        written = {name: receipts.checksum(name) for name in receipts.counted(job)}
    for name, sha256 in written.items():
        if plan.digests.sha256(plan.results / name) != sha256:
            raise InputError(f"{name} changed after it was written. Start the run again.")


def _causes(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "It ran out of memory."
    if isinstance(error, InputError):
        return "\n".join(error.problems)
    return str(error) if isinstance(error, OSError) else f"A fault in survcore: {type(error).__name__}: {error}"


@contextmanager
def _logged(path: Path) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    file = logging.FileHandler(path, "w", encoding="utf-8")
    file.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logging.root.addHandler(file)
    logger.setLevel(logging.INFO)
    try:
        yield
    except Exception as error:
        logger.error("%s", _causes(error), exc_info=not isinstance(error, InputError | OSError))
        raise
    finally:
        logging.root.removeHandler(file)
        with suppress(OSError):
            file.close()
