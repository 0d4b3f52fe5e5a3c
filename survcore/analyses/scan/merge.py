"""Joins the shards, corrects for multiple testing, and accounts for every feature."""

import numpy as np
import pandas as pd

from survcore.analyses.replication import rank_file
from survcore.analyses.task import Task
from survcore.cohort.flow import feature_flow
from survcore.estimators.multiplicity import FALSE_DISCOVERY_RATE, adjust_p, inflation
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


def run(task: Task[Scan]) -> dict[str, pd.DataFrame | str]:
    fits = task.models_and_causes
    associations = adjust_p(_in_order(task.table("fits"), fits))
    count = len(associations) // len(fits)
    tables = merged_tables(task, associations.drop(columns="reason"), _left_out(associations, count), count)
    return tables | {"ranked.rnk": rank_file(associations, task.analysis.models[0], task.cause)}


def merged_tables(
    task: Task, associations: pd.DataFrame, left_out: pd.DataFrame, count: int
) -> dict[str, pd.DataFrame]:
    return {
        "associations": associations,
        "summary": _summary(associations),
        "exclusions": pd.concat([task.cohort.exclusions, left_out], ignore_index=True),
        "flow": pd.concat([task.cohort.flow, feature_flow(left_out["reason"], count)], ignore_index=True),
    }


def _in_order(shards: pd.DataFrame, fits: list[tuple[str, str]]) -> pd.DataFrame:
    rows = shards.groupby(["model", "cause"]).indices
    return shards.take(np.concatenate([rows[fit] for fit in fits])).reset_index(drop=True)


def _left_out(associations: pd.DataFrame, count: int) -> pd.DataFrame:
    """The features that no model tested, each with the reason that holds for the cause of interest."""
    tested = associations["p"].notna().to_numpy().reshape(-1, count).any(axis=0)
    rows = associations[:count][~tested]
    reasons = rows["reason"].fillna(rows["status"].replace(REASONS))
    return pd.DataFrame({"kind": "feature", "id": rows["feature"], "reason": reasons}, dtype=STR)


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
        for (model, cause), rows in associations[["model", "cause", "status", "p", "q"]].groupby(
            ["model", "cause"], sort=False
        )
    )
