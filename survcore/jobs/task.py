"""An analysis's `Task`, over the files of a results folder."""

from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd

from survcore.analyses.task import Task
from survcore.jobs.tables import open_stores
from survcore.pipeline import layout
from survcore.pipeline.plan import Plan
from survcore.results.pieces import Pieces, read_pieces
from survcore.results.tables import read_table


def stored_task(plan: Plan, name: str, files: Callable[[str], list[Path]], apart: Sequence[str] = layout.APART) -> Task:
    """`files` gives a table's, as `TABLE` or `cohort/TABLE`. `apart` are the samples' further columns that it sees."""

    def table(role: str) -> pd.DataFrame:
        return pd.concat(map(read_table, files(role)), ignore_index=True)

    def pieces(role: str, columns: Sequence[str] | None) -> Pieces:
        return read_pieces(files(role), columns)

    def cohort_table(own: str) -> pd.DataFrame:
        if own == "samples":
            return pd.concat([table(f"cohort/{each}") for each in (own, *apart)], axis=1)
        return table(f"cohort/{own}")

    return Task(plan.study, name, open_stores(plan, name), cohort_table, table, read_pieces=pieces)
