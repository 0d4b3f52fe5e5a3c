"""A joint analysis's covariates by their role, and its settings checked against its cohort."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from survcore.cohort import VISIT_ID, VISIT_TIME
from survcore.cohort.assays.store import find_names
from survcore.cohort.cohort import Cohort
from survcore.cohort.endpoints.clock import later
from survcore.cohort.inputs import Inputs
from survcore.errors import InputError, Problems
from survcore.estimators.design import Design, check_rank, group_codes
from survcore.estimators.grouping import MOST_JOINT_STRATA
from survcore.study.endpoints import Endpoint
from survcore.study.joint import Contrast, Joint
from survcore.study.wording import suggestion


def covariates_by_key(joint: Joint, cohort: Cohort) -> dict[str, pd.DataFrame]:
    """Principal components join the hazard's covariates."""
    frame = cohort.covariates
    trajectory = joint.trajectory
    return {
        "adjust": frame[[name for name in frame if name in joint.adjust or name not in joint.covariates]],
        "trajectory.adjust": frame[trajectory.adjust],
        "trajectory.by_time": frame[trajectory.by_time],
    }


def contrast_markers(contrast: Contrast, visits: pd.DataFrame) -> list[str]:
    """The markers that a contrast names, as their table spells them."""
    names = visits.columns.drop([VISIT_ID, VISIT_TIME])
    return names[pd.unique(find_names(contrast.features, names, "The analysis"))].tolist() if contrast.features else []


def landmarks_of(joint: Joint, endpoint: Endpoint, cohort: Cohort) -> list[float]:
    """Those that are set, or else one midway between the first entry and the next horizon."""
    if joint.landmarks:
        return sorted(joint.landmarks)
    begin = cohort.outcome.first_entry
    ahead = [horizon for horizon in endpoint.horizons if horizon > begin]
    if not ahead:
        return []
    midway = (begin + min(ahead)) / 2
    return [float(f"{midway:.4g}")]


def check_joint(inputs: Inputs, cohort: Cohort, problems: Problems) -> None:
    joint = inputs.analysis
    endpoint = inputs.endpoint
    key = inputs.key
    assert isinstance(joint, Joint)
    if problems.found:
        return
    frames = covariates_by_key(joint, cohort)
    for role, frame in frames.items():
        with problems.collect(f"{key}.{role}"):
            check_rank(frame, cohort.strata if role == "adjust" else None)
    for problem in _time_problems(joint, endpoint, cohort):
        problems.add(f"{key}.{problem}")
    count = group_codes(cohort.strata).max() + 1 if cohort.strata is not None else 1
    if count > MOST_JOINT_STRATA:
        problems.add(f"{key}.strata: there are {count}, and each needs a baseline; the limit is {MOST_JOINT_STRATA}.")
    for name, contrast in joint.contrasts.items():
        _check_contrast(contrast, cohort, frames["adjust"], f"{key}.contrasts.{name}", problems)


def _time_problems(joint: Joint, endpoint: Endpoint, cohort: Cohort) -> Iterator[str]:
    outcome = cohort.outcome
    last = cohort.outcome.time.max()
    if outcome.first_entry < 0:
        yield f"endpoint: an entry is {outcome.first_entry:g}, and a joint model starts at time 0. Set its start to 0."
    if not last > 0:
        yield "endpoint: every time is 0, and a joint model needs follow-up."
    times = {"knots": joint.knots or [], "landmarks": joint.landmarks}
    times |= {f"contrasts.{name}.times": contrast.times for name, contrast in joint.contrasts.items()}
    for key, values in times.items():
        if values and min(values) < outcome.first_entry:
            yield f"{key}: nobody is at risk at {min(values):g}. The first enters at {outcome.first_entry:g}."
        if values and later(np.array(max(values)), last):
            yield f"{key}: {max(values):g} is past the end of follow-up, {last:g} {endpoint.unit}."
    if joint.landmarks and max(joint.landmarks) >= max(endpoint.horizons, default=0):
        yield f"landmarks: no horizon lies after {max(joint.landmarks):g}. Add one to the endpoint's horizons."
    assert cohort.visits is not None
    if joint.landmarks:
        first = cohort.visits[VISIT_TIME].min()
        if later(np.array(first), min(joint.landmarks)):
            yield f"landmarks: nobody has been measured by {min(joint.landmarks):g}. The first visit is at {first:g}."


def _check_contrast(contrast: Contrast, cohort: Cohort, covariates: pd.DataFrame, key: str, problems: Problems) -> None:
    assert cohort.visits is not None
    visits = cohort.visits
    markers = []
    with problems.collect(f"{key}.features"):
        markers = contrast_markers(contrast, visits)
    samples = []
    for role, side in contrast.sides.items():
        with problems.collect(f"{key}.{role}.sample"):
            if side.sample is not None:
                samples.append(_measured_sample(side.sample, cohort, visits, markers))
        for name, value in side.covariates.items():
            with problems.collect(f"{key}.{role}.covariates"):
                if name not in covariates:
                    raise InputError(f"{name!r} is not in adjust. {suggestion(name, list(covariates))}")
                Design.of(covariates[[name]]).matrix(pd.DataFrame({name: [value]}, [role]))
    if (
        cohort.strata is not None
        and len(cohort.strata.loc[samples].drop_duplicates()) > 1
        and not contrast.hold_covariates
    ):
        problems.add(f"{key}: the samples are in different strata, whose baselines do not cancel. Set hold_covariates.")


def _measured_sample(sample: str, cohort: Cohort, visits: pd.DataFrame, markers: list[str]) -> str:
    if sample not in cohort.outcome.index:
        reasons = cohort.exclusions["reason"][cohort.exclusions["id"] == sample]
        raise InputError(f"{sample!r} is not in the analysis. {''.join(reasons[:1]) or 'No sample has that ID'}.")
    for marker in markers:
        if not visits[marker][visits[VISIT_ID] == sample].count():
            raise InputError(f"{sample!r} has no measurement of {marker!r}. Choose another sample or marker.")
    return sample
