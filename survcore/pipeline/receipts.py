"""What each finished job made, and from which settings. Receipts alone decide what reruns.

They lie in the results folder, so that neither file dates nor Snakemake's own records matter.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from survcore.pipeline.digests import Digests
from survcore.pipeline.machine import machine
from survcore.pipeline.plan import MANIFEST, WORK, Job, Plan, is_result
from survcore.results.files import read_record


def receipt_path(results: Path, job: str) -> Path:
    return results / WORK / "receipts" / f"{job}.json"


def read_receipt(plan: Plan, job: Job) -> dict[str, Any]:
    return {"stamp": None, "outputs": {}} | read_record(receipt_path(plan.results, job.id))


def make_receipt(plan: Plan, job: Job, further: Iterable[str] = ()) -> dict[str, Any]:
    """`further` are outputs that the plan could not name, since their names depend on the results."""
    return {
        "stamp": job.stamp,
        "outputs": {name: Digests().sha256(plan.staging(job) / name) for name in (*job.outputs, *further)},
        "run": plan.run,
        "plan": plan.stamp,
        "code": job.code,
        "machine": machine(),
    }


def is_intact(results: Path, receipt: dict[str, Any], digests: Digests) -> bool:
    """Whether the outputs on a receipt are still the very files that were written."""
    return all(digests.sha256(results / name) == sha256 for name, sha256 in receipt["outputs"].items())


def is_current(plan: Plan, job: Job, digests: Digests) -> bool:
    receipt = read_receipt(plan, job)
    complete = receipt["stamp"] == job.stamp and list(receipt["outputs"])[: len(job.outputs)] == job.outputs
    return complete and is_intact(plan.results, receipt, digests)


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
