"""Bias and coverage of α, beside the Cox model of the last value; and the error rates of the tests.

python -m validation.joint [DESIGN ...]
"""

import sys

import numpy as np
import pandas as pd

import survcore as sc
from survcore.estimators.wald import Z_95
from validation.joint_designs import ALPHA, simulate_joint

# The simulation's settings, the baseline that is fitted, and the number of replicates.
DESIGNS = {
    "competing": ({"competing": True}, "spline", 1500),
    "delayed": ({"delayed": True}, "weibull", 500),
    "both": ({"competing": True, "delayed": True}, "spline", 400),
    "old": ({"competing": True, "delayed": True, "first_entry": 3}, "spline", 150),
    "large": ({"competing": True, "n": 4000}, "spline", 40),
}
# The simulation's settings, and whether the 200 subjects have weights and are in 40 clusters.
NULLS = {"null": ({}, False), "null_both": ({"competing": True, "delayed": True}, False), "null_sampled": ({}, True)}
NULL_REPLICATES = 500


def estimates(seed, design, baseline):
    outcome, visits, covariates = simulate_joint(seed, **design)
    parameters = sc.joint_model(outcome, visits, "y", adjust=covariates, baseline=baseline).parameters
    for row in parameters[parameters["part"] == "association"].itertuples():
        cox = sc.scan_markers(outcome, visits, cause=row.cause, adjust=covariates).iloc[0]
        yield row.cause, "joint", row.estimate, row.se
        yield row.cause, "last value", cox["beta"], cox["se"]


def accuracy(name):
    design, baseline, replicates = DESIGNS[name]
    rows = [row for seed in range(replicates) for row in estimates(seed, design, baseline)]
    for (cause, model), own in pd.DataFrame(rows, columns=["cause", "model", "beta", "se"]).groupby(["cause", "model"]):
        covered = (np.abs(own["beta"] - ALPHA[cause]) < Z_95 * own["se"]).mean()
        print(
            f"{name}, {cause}, {model}: true {ALPHA[cause]}, mean {own['beta'].mean():.4f} "
            f"± {own['beta'].sem():.4f}, coverage {covered:.1%}",
            flush=True,
        )


def null_scan(seed, design, sampled):
    outcome, visits, covariates = simulate_joint(seed, 200, alpha={"death": 0, "other": 0}, **design)
    weights = np.random.default_rng([seed, 1]).lognormal(0, 0.5, len(outcome))
    settings = {"weights": weights, "cluster": np.arange(len(outcome)) % 40} if sampled else {}
    return sc.scan_joint(outcome, visits, adjust=covariates, **settings)


def false_positives(name):
    table = pd.concat(null_scan(seed, *NULLS[name]) for seed in range(NULL_REPLICATES))
    fitted = table[table["status"] == "ok"]
    rates = {f"{p} < {level}": f"{(fitted[p] < level).mean():.1%}" for p in ("p", "ph_p") for level in (0.05, 0.01)}
    covered = ((fitted["ci_low"] < 1) & (fitted["ci_high"] > 1)).mean()
    print(name, rates, f"coverage {covered:.1%}", table["status"].value_counts().to_dict(), flush=True)


if __name__ == "__main__":
    for name in sys.argv[1:] or [*DESIGNS, *NULLS]:
        false_positives(name) if name in NULLS else accuracy(name)
