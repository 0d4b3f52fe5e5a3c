"""The job that runs one step of an analysis, or one part of it."""

import pkgutil
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import pandas as pd

from survcore.analyses import KINDS
from survcore.analyses.task import Task
from survcore.jobs.compilation import announce_compilation
from survcore.jobs.tables import open_records, open_stores, write_output
from survcore.pipeline import layout
from survcore.pipeline.plan import Job, Plan
from survcore.results.pieces import Pieces, read_pieces
from survcore.results.tables import read_table


def run(plan: Plan, job: Job, stamp: str, threads: int) -> None:
    name = job.subject
    step = next(step for step in KINDS[plan.study.analyses[name].kind].steps if step.rule == job.rule)
    cohort = {PurePosixPath(file).stem: plan.results / file for file in job.inputs["cohort"]}
    borrowed = dict(zip(step.borrows(plan.study.analyses[name]), job.inputs.get("other analyses", ()), strict=True))

    def files(role: str) -> list[Path]:
        """Only what the step says it reads, since no other change would rerun it."""
        return [plan.results / file for file in ([borrowed[role]] if role in borrowed else job.inputs[role])]

    def table(role: str) -> pd.DataFrame:
        return pd.concat(map(read_table, files(role)), ignore_index=True)

    def pieces(role: str, columns: Sequence[str] | None) -> Pieces:
        return read_pieces(files(role), columns)

    def cohort_table(own: str) -> pd.DataFrame:
        if own == "samples":
            return pd.concat([read_table(cohort[each]) for each in (own, *layout.APART) if each in cohort], axis=1)
        return read_table(cohort[own]) if own in cohort else table(f"cohort/{own}")

    task: Task = Task(plan.study, name, open_stores(plan, name), cohort_table, table, job.part, threads, pieces)
    task.records = open_records(plan, job)
    function = pkgutil.resolve_name(step.function)
    with announce_compilation():
        tables = function(task)
    place = layout.part_files if step.parts else layout.result_files
    for each in step.writes:
        content = tables[each.name] if step.parts else task.with_symbols(tables[each.name])
        write_output(plan, job, stamp, each, place, content)
