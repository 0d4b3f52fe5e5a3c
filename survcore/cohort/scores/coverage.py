"""How much of each score an analysis has."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from survcore.arrays import Positions
from survcore.cohort.assays.clean_assay import CleanAssay, in_blocks
from survcore.cohort.assays.store import ANNOTATION
from survcore.cohort.scores.stores import OwnScores
from survcore.text import STR

_TYPES = {"assay": STR, "score": STR, "listed": int, "matched": int, "used": int, "coverage": float, "n": int}
MOST_NAMED = 8


def coverage_table(assays: Mapping[str, CleanAssay], used: Mapping[str, list[Positions]]) -> pd.DataFrame:
    rows: list[tuple] = []
    for name, assay in assays.items():
        store = assay.store
        if not isinstance(store, OwnScores):
            continue
        own = np.unique(np.concatenate(used[name]))
        for block in in_blocks(own[assay.included[own]], len(assay.samples)):
            scored = store.scored(block, assay.samples)
            samples = (~np.isnan(store.read(block, assay.samples))).sum(axis=1)
            listed, matched = (store.features[ANNOTATION + column].iloc[block] for column in ("listed", "matched"))
            cells = zip(store.names[block], listed, matched, scored.used, scored.coverage, samples, strict=True)
            rows += [(name, *each) for each in cells]
    return pd.DataFrame(rows, columns=list(_TYPES)).astype(_TYPES)


def coverage_lines(table: pd.DataFrame) -> Iterator[str]:
    """For the summary of a check."""
    for assay, rows in table.groupby("assay", sort=False):
        if len(rows) > MOST_NAMED:
            usable = np.count_nonzero(rows["n"])
            median = rows["coverage"].median()
            yield f"{assay}: {usable:,} of {len(rows):,} have enough members; their median coverage is {median:.0%}"
            continue
        for row in rows.itertuples():
            yield f"{assay}:{row.score}: {row.used:,} of {row.listed:,} members, with {row.coverage:.0%} of its weight"
