"""Fits one shard of the markers, or refits those that the later steps examine."""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from survcore.analyses.scan.ranking import top_features
from survcore.analyses.task import Task
from survcore.cohort import VISIT_ID, VISIT_TIME
from survcore.cohort.features import Block
from survcore.cohort.joint import covariates_by_key
from survcore.estimators.joint.data import Trajectory
from survcore.estimators.joint.fit import JointFit, joint_model
from survcore.estimators.joint.scan import scan_joint
from survcore.study.joint import Joint

EXAMINED = 3


def run(task: Task[Joint]) -> dict[str, pd.DataFrame]:
    blocks = task.feature_source.blocks(*task.shard)
    return {"fits": pd.concat([_rows(task, block) for block in blocks], ignore_index=True)}


def _rows(task: Task[Joint], block: Block) -> pd.DataFrame:
    notes = block.table.set_index("feature")["note"]
    options = {"features": notes.index.tolist(), "per": block.per, "ties": task.analysis.ties}
    rows = scan_joint(task.cohort.outcome, task.cohort.visits, **options, **_settings(task))
    joined = (rows["note"].fillna("") + " " + notes.fillna("").reindex(rows["feature"]).to_numpy()).str.strip()
    return rows.assign(note=joined.mask(joined == ""))


def _settings(task: Task[Joint]) -> dict[str, Any]:
    cohort, joint = task.cohort, task.analysis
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
    return joint_model(task.cohort.outcome, task.cohort.visits, marker, **_settings(task))


def stacked(tables: Iterable[pd.DataFrame], first: Sequence[str]) -> pd.DataFrame:
    """The tables in one, which starts with these columns even if it is empty."""
    table = pd.concat([*tables] or [pd.DataFrame()], ignore_index=True)
    return table.reindex(columns=list(dict.fromkeys([*first, *table])))
