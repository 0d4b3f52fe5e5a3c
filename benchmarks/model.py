"""Time one model beside survival and riskRegression.

python -m benchmarks.model [fit] [adjusted] [memory]

Needs Rscript with those packages. Prints Markdown tables of CPU seconds on one thread.
"""

import subprocess
import sys
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import survcore as sc
from benchmarks.scan import seconds
from benchmarks.studies import make_study

HORIZONS = [0.25, 0.5, 1]


def cohort(samples: int, terms: int) -> pd.DataFrame:
    study = make_study(samples, terms, 0)
    data = pd.DataFrame(study.covariates).add_prefix("x").rename(columns={"x0": "group"})
    return data.assign(group=np.where(data["group"] > 0, "b", "a"), time=study.time, status=study.status)


def in_r(task: str, data: pd.DataFrame) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(file := Path(folder, "data.csv"), index=False)
        command = ["Rscript", Path(__file__).with_suffix(".R"), task, file]
        return [float(word) for word in subprocess.run(command, check=True, capture_output=True).stdout.split()]


def fitted(data: pd.DataFrame):
    return sc.cox(sc.Outcome(data["time"], data["status"], 0), data.drop(columns=["time", "status"]), cause=1)


def ph_statistic(data: pd.DataFrame) -> float:
    return fitted(data).ph_test()["statistic"].iloc[-1]


def last_error(data: pd.DataFrame) -> float:
    """Both fits, and the risks, differences and ratios with their intervals, as `ate` gives them."""
    curves, _ = fitted(data).adjusted("group", HORIZONS, grid=False)
    return curves.query("cause == 1")["se"].iloc[-1]


def compare(task: str, ours, shapes: list[tuple[int, int]]) -> None:
    print(f"\n{task}\n| samples | terms | survcore | R | ratio | survcore's result | R's |\n" + "|---" * 7 + "|")
    for samples, terms in shapes:
        data = cohort(samples, terms)
        result, (theirs, expected) = ours(data), in_r(task, data)
        own = seconds(partial(ours, data))
        print(
            f"| {samples:,} | {terms} | {own:.3f} | {theirs:.2f} | {theirs / own:.1f}× | {result:.5g} "
            f"| {expected:.5g} |"
        )


def memory() -> None:
    print("\n| samples | seconds | peak MiB |\n|---|---|---|")
    for samples in (10_000, 100_000):
        fit = fitted(cohort(samples, 6))
        tracemalloc.start()
        spent = seconds(partial(fit.adjusted, "group", HORIZONS), repeats=1)
        print(f"| {samples:,} | {spent:.1f} | {tracemalloc.get_traced_memory()[1] / 2**20:.0f} |")
        tracemalloc.stop()


PARTS = {
    "fit": partial(compare, "fit", ph_statistic, [(100_000, 20)]),
    "adjusted": partial(compare, "adjusted", last_error, [(1_000, 6), (2_000, 6)]),
    "memory": memory,
}

if __name__ == "__main__":
    with threadpool_limits(1):
        for part in sys.argv[1:] or PARTS:
            PARTS[part]()
