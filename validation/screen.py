"""Whether the screen loses a pair, and how close its rows are to the exact ones: python -m validation.screen

Prints a Markdown table, and exits non-zero if a pair with an exact p under a tenth of the threshold was screened out.
"""

import argparse
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

import survcore as sc
from validation.designs import FEATURES, Floats

THRESHOLD = 1e-3
DESIGNS = (
    *("plain", "few events", "ties", "gaps", "gaps by covariate", "gaps by outcome", "strata", "small strata"),
    *("age scale", "recruitment", "weights", "clusters", "case-cohort"),
)
SHAPES = FEATURES | {
    "very skewed": lambda x: np.exp(2 * x),
    "genotypes": lambda x: (x > 0.3).astype(float) + (x > 1.5),
}


def make_study(design: str, n: int, count: int, rng: np.random.Generator) -> tuple[sc.Outcome, Floats, dict[str, Any]]:
    """The features follow the covariates and the design, and their effects lie around the threshold."""
    z, group, family = rng.normal(size=(n, 3)), rng.integers(12, size=n), np.arange(n) // 3
    signal, shared = rng.normal(size=n), rng.normal(size=family[-1] + 1)[family] * (design == "clusters")
    rate = (0.02 if design == "few events" else 0.2) * np.exp(0.7 * z[:, 0] + 0.6 * signal + shared)
    entry = rng.uniform(0, 4, n) * (design == "age scale")
    follow_up = rng.uniform(0.5, 3, n)
    times = np.array([follow_up, rng.exponential(1 / rate), rng.exponential(4, n)])
    time, status = entry + times.min(axis=0), times.argmin(axis=0)
    time = np.ceil(4 * time) if design == "ties" else time
    outcome = sc.Outcome(time, status, 0, entry if design == "age scale" else None)

    followed = {"strata": (group - 5.5) / 3.5, "age scale": entry - 2, "recruitment": follow_up - 1.75}.get(
        design, shared
    )
    latent = rng.normal(size=(n, count)) + np.outer(z[:, 0], rng.uniform(-1, 1, count))
    latent += np.outer(followed, rng.uniform(-0.7, 0.7, count))
    latent += np.outer(signal, rng.uniform(-12, 12, count) / np.sqrt((status == 1).sum()))
    latent = (latent - latent.mean(axis=0)) / latent.std(axis=0)
    features = np.hstack([shape(latent) for shape in SHAPES.values()])
    chance = {"gaps": 0.15, "gaps by covariate": 0.35 * (z[:, 0] > 0), "gaps by outcome": 0.05 + 0.3 * (status == 1)}
    features[rng.random(features.shape) < np.reshape(chance.get(design, 0), (-1, 1))] = np.nan
    options = {
        "strata": {"strata": group},
        "small strata": {"strata": family},
        "weights": {"weights": rng.lognormal(sigma=0.6, size=n)},
        "clusters": {"cluster": family},
        "case-cohort": {"weights": np.where(status == 1, 1.0, 8.0)},
    }
    return outcome, features, {"adjust": z, "cause": 1, "ph_test": False, "max_missing": 0.5, **options.get(design, {})}


def compared(design: str, model: str, n: int, count: int, seed: int) -> pd.DataFrame:
    """The screened rows beside the exact ones, whose columns start with `exact_`."""
    outcome, features, options = make_study(design, n, count, np.random.default_rng(seed))
    screened = sc.scan(outcome, features, model=model, screen=THRESHOLD, **options)
    return screened.join(sc.scan(outcome, features, model=model, **options).add_prefix("exact_"))


def summary(rows: pd.DataFrame) -> dict[str, float]:
    out = rows[(rows["status"] == "screened_out") & (rows["exact_status"] == "ok")]
    deviates = [np.sign(out[f"{own}beta"]) * ndtri(out[f"{own}p"] / 2) for own in ("", "exact_")]
    return {
        "hits": (rows["exact_p"] < THRESHOLD / 10).sum(),
        "lost": ((rows["status"] == "screened_out") & (rows["exact_p"] < THRESHOLD / 10)).sum(),
        "% of p > 0.05 fitted": 100 * (rows.loc[rows["exact_p"] > 0.05, "status"] != "screened_out").mean(),
        "deviate's error, 95%": (deviates[0] - deviates[1]).abs().quantile(0.95),
        "beta's error in SE, 95%": ((out["beta"] - out["exact_beta"]).abs() / out["exact_se"]).quantile(0.95),
    }


def rows(samples: list[int], count: int, studies: int) -> Iterator[dict[str, Any]]:
    for design in DESIGNS:
        for model in ("cause_specific", "fine_gray"):
            tables = [compared(design, model, n, count, seed) for n in samples for seed in range(studies)]
            yield {"design": design, "model": model, **summary(pd.concat(tables, ignore_index=True))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, nargs="+", default=[600, 4000])
    parser.add_argument("--features", type=int, default=200, help="of each shape, in each study")
    parser.add_argument("--studies", type=int, default=10)
    options = parser.parse_args()
    table = pd.DataFrame(rows(options.samples, options.features, options.studies))
    print(table.to_markdown(index=False, floatfmt=".2f"))
    raise SystemExit("The screen lost a pair." if table["lost"].any() else 0)


if __name__ == "__main__":
    main()
