"""survcore.scan beside its fastest peers: a loop over R's coxph.fit, and the Python package comprisk."""

import time
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import survcore as sc
from benchmarks.options import Options
from benchmarks.peers import Peer, follow_up, in_r
from benchmarks.studies import Study, make_study
from benchmarks.timing import in_own_process, peak_mib, seconds

# samples, covariates, features
SHAPES = [(300, 4, 20_000), (1_000, 5, 20_000), (1_000, 20, 20_000), (50_000, 15, 3_000)]
UNTUNED = {"small": [(120, 1, 50_000), (650, 9, 12_000)], "large": [(4_000, 3, 4_000), (12_000, 32, 2_000)]}
MODELS = ("cause_specific", "fine_gray")
Rows = Iterator[dict[str, Any]]


def scan(study: Study, model: str, **changes: Any) -> pd.DataFrame:
    """A whole call as a user makes it, set-up included, for the estimate, standard error and p-value."""
    outcome = sc.Outcome(changes.pop("time", study.time), study.status, censored=0, entry=changes.pop("entry", None))
    settings = {"features": study.features, "adjust": study.covariates, "ph_test": False, "per": "unit"}
    settings["censoring_groups"] = []  # the pooled weights of the peer
    return sc.scan(outcome, cause=1, model=model, **settings | changes)


def coxph_fit(study: Study) -> Peer:
    """Seconds for each feature. The peers take the first features only, since that cost is constant."""
    features = study.features[:, : max(1_000_000 // len(study.time), 4)]
    peer = in_r("warm_loop", follow_up(study.time, study.status, z=study.covariates, x=features))
    return peer._replace(seconds=peer.seconds / features.shape[1])


def comprisk(study: Study) -> Peer:
    from comprisk import FineGrayRegression

    beta = np.zeros(min(max(100_000 // len(study.time), 4), study.features.shape[1]))

    def loop() -> None:
        for j in range(len(beta)):
            design = np.column_stack([study.covariates, study.features[:, j]])
            beta[j] = FineGrayRegression(robust_se=True).fit(design, time=study.time, event=study.status).coef_[-1]

    return Peer(seconds(loop) / len(beta), beta)


def require_agreement(table: pd.DataFrame, beta: np.ndarray) -> None:
    if (np.abs(table["beta"][: len(beta)] - beta) > 0.05 * table["se"][: len(beta)]).any():
        raise SystemExit("A peer's estimates differ from ours, so the times are not of the same job.")


def targets(options: Options) -> Rows:
    return _beside_peers(SHAPES)


def untuned(options: Options) -> Rows:
    return _beside_peers([options.vary(str(shape), *shape) for size in options.sizes for shape in UNTUNED[size]])


def _beside_peers(shapes: Sequence[Sequence[int]]) -> Rows:
    """CPU microseconds per feature."""
    ratios = []
    for samples, covariates, features in shapes:
        study = make_study(samples, covariates, features)
        row = {"samples × covariates": f"{samples:,} × {covariates}", "features": features}
        for model, run, name in zip(MODELS, (coxph_fit, comprisk), ("coxph.fit", "comprisk"), strict=True):
            peer = run(study)
            require_agreement(scan(study, model), peer.answers)
            ours = seconds(partial(scan, study, model)) / features
            row |= {model: ours * 1e6, name: peer.seconds * 1e6, f"× {name}": peer.seconds / ours}
        ratios.append({name: ratio for name, ratio in row.items() if name.startswith("×")})
        yield row
    yield {"samples × covariates": "geometric mean", **np.exp(np.log(pd.DataFrame(ratios)).mean())}


def variants(options: Options) -> Rows:
    """Each design's CPU time, as a multiple of the plain case's."""
    rows: dict[str, dict[str, Any]] = {}
    for samples, covariates, features in SHAPES:
        study, rng = make_study(samples, covariates, features // 3), np.random.default_rng(2)
        following = study.features + 2 * np.where(study.status == 0, study.time, study.time + 1)[:, None]
        designs = {
            "heavy ties (20 times)": {"time": np.ceil(20 * pd.Series(study.time).rank(pct=True).to_numpy())},
            "delayed entry": {"entry": study.time * rng.uniform(size=samples) * (rng.uniform(size=samples) < 0.8)},
            "10 strata": {"strata": rng.integers(10, size=samples)},
            "10% missing": {"features": np.where(rng.uniform(size=study.features.shape) < 0.1, np.nan, study.features)},
            "log-normal features": {"features": np.exp(study.features)},
            "PH test": {"ph_test": True},
            "2% carriers": {"features": (study.features > 2.054).astype(float)},
            "weights": {"weights": rng.uniform(0.5, 3, samples)},
            "clusters of 3": {"cluster": np.arange(samples) // 3},
            "weights that may follow censoring": {"censoring_groups": None},
            "weights that all follow it": {"censoring_groups": None, "features": following},
            "interaction": {"interaction": "x1"},
            "screen at 0.001": {"screen": 1e-3},
        }
        for model in MODELS:
            plain = seconds(partial(scan, study, model))
            for name, changes in designs.items():
                spent = seconds(partial(scan, study, model, **changes), repeats=2)
                rows.setdefault(name, {"design": name})[f"{samples:,} × {covariates} {model}"] = spent / plain
    yield from rows.values()


def threads(options: Options) -> Rows:
    """The speed-up from a second thread, by the clock."""
    for samples, covariates, features in SHAPES:
        study, row = make_study(samples, covariates, features), {"shape": f"{samples:,} × {covariates}"}
        for model in MODELS:
            one, two = (seconds(partial(scan, study, model, threads=count), time.perf_counter) for count in (1, 2))
            row[model] = one / two
        yield row


def arithmetic(options: Options) -> Rows:
    """The Cox scan's rate beside that of a large matrix product, which is about the most that this core can do."""
    square = np.ones((1500, 1500))
    peak = 2 * len(square) ** 3 / seconds(lambda: square @ square) / 1e9
    for samples, covariates, features in SHAPES[:3]:
        study = make_study(samples, covariates, features // 2)
        # About four passes, each with three products with the design, and 45 operations for exp and the sweeps.
        operations = 4 * (6 * (covariates + 1) + 45) * study.features.size
        rate = operations / seconds(partial(scan, study, MODELS[0])) / 1e9
        yield {"shape": f"{samples:,} × {covariates}", "GFLOP/s": rate, "matrix product": peak, "share": rate / peak}


def memory(options: Options) -> Rows:
    """A fresh process's peak GiB beyond its input, with 20 covariates and the PH test."""
    for samples in (50_000, 500_000):
        yield {"samples": samples} | {
            model + ", entry, gaps, clusters" * hardest: in_own_process(_peak_gib, samples, model, hardest)
            for model in MODELS
            for hardest in (False, True)
        }


def _peak_gib(samples: int, model: str, hardest: bool) -> float:
    study = make_study(samples, 20, 32)
    changes: dict[str, Any] = {"ph_test": True}
    if hardest:
        study.features[::11] = np.nan
        changes |= {"entry": study.time / 3, "cluster": np.arange(samples) // 3}
    scan(study, model, **changes)
    return peak_mib() / 2**10 - (study.features.nbytes + study.covariates.nbytes) / 2**30
