"""What a fit gives beside its ratios and tests: from the fit itself, or pooled over its imputations."""

from collections.abc import Sequence
from contextlib import suppress

import pandas as pd

from survcore.analyses.imputation.tasks import beside, complete_cases
from survcore.analyses.task import Task
from survcore.errors import InputError
from survcore.estimators import time_effects
from survcore.estimators.comparisons import ratio_table
from survcore.estimators.concordance import concordance
from survcore.estimators.design import Design
from survcore.estimators.fit import Fit
from survcore.estimators.imputation.fits import AnyFit
from survcore.estimators.imputation.tables import pooled_concordance, pooled_over_time, pooled_ratios
from survcore.study.model import Model


def ranking(fit: AnyFit) -> dict[str, float]:
    return concordance(fit) if isinstance(fit, Fit) else pooled_concordance(list(map(concordance, fit.fits())))


def over_time(fit: AnyFit) -> pd.DataFrame:
    if isinstance(fit, Fit):
        return time_effects.smoothed_coefficients(fit)
    return pooled_over_time(list(map(time_effects.smoothed_coefficients, fit.fits())))


def windows(fit: AnyFit, cuts: Sequence[float] | None, variables: Sequence[str]) -> pd.DataFrame:
    if isinstance(fit, Fit):
        return time_effects.window_ratios(fit, cuts, variables)
    return pooled_ratios([time_effects.window_ratios(each, cuts, variables) for each in fit.fits()], ["term", "from"])


def coefficients(task: Task[Model], fit: AnyFit) -> pd.DataFrame:
    """Pooled ones stand beside those of the complete cases, if these can bear the same model."""
    if isinstance(fit, Fit):
        return ratio_table(fit)
    complete = None
    with suppress(InputError):
        complete = ratio_table(_complete_fit(task, fit.first, fit.design))
    return beside(ratio_table(fit), complete, ["fit", "term"], p="p_wald")


def _complete_fit(task: Task[Model], first: Fit, design: Design) -> Fit:
    return Fit(complete_cases(task).sample, first.cause, first.model, first.ties, design)
