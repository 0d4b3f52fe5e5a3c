"""The checks of an analysis's design that need no fit."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from survcore.analyses.checks import Check, censoring_check, events_check, weights_check
from survcore.analyses.curve_bias import curve_checks
from survcore.analyses.task import Task
from survcore.cohort.cohort import Cohort
from survcore.errors import InputError
from survcore.estimators.censoring import find_censoring_groups
from survcore.estimators.design import group_codes, refuse_late_strata
from survcore.estimators.diagnostics import weight_spread
from survcore.estimators.grouping import FEWEST_CLUSTERS_IN_GROUP, level_label, too_few_clusters
from survcore.estimators.regression import retained_weights
from survcore.study.wording import examples

WEIGHT_COLUMNS = ["samples", "min_weight", "max_weight", "share", "heaviest_share"]
MOST_STRATA_DESCRIBED = 30


def predictors(task: Task) -> pd.DataFrame:
    """The covariates and the strata."""
    return pd.concat([task.cohort.recorded_covariates, task.cohort.strata], axis=1)


def described_predictors(task: Task) -> pd.DataFrame:
    """The `predictors` without fine strata, such as matched sets, whose counts would give people's outcomes away."""
    variables = predictors(task)
    most = min(MOST_STRATA_DESCRIBED, len(variables) / 3)
    return variables.drop(columns=[name for name in task.analysis.strata if variables[name].nunique() > most])


def design_checks(
    task: Task, coefficients: int, *, validated: bool = False
) -> tuple[list[Check], dict[str, pd.DataFrame]]:
    """Events per coefficient, dependent censoring and Fine-Gray's weights: the verdicts and their tables.

    An analysis that is `validated` uses censoring weights whatever its models.
    """
    cohort = task.cohort
    groups = task.analysis.censoring_groups
    per_coefficient = _events_per_coefficient(task, coefficients)
    spread = _weight_spread(task)
    censoring = _censoring_tests(task)
    weighted = validated or any(row["samples"] for row in spread)
    checks = [
        events_check(per_coefficient),
        *([] if task.analysis.design.matched else [censoring_check(censoring, groups, weighted)]),
        *(weights_check(row, len(cohort.outcome), bool(groups)) for row in spread),
        *curve_checks(task),
        *_late_strata(cohort),
        *thin_levels(cohort.covariates, cohort.cluster),
    ]
    weights = pd.DataFrame(spread, columns=WEIGHT_COLUMNS)
    return checks, {"events_per_coefficient": per_coefficient, "censoring": censoring, "fine_gray_weights": weights}


def _censoring_tests(task: Task) -> pd.DataFrame:
    """The tests of whether censoring depends on a predictor, within any groups that the study names."""
    sample = task.sample
    named = task.analysis.censoring_groups
    if task.analysis.design.matched:  # a control's follow-up is not censored: it ends with its set's
        return find_censoring_groups(sample.outcome, sample.predictors[[]]).table
    if named is None:
        return sample.weighting.table
    others = sample.predictors.drop(columns=named, errors="ignore")
    return find_censoring_groups(
        sample.outcome, others, within=sample.censoring_groups, weights=sample.weights, cluster=sample.cluster
    ).table


def _late_strata(cohort: Cohort) -> Iterator[Check]:
    if cohort.outcome.withheld:
        return
    try:
        refuse_late_strata(cohort.outcome, None if cohort.strata is None else group_codes(cohort.strata))
    except InputError as error:
        yield Check("Late strata", True, str(error))


def thin_levels(variables: pd.DataFrame, cluster: pd.Series | None) -> Iterator[Check]:
    """A sandwich sees only what varies between clusters, so it has few degrees of freedom for such a level."""
    if cluster is None:
        return
    thin = {
        f"{name}={level_label(level)}"
        for name, values in variables.items()
        if isinstance(values.dtype, pd.CategoricalDtype) or values.nunique() == 2
        for level, members in cluster.groupby(values, observed=True)
        if too_few_clusters(members.to_numpy())
    }
    if thin:
        message = (
            f"The samples with {examples(sorted(thin))} come from under {FEWEST_CLUSTERS_IN_GROUP} clusters, which "
            "say little about that variable, so its intervals are very wide. Merge levels, or use it only as `strata`."
        )
        yield Check("Clusters", True, message)


def _events_per_coefficient(task: Task, size: int) -> pd.DataFrame:
    outcome = task.cohort.outcome
    causes = list(dict.fromkeys(cause for _, cause in task.models_and_causes))
    events = np.array([np.count_nonzero(outcome.codes == outcome.code(cause)) for cause in causes])
    return pd.DataFrame(
        {"cause": causes, "events": events, "coefficients": size, "events_per_coefficient": events / size}
    )


def _weight_spread(task: Task) -> list[dict[str, float]]:
    """One row if Fine-Gray has an event to fit, else none."""
    cohort = task.cohort
    cause = task.analysis.cause
    if "fine_gray" not in task.analysis.models or cohort.outcome.code(cause) not in cohort.outcome.codes:
        return []
    return [weight_spread(retained_weights(task.sample, cause))]
