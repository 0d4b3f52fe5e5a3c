"""A risk model's curves with their intervals, for profiles or a population."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.estimators.adjusted import CURVE_POINTS
from survcore.estimators.imputation.tables import RISK, SURVIVAL, TableStack
from survcore.estimators.prediction.training import Training
from survcore.estimators.standardisation import standardised_risk, thinned


def curves_for(
    training: Training, model: str, target: pd.DataFrame | None, horizons: ArrayLike, weights: Any = None
) -> pd.DataFrame:
    """The mean risk of `target`'s rows, or of the fitted samples, pooled over any imputations.

    The gaps of `target` are filled anew for each imputation.
    """
    tables = []
    has_gaps = target is not None and training.imputer is not None and training.imputer.gaps(target).any()
    fitted = training.model(model, signature=False) if has_gaps else None
    for number, each in enumerate(training.imputations()):
        rows = target if fitted is None or target is None else fitted.completed(target, number + np.arange(len(target)))
        tables.append(_curves(each, model, rows, horizons, weights))
    if len(tables) == 1:
        return tables[0]
    stack = TableStack(tables, ["cause", "time"])
    stack.estimate("cif")
    stack.interval("cif", RISK)
    stack.interval("event_free", SURVIVAL, "event_free_low", "event_free_high")
    return stack.table


def _curves(
    training: Training, model: str, target: pd.DataFrame | None, horizons: ArrayLike, weights: Any
) -> pd.DataFrame:
    """They last for as long as the rows' strata are followed."""
    outcome = training.sample.outcome
    fits = training.fits(model)
    codes = None
    outside = ""
    if target is not None:
        fitted = training.model(model, signature=False)
        training.design.matrix(target)  # refuses an absent or unusable covariate by name
        codes = fitted.stratum_codes(target)
        codes = codes if training.sample.strata is None else np.unique(training.sample.strata)[codes]
        flags = fitted.outside(target).unique()
        outside = ", ".join(dict.fromkeys(name for flag in flags if flag for name in flag.split(", ")))
    times = np.union1d(thinned(np.unique(outcome.time[outcome.codes > 0]), CURVE_POINTS), horizons)
    table = standardised_risk(fits, times, target, codes, weights).dropna(subset="cif")
    table.insert(0, "outside", outside)
    return table
