"""Matched sets, and the signs that data were sampled by their outcome without saying so."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import bdtrc

from survcore.estimators.outcome import TIE_TOLERANCE, Outcome

MATCHED = "The `design` is matched, which fixes the share of cases, so there is no absolute risk."
_REMEDY = "The share of cases is then the sampler's choice, so absolute risks are withheld. Declare the `design`."
_LEVEL = 1e-3
_BRIEF = 0.01  # of the usual length of follow-up without an event
_FEWEST_BRIEF = 10
_BRIEF_SHARE = 0.4
_BRIEF_RATIO = 10


def set_cases(sets: NDArray, time: NDArray[np.float64], event: NDArray[np.bool_]) -> tuple[NDArray, NDArray[np.bool_]]:
    """For each row, the time of its set's earliest event (infinite without one), and whether that is its own."""
    earliest = pd.Series(np.where(event, time, np.inf)).groupby(sets).transform("min").to_numpy()
    return earliest, event & np.isclose(time, earliest, rtol=TIE_TOLERANCE, atol=0)


def signs_of_sampling(outcome: Outcome, strata: NDArray[np.integer] | None, *, weighted: bool) -> str:
    """Why absolute risks from these data would be false; empty if they look like a cohort."""
    sign = _one_event_each(outcome, strata) if strata is not None else ""
    if sign:
        return f"{sign}, as in matched sets. {_REMEDY}"
    sign = _cases_enter_late(outcome) if not weighted else ""
    if sign:
        return f"{sign}, as in a case-cohort sample. {_REMEDY}"
    return ""


def _one_event_each(outcome: Outcome, strata: NDArray[np.integer]) -> str:
    """By chance, at most half of any strata of two or more have exactly one event, and some have none."""
    sizes = np.bincount(strata)
    for event in (outcome.codes > 0, *(outcome.codes == code for code in range(1, len(outcome.causes) + 1))):
        events = np.bincount(strata, event)[sizes > 1]
        count = len(events)
        single = int((events == 1).sum())
        some = int((events > 0).sum())
        if not count:
            break
        if bdtrc(single - 1, count, 0.5) < _LEVEL and single > 0.75 * count:
            return f"{single:,} of {count:,} strata have exactly one event"
        # Controls who fail later hide that, but hardly a set lacks an event.
        none_by_chance = np.mean((1 - event.mean()) ** sizes[sizes > 1])
        if bdtrc(some - 1, count, 1 - none_by_chance) < _LEVEL and count - some < 0.25 * none_by_chance * count:
            return f"{some:,} of {count:,} strata have an event, far more than chance would give"
    return ""


def _cases_enter_late(outcome: Outcome) -> str:
    """Early events are no sign: these enter late, and are far more than those in the next, longer, stretch of time."""
    event = (outcome.codes > 0) & outcome.at_risk
    if outcome.entry is None or event.all() or not event.any():
        return ""
    length = outcome.time - outcome.entry
    moment = _BRIEF * np.median(length[~event])
    brief = event & (length <= moment) & (outcome.entry > outcome.first_entry + moment)
    next_longer = event & (length > moment) & (length <= 2 * moment)
    if brief.sum() < np.max([_FEWEST_BRIEF, _BRIEF_SHARE * event.sum(), _BRIEF_RATIO * next_longer.sum()]):
        return ""
    return f"{brief.sum():,} of {event.sum():,} cases enter just before their event"
