"""Bias and coverage of α, beside the Cox model of the last value; and the error rates of the tests.

python -m validation.joint [DESIGN ...]
"""

import sys

import numpy as np
import pandas as pd

import survcore as sc
from survcore.estimators.markers import marker_fit
from survcore.estimators.wald import Z_95
from validation.joint_designs import ALPHA, simulate_joint

# The simulation's settings, the baseline that is fitted, and the number of replicates.
DESIGNS = {
    "competing": ({"competing": True}, "spline", 1500),
    "delayed": ({"delayed": True}, "weibull", 500),
    "both": ({"competing": True, "delayed": True}, "spline", 500),
    "large": ({"competing": True, "n": 4000}, "spline", 60),
}
NULL_REPLICATES = 500


def estimates(seed, design, baseline):
    outcome, visits, covariates = simulate_joint(seed, **design)
    parameters = sc.joint_model(outcome, visits, "y", adjust=covariates, baseline=baseline).parameters
    for row in parameters[parameters["part"] == "association"].itertuples():
        cox = marker_fit(outcome, visits, ["y"], cause=row.cause, adjust=covariates).coefficients.iloc[-1]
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


def false_positives():
    nulls = (simulate_joint(seed, 200, alpha={"death": 0}) for seed in range(NULL_REPLICATES))
    table = pd.concat(sc.scan_joint(outcome, visits, adjust=covariates) for outcome, visits, covariates in nulls)
    print("α = 0: share under 0.05", (table[["p", "ph_p"]] < 0.05).mean().to_dict())
    print(table["status"].value_counts().to_dict())


if __name__ == "__main__":
    for name in sys.argv[1:] or [*DESIGNS, "null"]:
        false_positives() if name == "null" else accuracy(name)
