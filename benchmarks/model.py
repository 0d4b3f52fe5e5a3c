"""One model, in CPU seconds beside survival and riskRegression."""

import tracemalloc
from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd

import survcore as sc
from benchmarks.options import Options
from benchmarks.peers import follow_up, in_r
from benchmarks.studies import make_study
from benchmarks.timing import seconds

HORIZONS = [0.25, 0.5, 1]


def beside_r(options: Options) -> Iterator[dict[str, Any]]:
    cases = ("fit", ph_statistic, 100_000, 20), ("adjusted", _last_se, 1_000, 6), ("adjusted", _last_se, 2_000, 6)
    for task, work, samples, terms in cases:
        data = _cohort(samples, terms)
        result, peer, ours = work(data), in_r(task, data), seconds(partial(work, data))
        row = {"task": task, "samples": samples, "terms": terms, "survcore": ours, "R": peer.seconds}
        yield row | {"ratio": peer.seconds / ours, "our result": f"{result:.5g}", "R's": f"{peer.answers[0]:.5g}"}


def memory(options: Options) -> Iterator[dict[str, Any]]:
    for samples in (10_000, 100_000):
        fit = _fit(_cohort(samples, 6).astype({"z0": "category"}))
        tracemalloc.start()
        spent = seconds(partial(fit.adjusted, "z0", HORIZONS), repeats=1)
        peak = tracemalloc.get_traced_memory()[1] / 2**20
        tracemalloc.stop()
        yield {"samples": samples, "seconds": spent, "peak MiB": peak}


def ph_statistic(data: pd.DataFrame) -> float:
    return _fit(data).ph_test()["statistic"].iloc[-1]


def _cohort(samples: int, terms: int) -> pd.DataFrame:
    study = make_study(samples, terms, 0)
    data = follow_up(study.time, study.status, z=study.covariates)
    return data.assign(z0=(data["z0"] > 0).astype(int))


def _fit(data: pd.DataFrame) -> Any:
    return sc.cox(sc.Outcome(data["time"], data["status"], 0), data.filter(like="z"), cause=1)


def _last_se(data: pd.DataFrame) -> float:
    """Both fits, and the risks, differences and ratios with their intervals, as `ate` gives them."""
    curves, _ = _fit(data.astype({"z0": "category"})).adjusted("z0", HORIZONS, grid=False, constant_ratio=True)
    return curves.query("cause == 1")["se"].iloc[-1]
