"""Bias and coverage of α, beside the Cox model of the last value; and the error rates of the tests.

python -m validation.joint [REPLICATES]
"""

import sys

import numpy as np
import pandas as pd

import survcore as sc
from survcore.estimators.markers import marker_fit
from survcore.estimators.wald import Z_95
from validation.joint_designs import ALPHA, simulate_joint

DESIGNS = {
    "competing causes, spline": ({"competing": True}, "spline"),
    "delayed entry, Weibull": ({"delayed": True}, "weibull"),
    "both, spline": ({"competing": True, "delayed": True}, "spline"),
}


def estimates(seed, design, baseline):
    outcome, visits, covariates = simulate_joint(seed, **design)
    parameters = sc.joint_model(outcome, visits, "y", adjust=covariates, baseline=baseline).parameters
    for row in parameters[parameters["part"] == "association"].itertuples():
        cox = marker_fit(outcome, visits, ["y"], cause=row.cause, adjust=covariates).coefficients.iloc[-1]
        yield row.cause, "joint", row.estimate, row.se
        yield row.cause, "last value", cox["beta"], cox["se"]


def main(replicates):
    for name, (design, baseline) in DESIGNS.items():
        rows = [row for seed in range(replicates) for row in estimates(seed, design, baseline)]
        table = pd.DataFrame(rows, columns=["cause", "model", "beta", "se"])
        for (cause, model), own in table.groupby(["cause", "model"]):
            covered = (np.abs(own["beta"] - ALPHA[cause]) < Z_95 * own["se"]).mean()
            print(
                f"{name}, {cause}, {model}: true {ALPHA[cause]}, mean {own['beta'].mean():.4f} "
                f"± {own['beta'].sem():.4f}, coverage {covered:.1%}",
                flush=True,
            )
    nulls = (simulate_joint(seed, 200, alpha={"death": 0}) for seed in range(replicates))
    table = pd.concat(sc.scan_joint(outcome, visits, adjust=covariates) for outcome, visits, covariates in nulls)
    print(
        "α = 0: share under 0.05",
        (table[["p", "ph_p"]] < 0.05).mean().to_dict(),
        table["status"].value_counts().to_dict(),
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 500)
