"""The job that stores an assay."""

from survcore.cohort.ingest import ingest
from survcore.pipeline.plan import Job, Plan


def run(plan: Plan, job: Job, stamp: str, threads: int) -> None:
    ingest(plan.study, job.subject, plan.staging(job) / job.outputs[0], stamp, plan.digests)
