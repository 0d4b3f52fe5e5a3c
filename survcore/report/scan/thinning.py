"""The few of a scan's rows that its plots can tell apart, found without holding the table."""

from typing import Any

import numpy as np
import pandas as pd

from survcore.report.drawing import distinguishable
from survcore.report.section import Results, of_fit
from survcore.results.pieces import joined

PLOTTED = ("model", "cause", "feature", "symbol", "chromosome", "position", "beta", "neg_log10_p", "q")
MOST_HELD = 100_000
GRID = 110
STRONGEST = 100


def plotted_rows(results: Results, fit: Any) -> tuple[pd.DataFrame, int]:
    """Of one model and cause: the tested rows, thinned if they are many, and how many of all lack a position."""
    held: list[pd.DataFrame] = []
    unplaced = 0
    for piece in results.pieces("associations", PLOTTED):
        rows = of_fit(piece, fit)
        rows = rows[np.isfinite(rows["neg_log10_p"])]
        unplaced += int(rows.reindex(columns=["chromosome", "position"]).isna().any(axis=1).sum())
        held.append(rows)
        if sum(map(len, held)) > MOST_HELD:
            held = [_thinned(joined(held))]
    return joined(held), unplaced


def _thinned(rows: pd.DataFrame) -> pd.DataFrame:
    """The strongest row in each cell of the volcano's grid and of each chromosome's, and the rows at their ends."""
    rows = rows.sort_values("neg_log10_p", ascending=False, kind="stable", ignore_index=True)
    axes = [rows["beta"][np.isfinite(rows["beta"])]]
    if "chromosome" in rows and "position" in rows:
        axes += [own.dropna().astype(float) for _, own in rows.groupby("chromosome")["position"]]
    kept = [np.arange(STRONGEST)]
    for x in filter(len, axes):
        apart = distinguishable(x, rows["neg_log10_p"][x.index], GRID)
        kept += [x.index[apart].to_numpy(), np.array([x.idxmin(), x.idxmax()])]
    return rows.iloc[np.unique(np.concatenate(kept))]
