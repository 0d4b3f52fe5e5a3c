"""The checks of an analysis's design that need no fit."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from survcore.analyses.checks import Check, censoring_check, events_check, weights_check
from survcore.analyses.task import Task
from survcore.cohort.cohort import Cohort
from survcore.errors import InputError
from survcore.estimators.censoring import censoring_dependence
from survcore.estimators.design import group_codes, refuse_late_strata
from survcore.estimators.diagnostics import weight_spread
from survcore.estimators.regression import retained_weights
from survcore.estimators.sample import Sample

WEIGHT_COLUMNS = ["samples", "min_weight", "max_weight", "share", "heaviest_share"]


def predictors(task: Task) -> pd.DataFrame:
    """The covariates and the strata."""
    return pd.concat([task.cohort.covariates, task.cohort.strata], axis=1)


def design_checks(
    task: Task, coefficients: int, *, validated: bool = False
) -> tuple[list[Check], dict[str, pd.DataFrame]]:
    """Events per coefficient, dependent censoring and Fine-Gray's weights: the verdicts and their tables.

    An analysis that is `validated` uses censoring weights whatever its models.
    """
    cohort, groups, variables = task.cohort, task.analysis.censoring_groups, predictors(task)
    per_coefficient, spread = _events_per_coefficient(task, coefficients), _weight_spread(task)
    sample = Sample.of(cohort.outcome, variables, cluster=cohort.cluster, censoring_groups=cohort.censoring_groups)
    untreated = sample.covariates.drop(columns=groups, errors="ignore")
    censoring = censoring_dependence(sample.outcome, untreated, within=sample.censoring_groups, cluster=sample.cluster)
    assayed = [name for name in variables if task.study.split(name)[0]]
    checks = [
        events_check(per_coefficient),
        censoring_check(censoring, groups, assayed, validated or any(row["samples"] for row in spread)),
        *(weights_check(row, len(cohort.outcome)) for row in spread),
        *_late_strata(cohort),
    ]
    weights = pd.DataFrame(spread, columns=WEIGHT_COLUMNS)
    return checks, {"events_per_coefficient": per_coefficient, "censoring": censoring, "fine_gray_weights": weights}


def _late_strata(cohort: Cohort) -> Iterator[Check]:
    try:
        refuse_late_strata(cohort.outcome, None if cohort.strata is None else group_codes(cohort.strata))
    except InputError as error:
        yield Check("Late strata", True, str(error))


def _events_per_coefficient(task: Task, size: int) -> pd.DataFrame:
    outcome = task.cohort.outcome
    causes = list(dict.fromkeys(cause for _, cause in task.models_and_causes))
    events = np.array([np.count_nonzero(outcome.codes == outcome.code(cause)) for cause in causes])
    return pd.DataFrame(
        {"cause": causes, "events": events, "coefficients": size, "events_per_coefficient": events / size}
    )


def _weight_spread(task: Task) -> list[dict[str, float]]:
    """One row if Fine-Gray has an event to fit, else none."""
    cohort, cause = task.cohort, task.analysis.cause
    if "fine_gray" not in task.analysis.models or cohort.outcome.code(cause) not in cohort.outcome.codes:
        return []
    design = {"strata": cohort.strata, "weights": cohort.weights, "censoring_groups": cohort.censoring_groups}
    return [weight_spread(retained_weights(cohort.outcome, cause=cause, **design))]
