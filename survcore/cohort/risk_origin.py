"""Under delayed entry, a risk is that of someone who is event-free at the first entry. That must suit its use."""

from collections.abc import Sequence

import numpy as np

from survcore.errors import InputError
from survcore.estimators.design import LARGEST_SHARE_MISSED
from survcore.estimators.jackknife import EventCounts
from survcore.estimators.outcome import Outcome


def _counts(outcome: Outcome) -> EventCounts:
    entry = np.full(len(outcome), -np.inf) if outcome.entry is None else outcome.entry
    return EventCounts(entry, outcome.time, outcome.codes, np.ones(len(outcome)), len(outcome.causes))


def refuse_unknown_beginning(outcome: Outcome, horizons: Sequence[float]) -> None:
    if outcome.entry is None:
        return
    if min(horizons) <= outcome.first_entry:
        raise InputError(
            f"Nobody is at risk before {outcome.first_entry:g}, so the horizon {min(horizons):g} has no risk. "
            "Choose a later one."
        )
    counts = _counts(outcome)
    emptied = counts.times[(counts.surviving == 0) & (counts.times <= min(outcome.entry.max(), max(horizons)))]
    if len(emptied):
        raise InputError(
            f"Event-free survival reaches zero at {emptied[-1]:g}, before others enter, so no risk can be estimated. "
            "Set the endpoint's `start` to a later time, by which enough have entered."
        )


def refuse_late_beginning(outcome: Outcome, entry: float, horizon: float, whose: str) -> None:
    """Risks from a later first `entry` cannot be set beside those of `outcome` if they miss much of its risk."""
    if entry <= outcome.first_entry:
        return
    counts = _counts(outcome)
    missed, whole = 1 - counts.event_free[np.searchsorted(counts.times, [entry, horizon], "right")]
    if missed > LARGEST_SHARE_MISSED * whole:
        raise InputError(
            f"Nobody in {whose} is at risk before {entry:g}, by when the others' risk of an event is {missed:.1%}, "
            f"so their risks cannot be compared. Set the endpoint's `start` to {entry:g} or later."
        )
