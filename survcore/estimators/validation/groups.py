"""The censoring groups of a validation, each of which must be under observation from the start to the horizon."""

import numpy as np
import pandas as pd

from survcore.estimators.censoring import FEWEST_EXPECTED, CensoringGroups
from survcore.estimators.curve import Curve, just_before
from survcore.estimators.design import LARGEST_SHARE_MISSED
from survcore.estimators.sample import Sample


def grouped_for_validation(sample: Sample, risks: pd.DataFrame, horizon: float) -> tuple[Sample, np.ndarray]:
    """The sample with its censoring groups settled, and the rows that can be judged.

    A group that the study never followed to the horizon has no incidence there, and another's must not stand in for
    it. It is left out. One that falls short by chance, or enters late, joins its neighbour.
    """
    found = sample.groups_following(risks, until=float(just_before(horizon)))
    everyone = np.arange(len(sample.outcome))
    if sample.censored_by is not None or found.codes is None:
        return sample.within(found), everyone
    whole = Curve(sample.outcome, sample.weights)
    # The chance that someone who is event-free at the horizon is still under observation then.
    observed = whole.at_risk(np.array([horizon]))[0] / max(_event_free(whole, horizon) * len(everyone), 1e-300)
    events = sample.outcome.time[(sample.outcome.codes > 0) & (sample.outcome.time <= horizon)]

    usable = []
    unfollowed = []
    for group in range(found.codes.max() + 1):
        part = sample.take(np.flatnonzero(found.codes == group))
        curve = Curve(part.outcome, part.weights)
        event_free = _event_free(curve, horizon)
        ends_early = event_free > 0 and curve.exits[-1] < just_before(horizon)
        begins_late = np.count_nonzero(events <= curve.entries[0]) > LARGEST_SHARE_MISSED * len(events)
        if ends_early and event_free * observed * len(part.outcome) >= FEWEST_EXPECTED:
            unfollowed.append(group)
        elif not (ends_early or begins_late or curve.withheld_from <= horizon):
            usable.append(group)
    if not usable:
        return sample.within(CensoringGroups(None)), everyone
    nearest = np.abs(np.arange(found.codes.max() + 1)[:, None] - usable).argmin(axis=1)
    groups = CensoringGroups(nearest[found.codes], found.variables)
    return sample.within(groups), np.flatnonzero(~np.isin(found.codes, unfollowed))


def _event_free(curve: Curve, horizon: float) -> float:
    return float(curve.counts.event_free[np.searchsorted(curve.counts.times, horizon, "right")])
