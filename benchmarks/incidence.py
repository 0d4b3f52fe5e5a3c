"""CPU time of Aalen-Johansen curves and of combined cause-specific risks, with every event time distinct."""

from time import process_time

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import survcore as sc
from survcore.estimators.risk import Hazard, cause_specific_risk


def measure(size: int, causes: int) -> str:
    random = np.random.default_rng(0)
    predictors = pd.DataFrame(random.normal(size=(size, causes)))
    times = np.column_stack([random.exponential(1, size), random.exponential(causes * np.exp(-predictors))])
    outcome = sc.Outcome(times.min(axis=1), times.argmin(axis=1), 0)
    hazards = {}
    for cause in outcome.causes:
        covariate = predictors[cause - 1].to_frame("x")
        fit = sc.cox(outcome, covariate, cause=cause)
        hazards[cause] = Hazard(fit.linear_predictor(covariate), fit.baseline())
    start = process_time()
    sc.aalen_johansen(outcome)
    middle = process_time()
    cause_specific_risk(outcome, hazards, 1, [0.5, 2])
    return f"{size} samples, {causes} causes: curves {middle - start:.2f} s, risks {process_time() - middle:.2f} s"


if __name__ == "__main__":
    with threadpool_limits(1):
        for size in (50_000, 500_000):
            for causes in (2, 3, 5):
                print(measure(size, causes))
