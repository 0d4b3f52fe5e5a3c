"""The job that builds an analysis's cohort."""

from survcore.cohort.assays.fingerprints import fingerprints
from survcore.cohort.check import checked_cohort
from survcore.cohort.clinical.samples import SampleTable
from survcore.cohort.inputs import Inputs
from survcore.jobs.tables import open_records, open_stores, write_output
from survcore.pipeline import layout
from survcore.pipeline.plan import Job, Plan
from survcore.results.declaration import ResultTable
from survcore.results.digests import Digests, hash_of


def run(plan: Plan, job: Job, stamp: str, threads: int) -> None:
    stores = open_stores(plan, job.subject)
    inputs = Inputs(plan.study, job.subject, SampleTable(plan.study.samples), stores, open_records(plan, job))
    cohort = checked_cohort(inputs, stores)
    tables = cohort.tables() | {"assays": fingerprints(inputs, cohort.outcome.index)}
    for role in layout.APART:
        tables[role] = tables["samples"].filter(regex=f"^{role}:")
        tables["samples"] = tables["samples"].drop(columns=tables[role].columns)
    write_output(plan, job, stamp, ResultTable("samples"), layout.cohort_files, tables.pop("samples"))
    published = _with_samples(plan, job, stamp)
    for name, table in tables.items():
        declared = layout.COHORT_RESULTS.get(name, ResultTable(name))
        write_output(plan, job, published, declared, layout.cohort_files, table)


def _with_samples(plan: Plan, job: Job, stamp: str) -> str:
    """The stamp for tables that are shared. The job's own would confirm a guess at who was filtered out or withdrew."""
    samples = plan.staging(job) / layout.cohort_files("samples")[0].format(**job.wildcards)
    return hash_of([stamp, Digests().sha256(samples)])
