"""The fits behind a model's absolute risks, and their calibration on the samples that they were fitted to."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from survcore.errors import InputError
from survcore.estimators.calibration import calibrate
from survcore.estimators.design import Design, refuse_late_strata
from survcore.estimators.fit import Fit
from survcore.estimators.regression import designs_by_cause, fit_every_cause, fit_for_risks
from survcore.estimators.risk import Hazard, cause_specific_risk, event_free, fine_gray_risk
from survcore.estimators.sample import Sample

SMALLEST_CHANCE_OF_ENTERING = 0.01


def fits_for_risks(analysis: Any, sample: Sample, design: Design | None, model: str) -> list[Fit]:
    """The fits behind absolute risks: one for each cause that occurs, or Fine-Gray's alone."""
    _refuse_few_events(analysis, sample)
    if model == "fine_gray":
        return [fit_for_risks(sample, analysis.cause, model, analysis.ties, design)]
    return list(fit_every_cause(sample, analysis.ties, design, analysis.min_events).values())


def hazards_for_risks(analysis: Any, sample: Sample, model: str, known: Hazard | None) -> dict[Hashable, Hazard]:
    """Those of `fits_for_risks`, by cause. `known` is the cause of interest's, if that was fitted before."""
    _refuse_few_events(analysis, sample)
    hazards = {analysis.cause: known or hazard_of(fit_for_risks(sample, analysis.cause, model, analysis.ties))}
    if model == "fine_gray":
        return hazards
    return {
        cause: hazards.get(cause) or hazard_of(fit_for_risks(sample, cause, model, analysis.ties, design))
        for cause, design in designs_by_cause(sample, None, analysis.min_events).items()
    }


def _refuse_few_events(analysis: Any, sample: Sample) -> None:
    outcome = sample.outcome
    events = np.count_nonzero(outcome.codes == outcome.code(analysis.cause))
    if events < analysis.min_events:
        raise InputError(f"{analysis.cause} has {events} event(s), under `min_events`.")


def apparent_calibration(
    sample: Sample,
    hazards_of: Callable[[str], dict[Hashable, Hazard]],
    models: Sequence[str],
    cause: str,
    horizons: Sequence[float],
) -> Iterator[pd.DataFrame]:
    """A calibration table for each model and horizon. `hazards_of` gives a model's hazards, by cause."""
    outcome = sample.outcome
    represents = None
    horizons = sorted(horizons)
    hazards: dict[Hashable, Hazard] = {}
    delayed = outcome.entry is not None and np.ptp(outcome.entry) > 0
    for model in models:
        try:
            refuse_late_strata(outcome, sample.strata)
            if not hazards and (delayed or model == "cause_specific"):
                hazards = hazards_of("cause_specific")
                if outcome.entry is not None:
                    entering = event_free(hazards, outcome.entry, sample.strata).clip(SMALLEST_CHANCE_OF_ENTERING)
                    represents = (1 if sample.weights is None else sample.weights) / entering
            if model == "cause_specific":
                risks = cause_specific_risk(outcome, hazards, cause, horizons, sample.strata)
            else:
                risks = fine_gray_risk(outcome, hazards_of(model)[cause], horizons, sample.strata)
        except InputError as error:
            yield pd.DataFrame(
                {"model": model, "cause": cause, "horizon": horizons, "group": 1, "n": 0, "note": str(error)}
            )
            continue
        design: dict[str, Any] = {"weights": sample.weights, "cluster": sample.cluster, "represents": represents}
        for horizon, risk in zip(horizons, risks.T, strict=True):
            yield calibrate(outcome, risk, cause=cause, horizon=horizon, **design).assign(model=model)


def hazard_of(fit: Fit) -> Hazard:
    return Hazard(fit.linear_predictor(fit.sample.covariates), fit.baseline())
