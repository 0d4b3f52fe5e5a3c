"""The job that corrects for multiple testing across a grid."""

import pandas as pd

from survcore.analyses.grid import summarise_grid, tests_of
from survcore.pipeline import layout
from survcore.pipeline.plan import Job, Plan
from survcore.pipeline.tables import write_tables
from survcore.results.tables import read_table


def run(plan: Plan, job: Job, threads: int) -> None:
    def read(name: str) -> pd.DataFrame:
        analysis = plan.study.analyses[name]
        return tests_of(
            read_table(plan.results / name / f"{layout.tests_table(analysis.kind)}.parquet"), analysis.cause
        )

    cells = plan.study.grids[job.wildcards["grid"]]
    tables = summarise_grid({name: cells[name] for name in plan.study.analyses if name in cells}, read)
    write_tables(plan, job, [(layout.grid_files(table), frame) for table, frame in tables.items()])
