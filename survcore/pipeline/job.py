"""Runs one job of a frozen plan, with its log and its receipt."""

import argparse
import logging
import pkgutil
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from survcore.errors import InputError
from survcore.pipeline.digests import Digests
from survcore.pipeline.plan import Job, Plan
from survcore.pipeline.receipts import read_receipt, write_receipt

logger = logging.getLogger("survcore")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, required=True)
    parser.add_argument("--plan", required=True, help="the stamp of the plan that the launch froze")
    parser.add_argument("--job", required=True)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--log", type=Path, required=True)
    options = parser.parse_args(arguments)
    _start_log(options.log)
    try:
        plan = Plan.frozen(options.results.absolute())  # Arrow takes a relative path with a colon for a URI
        if plan.stamp != options.plan:
            raise InputError(f"{options.results} now holds the plan of another run. Start this one again.")
        run_job(plan, plan.jobs[options.job], options.threads)
    except (InputError, OSError) as error:
        logger.error("%s failed: %s (log: %s)", options.job, error, options.log)
        return 1
    except Exception:
        logger.exception("%s failed through a fault in survcore (log: %s)", options.job, options.log)
        return 1
    return 0


def run_job(plan: Plan, job: Job, threads: int) -> None:
    started = time.perf_counter()
    logger.info("%s started, with settings hash %s", job.id, job.stamp)
    if mixed := [earlier.id for earlier in plan.upstream(job) if read_receipt(plan, earlier)["stamp"] != earlier.stamp]:
        raise InputError(f"{', '.join(mixed)} last ran with other settings. Run the whole study again.")
    _refuse_changed_sources(plan, job)
    pkgutil.resolve_name(job.function)(plan, job, threads)
    _refuse_changed_sources(plan, job)
    write_receipt(plan, job)
    logger.info("wrote %s in %.1f s", ", ".join(job.outputs), time.perf_counter() - started)


def _refuse_changed_sources(plan: Plan, job: Job) -> None:
    digests = Digests(plan.known_digests)
    for name in job.sources:
        if digests.sha256(plan.folder / name) != plan.inputs[name]:
            raise InputError(f"{name} changed after the run started. Start the run again.")


def _start_log(path: Path) -> None:
    """Everything goes to the log; what the user must see goes to the terminal too."""
    terminal = logging.StreamHandler(sys.stderr)
    terminal.setLevel(logging.WARNING)
    logger.addHandler(terminal)
    logger.setLevel(logging.INFO)
    logging.basicConfig(filename=path, filemode="w", encoding="utf-8", format="%(asctime)s %(levelname)s %(message)s")
    logging.captureWarnings(True)
