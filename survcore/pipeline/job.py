"""Runs one job of a frozen plan, and leaves its receipt."""

import logging
import pkgutil
import resource
import shutil
import sys
import time

from survcore.errors import InputError
from survcore.pipeline.folder import LOG_OPENING, publish
from survcore.pipeline.plan import Job, Plan
from survcore.pipeline.receipts import is_intact, make_receipt, read_receipt

logger = logging.getLogger("survcore")


def run_job(plan: Plan, job: Job, threads: int) -> None:
    started, spent = time.perf_counter(), time.process_time()
    logger.info("%s %s %s", job.id, LOG_OPENING, job.stamp)
    _refuse_other_inputs(plan, job)
    try:
        further = pkgutil.resolve_name(job.function)(plan, job, threads)
        _refuse_other_inputs(plan, job)
        receipt = make_receipt(plan, job, further or ())
        plan.refuse_if_superseded()
        publish(plan, job, plan.staging(job), receipt)
    finally:
        shutil.rmtree(plan.staging(job), ignore_errors=True)
    logger.info("wrote %s", ", ".join(job.outputs))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    usage = time.perf_counter() - started, time.process_time() - spent, peak
    logger.info("took %.2f s, %.2f s of CPU; the process has peaked at %.0f MiB", *usage)


def _refuse_other_inputs(plan: Plan, job: Job) -> None:
    """Before and after the work, so that nothing can have been swapped in between."""
    for name in job.sources:
        if plan.digests.sha256(plan.folder / name) != plan.inputs[name]:
            raise InputError(f"{name} changed after the run started. Start the run again.")
    for earlier in plan.upstream(job):
        receipt = read_receipt(plan, earlier)
        if receipt["stamp"] != earlier.stamp:
            raise InputError(f"{earlier.id} last ran with other settings. Start the run again.")
        if not is_intact(plan.results, receipt, plan.digests):
            raise InputError(f"A file of {earlier.id} changed after it was written. Start the run again.")
