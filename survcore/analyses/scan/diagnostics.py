"""Counts, residuals and checks that say how far a scan can be trusted."""

from collections import defaultdict

import numpy as np
import pandas as pd

from survcore.analyses.checks import Check, censoring_check, checks_table, events_check, weights_check
from survcore.analyses.scan.checks import fits_check, inflation_checks, proportionality_checks
from survcore.analyses.scan.order import models_and_causes
from survcore.analyses.scan.ranking import leading_rows
from survcore.analyses.scan.refit import leading_refits
from survcore.analyses.scan.residuals import COLUMNS, residual_tables
from survcore.analyses.task import Task
from survcore.errors import InputError
from survcore.estimators.censoring import censoring_dependence
from survcore.estimators.design import Design
from survcore.estimators.diagnostics import qq_points, status_counts, weight_spread
from survcore.estimators.grouping import predictor_groups
from survcore.estimators.regression import retained_weights
from survcore.estimators.sample import Sample

COUNT_COLUMNS = ["role", "variable", "group", "n", "cause", "count", "share"]
WEIGHT_COLUMNS = ["samples", "min_weight", "max_weight", "share", "heaviest_share"]


def run(task: Task) -> dict[str, pd.DataFrame]:
    cohort, analysis, associations = task.cohort, task.analysis, task.table("associations")
    leading = leading_rows(associations, analysis.cause)
    variables = pd.concat([cohort.covariates, _strata(task)], axis=1)
    per_coefficient, spread = _events_per_coefficient(task), _weight_spread(task)

    sample = Sample.of(cohort.outcome, variables, cluster=cohort.cluster, censoring_groups=cohort.censoring_groups)
    untreated = sample.covariates.drop(columns=analysis.censoring_groups, errors="ignore")
    censoring = censoring_dependence(sample.outcome, untreated, within=sample.censoring_groups, cluster=sample.cluster)
    assayed = [name for name in variables if task.study.split(name)[0]]
    examined, failures = _examine(task, leading, variables)
    checks = [
        fits_check(associations),
        events_check(per_coefficient),
        censoring_check(censoring, analysis.censoring_groups, assayed, any(row["samples"] for row in spread)),
        *(weights_check(row, len(cohort.outcome)) for row in spread),
        *inflation_checks(task.table("summary"), analysis.cause),
        *proportionality_checks(leading, analysis.cause, _covariate_trends(task, examined["ph_tests"])),
        *failures,
    ]
    qq = {fit: qq_points(rows.to_numpy(float)) for fit, rows in associations.groupby(["model", "cause"])["neg_log10_p"]}
    return examined | {
        "leading": leading,
        "checks": checks_table(checks),
        "events_per_coefficient": per_coefficient,
        "censoring": censoring,
        "fine_gray_weights": pd.DataFrame(spread, columns=WEIGHT_COLUMNS),
        "qq": pd.concat(qq, names=["model", "cause"]).reset_index(["model", "cause"]),
    }


def _strata(task: Task) -> pd.DataFrame:
    return pd.DataFrame(task.cohort.strata, index=task.cohort.outcome.index)


def _covariate_trends(task: Task, tests: pd.DataFrame) -> pd.DataFrame:
    """The covariates' tests in the first model that was examined."""
    return tests[tests["term"].isin(task.cohort.covariates.columns)].drop_duplicates("term")


def _stacked(tables: list[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    return pd.concat(tables or [pd.DataFrame()], ignore_index=True).reindex(columns=columns)


def _examine(task: Task, leading: pd.DataFrame, variables: pd.DataFrame) -> tuple[dict[str, pd.DataFrame], list[Check]]:
    """Counts by predictor group and the leading features' residuals, with one fit in memory at a time."""
    found, failures = defaultdict(list), []

    def count(role: str, name: str, values: pd.Series) -> None:
        counts = status_counts(task.cohort.outcome, predictor_groups(values))
        found["status_counts"].append(counts.assign(role=role, variable=name))

    for refit in leading_refits(task, leading):
        count("feature", refit.feature, refit.values)
        try:
            for model in refit.models:
                for name, table in residual_tables(refit, model).items():
                    found[name].append(table)
        except InputError as error:
            failures.append(Check("Residuals", True, f"Those of {refit.feature} could not be computed. {error}"))
    for name, values in variables.items():
        count("covariate", str(name), values)
    layouts = COLUMNS | {"status_counts": COUNT_COLUMNS}
    return {name: _stacked(found[name], columns) for name, columns in layouts.items()}, failures


def _events_per_coefficient(task: Task) -> pd.DataFrame:
    cohort, analysis = task.cohort, task.analysis
    own = 1 + len(analysis.feature_adjust) + bool(analysis.interaction)
    size = own + len(Design.of(cohort.covariates).names) + len(cohort.time_varying or ())
    causes = list(dict.fromkeys(cause for _, cause in models_and_causes(task)))
    events = np.array([np.count_nonzero(cohort.outcome.codes == cohort.outcome.code(cause)) for cause in causes])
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
