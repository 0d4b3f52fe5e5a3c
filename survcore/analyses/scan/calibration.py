"""Apparent calibration of the leading features' models."""

from collections.abc import Hashable

import pandas as pd

from survcore.analyses.calibration import apparent_calibration, hazards_for_risks
from survcore.analyses.scan.main_fits import with_hazards
from survcore.analyses.scan.ranking import leading_rows, named_features
from survcore.analyses.scan.refit import Refit, leading_refits, predicts_risks
from survcore.analyses.tables import stacked
from survcore.analyses.task import Task
from survcore.estimators.calibration import COLUMNS
from survcore.estimators.risk import Hazard
from survcore.study.analyses import Scan


def run(task: Task[Scan]) -> dict[str, pd.DataFrame]:
    named = named_features(task)
    refits = leading_refits(task, leading_rows(task, named=named), named=named) if _predicts(task) else ()
    stored = task.table("refit_hazards")
    tables = [table for refit in refits for table in calibration_tables(with_hazards(refit, stored))]
    return {"calibration": stacked(tables, ["cohort", "feature", "model", *COLUMNS])}


def _predicts(task: Task[Scan]) -> bool:
    return bool(task.endpoint.horizons) and predicts_risks(task)


def calibration_tables(refit: Refit) -> list[pd.DataFrame]:
    task = refit.task
    if not _predicts(task):
        return []
    sample = refit.completed_sample

    def hazards(model: str) -> dict[Hashable, Hazard]:
        return hazards_for_risks(task.analysis, sample, model, refit.hazards.get(model))

    found = apparent_calibration(sample, hazards, refit.models, task.cause, task.endpoint.horizons)
    return [table.assign(cohort="apparent", feature=refit.feature) for table in found]
