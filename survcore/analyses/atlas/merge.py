"""Joins the chunks in the order of the list, and corrects for multiple testing within and across endpoints."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain

import numpy as np
import pandas as pd

from survcore.analyses.atlas import tables
from survcore.analyses.scan.merge import REASONS, corrected, summary_row
from survcore.analyses.task import Task
from survcore.cohort.endpoints.for_each import read_listed
from survcore.cohort.flow import flow_table
from survcore.estimators.multiplicity import Family
from survcore.results.pieces import Content, Pieces, regrouped
from survcore.study.atlas import Atlas
from survcore.text import STR

FIT = ["endpoint", "model", "cause"]


def run(task: Task[Atlas]) -> dict[str, Content]:
    names = [listed.name for listed in read_listed(task.study, task.analysis.endpoint)]
    p: dict[tuple, list[np.ndarray]] = defaultdict(list)
    firth: Counter[tuple] = Counter()
    for piece in task.pieces("fits", [*FIT, "status", "p"]):
        for fit, rows in piece.groupby(FIT, sort=False):
            p[fit].append(rows["p"].to_numpy(float, copy=True))
            firth[fit] += int((rows["status"] == "firth").sum())
    fits = [(name, *own) for name in names for own in task.models_and_causes]
    fits = [fit for fit in fits if fit in p]
    across = {}
    for model in task.analysis.models:
        counted = [fit for fit in fits if fit[1:] == (model, task.cause)]
        across[model] = Family(np.concatenate([[], *(part for fit in counted for part in p[fit])]))
    within = {}
    summary = []
    for fit in fits:
        own = np.concatenate(p.pop(fit))
        within[fit] = Family(own)
        summary.append({"endpoint": fit[0], **summary_row(fit[1:], within[fit], len(own), firth[fit])})

    def associations() -> Pieces:
        yield pd.DataFrame(columns=tables.ASSOCIATIONS.columns.split())
        for fit, rows in regrouped(task.pieces("fits"), FIT, fits):
            _, model, cause = fit
            yield _across(corrected(rows, within[fit]), across[model], counts=cause == task.cause)

    left_out, count = _left_out(task)
    return {
        "associations": associations(),
        "summary": pd.DataFrame(summary, columns=tables.SUMMARY.columns.split()),
        **{table.name: _in_order(task, part, names, table.columns.split()) for part, table in tables.ACCOUNTS.items()},
        "exclusions": pd.concat([task.cohort.exclusions, left_out], ignore_index=True),
        "flow": pd.concat([task.cohort.flow, flow_table("feature", Counter(left_out["reason"]), count)]),
    }


def _across(rows: pd.DataFrame, family: Family, *, counts: bool) -> pd.DataFrame:
    """With the corrections across endpoints, which are missing for a cause that does not count in them."""
    p = rows["p"].to_numpy(float) if counts else np.full(len(rows), np.nan)
    columns = ["endpoint", *rows.columns.drop(["endpoint", "reason"])]
    at = columns.index("p_bonferroni") + 1
    rows = rows.assign(q_grid=family.q(p), p_bonferroni_grid=family.bonferroni(p))
    return rows[[*columns[:at], "q_grid", "p_bonferroni_grid", *columns[at:]]]


def _in_order(task: Task[Atlas], part: str, names: Sequence[str], columns: list[str]) -> Pieces:
    groups = regrouped(task.pieces(part), ["endpoint"], [(name,) for name in names])
    return chain([pd.DataFrame(columns=columns)], (rows for _, rows in groups))


def _left_out(task: Task[Atlas]) -> tuple[pd.DataFrame, int]:
    """The features that no model tested for any endpoint, each with one of its reasons, and the number of features."""
    features = task.feature_source.names[task.feature_source.rows]
    tested = np.zeros(len(features), bool)
    reasons = pd.Series("No endpoint was fitted", features, STR)
    for piece in filter(len, task.pieces("fits", ["feature", "status", "reason", "p"])):
        places = features.get_indexer(piece["feature"])
        tested[places[piece["p"].notna()]] = True
        own = piece[~tested[places]].drop_duplicates("feature")
        reasons[own["feature"]] = own["reason"].fillna(own["status"].replace(REASONS)).to_numpy()
    table = pd.DataFrame({"kind": "feature", "id": features[~tested], "reason": reasons[~tested].array}, dtype=STR)
    return table, len(features)
