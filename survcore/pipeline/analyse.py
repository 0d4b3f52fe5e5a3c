"""The job that runs one step of an analysis, or one shard of it."""

import pkgutil

import pandas as pd

from survcore.analyses import KINDS
from survcore.analyses.task import Task
from survcore.pipeline import layout
from survcore.pipeline.compilation import announce_compilation
from survcore.pipeline.plan import Job, Plan
from survcore.pipeline.tables import open_stores, write_tables
from survcore.results.tables import read_table


def run(plan: Plan, job: Job, threads: int) -> None:
    study, name = plan.study, job.wildcards["analysis"]
    kind = study.analyses[name].kind
    steps = {layout.rule_name(kind, step): step for step in KINDS[kind]}
    files: dict[str, list[str]] = {}
    for earlier in plan.upstream(job):
        if step := steps.get(earlier.rule):
            for table in step.tables:
                files.setdefault(table, []).append(layout.step_files(step, table)[0].format(**earlier.wildcards))

    def joined(table: str) -> pd.DataFrame:
        return pd.concat([read_table(plan.results / file) for file in files[table]], ignore_index=True)

    def cohort_table(table: str) -> pd.DataFrame:
        return read_table(plan.results / layout.cohort_files(table)[0].format(analysis=name))

    number, count = job.shard
    task = Task(study, name, open_stores(plan, study, name), cohort_table, joined, number - 1, count, threads)
    step = steps[job.rule]
    function = pkgutil.resolve_name(step.function)
    with announce_compilation():
        tables = function(task)
    write_tables(plan, job, [(layout.step_files(step, table), tables[table]) for table in step.tables])
