"""What an imputation must know of the outcome and the design, after White and Royston (2009)."""

from collections.abc import Hashable, Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from survcore.arrays import Floats
from survcore.engine.single import SingleFit
from survcore.estimators.design import Design, varying
from survcore.estimators.outcome import Outcome
from survcore.estimators.sample import Sample

MOST_STRATA = 50  # finer strata are matched sets, whose indicators would be fitted to noise
_EVENTS_PER_COEFFICIENT = 5
# Under a true model at most 5% pass this. Larger ones come from outlying covariates, and would steer the regressions.
_LARGEST_HAZARD = 3.0


def outcome_predictors(sample: Sample, modifiers: pd.DataFrame | None = None) -> Floats:
    """Each cause's indicator and cumulative hazard, then the entry, the weight and the strata.

    Given the outcome, a covariate's mean moves with the event less its expected count. So the hazard is each sample's
    own, from the covariates that are complete. That leaves far less confounding than one hazard for everyone.
    Where a covariate's effect depends on `modifiers`, so does that move.
    """
    outcome = sample.outcome
    size = len(sample.outcome)
    strata = np.zeros(size, np.int64) if sample.strata is None else np.unique(sample.strata, return_inverse=True)[1]
    fine = strata.max() >= MOST_STRATA
    complete = varying(sample.covariates.dropna(axis=1))
    covariates = Design.of(complete).matrix(complete)
    columns = []
    for code, cause in enumerate(outcome.causes, 1):
        event = outcome.codes == code
        if event.any():
            enough = event.sum() >= _EVENTS_PER_COEFFICIENT * covariates.shape[1]
            hazard = _hazard(sample, cause, covariates if enough else covariates[:, :0])
            columns += [event, hazard, np.sqrt(hazard), event * hazard]
            if modifiers is not None:
                columns.append(_centred(modifiers) * (event - hazard)[:, None])
    if outcome.entry is not None:
        columns.append(outcome.entry)
    if sample.weights is not None:
        columns.append(np.log(sample.weights))
    indicated = np.arange(0) if fine else np.arange(1, strata.max() + 1)
    return np.column_stack([*columns, strata[:, None] == indicated])


def later_predictors(sample: Sample, outcomes: Iterable[Outcome], modifiers: pd.DataFrame | None = None) -> Floats:
    """The same for each later state of a course, where they are 0 for those who never reach it."""
    columns = [np.zeros((len(sample.outcome), 0))]
    for outcome in (each for each in outcomes if each.at_risk.any()):
        rows = np.flatnonzero(outcome.at_risk)
        there = replace(sample, outcome=outcome).take(rows)
        own = outcome_predictors(there, None if modifiers is None else modifiers.iloc[rows])
        columns.append(np.zeros((len(outcome), own.shape[1])))
        columns[-1][outcome.at_risk] = own
    return np.hstack(columns)


def _centred(variables: pd.DataFrame) -> Floats:
    """Numbers and indicators of levels. A gap holds the mean."""
    columns = [np.zeros((len(variables), 0))]
    for _, values in variables.items():
        own = pd.get_dummies(values.to_frame(), drop_first=True).astype(float)
        own.loc[values.isna()] = np.nan
        columns.append((own - own.mean()).fillna(0).to_numpy())
    return np.hstack(columns)


def _hazard(sample: Sample, cause: Hashable, covariates: Floats) -> Floats:
    sets = sample.risk_sets(cause, "cause_specific")
    hazard = np.empty(len(covariates))
    hazard[sets.order] = SingleFit(sets, covariates[sets.order]).expected / sets.weight
    return hazard.clip(0, _LARGEST_HAZARD)
