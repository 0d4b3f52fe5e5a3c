"""A job's way to the stored assays and to its own outputs."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

import pandas as pd

from survcore.cohort.store import Store
from survcore.pipeline import layout
from survcore.pipeline.plan import Job, Plan, is_result
from survcore.results.files import write_text
from survcore.results.tables import write_table
from survcore.study.schema import Study


def open_stores(plan: Plan, study: Study, analysis: str) -> dict[str, Store]:
    return {
        assay: _store(path := plan.results / layout.STORE.format(assay=assay), path.stat().st_ctime_ns)
        for assay in study.assays_of(analysis)
    }


@lru_cache(maxsize=4)
def _store(path: Path, changed: int) -> Store:
    """Shared by the jobs of a batch, since listing a store's features can take as long as fitting a shard."""
    return Store(path)


def write_tables(plan: Plan, job: Job, tables: Iterable[tuple[list[str], pd.DataFrame | str]]) -> None:
    for patterns, frame in tables:
        name = patterns[0].format(**job.wildcards)
        if isinstance(frame, str):
            write_text(frame, plan.staging(job) / name)
        else:
            write_table(frame, plan.staging(job) / name, job.stamp, twin=is_result(name))
