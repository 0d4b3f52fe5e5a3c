"""CPU time of Aalen-Johansen curves and of combined cause-specific risks, with every event time distinct."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import survcore as sc
from benchmarks.options import Options
from benchmarks.timing import seconds
from survcore.estimators.risk import Hazard, cause_specific_risk


def curves_and_risks(options: Options) -> Iterator[dict[str, Any]]:
    for size, causes in ((50_000, 2), (500_000, 2), (500_000, 3), (500_000, 5)):
        yield {"samples": size, "causes": causes} | _measure(size, causes)


def _measure(size: int, causes: int) -> dict[str, float]:
    random = np.random.default_rng(0)
    predictors = pd.DataFrame(random.normal(size=(size, causes)))
    times = np.column_stack([random.exponential(1, size), random.exponential(causes * np.exp(-predictors))])
    outcome = sc.Outcome(times.min(axis=1), times.argmin(axis=1), 0)
    hazards = {}
    for cause in outcome.causes:
        covariate = predictors[cause - 1].to_frame("x")
        fit = sc.cox(outcome, covariate, cause=cause)
        hazards[cause] = Hazard(fit.linear_predictor(covariate), fit.baseline())
    return {
        "curves": seconds(lambda: sc.aalen_johansen(outcome), repeats=1),
        "risks at two horizons": seconds(lambda: cause_specific_risk(outcome, hazards, 1, [0.5, 2]), repeats=1),
    }
