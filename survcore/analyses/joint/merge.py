"""Joins the shards, corrects for multiple testing, and accounts for every marker."""

import pandas as pd

from survcore.analyses.scan.merge import p_values, summary_row
from survcore.analyses.task import Task
from survcore.cohort.flow import flow_table
from survcore.estimators.multiplicity import Family, adjust_p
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
    flow = flow_table("feature", reasons.value_counts(sort=False).to_dict(), associations["feature"].nunique())
    summary = []
    for (model, cause), own in associations.groupby(["model", "cause"], sort=False):
        p, firth = p_values([own])
        summary.append(summary_row((str(model), str(cause)), Family(p), len(p), firth))
    return {
        "associations": associations,
        "summary": pd.DataFrame(summary),
        "exclusions": pd.concat([task.cohort.exclusions, left_out], ignore_index=True),
        "flow": pd.concat([task.cohort.flow, flow], ignore_index=True),
    }
