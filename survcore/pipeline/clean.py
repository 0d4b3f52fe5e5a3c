"""The job that builds an analysis's cohort."""

from survcore.cohort.build import build_cohort
from survcore.pipeline import layout
from survcore.pipeline.plan import Job, Plan
from survcore.pipeline.tables import open_stores, write_tables


def run(plan: Plan, job: Job, threads: int) -> None:
    study, name = plan.study, job.wildcards["analysis"]
    tables = build_cohort(study, name, open_stores(plan, study, name)).tables()
    write_tables(plan, job, [(layout.cohort_files(table), frame) for table, frame in tables.items()])
