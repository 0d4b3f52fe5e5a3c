"""What each finished job made, and from which settings. Receipts alone decide what reruns.

They lie in the results folder, so that neither file dates nor Snakemake's own records matter.
"""

from pathlib import Path
from typing import Any

from survcore.pipeline.digests import Digests
from survcore.pipeline.plan import MANIFEST, WORK, Job, Plan, is_result
from survcore.results.files import read_record, write_json


def receipt_path(plan: Plan, job: Job) -> Path:
    return plan.results / WORK / "receipts" / f"{job.id}.json"


def read_receipt(plan: Plan, job: Job) -> dict[str, Any]:
    return {"stamp": None, "outputs": {}} | read_record(receipt_path(plan, job))


def write_receipt(plan: Plan, job: Job) -> None:
    write_json(_receipt_now(plan, job, Digests()), receipt_path(plan, job))


def is_current(plan: Plan, job: Job, digests: Digests) -> bool:
    """Whether the job's outputs are the very files that it wrote under the present settings."""
    receipt = read_receipt(plan, job)
    return receipt["stamp"] == job.stamp and receipt == _receipt_now(plan, job, digests)


def result_checksums(plan: Plan, job: Job) -> dict[str, str]:
    """The SHA-256 of each result upstream of the job, as it was written."""
    receipts = (read_receipt(plan, earlier) for earlier in plan.upstream(job))
    return {name: sha256 for receipt in receipts for name, sha256 in receipt["outputs"].items() if is_result(name)}


def stale_jobs(plan: Plan, digests: Digests) -> set[str]:
    stale = {job.id for job in plan.jobs.values() if not is_current(plan, job, digests)}
    # The same settings may give other bytes, on another machine say, and the manifest records bytes.
    if stale or read_record(plan.results / MANIFEST).get("outputs") != result_checksums(plan, plan.jobs["manifest"]):
        stale.add("manifest")
    return stale


def _receipt_now(plan: Plan, job: Job, digests: Digests) -> dict[str, Any]:
    return {"stamp": job.stamp, "outputs": {name: digests.sha256(plan.results / name) for name in job.outputs}}
