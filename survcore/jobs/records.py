"""The job that reads the coded records, once for all endpoints."""

from survcore.cohort.record_store import write_records
from survcore.cohort.records import find_records
from survcore.cohort.samples import SampleTable
from survcore.pipeline.plan import Job, Plan


def run(plan: Plan, job: Job, stamp: str, threads: int) -> None:
    study = plan.study
    found = find_records(study.records, SampleTable(study.samples), study.searches())
    write_records(found, plan.staging(job) / job.outputs[0])
