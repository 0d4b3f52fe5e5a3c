"""Scans of case-cohort and matched samples from a simulated cohort: python -m validation.sampled

Prints a Markdown table, and exits non-zero if a figure is outside its limits.
"""

from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import survcore as sc
from validation.designs import FEATURES, Floats, first_events
from validation.imputation import CONFOUNDING, COVERAGE_LIMITS, EFFECT, null_features, report, size_options, summary

COHORT, CONTROLS, HORIZON = 15_000, 3, 1.0
SHARES = {"case-cohort": (0.08, 0.08), "stratified subcohort": (0.04, 0.12)}  # drawn, of the young and of the old
CELLS = [(design, model) for design in SHARES for model in ("cause_specific", "fine_gray")]
CELLS.append(("matched", "cause_specific"))


class Drawn(NamedTuple):
    people: pd.DataFrame
    outcome: sc.Outcome
    design: dict[str, Any]


def make_cohort(n: int, model: str, rng: np.random.Generator) -> pd.DataFrame:
    """About 3% have the event. `by_horizon` says so as if nobody were censored."""
    age = rng.normal(size=n)
    burden = 0.3 * age + np.sqrt(0.91) * rng.normal(size=n)
    causal = 0.5 * burden + np.sqrt(0.75) * rng.normal(size=n)
    rate = 0.025 * np.exp(0.3 * age + CONFOUNDING * burden + EFFECT * causal)
    time, cause = first_events(model, rate, 0.3 * age, rng.uniform(size=(2, n)))
    censoring = rng.uniform(0.5, 3, n)
    outcome = {"time": np.minimum(time, censoring), "status": np.where(time < censoring, cause, 0)}
    by_horizon = (cause == 1) & (time <= HORIZON)
    return pd.DataFrame({"age": age, "burden": burden, "causal": causal, "by_horizon": by_horizon, **outcome})


def case_cohort(cohort: pd.DataFrame, design: str, rng: np.random.Generator) -> Drawn:
    stratum = ((cohort["age"] > 0) & (design == "stratified subcohort")).astype(int)
    member = pd.Series(False, cohort.index)
    for level, rows in stratum.groupby(stratum).indices.items():
        member.iloc[rng.choice(rows, round(SHARES[design][level] * len(rows)), replace=False)] = True
    people = cohort[member | (cohort["status"] == 1)]
    outcome = sc.Outcome(people["time"], people["status"], 0)
    weights = sc.case_cohort(outcome, member, stratum.value_counts().to_dict(), strata=stratum)
    return Drawn(people, outcome, {"weights": weights})


def matched(cohort: pd.DataFrame, rng: np.random.Generator) -> Drawn:
    """Each case's controls come from those at risk at its time, so some become cases, or stand in several sets."""
    cohort = cohort.sort_values("time")
    cases = np.flatnonzero(cohort["status"][:-CONTROLS] == 1)
    sets = [[case, *(case + 1 + rng.choice(len(cohort) - case - 1, CONTROLS, replace=False))] for case in cases]
    people = cohort.iloc[np.ravel(sets)].reset_index(drop=True)
    number = np.arange(len(people)) // (CONTROLS + 1)
    outcome = sc.matched_outcome(sc.Outcome(people["time"], people["status"], 0), number)
    return Drawn(people, outcome, {"strata": number})


def row(design: str, model: str, studies: int, scans: int, features: int) -> dict[str, float]:
    rng = np.random.default_rng(CELLS.index((design, model)))
    incidence = make_cohort(4_000_000, model, rng)["by_horizon"].mean()
    effects, nulls, covered = [], [], []
    for study in range(studies):
        cohort = make_cohort(COHORT, model, rng)
        people, outcome, keywords = matched(cohort, rng) if design == "matched" else case_cohort(cohort, design, rng)
        options = {"cause": 1, "model": model, "per": "unit", "ph_test": False, **keywords}
        effects.append(sc.scan(outcome, people["causal"], adjust=people[["age", "burden"]], **options).iloc[0])
        if study < scans:
            noise: Floats = rng.standard_normal((len(people), features // len(FEATURES)))
            values = null_features(people["burden"].to_numpy(), noise, rng)
            nulls.append(sc.scan(outcome, values, adjust=people[["age", "burden", "causal"]], **options))
        if design != "matched":
            curve = sc.aalen_johansen(outcome, horizons=[HORIZON], **keywords)
            found = curve[(curve["time"] == HORIZON) & (curve["cause"] == 1)].iloc[0]
            covered.append(found["ci_low"] < incidence < found["ci_high"])
    return summary(effects, nulls) | {"incidence covered": 100 * np.mean(covered) if covered else np.nan}


def main() -> None:
    options = size_options(__doc__).parse_args()
    with ProcessPoolExecutor(options.processes) as pool:
        rows = [pool.submit(row, *cell, options.studies, options.scans, options.features) for cell in CELLS]
        table = pd.DataFrame(each.result() for each in rows)
    covered = table["incidence covered"].dropna().between(*COVERAGE_LIMITS).all()
    report(pd.DataFrame(CELLS, columns=["design", "model"]).join(table), covered)


if __name__ == "__main__":
    main()
