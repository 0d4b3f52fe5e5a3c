"""Scans with 40% of a strong confounder missing at random: python -m validation.imputation

Prints a Markdown table, and exits non-zero if a figure is outside its limits.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

import survcore as sc
from validation.designs import FEATURES, Floats, first_events
from validation.validity import FALSE_POSITIVE_LIMITS, MODELS

ALPHA = 1e-3
EFFECT, CONFOUNDING = 0.3, 0.7  # log ratios per SD
LINKS = (0.3, 0.5, 0.7)  # the three null features' correlations with the confounder
CONFOUNDERS = ("number", "stage")
LARGEST_MEAN_Z, LARGEST_BIAS, COVERAGE_LIMITS = 0.5, 5.0, (93.0, 97.0)


def make_study(
    n: int, model: str, confounder: str, rng: np.random.Generator
) -> tuple[sc.Outcome, pd.DataFrame, Floats, Floats]:
    """The outcome, the covariates with their gaps, the whole confounder as a number, and the feature with an effect."""
    age = rng.normal(size=n)
    burden = 0.3 * age + np.sqrt(0.91) * rng.normal(size=n)
    recorded = pd.Series(burden)
    if confounder == "stage":
        stage = np.digitize(burden, [-0.6, 0.3, 1.1])
        burden = (stage - stage.mean()) / stage.std()
        recorded = pd.Series(pd.Categorical(stage, ordered=True))
    causal = 0.5 * burden + np.sqrt(0.75) * rng.normal(size=n)
    rate = 0.6 * np.exp(0.3 * age + CONFOUNDING * burden + EFFECT * causal)
    time, cause = first_events(model, rate, 0.3 * age, rng.uniform(size=(2, n)))
    censoring = rng.uniform(0.5, 3, n)
    status = np.where(time < censoring, cause, 0)
    missing = rng.random(n) < expit(-0.3 + 0.7 * age - 0.6 * (status == 1))
    covariates = pd.DataFrame({"age": age, "burden": recorded.mask(missing)})
    return sc.Outcome(np.minimum(time, censoring), status, 0), covariates, burden, causal


def row(n: int, model: str, confounder: str, studies: int, scans: int, features: int) -> dict[str, float]:
    """Null features are adjusted for the causal one too, so that the model is true for them."""
    rng = np.random.default_rng([n, MODELS.index(model), CONFOUNDERS.index(confounder)])
    options = {"cause": 1, "model": model, "missing_covariates": "multiple", "per": "unit", "ph_test": False}
    noise = rng.standard_normal((n, features // len(FEATURES)))
    effects, nulls = [], []
    for seed in range(studies):
        outcome, covariates, burden, causal = make_study(n, model, confounder, rng)
        effects.append(sc.scan(outcome, causal, adjust=covariates, seed=seed, **options).iloc[0])
        if seed < scans:
            values = null_features(burden, noise, rng)
            nulls.append(sc.scan(outcome, values, adjust=covariates.assign(causal=causal), seed=seed, **options))
    return summary(effects, nulls)


def null_features(burden: Floats, noise: Floats, rng: np.random.Generator) -> Floats:
    """Those that follow the confounder closely, and then a block of each shape that follows it weakly."""
    links = np.array(LINKS)
    following = links * burden[:, None] + np.sqrt(1 - links**2) * rng.normal(size=(len(burden), len(links)))
    weakly = 0.1 * burden[:, None] + np.sqrt(0.99) * noise
    return np.hstack([following, *(shape(weakly) for shape in FEATURES.values())])


def summary(effects: list[pd.Series], nulls: list[pd.DataFrame]) -> dict[str, float]:
    """From each study's row of the causal feature, and its scan of `null_features`."""
    found = pd.DataFrame(effects)
    linked = [(-np.sign(table["beta"]) * ndtri(table["p"] / 2))[: len(LINKS)] for table in nulls]
    hits = [(table["p"][len(LINKS) :] < ALPHA).to_numpy().reshape(len(FEATURES), -1).mean(axis=1) for table in nulls]
    return {
        **{f"mean z, r = {link}": mean for link, mean in zip(LINKS, np.mean(linked, axis=0), strict=True)},
        "SD of z": np.std(linked, axis=0).max(),
        "% bias": 100 * (found["beta"].mean() / EFFECT - 1),
        "coverage": 100 * ((found["ci_low"] < np.exp(EFFECT)) & (np.exp(EFFECT) < found["ci_high"])).mean(),
        **dict(zip(FEATURES, np.mean(hits, axis=0) / ALPHA, strict=True)),
    }


def report(table: pd.DataFrame, others_hold: bool = True) -> None:
    print(table.to_markdown(index=False, floatfmt=".2f"))
    within = [
        (table.filter(like="mean z").abs() < LARGEST_MEAN_Z).all(axis=None),
        (table["% bias"].abs() < LARGEST_BIAS).all(),
        table["coverage"].between(*COVERAGE_LIMITS).all(),
        table[list(FEATURES)].stack().between(*FALSE_POSITIVE_LIMITS).all(),
    ]
    raise SystemExit(0 if others_hold and all(within) else "Some figures are outside their limits.")


def size_options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--studies", type=int, default=600, help="for the true effect")
    parser.add_argument("--scans", type=int, default=120, help="of those, how many also scan the null features")
    parser.add_argument("--features", type=int, default=3000)
    parser.add_argument("--processes", type=int, default=2)
    return parser


def main() -> None:
    parser = size_options(__doc__)
    parser.add_argument("--samples", type=int, nargs="+", default=[2500])
    options = parser.parse_args()
    cells = list(product(options.samples, MODELS, CONFOUNDERS))
    with ProcessPoolExecutor(options.processes) as pool:
        rows = [pool.submit(row, *cell, options.studies, options.scans, options.features) for cell in cells]
        table = pd.DataFrame(each.result() for each in rows)
    report(pd.DataFrame(cells, columns=["samples", "model", "confounder"]).join(table))


if __name__ == "__main__":
    main()
