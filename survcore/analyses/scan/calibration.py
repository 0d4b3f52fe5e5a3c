"""Apparent calibration of the leading features' models."""

from functools import partial

import pandas as pd

from survcore.analyses.calibration import apparent_calibration
from survcore.analyses.scan.refit import Refit, leading_refits
from survcore.analyses.tables import stacked
from survcore.analyses.task import Task
from survcore.estimators.calibration import COLUMNS
from survcore.estimators.fit import Fit
from survcore.estimators.regression import fit_every_cause


def run(task: Task) -> dict[str, pd.DataFrame]:
    tables, cause, horizons = [], task.analysis.cause, task.endpoint.horizons
    # Time-varying values are not known in advance, so their models predict no incidence.
    if horizons and task.cohort.visits is None:
        for refit in leading_refits(task, task.table("associations")):
            found = apparent_calibration(refit.sample, partial(_fits, refit), refit.models, cause, horizons)
            tables += [table.assign(cohort="apparent", feature=refit.feature) for table in found]
    return {"calibration": stacked(tables, ["cohort", "feature", "model", *COLUMNS])}


def _fits(refit: Refit, model: str) -> list[Fit]:
    scan = refit.task.analysis
    if model == "fine_gray":
        return [refit.fit(model, scan.cause)]
    return list(fit_every_cause(refit.sample, scan.ties, min_events=scan.min_events).values())
