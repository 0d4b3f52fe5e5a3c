"""Simulated studies in which a model is true, and features that are null in them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr

import survcore as sc

DESIGNS = ("plain", "correlated", "delayed entry", "100 clusters", "weights", "dependent censoring")
CLUSTERS = 100

Floats = NDArray[np.float64]

# Each turns a standard normal variable into a feature.
FEATURES = {
    "normal": lambda x: x,
    "log-normal": np.exp,
    "zero-inflated": lambda x: np.where(x > 0.5244, np.exp(x) - 1.5, 0),  # 70% zeros
    "2% carriers": lambda x: (x > 2.0537).astype(float),
}


@dataclass(frozen=True)
class Study:
    outcome: sc.Outcome
    covariates: pd.DataFrame
    exposure: Floats  # has the effect that was asked for, and a larger one on the competing cause
    options: dict[str, Any]


def make_study(design: str, model: str, n: int, rng: np.random.Generator, effect: float = 0.0) -> Study:
    drawn = 3 * n  # some never enter
    age, group, exposure = rng.normal(size=drawn), rng.integers(2, size=drawn), rng.normal(size=drawn)
    rate = np.exp(0.5 * age + 0.4 * group + effect * exposure)
    cluster = np.arange(drawn) % CLUSTERS
    if design == "100 clusters":
        time, cause = first_events(model, rate, exposure, _correlated_uniforms(cluster, rng))
    else:
        time, cause = first_events(model, rate, exposure, rng.uniform(size=(2, drawn)))
    entry = rng.uniform(0, 1.0, drawn) * (rng.uniform(size=drawn) < 0.7) * (design == "delayed entry")
    censoring = entry + rng.exponential(size=drawn) / (0.3 + 1.5 * group if design == "dependent censoring" else 0.6)
    rows = np.flatnonzero(time > entry)[:n]
    status = np.where(time < censoring, cause, 0)[rows]
    outcome = sc.Outcome(
        np.minimum(time, censoring)[rows], status, censored=0, entry=entry[rows] if design == "delayed entry" else None
    )
    options = {
        "100 clusters": {"cluster": cluster[rows]},
        "weights": {"weights": rng.lognormal(sigma=0.5, size=n)},
    }
    return Study(
        outcome, pd.DataFrame({"age": age[rows], "group": group[rows]}), exposure[rows], options.get(design, {})
    )


def null_variables(design: str, study: Study, noise: Floats, rng: np.random.Generator) -> Floats:
    """Standard normal columns that say nothing of the outcome beyond what the covariates do."""
    if design == "correlated":
        return 0.8 * noise + 0.6 * study.covariates[["age"]].to_numpy()
    if design == "dependent censoring":
        return np.sqrt(0.84) * noise + 0.8 * (study.covariates[["group"]].to_numpy() - 0.5)
    if design == "100 clusters":
        return np.sqrt(0.5) * (noise + rng.normal(size=(CLUSTERS, noise.shape[1]))[study.options["cluster"]])
    return noise


def _correlated_uniforms(cluster: NDArray[np.int64], rng: np.random.Generator) -> Floats:
    """A Gaussian copula with correlation 0.4 in a cluster, which leaves each sample's own model true."""
    shared, own = rng.normal(size=(2, CLUSTERS))[:, cluster], rng.normal(size=(2, len(cluster)))
    return ndtr(np.sqrt(0.4) * shared + np.sqrt(0.6) * own)


def first_events(model: str, rate: Floats, exposure: Floats, uniforms: Floats) -> tuple[Floats, NDArray[np.int64]]:
    competing = -np.log(uniforms[1]) / (0.6 * np.exp(0.6 * exposure))
    if model == "cause_specific":
        own = -np.log(uniforms[0]) / (0.7 * rate)
        return np.minimum(own, competing), np.where(own < competing, 1, 2)
    # Fine and Gray's own design: the incidence is 1 - (1 - p (1 - exp(-t))) ** rate.
    share = (1 - uniforms[0] ** (1 / rate)) / 0.55
    return np.where(share < 1, -np.log1p(-np.minimum(share, 1 - 1e-16)), competing), np.where(share < 1, 1, 2)
