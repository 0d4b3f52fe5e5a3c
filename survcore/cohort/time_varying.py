"""A cohort's covariates that change during follow-up, as the checks and the descriptive tables take them."""

import numpy as np
import pandas as pd

from survcore.cohort import VISIT_ID, VISIT_TIME
from survcore.cohort.cohort import Cohort
from survcore.cohort.endpoints.clock import later


def described_values(cohort: Cohort) -> pd.DataFrame:
    """For each sample: whether an onset came during its follow-up, and the first value of anything else."""
    outcome = cohort.whole_follow_up
    values = pd.DataFrame(index=outcome.index)
    if cohort.time_varying:
        values = _visits(cohort).groupby(VISIT_ID)[cohort.time_varying].first().reindex(outcome.index)
    for name, times in cohort.onsets.items():
        values[name] = later(outcome.time, times.to_numpy()).astype(float)
    return values[cohort.varying]


def every_value(cohort: Cohort) -> pd.DataFrame:
    """All covariates, with a row for each visit, as the onsets stand at the sample's entry and at its exit."""
    frame = cohort.covariates
    outcome = cohort.outcome
    if cohort.time_varying:
        visits = _visits(cohort).set_index(VISIT_ID)[cohort.time_varying]
        frame = frame.join(visits.groupby(level=0).ffill().dropna(), how="inner")
    if cohort.onsets.empty:
        return frame
    entry = np.zeros(len(outcome)) if outcome.entry is None else outcome.entry
    at_entry = cohort.onsets.le(entry, axis=0).astype(float)
    return pd.concat([frame.join(at_entry), frame.join(described_values(cohort)[cohort.onsets.columns])])


def summaries(cohort: Cohort) -> pd.DataFrame:
    """What an imputation must know of them: `described_values`, and the time at risk after each onset."""
    outcome = cohort.whole_follow_up
    begun = cohort.onsets.clip(lower=0 if outcome.entry is None else pd.Series(outcome.entry, outcome.index), axis=0)
    exposed = begun.rsub(outcome.time, axis=0).clip(lower=0).fillna(0)
    return described_values(cohort).join(exposed.add_prefix("time after "))


def _visits(cohort: Cohort) -> pd.DataFrame:
    assert cohort.visits is not None
    return cohort.visits.sort_values(VISIT_TIME, kind="stable")
