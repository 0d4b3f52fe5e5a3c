"""False positives under default settings where features follow the design: python -m validation.recruitment

Prints a Markdown table, and exits non-zero if a rate is outside its limits.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

import survcore as sc
from validation.designs import FEATURES, Floats
from validation.validity import FALSE_POSITIVE_LIMITS

ALPHA = 1e-3
CORRELATIONS = (0.0, 0.03, 0.06, 0.1, 0.2, 0.4, 0.7)


@dataclass(frozen=True)
class Study:
    outcome: sc.Outcome
    age: Floats
    recruitment: Floats  # standardised; features follow it, and the events do not
    options: dict[str, Any] = field(default_factory=dict)


def _first_event(times: list[Floats]) -> tuple[Floats, Floats]:
    """The earliest of censoring, the cause of interest and the competing cause."""
    return np.min(times, axis=0), np.argmin(times, axis=0)


def _latent(n: int, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
    age = rng.normal(size=n)
    return age, rng.exponential(20 * np.exp(-0.4 * age)), rng.exponential(7, n)


def two_waves(n: int, rng: np.random.Generator) -> Study:
    age, own, competing = _latent(n, rng)
    early = rng.integers(2, size=n)
    censoring = np.where(early, rng.uniform(8, 15, n), rng.uniform(1, 6, n))
    return Study(sc.Outcome(*_first_event([censoring, own, competing]), 0), age, 2.0 * early - 1)


def steady_accrual(n: int, rng: np.random.Generator) -> Study:
    age, own, competing = _latent(n, rng)
    censoring = rng.uniform(1, 13, n)
    return Study(sc.Outcome(*_first_event([censoring, own, competing]), 0), age, (censoring - 7) / 12**0.5)


def staggered_entry(n: int, rng: np.random.Generator) -> Study:
    """As on an age scale: each is followed for a short part of the axis."""
    age = rng.normal(size=3 * n)
    entry = rng.uniform(0, 6, 3 * n)
    own = 14 * rng.weibull(2, 3 * n) * np.exp(-0.2 * age)
    time, status = _first_event([entry + rng.uniform(2, 5, 3 * n), own, 12 * rng.weibull(2, 3 * n)])
    rows = np.flatnonzero(time > entry)[:n]
    return Study(sc.Outcome(time[rows], status[rows], 0, entry[rows]), age[rows], (entry[rows] - 3) / 3**0.5)


def _case_cohort(n: int, rng: np.random.Generator) -> tuple[Floats, Floats, Floats, Floats]:
    """A tenth of a cohort and all its other cases: age, time, whether a case, and whether in the subcohort."""
    age = rng.normal(size=7 * n)
    time, status = _first_event([rng.uniform(5, 10, 7 * n), rng.exponential(170 * np.exp(-0.4 * age))])
    drawn = rng.uniform(size=7 * n) < 0.1
    rows = drawn | (status == 1)
    return age[rows], time[rows], status[rows], drawn[rows]


def prentice(n: int, rng: np.random.Generator) -> Study:
    """Cases outside the subcohort enter just before their event."""
    age, time, status, drawn = _case_cohort(n, rng)
    outcome = sc.Outcome(time, status, 0, np.where(drawn, 0, time * (1 - 1e-6)))
    return Study(outcome, age, age, {"model": "cause_specific", "cluster": np.arange(len(age))})


def weighted_case_cohort(n: int, rng: np.random.Generator) -> Study:
    age, time, status, _ = _case_cohort(n, rng)
    return Study(sc.Outcome(time, status, 0), age, age, {"model": "cause_specific", "weights": 10.0 - 9 * status})


DESIGNS = {
    "two waves": (two_waves, CORRELATIONS),
    "steady accrual": (steady_accrual, CORRELATIONS),
    "staggered entry": (staggered_entry, CORRELATIONS[:-1]),
    "Prentice's coding": (prentice, (0.0, 0.4)),
    "weighted case-cohort": (weighted_case_cohort, (0.0, 0.4)),
}


def false_positives(design: str, n: int, correlation: float, studies: int, features: int) -> dict[str, float]:
    """As a multiple of nominal. The features of one study share its recruitment, so many studies are needed."""
    rng = np.random.default_rng([list(DESIGNS).index(design), n, round(100 * correlation)])
    kinds = np.repeat(list(FEATURES), features)
    noise = rng.standard_normal((2 * n, features))
    tables = []
    for _ in range(studies):
        study = DESIGNS[design][0](n, rng)
        latent = correlation * study.recruitment[:, None] + np.sqrt(1 - correlation**2) * noise[: len(study.age)]
        values = np.hstack([shape(latent) for shape in FEATURES.values()])
        options = {"model": "fine_gray"} | study.options
        table = sc.scan(study.outcome, values, cause=1, adjust=study.age, ph_test=False, **options)
        followed = table["censoring_weights"].str.endswith("feature")
        tables.append(pd.DataFrame({"kind": kinds, "p": table["p"], "followed": followed}))
    rows = pd.concat(tables).dropna(subset="p")
    rates = (rows["p"] < ALPHA).groupby(rows["kind"], sort=False).mean() / ALPHA
    return {**rates, "% followed": 100 * rows.loc[rows["kind"] == "normal", "followed"].mean()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, nargs="+", default=[500, 5000])
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=DESIGNS)
    parser.add_argument("--studies", type=int, default=400)
    parser.add_argument("--features", type=int, default=96, help="of each kind, in each study")
    parser.add_argument("--processes", type=int, default=2)
    options = parser.parse_args()
    cells = [(name, n, r) for name in options.designs for n in options.samples for r in DESIGNS[name][1]]
    with ProcessPoolExecutor(options.processes) as pool:
        rows = [pool.submit(false_positives, *cell, options.studies, options.features) for cell in cells]
        table = pd.DataFrame(row.result() for row in rows)
    named = pd.DataFrame(cells, columns=["design", "samples", "correlation"]).join(table)
    print(named.to_markdown(index=False, floatfmt=".2f"))
    within = table[list(FEATURES)].stack().between(*FALSE_POSITIVE_LIMITS).all()
    raise SystemExit(0 if within else "Some figures are outside their limits.")


if __name__ == "__main__":
    main()
