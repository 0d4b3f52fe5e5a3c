"""Fits one shard of the markers, and keeps each maximum for the steps that examine it."""

import json
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import pandas as pd

from survcore.analyses.imputation.tasks import beside, complete_cases, completed, rescaled
from survcore.analyses.scan.ranking import top_features
from survcore.analyses.task import Task
from survcore.cohort import VISIT_ID, VISIT_TIME
from survcore.cohort.assays.features import CleanedBlock
from survcore.cohort.joint import covariates_by_key
from survcore.errors import InputError
from survcore.estimators.imputation.pooling import pool
from survcore.estimators.imputation.tables import TableStack
from survcore.estimators.joint.data import Trajectory
from survcore.estimators.joint.fit import JointFit, joint_model
from survcore.estimators.joint.pooled import PooledJointFit
from survcore.estimators.joint.scan import scan_joint
from survcore.study.joint import Joint

EXAMINED = 3
Maxima = dict[int, dict[Hashable, Any]]  # by imputation and marker


def run(task: Task[Joint]) -> dict[str, pd.DataFrame]:
    blocks = task.feature_source.blocks(*task.shard)
    maxima: Maxima = defaultdict(dict)
    fits = pd.concat([_rows(task, block, maxima) for block in blocks], ignore_index=True)
    found = [(number, marker, json.dumps(own[marker])) for number, own in maxima.items() for marker in own]
    return {"fits": fits, "maxima": pd.DataFrame(found, columns=["imputation", "feature", "maximum"])}


def _rows(task: Task[Joint], block: CleanedBlock, maxima: Maxima) -> pd.DataFrame:
    notes = block.table.set_index("feature")["note"]
    if task.cohort.is_pooled:
        rows = pd.concat([_pooled(task, marker, block.per, maxima) for marker in notes.index], ignore_index=True)
    else:
        rows = _scanned(task, notes.index.tolist(), block.per, maxima[0])
    joined = (rows["note"].fillna("") + " " + notes.fillna("").reindex(rows["feature"]).to_numpy()).str.strip()
    return rows.assign(note=joined.mask(joined == ""))


def _scanned(task: Task[Joint], markers: list[str], per: str, maxima: dict | None = None) -> pd.DataFrame:
    options: dict[str, Any] = {"features": markers, "per": per, "ties": task.analysis.ties, "maxima": maxima}
    return scan_joint(task.cohort.outcome, task.cohort.visits, **options, **_settings(task))


def _pooled(task: Task[Joint], marker: str, per: str, maxima: Maxima) -> pd.DataFrame:
    keys = ["cause", "link"]
    imputed = enumerate(_completed(task, marker))
    stack = TableStack([_scanned(each, [marker], per, maxima[number]) for number, each in imputed], keys)
    for prefix in ("", "cox_"):
        stack.ratios(prefix)
        stack.signed_test(f"{prefix}p", f"{prefix}beta")
    stack.worst_status()
    stack.average("loglik")
    errors = pool(stack["beta"], stack["se"])
    rows = stack.table.assign(ph_p=stack.unsigned_test("ph_p", 1), fmi=errors.fmi, mc_error=errors.mc_error)
    complete = None
    with suppress(InputError):
        complete = _scanned(complete_cases(task), [marker], per)
        complete = rescaled(complete, rows["scale"].iloc[0] / complete["scale"])
    return beside(rows, complete, keys)


def _completed(task: Task[Joint], marker: str) -> list[Task[Joint]]:
    """The imputations know each subject's course of the marker."""
    visits = task.cohort.visits
    assert visits is not None
    course = visits.sort_values(VISIT_TIME).groupby(VISIT_ID)[marker].agg(["first", "mean", "last"])
    return completed(task, course.reindex(task.cohort.outcome.index).fillna(course.mean()).fillna(0))


def _settings(task: Task[Joint]) -> dict[str, Any]:
    cohort = task.cohort
    joint = task.analysis
    adjust, levels, rates = covariates_by_key(joint, cohort).values()
    return {
        "id": VISIT_ID,
        "time": VISIT_TIME,
        "adjust": adjust,
        "trajectory": Trajectory(joint.trajectory.time, joint.trajectory.random, levels, rates),
        **{key: getattr(joint, key) for key in ("link", "baseline", "knots", "min_events", "from_first_value")},
        **{key: getattr(cohort, key) for key in ("strata", "weights", "cluster")},
    }


def leading_markers(task: Task[Joint]) -> list[str]:
    return top_features(task.table("associations"), task.cause, EXAMINED)


def refit(task: Task[Joint], marker: str) -> JointFit:
    cohort = task.cohort
    rows = task.table("maxima")
    known = {row.imputation: {marker: json.loads(row.maximum)} for row in rows[rows["feature"] == marker].itertuples()}
    fits = [
        joint_model(cohort.outcome, cohort.visits, marker, maxima=known.get(number), **_settings(each))
        for number, each in enumerate(_completed(task, marker))
    ]
    return PooledJointFit(fits) if len(fits) > 1 else fits[0]


def stacked(tables: Iterable[pd.DataFrame], first: Sequence[str]) -> pd.DataFrame:
    """The tables in one, which starts with these columns even if it is empty."""
    table = pd.concat([*tables] or [pd.DataFrame()], ignore_index=True)
    return table.reindex(columns=list(dict.fromkeys([*first, *table])))
