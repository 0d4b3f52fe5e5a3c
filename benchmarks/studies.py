"""Simulated studies for the benchmarks."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import survcore as sc

ASSOCIATED = 0.02
HORIZON = 0.5


@dataclass(frozen=True)
class Study:
    time: NDArray[np.float64]
    status: NDArray[np.int64]  # 0 censored, 1 the cause of interest, 2 competing
    covariates: NDArray[np.float64]
    features: NDArray[np.float64]

    @property
    def outcome(self) -> "sc.Outcome":
        return sc.Outcome(self.time, self.status, 0)

    @property
    def terms(self) -> pd.DataFrame:
        return pd.DataFrame(self.covariates).add_prefix("z")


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


def make_visits(study: Study, markers: int) -> pd.DataFrame:
    """Up to six visits each. A marker is a feature, plus the subject's own slope and noise."""
    rng, times = np.random.default_rng(2), np.linspace(0, 1, 6)
    subject, visit = np.nonzero(times < study.time[:, None])
    slopes = rng.normal(size=(len(study.time), markers))[subject] * times[visit, None]
    values = study.features[subject, :markers] + slopes + rng.normal(scale=0.5, size=slopes.shape)
    return pd.DataFrame({"sample": subject, "time": times[visit]}).join(pd.DataFrame(values).add_prefix("x"))


def write_study(folder: Path, study: Study, analyses: dict[str, Any], visits: pd.DataFrame | None = None) -> Path:
    """Covariates are z0, z1 and so on. The assay, if there are features, and the markers are both called x."""
    ids = pd.Series(np.arange(len(study.time)), name="sample").map("S{}".format)
    samples = study.terms.assign(time=study.time, status=study.status)
    samples.set_axis(ids).to_csv(folder / "samples.csv")
    outcome = {"time": "time", "status": "status", "censored": [0], "causes": {"relapse": [1], "death": [2]}}
    settings = {
        "samples": {"path": "samples.csv", "id": "sample"},
        "endpoints": {"first": outcome | {"horizons": [HORIZON]}},
        "analyses": {name: {"endpoint": "first", "cause": "relapse"} | keys for name, keys in analyses.items()},
    }
    if visits is not None:
        visits.assign(sample=ids.to_numpy()[visits["sample"]]).to_parquet(folder / "visits.parquet")
        settings["markers"] = {"x": {"path": "visits.parquet", "id": "sample", "time": "time"}}
    elif study.features.size:
        pd.DataFrame(study.features, ids).add_prefix("x").to_parquet(folder / "x.parquet", use_dictionary=False)
        settings["assays"] = {"x": {"path": "x.parquet"}}
    (folder / "study.yaml").write_text(json.dumps(settings))
    return folder / "study.yaml"
