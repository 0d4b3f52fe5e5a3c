"""A job's way to the stored assays and to its own outputs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import pandas as pd

from survcore.cohort.assays.store import Store
from survcore.cohort.genotypes.store import open_store
from survcore.cohort.records.first_records import Found
from survcore.cohort.records.store import RecordStore
from survcore.cohort.scores.definition import Definition
from survcore.cohort.scores.stores import OwnScores
from survcore.pipeline import layout
from survcore.pipeline.plan import Job, Plan, is_result
from survcore.results.declaration import ResultTable
from survcore.results.digests import Digests
from survcore.results.files import atomic
from survcore.results.pieces import Content, write_pieces
from survcore.results.tables import write_table
from survcore.study.assays import Assay


def open_stores(plan: Plan, analysis: str) -> dict[str, Store]:
    stores: dict[str, Store] = {}
    for name in plan.study.assays_of(analysis):
        derived = plan.study.derived_assays.get(name)
        if derived:
            definition = Definition.read(plan.results / layout.STORE.format(assay=name))
            stores[name] = OwnScores(plan.study, name, definition, open_measured(plan, derived.origin))
        else:
            stores[name] = open_measured(plan, name)
    return stores


def open_measured(plan: Plan, assay: str) -> Store:
    path = plan.results / layout.STORE.format(assay=assay)
    return _store(_StoredTables(path, path.stat().st_ctime_ns, plan.study.measured_assays[assay], plan.digests))


@dataclass(frozen=True)
class _StoredTables:
    path: Path
    changed: int
    assay: Assay = field(compare=False)  # other files of genotypes would have changed the store
    digests: Digests = field(compare=False)


@lru_cache(maxsize=4)
def _store(stored: _StoredTables) -> Store:
    """Shared by a process's jobs, since listing a store's features can take as long as fitting a shard."""
    return open_store(stored.path, stored.assay, digests=stored.digests)


def open_records(plan: Plan, job: Job) -> Found:
    """What was found in the records, if the job reads them."""
    return RecordStore(plan.results / layout.RECORDS) if "records" in job.inputs else {}


def write_output(
    plan: Plan, job: Job, stamp: str, table: ResultTable, place: Callable[[str], list[str]], content: Content
) -> None:
    """Only a result gets the stamp, so that an intermediate file changes only when its table does."""

    def checked(piece: Any) -> Any:
        table.check(piece)
        return piece

    name = place(table.name)[0].format(**job.wildcards)
    path = plan.staging(job) / name
    stamp = stamp if is_result(name) else ""
    if isinstance(content, pd.DataFrame):
        write_table(checked(content), path, stamp, twin=is_result(name))
    elif table.is_text:
        with atomic(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
            file.writelines(map(checked, [content] if isinstance(content, str) else content))
    else:
        write_pieces(map(checked, content), path, stamp, twin=is_result(name))
