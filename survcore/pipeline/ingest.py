"""The job that stores an assay."""

from survcore.cohort.ingest import ingest
from survcore.pipeline.plan import Job, Plan
from survcore.study.load import parse_study


def run(plan: Plan, job: Job, threads: int) -> None:
    ingest(parse_study(plan.settings, plan.folder), job.wildcards["assay"], plan.results / job.outputs[0], job.stamp)
