"""A step's task as each imputation completes it. Without multiple imputation, there is only the task itself."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import pandas as pd

from survcore.analyses.imputation.covariates import impute_cohort
from survcore.analyses.task import A, Task
from survcore.cohort.cohort import Cohort
from survcore.errors import InputError
from survcore.estimators.comparisons import ratio_table
from survcore.estimators.fit import Fit
from survcore.estimators.imputation.fits import AnyFit
from survcore.estimators.imputation.scanner import COMPLETE_CASE
from survcore.estimators.sample import Sample

POOLED_COLUMNS = ["fmi", "mc_error", *(f"complete_{name}" for name in COMPLETE_CASE)]


def completed(task: Task[A], knowing: pd.DataFrame | None = None, most: int | None = None) -> list[Task[A]]:
    """A model with further variables needs imputations that are `knowing` them, which are drawn anew."""
    cohort = task.cohort
    if not cohort.is_pooled:
        return [task]
    if knowing is None:
        tables = cohort.imputations[:most]
    else:
        count = min(task.analysis.imputations, most or task.analysis.imputations)
        tables = impute_cohort(task.study, cohort, count, knowing)
    return [_on(task, cohort.with_covariates(table)) for table in tables]


def complete_cases(task: Task[A]) -> Task[A]:
    return _on(task, task.cohort.complete_cases())


def _on(task: Task[A], cohort: Cohort) -> Task[A]:
    other = replace(task)
    other.cohort = cohort
    return other


def beside(pooled: pd.DataFrame, complete: pd.DataFrame | None, keys: list[str], p: str = "p") -> pd.DataFrame:
    """With the complete cases' ratios as `complete_beta` and so on. They are missing where those gave no fit."""
    columns = {p if name == "p" else name: f"complete_{name}" for name in COMPLETE_CASE}
    if complete is None:
        return pooled.assign(**dict.fromkeys(columns.values(), float("nan")))
    return pooled.merge(complete[[*keys, *columns]].rename(columns=columns), how="left", on=keys)


def pooled_ratio_table(task: Task, fit: AnyFit) -> pd.DataFrame:
    """Pooled ratios stand beside those of the complete cases, if these can bear the same model."""
    if isinstance(fit, Fit):
        return ratio_table(fit)
    complete = None
    with suppress(InputError):
        rows = complete_cases(task).stretches
        complete = ratio_table(Fit(rows, fit.cause, fit.first.model, fit.first.ties, fit.design))
    return beside(ratio_table(fit), complete, ["fit", "term"], p="p_wald")


def rescaled(ratios: pd.DataFrame, factor: pd.Series) -> pd.DataFrame:
    """For a step that is `factor` times as long."""
    powers = {name: ratios[name] ** factor for name in ("hr", "ci_low", "ci_high")}
    return ratios.assign(beta=ratios["beta"] * factor, se=ratios["se"] * factor, **powers)


def for_scans(task: Task) -> tuple[Sample, dict[str, Any]]:
    """The sample, and the keywords that give a scan its imputations. A scan that pools them must see the gaps."""
    cohort = task.cohort
    sample = task.sample
    keywords = {"imputations": cohort.imputations, "auxiliary": cohort.auxiliary, "seed": task.study.study.seed}
    if not cohort.is_pooled:
        return sample, keywords | {"missing_covariates": "refuse"}
    return with_gaps(task), keywords | {"missing_covariates": "multiple"}


def with_gaps(task: Task) -> Sample:
    """The sample with its covariates as they were recorded."""
    return replace(task.sample, covariates=task.cohort.recorded_covariates.iloc[task.sample.subject])
