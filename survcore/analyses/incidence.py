"""The descriptive curves of an analysis of any kind."""

import numpy as np
import pandas as pd

from survcore.analyses.at_risk import numbers_at_risk
from survcore.analyses.checks import Check, checks_table
from survcore.analyses.design_checks import thin_levels
from survcore.analyses.landmarks import landmark_tables
from survcore.analyses.task import Task
from survcore.estimators.curve import Curve
from survcore.estimators.descriptive import median_times
from survcore.estimators.grouping import EVERYONE
from survcore.estimators.incidence import curves_by_group, incidence_table
from survcore.estimators.outcome import CENSORED

MOST_CAUTIONS = 3


def run(task: Task) -> dict[str, pd.DataFrame]:
    cohort = task.cohort
    outcome = task.cohort.outcome
    eligible = task.cohort.eligible
    eligible.outcome.withheld = outcome.withheld
    curves = curves_by_group(eligible.outcome, eligible.groups, eligible.weights, eligible.cluster)
    counts = np.bincount(outcome.codes, minlength=len(outcome.causes) + 1)
    medians = median_times(cohort.whole_follow_up, weights=cohort.weights).set_index("measure")["median"]
    outcomes = {"status": [CENSORED, *outcome.causes], "count": counts, "n": len(outcome)}
    checks = [] if outcome.entry is None or outcome.withheld else _entry_checks(curves)
    if cohort.groups is not None and cohort.groups.name not in cohort.covariates:  # or else its fits have said so
        checks += thin_levels(cohort.groups.to_frame(), cohort.cluster)
    at_risk = numbers_at_risk(curves, task.endpoint)
    return landmark_tables(task, at_risk["time"].unique()) | {
        "incidence": incidence_table(curves, task.endpoint.horizons),
        "at_risk": at_risk,
        "outcomes": pd.DataFrame(outcomes).assign(median_follow_up=medians["follow_up"]),
        "incidence_checks": checks_table(checks),
    }


def _entry_checks(curves: dict[str, Curve]) -> list[Check]:
    name = "Early risk sets"
    cautions = []
    for group, curve in curves.items():
        caution = curve.withholding() or curve.thin_beginning()
        if caution:
            cautions.append(Check(name, True, caution if group == EVERYONE else f"In group {group}: {caution}"))
    return cautions[:MOST_CAUTIONS] or [Check(name, False, "No curve rests on a beginning with very few at risk.")]
