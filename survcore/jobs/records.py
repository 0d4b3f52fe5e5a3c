"""The job that reads the coded records, once for all endpoints."""

from survcore.cohort.endpoint_list import listed_searches
from survcore.cohort.record_store import write_records
from survcore.cohort.records import find_records
from survcore.cohort.samples import SampleTable
from survcore.pipeline.plan import Job, Plan


def run(plan: Plan, job: Job, stamp: str, threads: int) -> None:
    study = plan.study
    endpoints = sorted({analysis.endpoint for analysis in study.analyses.values()})
    listed = {search for endpoint in endpoints for search in listed_searches(study, endpoint)}
    found = find_records(study.records, SampleTable(study.samples), sorted({*study.searches(), *listed}))
    write_records(found, plan.staging(job) / job.outputs[0])
