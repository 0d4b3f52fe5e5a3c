"""CPU seconds of one joint model with its standard errors, a Weibull baseline and a random slope."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd

import survcore as sc
from benchmarks.options import Options
from benchmarks.peers import in_r
from benchmarks.timing import seconds
from validation.joint_designs import simulate_joint


def growth(options: Options) -> Iterator[dict[str, Any]]:
    for subjects in (300, 3_000, 30_000):
        outcome, visits, covariates = simulate_joint(1, subjects)
        spent = seconds(partial(_fit, outcome, visits, "y", covariates))
        yield {"subjects": subjects, "seconds": spent, "µs each": 1e6 * spent / subjects}


def liver(options: Options) -> Iterator[dict[str, Any]]:
    samples, visits = (pd.read_csv(options.data_file(name), sep="\t") for name in ("clinical.tsv", "markers.tsv"))
    samples = samples.set_index("sample")
    outcome = sc.Outcome(samples["time"], samples["status"], ["censored", "transplant"])
    ours = seconds(partial(_fit, outcome, visits, "log_bilirubin", samples[["drug"]]), repeats=9)
    data = visits[["time"]].assign(subject=pd.factorize(visits["sample"])[0], x=visits["log_bilirubin"])
    theirs = in_r("mixed_model", data).seconds
    yield {"joint model": ours, "lme, the mixed model alone": theirs, "ours ÷ its": ours / theirs}


def _fit(outcome: Any, visits: pd.DataFrame, marker: str, covariates: pd.DataFrame) -> pd.DataFrame:
    return sc.joint_model(outcome, visits, marker, adjust=covariates, baseline="weibull").parameters
