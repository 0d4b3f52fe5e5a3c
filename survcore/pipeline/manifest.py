"""The record of what a run read, wrote and ran with."""

import platform
from typing import Any

from survcore.pipeline.code import software
from survcore.pipeline.plan import MANIFEST, Job, Plan
from survcore.pipeline.receipts import result_checksums
from survcore.results.files import FORMAT_VERSION, write_json


def provenance(plan: Plan) -> dict[str, Any]:
    return {"settings_hash": plan.jobs["report"].stamp, "software": software(), "inputs": plan.inputs}


def run(plan: Plan, job: Job, threads: int) -> None:
    manifest = {
        "written_by": "survcore",
        "format_version": FORMAT_VERSION,
        **provenance(plan),
        "platform": platform.platform(),
        "settings": plan.settings,
        "outputs": result_checksums(plan, job),
        "jobs": [_described(each) for each in plan.jobs.values()],
    }
    write_json(manifest, plan.results / MANIFEST)


def _described(job: Job) -> dict[str, Any]:
    return {
        "id": job.id,
        "rule": job.rule,
        "settings_hash": job.stamp,
        "code_hash": job.code,
        "inputs": job.sources,
        "needs": job.needs,
        "outputs": job.outputs,
        "log": job.log,
    }
