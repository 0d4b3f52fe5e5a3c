"""False positives of a scan's interaction beside a real main effect: python -m validation.interactions

These designs have no likelihood ratio, so `p` is the saddlepoint's. An outcome is drawn once, and each feature is then
drawn from its distribution given that outcome. So all of them have the main effect, and none has an interaction.
"""

import argparse
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import ndtri
from scipy.stats import chi2, norm

import survcore as sc

_GRID = np.linspace(-3.5, 3.5, 29)
_NORMAL = norm.pdf(_GRID) / norm.pdf(_GRID).sum()
_SKEWED = np.exp(0.7 * _GRID)
# The values that a feature takes, and their chances. The SD is 1, and carriers are 2 from the rest.
FEATURES = {
    "normal": (_GRID, _NORMAL),
    "skewed": ((_SKEWED - _NORMAL @ _SKEWED) / np.sqrt(np.cov(_SKEWED, aweights=_NORMAL, ddof=0)), _NORMAL),
    "8% carriers": (np.array([0.0, 2.0]), np.array([0.92, 0.08])),
}
# The cohort's size, and the lifetime chance of the cause where the linear predictor is 0.
DESIGNS = {
    "weights": (1500, 0.25),
    "weights, common event": (400, 0.7),
    "weights, gaps, strata": (1500, 0.25),
    "clusters": (1500, 0.5),
    "case-cohort": (8000, 0.04),
    "delayed entry": (2000, 0.4),
}
EFFECTS = (-0.5, 0.0, 0.5, 1.0)
SUBCOHORT = 0.1
ALPHAS = (0.05, 1e-3)


def _incidence(time: np.ndarray, lifetime: float, relative: np.ndarray) -> np.ndarray:
    """Of the cause, under proportional subdistribution hazards."""
    return 1 - (1 + lifetime * np.expm1(-time)) ** relative


def _fine_gray(lifetime: float, relative: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    chance = rng.random(len(relative))
    gets_it = chance < _incidence(np.inf, lifetime, relative)
    share = (1 - (1 - np.where(gets_it, chance, 0)) ** (1 / relative)) / lifetime
    return np.where(gets_it, -np.log1p(-share), rng.exponential(size=len(relative))), np.where(gets_it, 1, 2)


def _cause_specific(lifetime: float, relative: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    first = rng.exponential(1 / (lifetime * relative))
    second = rng.exponential(1 / (1 - lifetime), len(relative))
    return np.minimum(first, second), np.where(first < second, 1, 2)


def _likelihood(model: str, lifetime: float, relative: np.ndarray, time: np.ndarray, status: np.ndarray) -> np.ndarray:
    """Samples x the feature's values, less the factors that are the same for every value."""
    time = time[:, None]
    status = status[:, None]
    if model == "cause_specific":
        return relative ** (status == 1) * np.exp(-lifetime * relative * time)
    without_it = 1 - _incidence(time, lifetime, relative)
    never = 1 - _incidence(np.inf, lifetime, relative)
    event_free = without_it + never * np.expm1(-time)
    return np.select([status == 1, status == 2], [relative * without_it, never], event_free.clip(0))


def null_scan(design: str, model: str, kind: str, effect: float, count: int, rng: np.random.Generator) -> pd.DataFrame:
    size, lifetime = DESIGNS[design]
    values, chances = FEATURES[kind]
    covariates = pd.DataFrame({"treated": rng.integers(0, 2, size), "age": rng.standard_normal(size)})
    relative = np.exp(covariates.to_numpy() @ [0.3, 0.4])[:, None] * np.exp(effect * values)
    true_value = rng.choice(len(values), size, p=chances)
    draw = _cause_specific if model == "cause_specific" else _fine_gray
    time, status = draw(lifetime, relative[np.arange(size), true_value], rng)
    end = rng.uniform(0, 2, size)
    status = np.where(time < end, status, 0)
    time = np.minimum(time, end)

    entry = rng.uniform(0, 0.5, size) * (rng.random(size) < 0.6) if design == "delayed entry" else np.zeros(size)
    subcohort = rng.random(size) < (SUBCOHORT if design == "case-cohort" else 1)
    kept = (entry < time) & (subcohort | (status == 1))
    outcome = sc.Outcome(time[kept], status[kept], censored=0, entry=entry[kept] if entry.any() else None)

    posterior = chances * _likelihood(model, lifetime, relative[kept], time[kept], status[kept])
    features = np.array([rng.choice(values, count, p=row / row.sum()) for row in posterior])
    n = len(features)
    options = {}
    if "weights" in design:
        options["weights"] = rng.lognormal(0, 0.5, n)
    if "gaps" in design:
        features[rng.random(features.shape) < 0.1] = np.nan
        options["strata"] = np.arange(n) % 4
    if design == "clusters":
        options["cluster"] = np.arange(n) // 3
    if design == "case-cohort":
        options["weights"] = sc.case_cohort(outcome, subcohort[kept], size)
    adjust = covariates[kept].reset_index(drop=True)
    return sc.scan(
        outcome, features, cause=1, model=model, adjust=adjust, interaction="treated", ph_test=False, **options
    )


def null_rates(design: str, model: str, kind: str, effect: float, studies: int, count: int) -> dict[str, float]:
    """λ, and the false positives as multiples of nominal."""
    rng = np.random.default_rng([list(DESIGNS).index(design), list(FEATURES).index(kind), EFFECTS.index(effect)])
    table = pd.concat(null_scan(design, model, kind, effect, count, rng) for _ in range(studies)).dropna(subset="p")
    rates = {f"at {alpha:g}": (table["p"] < alpha).mean() / alpha for alpha in ALPHAS}
    wald = (table["p_wald"] < ALPHAS[-1]).mean() / ALPHAS[-1]
    return {"λ": ndtri(table["p"].median() / 2) ** 2 / chi2.median(1), **rates, f"Wald at {ALPHAS[-1]:g}": wald}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=20)
    parser.add_argument("--features", type=int, default=2000, help="in each study")
    options = parser.parse_args()
    cells = [
        (design, model, kind, effect)
        for design, model, kind, effect in product(DESIGNS, ("cause_specific", "fine_gray"), FEATURES, EFFECTS)
        if (design, model) not in (("delayed entry", "cause_specific"), ("case-cohort", "fine_gray"))
    ]
    rates = pd.DataFrame(null_rates(*cell, options.studies, options.features) for cell in cells)
    table = pd.DataFrame(cells, columns=["design", "model", "feature", "main effect"]).join(rates)
    print(table.to_markdown(index=False, floatfmt=".2f"))


if __name__ == "__main__":
    main()
