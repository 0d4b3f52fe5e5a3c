"""The record of what a run read, wrote and ran with."""

import logging
import os
from typing import Any

from survcore.jobs.environment import environment
from survcore.pipeline.code import software
from survcore.pipeline.folder import retire_results
from survcore.pipeline.machine import machine
from survcore.pipeline.plan import MANIFEST, REMOVED, Job, Plan
from survcore.pipeline.receipts import Receipts
from survcore.results.digests import sealed
from survcore.results.files import FORMAT_VERSION, write_text

logger = logging.getLogger("survcore")


def run(plan: Plan, job: Job, stamp: str, threads: int) -> None:
    receipts = Receipts(plan)
    outputs = receipts.results()
    retired = retire_results(plan, outputs)
    if retired:
        logger.warning("Files of %s that the study no longer makes were moved to %s/.", ", ".join(retired), REMOVED)
    manifest = {
        "written_by": "survcore",
        "format_version": FORMAT_VERSION,
        "settings_hash": receipts.of(plan.jobs["report"])["stamp"],
        "software": plan.software | software(),
        "inputs": plan.inputs,
        **environment(),
        "platform": _platform(receipts),
        "study_folder": os.path.relpath(plan.folder.resolve(), plan.results.resolve()),
        "study_file": plan.study_file,
        "seed": plan.settings["study"]["seed"],
        "shards": plan.shards,
        "settings": plan.settings,
        "outputs": outputs,
        "jobs": [_described(receipts, each) for each in plan.jobs.values()],
    }
    write_text(sealed(manifest), plan.staging(job) / MANIFEST)


def _platform(receipts: Receipts) -> dict[str, str]:
    """On a cluster, or over several runs, the jobs may have had different machines."""
    machines = [receipts.of(job).get("machine", {}) for job in receipts.plan.jobs.values() if job.rule != "manifest"]
    return {key: " and ".join(sorted({each.get(key, "unknown") for each in machines})) for key in machine()}


def _described(receipts: Receipts, job: Job) -> dict[str, Any]:
    return {
        "id": job.id,
        "rule": job.rule,
        "settings_hash": receipts.stamp(job),
        "code_hash": job.code,
        "inputs": job.sources,
        "needs": [earlier.id for earlier in receipts.plan.needs(job)],
        "outputs": job.outputs if job.rule == "manifest" else list(receipts.of(job)["outputs"]),
        "log": job.log,
    }
