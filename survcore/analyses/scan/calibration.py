"""Apparent calibration of the leading features' models."""

from functools import partial

import pandas as pd

from survcore.analyses.calibration import apparent_calibration, fits_for_risks
from survcore.analyses.scan.ranking import leading_rows, named_features
from survcore.analyses.scan.refit import Refit, leading_refits
from survcore.analyses.tables import stacked
from survcore.analyses.task import Task
from survcore.estimators.calibration import COLUMNS
from survcore.study.analyses import Scan


def run(task: Task[Scan]) -> dict[str, pd.DataFrame]:
    named = named_features(task)
    refits = leading_refits(task, leading_rows(task, named=named), named=named) if _predicts(task) else ()
    tables = [table for refit in refits for table in calibration_tables(refit)]
    return {"calibration": stacked(tables, ["cohort", "feature", "model", *COLUMNS])}


def _predicts(task: Task[Scan]) -> bool:
    """Time-varying values are not known in advance, so their models predict no incidence."""
    cohort = task.cohort
    changes = task.analysis.markers or cohort.varying or cohort.outcome.gaps is not None
    return bool(task.endpoint.horizons) and not changes and not cohort.outcome.withheld


def calibration_tables(refit: Refit) -> list[pd.DataFrame]:
    task = refit.task
    if not _predicts(task):
        return []
    fits = partial(fits_for_risks, task.analysis, refit.sample, None)
    found = apparent_calibration(refit.sample, fits, refit.models, task.cause, task.endpoint.horizons)
    return [table.assign(cohort="apparent", feature=refit.feature) for table in found]
