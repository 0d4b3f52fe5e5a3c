"""A job's way to the stored assays and to its own outputs."""

from collections.abc import Iterable

import pandas as pd

from survcore.cohort.store import Store
from survcore.pipeline import layout
from survcore.pipeline.plan import Job, Plan, is_result
from survcore.results.tables import write_table
from survcore.study.schema import Study


def open_stores(plan: Plan, study: Study, analysis: str) -> dict[str, Store]:
    return {assay: Store(plan.results / layout.STORE.format(assay=assay)) for assay in study.assays_of(analysis)}


def write_tables(plan: Plan, job: Job, tables: Iterable[tuple[list[str], pd.DataFrame]]) -> None:
    for patterns, frame in tables:
        name = patterns[0].format(**job.wildcards)
        write_table(frame, plan.results / name, job.stamp, twin=is_result(name))
