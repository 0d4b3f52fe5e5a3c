"""Counts, residuals and checks that say how far a scan can be trusted."""

from collections import defaultdict

import numpy as np
import pandas as pd

from survcore.analyses.checks import Check, checks_table
from survcore.analyses.design_checks import described_predictors, design_checks
from survcore.analyses.scan.checks import fits_check, inflation_checks, proportionality_checks
from survcore.analyses.scan.confounding import confounding_checks
from survcore.analyses.scan.level_incidence import level_incidence
from survcore.analyses.scan.merge import rows_of
from survcore.analyses.scan.patterns import carrier_patterns
from survcore.analyses.scan.ranking import leading_rows, named_features
from survcore.analyses.scan.refit import leading_refits
from survcore.analyses.scan.residuals import CURVE_COLUMNS, FIT_COLUMNS, curve_tables
from survcore.analyses.tables import stacked
from survcore.analyses.task import Task
from survcore.estimators.diagnostics import qq_points, status_counts
from survcore.estimators.grouping import predictor_groups
from survcore.results.pieces import Content, value_counts
from survcore.study.analyses import Scan

COUNT_COLUMNS = ["role", "variable", "group", "n", "cause", "count", "share"]


def run(task: Task[Scan]) -> dict[str, Content]:
    summary = task.table("summary")
    leading = leading_rows(task, named=named_features(task))
    general, about_design = design_checks(task, count_coefficients(task))
    examined, failures = _examine(task, leading, described_predictors(task))
    checks = [
        fits_check(value_counts(task.pieces("associations", ["status"]), "status"), summary["tested"].sum()),
        *general,
        *confounding_checks(task),
        *inflation_checks(summary, task.cause),
        *proportionality_checks(leading, task.cause, _covariate_trends(task, examined["ph_tests"])),
        *failures,
    ]
    qq = {fit: qq_points(_evidence(task, fit)) for fit in sorted(task.models_and_causes)}
    binary = are_binary(task, leading["feature"])
    carried = [] if task.analysis.variables else leading.loc[binary, "feature"].unique().tolist()
    return {
        **examined,
        "level_incidence": level_incidence(task),
        "leading": leading.assign(binary=binary),
        "carrier_patterns": carrier_patterns(task.features(carried) if carried else pd.DataFrame()),
        "checks": checks_table(checks),
        **about_design,
        "qq": pd.concat(qq, names=["model", "cause"]).reset_index(["model", "cause"]),
    }


def _evidence(task: Task[Scan], fit: tuple[str, str]) -> np.ndarray:
    pieces = rows_of(task, fit, ["neg_log10_p"], "associations")
    return np.concatenate([rows["neg_log10_p"].to_numpy(float) for rows in pieces])


def are_binary(task: Task[Scan], features: pd.Series) -> pd.Series:
    """Whether each feature is 0 or 1, such as a mutation."""
    if features.empty or task.analysis.markers:
        return pd.Series(False, features.index)
    values = task.features(features.unique().tolist())
    return features.map((values.isin((0, 1)) | values.isna()).all())


def _covariate_trends(task: Task[Scan], tests: pd.DataFrame) -> pd.DataFrame:
    """The covariates' tests in the first model that was examined."""
    return tests[tests["term"].isin(task.stretches.covariates.columns)].drop_duplicates("term")


def _examine(
    task: Task[Scan], leading: pd.DataFrame, variables: pd.DataFrame
) -> tuple[dict[str, pd.DataFrame], list[Check]]:
    """Counts by predictor group and the leading features' residuals and curves."""
    found = defaultdict(list)
    residuals = {name: task.table(f"refit_{name}") for name in FIT_COLUMNS}

    def count(role: str, name: str, values: pd.Series) -> None:
        counts = status_counts(task.cohort.outcome, predictor_groups(values))
        found["status_counts"].append(counts.assign(role=role, variable=name))

    for refit in leading_refits(task, leading, named=named_features(task)):
        count("feature", refit.feature, refit.values)
        if (residuals["schoenfeld"]["feature"] == refit.feature).any():
            for name, table in curve_tables(refit).items():
                found[name].append(table)
    for name, values in variables.items():
        count("covariate", str(name), values)
    failures = [
        Check("Residuals", True, f"Those of {row.feature} could not be computed. {row.message}")
        for row in task.table("refit_failures").itertuples()
    ]
    layouts = CURVE_COLUMNS | {"status_counts": COUNT_COLUMNS}
    return residuals | {name: stacked(found[name], columns) for name, columns in layouts.items()}, failures


def count_coefficients(task: Task[Scan]) -> int:
    analysis = task.analysis
    own = 1 + len(analysis.feature_adjust) + bool(analysis.interaction)
    return own + len(task.stretches.design().names)
