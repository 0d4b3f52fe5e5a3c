"""The cohort before any model: Table 1, event-free survival and follow-up."""

import pandas as pd

from survcore.analyses.common_tables import OUTCOME
from survcore.analyses.design_checks import described_predictors
from survcore.analyses.task import Task
from survcore.cohort.time_varying import described_values
from survcore.estimators.descriptive import kaplan_meier, log_log, median_times, table_one
from survcore.estimators.outcome import CENSORED
from survcore.estimators.restricted_means import restricted_means
from survcore.estimators.sample import MODELS
from survcore.study.model import ModelAnalysis
from survcore.study.wording import spelling


def run(task: Task[ModelAnalysis]) -> dict[str, pd.DataFrame]:
    cohort = task.cohort
    outcome = task.cohort.outcome
    cause = task.cause
    design = {"weights": cohort.weights, "cluster": cohort.cluster}
    status = pd.Categorical.from_codes(outcome.codes, [CENSORED, *outcome.causes])
    variables = _described(task).assign(**{OUTCOME: status})
    variables = variables.drop(columns=task.analysis.group_by or [], errors="ignore")
    # A horizon past this cohort's follow-up has its row, and its reason, in the incidence table.
    horizons = [horizon for horizon in task.endpoint.horizons if horizon <= outcome.time.max()]
    hazards = {
        (model, cause): log_log(outcome, cohort.groups, cause=cause, model=model, weights=cohort.weights)
        for model in MODELS
    }
    reference = _reference_group(task)
    return {
        "table_one": table_one(variables, _columns(task), weights=cohort.weights),
        "kaplan_meier": kaplan_meier(outcome, cohort.groups, horizons=horizons, **design),
        "medians": median_times(outcome, cohort.groups, **design),
        "restricted_means": restricted_means(outcome, cohort.groups, horizons=horizons, reference=reference, **design),
        "log_log": pd.concat(hazards, names=["model", "cause"]).reset_index(["model", "cause"]),
    }


def _varying(task: Task[ModelAnalysis]) -> pd.DataFrame:
    cohort = task.cohort
    when = {name: "during follow-up" if name in cohort.onsets else "at first" for name in cohort.varying}
    return described_values(cohort).rename(columns=lambda name: f"{name}, {when[name]}")


def _described(task: Task[ModelAnalysis]) -> pd.DataFrame:
    return task.cohort.described if task.analysis.describe else described_predictors(task).join(_varying(task))


def _columns(task: Task[ModelAnalysis]) -> pd.Series | None:
    """Unless the study names groups, a sample that was chosen by its outcome is shown by it."""
    cohort = task.cohort
    design = task.analysis.design
    if cohort.groups is not None or not design.columns:
        return cohort.groups
    case = cohort.outcome.codes > 0 if design.matched else cohort.outcome.codes == cohort.outcome.code(task.cause)
    labels = ["controls", "cases"] if design.matched else [f"no {task.cause}", task.cause]
    return pd.Series(pd.Categorical.from_codes(case.astype(int), labels), cohort.outcome.index)


def _reference_group(task: Task[ModelAnalysis]) -> str | None:
    """That of the model's ratios, so that adjusted and unadjusted differences have one sign."""
    stated = {spelling(term): level for term, level in task.analysis.reference.items()}
    return None if task.cohort.groups is None else stated.get(spelling(task.analysis.group_by or ""))
