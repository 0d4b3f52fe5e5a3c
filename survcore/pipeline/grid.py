"""The job that puts the analyses of a grid together."""

import pandas as pd

from survcore.analyses.grid import summarise_grid, tests_of
from survcore.analyses.risk.grid import summarise_risks
from survcore.pipeline import layout
from survcore.pipeline.plan import Job, Plan
from survcore.pipeline.tables import write_tables
from survcore.results.tables import read_table


def run(plan: Plan, job: Job, threads: int) -> None:
    def read(name: str, table: str) -> pd.DataFrame:
        return read_table(plan.results / name / f"{table}.parquet")

    analyses, labels = plan.study.analyses, plan.study.grids[job.wildcards["grid"]]
    cells = {name: labels[name] for name in analyses if name in labels}
    if (kind := analyses[next(iter(cells))].kind) == "risk":
        tables = {"overview": summarise_risks(cells, read)}
    else:
        tables = summarise_grid(
            cells, lambda name: tests_of(read(name, layout.grid_source(kind)), analyses[name].cause)
        )
    write_tables(plan, job, [(layout.grid_files(table), frame) for table, frame in tables.items()])
