"""The job that stores an assay, or the definition of a derived one."""

from survcore.cohort.assays.ingest import ingest
from survcore.cohort.scores.definition import Definition
from survcore.jobs.tables import open_measured
from survcore.pipeline.plan import Job, Plan


def run(plan: Plan, job: Job, stamp: str, threads: int) -> None:
    path = plan.staging(job) / job.outputs[0]
    derived = plan.study.derived_assays.get(job.subject)
    if derived:
        Definition.of(plan.study, job.subject, open_measured(plan, derived.origin)).write(path, stamp)
    else:
        ingest(plan.study, job.subject, path, stamp, plan.digests)
