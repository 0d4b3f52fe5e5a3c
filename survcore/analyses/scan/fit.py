"""Fits one shard of the features, under every model and cause."""

import logging
import time
from typing import Any

import pandas as pd

from survcore.analyses.task import Task
from survcore.cohort import VISIT_ID, VISIT_TIME
from survcore.cohort.features import Block
from survcore.estimators.markers import scan_markers
from survcore.estimators.scan import scan

# What cleaning says of each feature; the block's other columns are the assay's annotations.
CLEANING_COLUMNS = ("feature", "status", "n", "reason", "note")


def run(task: Task) -> dict[str, pd.DataFrame]:
    blocks = task.feature_source.blocks(task.shard, task.n_shards)
    tables = [_rows(task, block, model, cause) for block in blocks for model, cause in task.models_and_causes]
    return {"fits": pd.concat(tables, ignore_index=True)}


def _rows(task: Task, block: Block, model: str, cause: str) -> pd.DataFrame:
    """A row for every feature of the block, also for those that cleaning kept from the fit."""
    cleaned = block.table.reset_index(drop=True)
    kept = cleaned["status"].isna()
    started = time.process_time()
    fitted = _fit(task, block, model, cause)
    spent = time.process_time() - started
    logging.getLogger("survcore").info("%s, %s: %d features in %.3f s of the engine", model, cause, len(fitted), spent)
    fitted = fitted.set_axis(cleaned.index[kept]).astype({"events": "Int64"})
    rows = fitted.reindex(cleaned.index).assign(feature=cleaned["feature"], model=model, cause=cause)
    rows["status"] = rows["status"].where(kept, cleaned["status"])
    rows["n"] = rows["n"].where(kept, cleaned["n"]).astype("int64")
    annotations = cleaned.drop(columns=list(CLEANING_COLUMNS))
    taken = [*rows, "link", "term"]  # by these two, a table is known as a joint model's or as coefficients
    annotations = annotations.rename(columns={name: f"annotation_{name}" for name in taken})
    return pd.concat([rows, cleaned[["reason", "note"]].astype("str"), annotations], axis=1)


def _fit(task: Task, block: Block, model: str, cause: str) -> pd.DataFrame:
    cohort, analysis = task.cohort, task.analysis
    settings: dict[str, Any] = {
        "cause": cause,
        "model": model,
        "adjust": cohort.covariates,
        "strata": cohort.strata,
        "weights": cohort.weights,
        "cluster": cohort.cluster,
        "ties": analysis.ties,
        "per": block.per,
        "min_events": analysis.min_events,
        "interaction": analysis.interaction,
        "screen": analysis.screen,
        "threads": task.threads,
    }
    if block.values is None:
        return scan_markers(
            cohort.outcome,
            block.visits,
            id=VISIT_ID,
            time=VISIT_TIME,
            features=block.kept,
            adjust_markers=cohort.time_varying,
            **settings,
        )
    if cohort.visits is not None:
        settings["time_varying"] = cohort.visits.rename(columns={VISIT_ID: "sample", VISIT_TIME: "time"})
    return scan(
        cohort.outcome,
        block.values,
        feature_adjust=block.adjust,
        censoring_groups=cohort.censoring_groups if model == "fine_gray" else None,
        max_missing=1,  # cleaning has applied the assay's limit
        **settings,
    )
