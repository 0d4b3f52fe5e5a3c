"""The job that reads the coded records, once for all endpoints."""

from survcore.cohort.clinical.samples import SampleTable
from survcore.cohort.endpoints.for_each import listed_searches
from survcore.cohort.records.first_records import find_records
from survcore.cohort.records.store import write_records
from survcore.pipeline.plan import Job, Plan


def run(plan: Plan, job: Job, stamp: str, threads: int) -> None:
    study = plan.study
    endpoints = sorted({analysis.endpoint for analysis in study.analyses.values()})
    listed = {search for endpoint in endpoints for search in listed_searches(study, endpoint)}
    found = find_records(study.records, SampleTable(study.samples), sorted({*study.searches(), *listed}))
    write_records(found, plan.staging(job) / job.outputs[0])
