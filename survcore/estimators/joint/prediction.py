"""Dynamic prediction: each cause's incidence, given the measurements up to a landmark and no event by then."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from survcore.arrays import Floats
from survcore.errors import InputError
from survcore.estimators.curve import just_after
from survcore.estimators.joint.data import ROLES, Measurements, Subjects, marker_values
from survcore.estimators.joint.estimation import Estimation
from survcore.estimators.joint.posterior import Grid, Posterior, predictor
from survcore.estimators.visits import whose_and_when

_STEPS = 16  # within a step, the causes share the fall in event-free survival in proportion
NODES = 15


def cumulative_hazards(fit: Estimation, posterior: Posterior, subjects: Subjects, begin: Floats, end: Floats) -> Floats:
    """Causes × subjects × the posterior's grid."""
    hazards = np.zeros((len(fit.setting.outcome.causes), *posterior.mass.shape))
    for exposure in fit.model.exposures(subjects, begin, end):
        hazards[exposure.code - 1] = posterior.cumulative(exposure, predictor(exposure, fit.theta))
    return hazards


def incidence(
    fit: Estimation, subjects: Subjects, known: Measurements, landmark: float, horizons: Floats, grid: Grid
) -> Floats:
    """Subjects × horizons × causes. It is missing past the follow-up of the subject's stratum.

    From the landmark s to the horizon t, the risk of cause k is E[∫ h_k(v) exp(H(s) - H(v)) dv], over the posterior
    of u given the measurements up to s and no event by s.
    """
    risks = np.full((len(subjects), len(horizons), len(fit.setting.outcome.causes)), np.nan)
    for block in fit.model.blocks(subjects.event_free_at(landmark), known):
        part = subjects.take(block.rows)
        posterior = Posterior(block, fit.theta, grid)
        ones = np.ones(len(block.rows))
        last = fit.subjects.exit[fit.subjects.stratum == part.stratum[0]].max(initial=0)
        for index in np.flatnonzero(horizons <= just_after(last)):
            event_free = posterior.mass
            risk = 0.0
            for begin, end in pairwise(np.linspace(landmark, horizons[index], _STEPS + 1)):
                hazards = cumulative_hazards(fit, posterior, part, begin * ones, end * ones)
                total = hazards.sum(axis=0)
                fall = -event_free * np.expm1(-total)
                risk += (hazards / np.where(total > 0, total, 1) * fall).sum(axis=2)
                event_free = event_free - fall
            risks[block.rows, index] = np.clip(risk, 0, 1).T
    return risks


def up_to(marker: Measurements, landmark: float) -> Measurements:
    return marker.take(marker.time <= just_after(landmark))


def at_landmark(fit: Estimation, landmark: float) -> tuple[Subjects, Measurements]:
    """Those who have entered, are event-free and have been measured."""
    known = up_to(fit.marker, landmark)
    subjects = fit.subjects
    moment = just_after(landmark)
    rows = np.unique(known.subject)
    rows = rows[(subjects.entry[rows] <= moment) & (subjects.exit[rows] > moment)]
    return subjects.take(rows), known.of(rows)


def new_subjects(
    fit: Estimation, visits: pd.DataFrame, covariates: pd.DataFrame | None
) -> tuple[pd.Index, Subjects, Measurements]:
    setting = fit.setting
    if covariates is None:
        covariates = pd.DataFrame(index=pd.Index(visits.get(setting.id, [])).unique())
    subject, when = whose_and_when(covariates.index, visits, setting.id, setting.time)
    if (subject < 0).any():
        raise InputError(f"The covariates lack sample {visits[setting.id].iloc[subject.argmin()]!r}. Index them by ID.")
    values = marker_values(visits, fit.name)
    n = len(covariates)
    stratum = _strata(fit, covariates)
    subjects = Subjects(
        position=np.arange(n),
        joined=np.zeros(n),
        entry=np.zeros(n),
        exit=np.zeros(n),
        code=np.zeros(n, np.int64),
        stratum=stratum,
        weight=np.ones(n),
        **{role: setting.scaled[role].matrix(covariates) for role in ROLES},
    )
    return covariates.index, subjects, Measurements(subject, when, values).take(~np.isnan(values))


def _strata(fit: Estimation, covariates: pd.DataFrame) -> np.ndarray:
    labels = fit.setting.stratum_labels
    if labels.columns.empty:
        return np.zeros(len(covariates), np.int64)
    absent = labels.columns.difference(covariates.columns)
    if len(absent):
        raise InputError(f"The covariates lack {absent[0]!r}, which gives the strata.")
    first = ~labels.duplicated().to_numpy()
    known = pd.MultiIndex.from_frame(labels[first].astype(object))
    asked = pd.MultiIndex.from_frame(covariates[labels.columns].astype(object))
    found = known.get_indexer(asked)
    if (found < 0).any():
        raise InputError(
            f"Sample {covariates.index[found.argmin()]} is in stratum {asked[found.argmin()]}, which was not fitted."
        )
    return fit.setting.subjects.stratum[first][found]


def checked_times(fit: Estimation, name: str, times: Sequence[float] | Floats | float, first: float = 0) -> Floats:
    values = np.ravel(np.asarray(times, float))
    last = fit.setting.outcome.time.max()
    wrong = ~((values >= first) & (values <= just_after(last)))
    if wrong.any() or not len(values):
        raise InputError(
            f"{name} is {values[wrong].tolist()}. Give times from {first:g} to the end of follow-up, {last:g}."
        )
    return values
