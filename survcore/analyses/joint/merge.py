"""Joins the shards, corrects for multiple testing, and accounts for every marker."""

import pandas as pd

from survcore.analyses.scan.merge import merged_tables
from survcore.analyses.task import Task
from survcore.estimators.multiplicity import adjust_p
from survcore.study.joint import Joint
from survcore.text import STR


def run(task: Task[Joint]) -> dict[str, pd.DataFrame]:
    order = {cause: place for place, cause in enumerate(task.endpoint.cause_names)} | {task.cause: -1}
    rows = task.table("fits").sort_values("cause", key=lambda causes: causes.map(order), kind="stable")
    associations = adjust_p(rows.reset_index(drop=True))
    untested = associations[associations.groupby("feature")["p"].transform("count") == 0].drop_duplicates("feature")
    # The flow counts markers by status; each one's own reason is in its note.
    reasons = "No joint model: " + untested["status"].str.replace("_", " ")
    left_out = pd.DataFrame({"kind": "feature", "id": untested["feature"], "reason": reasons}, dtype=STR)
    return merged_tables(task, associations, left_out, associations["feature"].nunique())
