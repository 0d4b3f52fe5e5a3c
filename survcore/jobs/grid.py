"""The job that puts the analyses of a grid together."""

import pkgutil
from functools import partial

import pandas as pd

from survcore.analyses import grid_of
from survcore.analyses.grid_cells import GridCells
from survcore.jobs.tables import write_output
from survcore.pipeline import layout
from survcore.pipeline.plan import Job, Plan
from survcore.results.pieces import Pieces, read_pieces
from survcore.results.tables import read_table


def run(plan: Plan, job: Job, stamp: str, threads: int) -> None:
    def read(analysis: str, table: str) -> pd.DataFrame:
        return read_table(plan.results / layout.result_files(table, analysis)[0])

    def pieces(analysis: str, table: str) -> Pieces:
        return read_pieces([plan.results / layout.result_files(table, analysis)[0]])

    study = plan.study
    labels = {name: study.grids[job.subject][name] for name in study.analyses if name in study.grids[job.subject]}
    step = grid_of(plan.settings, job.subject).step
    tables = pkgutil.resolve_name(step.function)(GridCells(study, labels, step.reads, read, pieces))
    for table in step.writes:
        write_output(plan, job, stamp, table, partial(layout.result_files, folder=job.subject), tables[table.name])
