"""Verdicts on an atlas. Each names a few of the endpoints that it concerns."""

from collections import Counter

import numpy as np
import pandas as pd

from survcore.analyses.checks import FEWEST_EVENTS_PER_COEFFICIENT, Check
from survcore.analyses.scan.checks import FEWEST_FOR_INFLATION, fits_check, is_inflated
from survcore.analyses.scan.diagnostics import count_coefficients
from survcore.analyses.task import Task
from survcore.cohort.atlas import FITTED, NOT_FITTED, TOO_FEW_CASES
from survcore.cohort.quality.cautions import FAILURES
from survcore.significance import FALSE_DISCOVERY_RATE, LEVEL
from survcore.study.atlas import Atlas
from survcore.study.wording import examples


def atlas_checks(task: Task[Atlas], endpoints: pd.DataFrame) -> list[Check]:
    fitted = endpoints[endpoints["status"] == FITTED]
    checks = [_endpoints_check(endpoints), *_cohort_checks(task)]
    if fitted.empty:
        return checks
    return [*checks, _events_check(task, fitted), *_inflation_checks(fitted), *_pair_checks(task)]


def _endpoints_check(endpoints: pd.DataFrame) -> Check:
    counts = Counter(endpoints["status"])
    message = (
        f"{counts[FITTED]:,} endpoint(s) were fitted, and {counts[TOO_FEW_CASES]:,} endpoint(s) had too few cases."
    )
    failed = endpoints[endpoints["status"] == NOT_FITTED]
    if len(failed):
        first = failed.iloc[0]
        message += f" {len(failed):,} could not be fitted. For {first['endpoint']}: {first['note']}"
    return Check("Endpoints", len(failed) > 0, message, fail=not counts[FITTED])


def _cohort_checks(task: Task[Atlas]) -> list[Check]:
    checks = []
    for name, rows in task.table("endpoint_cautions").groupby("check", sort=False):
        names = rows["endpoint"].unique()
        first = rows.iloc[0]
        where = f"In {len(names):,} endpoints, such as" if len(names) > 1 else "In"
        checks.append(Check(str(name), True, f"{where} {first['endpoint']}: {first['message']}", fail=name in FAILURES))
    return checks


def _events_check(task: Task[Atlas], fitted: pd.DataFrame) -> Check:
    name = "Events per coefficient"
    size = count_coefficients(task)
    least = FEWEST_EVENTS_PER_COEFFICIENT * size
    few = fitted[fitted["cases"] < least]
    if few.empty:
        return Check(name, False, f"Every endpoint has at least {least:,} cases, for {size} coefficient(s).")
    message = (
        f"{len(few):,} endpoint(s) have under {least:,} cases, for {size} coefficient(s): {examples(few['endpoint'])}. "
        "Their estimates are unstable: use fewer covariates, or raise `min_cases`."
    )
    return Check(name, True, message)


def _inflation_checks(fitted: pd.DataFrame) -> list[Check]:
    judged = fitted[fitted["tested"] >= FEWEST_FOR_INFLATION]
    if judged.empty:
        return []
    inflated = judged[is_inflated(judged)].sort_values("inflation", ascending=False)
    message = f"The median λ is {judged['inflation'].median():.2f}; it would be near 1 if no feature were associated."
    if len(inflated):
        message += (
            f" It is clearly higher for {len(inflated):,} endpoint(s), most for {examples(inflated['endpoint'], 3)}. "
            "Either many features are associated, or they share a confounder such as batch."
        )
    return [Check("Inflation", len(inflated) > 0, message)]


def _pair_checks(task: Task[Atlas]) -> list[Check]:
    statuses: Counter[str] = Counter()
    trends = []
    approximate = 0
    for rows in task.pieces("associations", ["status", "q_grid", "ph_p"]):
        statuses.update(rows["status"].value_counts().to_dict())
        hits = rows[rows["q_grid"] < FALSE_DISCOVERY_RATE]
        trends.append(hits["ph_p"].dropna().to_numpy(float))
        approximate += int((hits["status"] == "screened_out").sum())
    checks = [fits_check(pd.Series(dict(statuses.most_common())), task.table("summary")["tested"].sum())]
    p = np.concatenate(trends)
    if len(p):
        changing = int(np.count_nonzero(p < LEVEL / len(p)))
        message = f"Of {len(p):,} hits, the ratio clearly changes over time for {changing:,} hit(s)."
        advice = " Read such a ratio as an average over follow-up; `ph_p` marks them." if changing else ""
        checks.append(Check("Proportional hazards", changing > 0, message + advice))
    if approximate:
        message = (
            f"{approximate:,} hit(s) have only the screen's approximate estimate, since the false discovery rate "
            "admits a p above `screen`. Raise `screen` to fit them exactly."
        )
        checks.append(Check("Screen", True, message))
    return checks
