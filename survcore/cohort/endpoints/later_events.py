"""What follows the first event of `first_of`: the next one, or a whole path through states."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd

from survcore.arrays import Mask
from survcore.cohort.endpoints.clock import Clock, Times, later
from survcore.cohort.endpoints.first_event import EventTimes, FirstEvent
from survcore.cohort.endpoints.impossible_outcomes import refuse_impossible_times
from survcore.cohort.endpoints.selective_gaps import refuse_lost_outcome
from survcore.estimators.multistate.paths import follow, ordered_states, passed_over, reachable
from survcore.estimators.outcome import moment
from survcore.text import STR

Transitions = Mapping[str, Sequence[str]]


class AfterEvent:
    """An endpoint's `events`, `clock`, `entry` and `end` for those whose first event was its `after`."""

    def __init__(self, events: EventTimes, clock: Clock, entry: Times | None, end: Times, rows: Mask) -> None:
        table = events.table
        endpoint = events.endpoint
        first = events.first(events.causes, rows, end)
        self.first = first
        refuse_lost_outcome(table, endpoint, first.status, np.isnan(first.time), rows)
        self.reached = (first.status == endpoint.after).to_numpy() & ~np.isnan(first.time)
        self.unknown = first.status.isna().to_numpy() | np.isnan(first.time)
        self.not_at_risk = {f"No {endpoint.after} as the first event": ~self.reached & ~self.unknown}
        if endpoint.exclude_prevalent:
            prevalent = self.reached & ~later(first.time, clock.zero if entry is None else entry)
            self.not_at_risk[f"Prevalent: {endpoint.after} at or before entry"] = prevalent
            self.reached &= ~prevalent
        refuse_impossible_times(table, endpoint, first.time, clock.zero, rows & self.reached)

        since = np.where(self.reached, first.time, np.nan)
        zero = since if endpoint.clock == "reset" else np.zeros(len(since))
        self.clock = clock.reset(zero)
        self.end = np.fmin(end - zero, np.inf if endpoint.end is None else endpoint.end)
        entered = (since if entry is None else np.maximum(since, entry)) - zero
        at_zero = endpoint.clock == "reset" and not entered[self.reached].any()
        self.entry = None if at_zero else entered
        # Nobody is at risk at their entry, so an event on the same day comes a moment later.
        self.events = events.not_before(since + (0 if at_zero else moment(first.time)), zero)


@dataclass(frozen=True)
class StatePath:
    first: FirstEvent  # how each sample left the first state
    last: FirstEvent  # and how its last stay ended
    arrivals: dict[str, Times]  # by state; NaN if it was never reached

    def columns(self, end: Times, ids: pd.Index) -> pd.DataFrame:
        """As the cohort stores them, up to the `end` of follow-up."""
        arrivals = {f"arrival:{state}": np.where(later(own, end), np.nan, own) for state, own in self.arrivals.items()}
        until = np.where(later(self.last.time, end), end, self.last.time)
        return pd.DataFrame(arrivals | {"followed:until": until}, ids)


def follow_path(events: EventTimes, transitions: Transitions, rows: Mask, end: Times) -> StatePath:
    """In each state, the next event is the first among that state's destinations."""
    table = events.table
    exits = []

    def leave(state: object, here: Mask) -> tuple[Times, np.ndarray]:
        exits.append(events.first(transitions[str(state)], rows & here, end))
        return exits[-1].time, exits[-1].status.to_numpy(object, na_value=None)

    graph: dict = dict(transitions)
    stays = follow(graph, len(table), leave)
    last = stays.drop_duplicates("subject", keep="last")
    time = last["time"].to_numpy()
    arrivals = {
        str(state): stays[stays["to"] == state].set_index("subject")["time"].reindex(range(len(table))).to_numpy()
        for state in ordered_states(graph)[1:]
    }

    notes = list(chain.from_iterable(each.notes for each in exits))
    until = np.minimum(time, end)
    seen = {}  # by cause, its time if that is within the follow-up, and otherwise infinity
    for name in arrivals:
        when = events.when(name)
        is_seen = rows & ~later(when, until) & ~np.isnan(when + until)
        seen[name] = np.where(is_seen, when, np.inf)
    for state, cause, subjects in passed_over(stays, graph, seen):
        if cause in reachable(graph, state) or not graph.get(cause):
            remedy = f"Add {cause} to the transitions from {state}, or correct the times."
            wrong = np.isin(np.arange(len(table)), subjects)
            table.refuse(wrong, events.endpoint.time_of(str(cause)), f"puts {cause} in the state {state}", remedy)
        notes.append(f"{len(subjects):,} sample(s) had {cause} while in {state}. No transition has that, so they stay.")
    cautions = list(dict.fromkeys(chain.from_iterable(each.cautions for each in exits)))
    status = pd.Series(last["to"].to_numpy(), table.ids, STR)
    return StatePath(exits[0], FirstEvent(time, status, notes, cautions), arrivals)
