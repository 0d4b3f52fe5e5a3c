"""Joins the shards, corrects for multiple testing, and accounts for every feature.

The shards are read a piece at a time, and only a model's p-values are held all at once.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from survcore.analyses.replication import RANKING_COLUMNS, ranked_lines
from survcore.analyses.task import Task
from survcore.cohort.flow import flow_table
from survcore.estimators.multiplicity import Family
from survcore.results.pieces import Content, Pieces
from survcore.significance import FALSE_DISCOVERY_RATE
from survcore.study.analyses import Scan
from survcore.text import STR

REASONS = {
    "constant": "One value in all samples",
    "collinear": "A combination of the covariates",
    "too_missing": "Missing in too many samples",
    "too_few_events": "Fewer events than min_events",
    "filtered": "Fewer carriers than min_carriers",
    "not_converged": "No fit converged",
}
ModelAndCause = tuple[str, str]


def run(task: Task[Scan]) -> dict[str, Content]:
    fits = task.models_and_causes
    families = {}
    summary = []
    tested: Any = False  # for each feature, whether any model tested it
    for fit in fits:
        p, firth = p_values(rows_of(task, fit, ["p", "status"]))
        tested = tested | ~np.isnan(p)
        families[fit] = Family(p)
        summary.append(summary_row(fit, families[fit], len(p), firth))
    reasons: Counter[str] = Counter()
    for left_out in _left_out(task, fits[0], tested):
        reasons.update(left_out["reason"].value_counts(sort=False).to_dict())
    ranked = (task.analysis.models[0], task.cause)
    return {
        "associations": (
            corrected(rows.drop(columns="reason"), families[fit]) for fit in fits for rows in rows_of(task, fit)
        ),
        "summary": pd.DataFrame(summary),
        "exclusions": chain([task.cohort.exclusions], _left_out(task, fits[0], tested)),
        "flow": pd.concat([task.cohort.flow, flow_table("feature", reasons, len(tested))], ignore_index=True),
        "ranked.rnk": ranked_lines(rows_of(task, ranked, RANKING_COLUMNS)),
    }


def rows_of(task: Task, fit: ModelAndCause, columns: Sequence[str] | None = None, table: str = "fits") -> Pieces:
    """The rows of one model and cause, in the order of the features."""
    model, cause = fit
    for piece in task.pieces(table, columns and ["model", "cause", *columns]):
        yield piece[(piece["model"] == model) & (piece["cause"] == cause)]


def p_values(pieces: Iterable[pd.DataFrame]) -> tuple[np.ndarray, int]:
    """The p of every row, and how many of the fits are Firth's."""
    p = []
    firth = 0
    for rows in pieces:
        p.append(rows["p"].to_numpy(float, copy=True))
        firth += int((rows["status"] == "firth").sum())
    return np.concatenate(p), firth


def corrected(rows: pd.DataFrame, family: Family) -> pd.DataFrame:
    p = rows["p"].to_numpy(float)
    return rows.assign(q=family.q(p), p_bonferroni=family.bonferroni(p))


def summary_row(fit: ModelAndCause, family: Family, features: int, firth: int) -> dict[str, Any]:
    return {
        "model": fit[0],
        "cause": fit[1],
        "features": features,
        "tested": family.count,
        "significant": family.discoveries(FALSE_DISCOVERY_RATE),
        "firth": firth,
        "inflation": family.inflation,
    }


def _left_out(task: Task[Scan], first: ModelAndCause, tested: np.ndarray) -> Pieces:
    """The features that no model tested, each with the reason that holds for the cause of interest."""
    start = 0
    for piece in rows_of(task, first, ["feature", "status", "reason"]):
        rows = piece[~tested[start : start + len(piece)]]
        start += len(piece)
        reasons = rows["reason"].fillna(rows["status"].replace(REASONS))
        yield pd.DataFrame({"kind": "feature", "id": rows["feature"], "reason": reasons}, dtype=STR)
