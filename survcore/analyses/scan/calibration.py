"""Apparent calibration of the leading features' models."""

from functools import partial

import pandas as pd

from survcore.analyses.calibration import apparent_calibration, fits_for_risks
from survcore.analyses.scan.ranking import leading_rows
from survcore.analyses.scan.refit import leading_refits
from survcore.analyses.tables import stacked
from survcore.analyses.task import Task
from survcore.estimators.calibration import COLUMNS
from survcore.study.analyses import Scan


def run(task: Task[Scan]) -> dict[str, pd.DataFrame]:
    tables, cause, horizons = [], task.cause, task.endpoint.horizons
    # Time-varying values are not known in advance, so their models predict no incidence.
    if horizons and task.cohort.visits is None and not task.cohort.outcome.withheld:
        for refit in leading_refits(task, leading_rows(task)):
            fits = partial(fits_for_risks, task.analysis, refit.sample, None)
            found = apparent_calibration(refit.sample, fits, refit.models, cause, horizons)
            tables += [table.assign(cohort="apparent", feature=refit.feature) for table in found]
    return {"calibration": stacked(tables, ["cohort", "feature", "model", *COLUMNS])}
