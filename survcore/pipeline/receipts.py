"""What each finished job made, and from what. Receipts alone decide what reruns.

They lie in the results folder, so that neither file dates nor Snakemake's own records matter.
"""

from functools import cache
from pathlib import Path
from typing import Any

from survcore.pipeline.plan import Job, Plan, is_result
from survcore.results.digests import hash_of
from survcore.results.files import WORK, read_record, twin_of

Receipt = dict[str, Any]


def receipt_path(results: Path, job: str) -> Path:
    return results / WORK / "receipts" / f"{job}.json"


def read_receipt(plan: Plan, job: Job) -> Receipt:
    return {"stamp": None, "recipe": None, "outputs": {}} | read_record(receipt_path(plan.results, job.id))


def receipts_of_parts(results: Path, rule: str, analysis: str) -> dict[str, Receipt]:
    """The receipt of each part of this step that any earlier run finished, by the part's name."""
    pattern = receipt_path(results, f"{rule}.{analysis}.*")
    return {path.stem.rpartition(".")[2]: read_record(path) for path in sorted(pattern.parent.glob(pattern.name))}


class Receipts:
    """The receipts of a plan's jobs, each read once."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._read = cache(lambda name: read_receipt(plan, plan.jobs[name]))

    def of(self, job: Job) -> Receipt:
        return self._read(job.id)

    def checksum(self, name: str) -> str | None:
        """Of a file as its job wrote it."""
        return self.of(self.plan.writers[name])["outputs"].get(name)

    def counted(self, job: Job) -> list[str]:
        """The inputs whose contents enter its stamp. The cohort stands for what an analysis takes from the assays,
        and the codes and files in its recipe for what it takes from the records."""
        return [name for role, names in job.inputs.items() if role not in ("assays", "records") for name in names]

    def stamp(self, job: Job) -> str:
        """The hash of everything that the job's outputs depend on, once the jobs before it are done."""
        if job.rule == "manifest":  # which records bytes, and the same settings may give other bytes elsewhere
            earlier = (self.of(each) for each in self.plan.jobs.values() if each is not job)
            return hash_of([job.recipe, [(receipt["stamp"], receipt["outputs"]) for receipt in earlier]])
        # A result's Parquet file holds its own stamp, and its twin only the table.
        twins = {name: twin_of(name) for name in self.counted(job)}
        contents = [self.checksum(twin if twin in self.plan.writers else name) for name, twin in twins.items()]
        return hash_of([job.recipe, contents])

    def damaged(self, job: Job) -> list[str]:
        """The outputs that are no longer the very files that were written."""
        written = dict.fromkeys(job.outputs, "") | self.of(job)["outputs"]
        return [name for name in written if self.plan.digests.sha256(self.plan.results / name) != written[name]]

    def hold(self, job: Job) -> bool:
        """Whether the job is up to date: nothing that it depends on has changed, and its outputs are as written."""
        return self.of(job)["stamp"] == self.stamp(job) and not self.damaged(job)

    def results(self) -> dict[str, str]:
        """The SHA-256 of each result but the manifest, as it was written."""
        receipts = (self.of(job) for job in self.plan.jobs.values() if job.rule != "manifest")
        return {name: sha256 for receipt in receipts for name, sha256 in receipt["outputs"].items() if is_result(name)}

    def verdicts(self) -> dict[str, bool]:
        """The jobs that are out of date (True), and those that are if a job before them changes its files (False)."""
        due: dict[str, bool] = {}
        for job in self.plan.jobs.values():
            if job.id in self.plan.forced:
                due[job.id] = True
            elif any(earlier.id in due for earlier in self.plan.needs(job)):
                due[job.id] = self.of(job)["recipe"] != job.recipe or bool(self.damaged(job))
            elif not self.hold(job):
                due[job.id] = True
        return due
