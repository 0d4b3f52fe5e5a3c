"""The intervals of a risk model's own risks and curves, pooled over any imputations."""

import numpy as np
import pandas as pd

from survcore.arrays import Floats
from survcore.estimators.curve import cloglog_interval
from survcore.estimators.imputation.pooling import pool
from survcore.estimators.prediction.intervals import risk_errors
from survcore.estimators.prediction.training import Training, with_strata


def with_intervals(apparent: pd.DataFrame, trainings: dict[str, Training]) -> pd.DataFrame:
    """A penalised model's risks get none, since its selection has no valid standard error."""
    se = np.full(len(apparent), np.nan)
    for (model, predictors), rows in apparent.groupby(["model", "predictors"]).indices.items():
        if predictors in trainings:
            horizons = apparent["horizon"].iloc[rows].unique()
            se[rows] = _errors(trainings[predictors], model, horizons).ravel()
    low, high = np.where(np.isnan(se), np.nan, cloglog_interval(apparent["risk"].to_numpy(), se))
    return apparent.assign(ci_low=low, ci_high=high)


def _errors(training: Training, model: str, horizons: Floats) -> Floats:
    """Causes x horizons x samples. For a sample with a gap, they include the doubt about its value."""
    errors = []
    risks = []
    for each in training.imputations():
        errors.append(np.stack([risk_errors(each.fits(model), horizon) for horizon in horizons], axis=1))
        if each is not training:
            fitted = each.model(model, signature=False)
            frame = with_strata(each.sample)
            risks.append([fitted.known_risks(frame, horizons, cause=cause).to_numpy().T for cause in fitted.causes])
    return pool(np.array(risks), np.array(errors)).se if len(errors) > 1 else errors[0]
