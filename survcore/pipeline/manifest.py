"""The record of what a run read, wrote and ran with."""

import logging
import os
from typing import Any

from survcore.pipeline.code import software
from survcore.pipeline.digests import sealed
from survcore.pipeline.environment import environment
from survcore.pipeline.folder import retire_results
from survcore.pipeline.machine import machine
from survcore.pipeline.plan import MANIFEST, REMOVED, Job, Plan
from survcore.pipeline.receipts import read_receipt, result_checksums
from survcore.results.files import FORMAT_VERSION, write_text

logger = logging.getLogger("survcore")


def provenance(plan: Plan) -> dict[str, Any]:
    return {"settings_hash": plan.jobs["report"].stamp, "software": software(), "inputs": plan.inputs}


def run(plan: Plan, job: Job, threads: int) -> None:
    outputs = result_checksums(plan, job)
    if retired := retire_results(plan, outputs):
        logger.warning("Files of %s that the study no longer makes were moved to %s/.", ", ".join(retired), REMOVED)
    manifest = {
        "written_by": "survcore",
        "format_version": FORMAT_VERSION,
        **provenance(plan),
        **environment(),
        "platform": _platform(plan, job),
        "study_folder": os.path.relpath(plan.folder.resolve(), plan.results.resolve()),
        "study_file": plan.study_file,
        "seed": plan.settings["study"]["seed"],
        "shards": plan.shards,
        "settings": plan.settings,
        "outputs": outputs,
        "jobs": [_described(plan, each) for each in plan.jobs.values()],
    }
    write_text(sealed(manifest), plan.staging(job) / MANIFEST)


def _platform(plan: Plan, job: Job) -> dict[str, str]:
    """On a cluster, or over several runs, the jobs may have had different machines."""
    machines = [read_receipt(plan, earlier).get("machine", {}) for earlier in plan.upstream(job)]
    return {key: " and ".join(sorted({each.get(key, "unknown") for each in machines})) for key in machine()}


def _described(plan: Plan, job: Job) -> dict[str, Any]:
    return {
        "id": job.id,
        "rule": job.rule,
        "settings_hash": job.stamp,
        "code_hash": job.code,
        "inputs": job.sources,
        "needs": job.needs,
        "outputs": job.outputs if job.rule == "manifest" else list(read_receipt(plan, job)["outputs"]),
        "log": job.log,
    }
