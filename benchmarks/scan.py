"""Time survcore.scan beside its fastest peers.

python -m benchmarks.scan [peers] [untuned] [variants] [threads] [arithmetic] [memory]

Needs Rscript with the survival package, and `pip install comprisk`. Prints Markdown tables.
"""

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import survcore as sc
from benchmarks.studies import Study, make_study

# samples, covariates, features
SHAPES = [(300, 4, 20_000), (1_000, 5, 20_000), (1_000, 20, 20_000), (50_000, 15, 3_000)]
UNTUNED = [(120, 1, 50_000), (650, 9, 12_345), (4_000, 3, 4_000), (12_000, 32, 2_000)]
MODELS = ("cause_specific", "fine_gray")


def seconds(call: Callable[[], Any], clock: Callable[[], float] = time.process_time, repeats: int = 3) -> float:
    """The best of a few runs."""
    best = np.inf
    for _ in range(repeats):
        start = clock()
        call()
        best = min(best, clock() - start)
    return best


def scan(study: Study, model: str, **changes: Any) -> pd.DataFrame:
    """A whole call as a user makes it, set-up included, for the estimate, standard error and p-value."""
    outcome = sc.Outcome(changes.pop("time", study.time), study.status, censored=0, entry=changes.pop("entry", None))
    settings = {"features": study.features, "adjust": study.covariates, "ph_test": False, "per": "unit", **changes}
    return sc.scan(outcome, cause=1, model=model, **settings)


def time_coxph(study: Study, count: int) -> tuple[float, np.ndarray]:
    with tempfile.TemporaryDirectory() as folder:
        data, out = Path(folder, "data"), Path(folder, "out")
        np.column_stack([study.time, study.status == 1, study.covariates, study.features[:, :count]]).T.tofile(data)
        sizes = map(str, (*study.covariates.shape, count))
        subprocess.run(["Rscript", Path(__file__).with_name("coxph_loop.R"), data, *sizes, out], check=True)
        found = np.fromfile(out)
    return found[0], found[1:]


def time_comprisk(study: Study, count: int) -> tuple[float, np.ndarray]:
    from comprisk import FineGrayRegression

    beta = np.zeros(count)

    def loop() -> None:
        for j in range(count):
            design = np.column_stack([study.covariates, study.features[:, j]])
            beta[j] = FineGrayRegression(robust_se=True).fit(design, time=study.time, event=study.status).coef_[-1]

    return seconds(loop) / count, beta


def beside_peers(shapes: list[tuple[int, int, int]]) -> pd.DataFrame:
    """CPU microseconds per feature. The peers take the first features only: their cost per feature is constant."""
    rows = {}
    for samples, covariates, features in shapes:
        study, row = make_study(samples, covariates, features), {}
        for model, peer, name, cells in (
            (MODELS[0], time_coxph, "coxph.fit", 1e6),
            (MODELS[1], time_comprisk, "comprisk", 1e5),
        ):
            table, (theirs, beta) = scan(study, model), peer(study, max(int(cells / samples), 4))
            ours = seconds(lambda: scan(study, model)) / features  # noqa: B023
            if (np.abs(table["beta"][: len(beta)] - beta) > 0.05 * table["se"][: len(beta)]).any():
                raise SystemExit(f"{name} disagrees, so the times are not of the same job")
            row |= {model: ours * 1e6, name: theirs * 1e6, f"× {name}": theirs / ours}
        rows[f"{samples:,} × {covariates}, {features:,} features"] = row
    table = pd.DataFrame(rows).T
    table.loc["geometric mean"] = np.exp(np.log(table.filter(like="×")).mean())
    return table


def variants() -> pd.DataFrame:
    """Each design's CPU time, as a multiple of the plain case's."""
    columns = {}
    for samples, covariates, features in SHAPES:
        study, rng = make_study(samples, covariates, features // 3), np.random.default_rng(2)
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
            "interaction": {"interaction": "x1"},
            "screen at 0.001": {"screen": 1e-3},
        }
        for model in MODELS:
            plain = seconds(lambda: scan(study, model))  # noqa: B023
            columns[f"{samples:,} × {covariates} {model}"] = {
                name: seconds(lambda: scan(study, model, **changes), repeats=2) / plain  # noqa: B023
                for name, changes in designs.items()
            }
    return pd.DataFrame(columns)


def threads() -> pd.DataFrame:
    """The speed-up from a second thread, by the wall clock."""
    rows = {}
    for shape in SHAPES:
        study = make_study(*shape)
        rows[f"{shape[0]:,} × {shape[1]}"] = {
            model: seconds(lambda: scan(study, model), time.perf_counter, 2)  # noqa: B023
            / seconds(lambda: scan(study, model, threads=2), time.perf_counter, 2)  # noqa: B023
            for model in MODELS
        }
    return pd.DataFrame(rows).T


def arithmetic() -> pd.DataFrame:
    """The Cox scan's rate beside that of a large matrix product, which is about the most that this core can do."""
    square, rows = np.ones((1500, 1500)), {}
    peak = 2 * len(square) ** 3 / seconds(lambda: square @ square) / 1e9
    for samples, covariates, features in SHAPES[:3]:
        study = make_study(samples, covariates, features // 2)
        # About four passes, each with three products with the design, and 45 operations for exp and the sweeps.
        operations = 4 * (6 * (covariates + 1) + 45) * study.features.size
        rate = operations / seconds(lambda: scan(study, MODELS[0])) / 1e9  # noqa: B023
        rows[f"{samples:,} × {covariates}"] = {"GFLOP/s": rate, "matrix product": peak, "share": rate / peak}
    return pd.DataFrame(rows).T


def _peak_gib(samples: int, model: str, hardest: bool) -> float:
    study = make_study(samples, 20, 32)
    changes: dict[str, Any] = {"ph_test": True}
    if hardest:
        study.features[::11] = np.nan
        changes |= {"entry": study.time / 3, "cluster": np.arange(samples) // 3}
    scan(study, model, **changes)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return (peak - study.features.nbytes - study.covariates.nbytes) / 2**30


def memory() -> pd.DataFrame:
    """A fresh process's peak GiB beyond its input, with 20 covariates and the PH test."""
    rows: dict[str, dict[str, float]] = {}
    with ProcessPoolExecutor(1, get_context("forkserver"), max_tasks_per_child=1) as pool:
        for samples in (50_000, 500_000):
            rows[f"{samples:,}"] = {
                model + ", entry, gaps, clusters" * hardest: pool.submit(_peak_gib, samples, model, hardest).result()
                for model in MODELS
                for hardest in (False, True)
            }
    return pd.DataFrame(rows).T


PARTS = {
    "peers": lambda: beside_peers(SHAPES),
    "untuned": lambda: beside_peers(UNTUNED),
    "variants": variants,
    "threads": threads,
    "arithmetic": arithmetic,
    "memory": memory,
}

if __name__ == "__main__":
    scan(make_study(100, 1, 8), "fine_gray")  # compile, or load the compiled kernels
    with threadpool_limits(1):
        for part in sys.argv[1:] or PARTS:
            print(f"\n{part}\n\n{PARTS[part]().to_markdown(floatfmt=',.2f').replace('nan', '   ')}", flush=True)
