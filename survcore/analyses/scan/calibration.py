"""Apparent calibration of the leading features' models."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from survcore.analyses.scan.refit import Refit, leading_refits
from survcore.analyses.task import Task
from survcore.errors import InputError
from survcore.estimators.calibration import COLUMNS, calibrate
from survcore.estimators.fit import Fit
from survcore.estimators.risk import Hazard, cause_specific_risk, event_free, fine_gray_risk


def run(task: Task) -> dict[str, pd.DataFrame]:
    tables = []
    # Time-varying values are not known in advance, so their models predict no incidence.
    if task.endpoint.horizons and task.cohort.visits is None:
        for refit in leading_refits(task, task.table("associations")):
            tables += [table.assign(feature=refit.feature) for table in _calibrations(refit)]
    table = pd.concat(tables or [pd.DataFrame()], ignore_index=True).assign(cohort="apparent")
    return {"calibration": table.reindex(columns=["cohort", "feature", "model", *COLUMNS])}


def _calibrations(refit: Refit) -> Iterator[pd.DataFrame]:
    cause, horizons, sample = refit.task.analysis.cause, sorted(refit.task.endpoint.horizons), refit.sample
    outcome, at_entry = sample.outcome, None
    hazards: dict[Hashable, Hazard] = {}
    delayed = outcome.entry is not None and np.ptp(outcome.entry) > 0
    for model in refit.models:
        try:
            if not hazards and (delayed or model == "cause_specific"):
                hazards = _cause_specific_hazards(refit)
                at_entry = None if outcome.entry is None else event_free(hazards, outcome.entry, sample.strata)
            if model == "cause_specific":
                risks = cause_specific_risk(outcome, hazards, cause, horizons, sample.strata)
            else:
                risks = fine_gray_risk(outcome, _hazard(refit.fit(model, cause)), horizons, sample.strata)
        except InputError as error:
            yield pd.DataFrame(
                {"model": model, "cause": cause, "horizon": horizons, "group": 1, "n": 0, "note": str(error)}
            )
            continue
        design: dict[str, Any] = {"weights": sample.weights, "cluster": sample.cluster, "event_free_at_entry": at_entry}
        for horizon, risk in zip(horizons, risks.T, strict=True):
            yield calibrate(outcome, risk, cause=cause, horizon=horizon, **design).assign(model=model)


def _cause_specific_hazards(refit: Refit) -> dict[Hashable, Hazard]:
    outcome, enough = refit.sample.outcome, refit.task.analysis.min_events
    events = np.bincount(outcome.codes, minlength=len(outcome.causes) + 1)[1:]
    return {
        cause: _hazard(refit.fit("cause_specific", str(cause), with_covariates=count >= enough))
        for cause, count in zip(outcome.causes, events, strict=True)
        if count
    }


def _hazard(fit: Fit) -> Hazard:
    return Hazard(fit.linear_predictor(fit.sample.covariates), fit.baseline())
