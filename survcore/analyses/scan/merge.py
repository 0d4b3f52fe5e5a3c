"""Joins the shards, corrects for multiple testing, and accounts for every feature."""

import pandas as pd

from survcore.analyses.scan.order import models_and_causes
from survcore.analyses.task import Task
from survcore.cohort.flow import feature_flow
from survcore.estimators.multiplicity import adjust_p, inflation

FALSE_DISCOVERY_RATE = 0.05
REASONS = {
    "constant": "has one value in all samples",
    "collinear": "is a combination of the covariates",
    "too_missing": "is missing in too many samples",
    "too_few_events": "has fewer than min_events events",
    "not_converged": "has a fit that did not converge",
}


def run(task: Task) -> dict[str, pd.DataFrame]:
    shards = task.table("fits").groupby(["model", "cause"])
    fits = [shards.get_group(key).reset_index(drop=True) for key in models_and_causes(task)]
    associations = adjust_p(pd.concat(fits, ignore_index=True))
    left_out = _left_out(fits)
    return {
        "associations": associations.drop(columns="reason"),
        "summary": _summary(associations),
        "exclusions": pd.concat([task.cohort.exclusions, left_out], ignore_index=True),
        "flow": pd.concat([task.cohort.flow, feature_flow(left_out["reason"], len(fits[0]))], ignore_index=True),
    }


def _left_out(fits: list[pd.DataFrame]) -> pd.DataFrame:
    """The features that no model tested, each with the reason that holds for the cause of interest."""
    tested = pd.concat([fit["p"].notna() for fit in fits], axis=1).any(axis=1)
    rows = fits[0][~tested]
    reasons = rows["reason"].fillna(rows["status"].replace(REASONS))
    return pd.DataFrame({"kind": "feature", "id": rows["feature"], "reason": reasons}, dtype="str")


def _summary(associations: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "model": model,
            "cause": cause,
            "features": len(rows),
            "tested": rows["p"].count(),
            "significant": (rows["q"] < FALSE_DISCOVERY_RATE).sum(),
            "firth": (rows["status"] == "firth").sum(),
            "inflation": inflation(rows["p"]),
        }
        for (model, cause), rows in associations.groupby(["model", "cause"], sort=False)
    )
