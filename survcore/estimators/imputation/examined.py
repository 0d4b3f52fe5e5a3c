"""What a fit gives beside its ratios and tests: from the fit itself, or pooled over its imputations."""

from collections.abc import Sequence

import pandas as pd
from numpy.typing import ArrayLike

from survcore.estimators import time_effects
from survcore.estimators.concordance import concordance
from survcore.estimators.fit import Fit
from survcore.estimators.imputation.fits import AnyFit
from survcore.estimators.imputation.tables import pooled_concordance, pooled_over_time, pooled_ratios


def ranking(fit: AnyFit) -> dict[str, float]:
    return concordance(fit) if isinstance(fit, Fit) else pooled_concordance(list(map(concordance, fit.fits())))


def over_time(fit: AnyFit) -> pd.DataFrame:
    if isinstance(fit, Fit):
        return time_effects.smoothed_coefficients(fit)
    return pooled_over_time(list(map(time_effects.smoothed_coefficients, fit.fits())))


def windows(fit: AnyFit, cuts: ArrayLike | None, variables: Sequence[str] | None) -> pd.DataFrame:
    if isinstance(fit, Fit):
        return time_effects.window_ratios(fit, cuts, variables)
    return pooled_ratios([time_effects.window_ratios(each, cuts, variables) for each in fit.fits()], ["term", "from"])
