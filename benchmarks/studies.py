"""Simulated studies for the benchmarks."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

ASSOCIATED = 0.02


@dataclass(frozen=True)
class Study:
    time: NDArray[np.float64]
    status: NDArray[np.int64]  # 0 censored, 1 the cause of interest, 2 competing
    covariates: NDArray[np.float64]
    features: NDArray[np.float64]


def make_study(samples: int, covariates: int, features: int, seed: int = 1) -> Study:
    """About 40% events and 20% competing events. Every 50th feature follows a hidden risk factor."""
    rng = np.random.default_rng(seed)
    z, hidden = rng.normal(size=(samples, covariates)), rng.normal(size=samples)
    rate = np.exp(z @ rng.normal(scale=0.5 / np.sqrt(max(covariates, 1)), size=covariates) + 0.5 * hidden)
    times = rng.exponential(size=(3, samples)) / [np.ones(samples), rate, np.full(samples, 0.5)]
    x = rng.normal(size=(samples, features))
    every = round(1 / ASSOCIATED)
    x[:, every // 2 :: every] = 0.8 * x[:, every // 2 :: every] + 0.6 * hidden[:, None]
    return Study(times.min(axis=0), times.argmin(axis=0), z, x)
