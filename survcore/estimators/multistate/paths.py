"""From the time of each event to each person's stays in the states of a graph."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from survcore.arrays import Floats, Mask
from survcore.errors import InputError
from survcore.estimators.outcome import CENSORED, later

Transitions = Mapping[Hashable, Sequence[Hashable]]


def ordered_states(transitions: Transitions) -> list[Hashable]:
    """The first state, the others that can be left, and the final ones. Every transition leads forwards."""
    sorter: TopologicalSorter = TopologicalSorter()
    for state, destinations in transitions.items():
        for destination in destinations:
            sorter.add(destination, state)
    try:
        states = list(sorter.static_order())
    except CycleError as error:
        cycle = " → ".join(map(str, error.args[1]))
        raise InputError(f"The transitions have a cycle, {cycle}. Give each return a state of its own.") from None
    reached = {state for destinations in transitions.values() for state in destinations}
    first = [state for state in states if state not in reached]
    if len(first) != 1:
        raise InputError(f"The transitions must begin at one state, but begin at {first}.")
    return sorted(states, key=lambda state: not transitions.get(state))


def reachable(transitions: Transitions, state: Hashable) -> set[Hashable]:
    found: set[Hashable] = set()
    waiting = list(transitions.get(state, ()))
    while waiting:
        destination = waiting.pop()
        if destination not in found:
            found.add(destination)
            waiting += transitions.get(destination, ())
    return found


def follow(
    transitions: Transitions, size: int, leave: Callable[[Hashable, Mask], tuple[Floats, NDArray]]
) -> pd.DataFrame:
    """A row for each stay: its `subject`, `from`, `to`, the time of `arrival` and the `time` at which it ended.

    `leave` says when and for where everyone would leave a state, given those who reach it.
    """
    states = [state for state in ordered_states(transitions) if transitions.get(state)]
    arrivals = {state: np.full(size, np.nan) for state in states}
    arrivals[states[0]][:] = -np.inf
    stays = []
    for state in states:
        arrival = arrivals[state]
        here = ~np.isnan(arrival)
        time, destination = leave(state, here)
        time = np.maximum(time, arrival)  # a last assessment may be older than the arrival
        for following in transitions[state]:
            if following in arrivals:  # a final state has no stay
                arrivals[following] = np.where(here & (destination == following), time, arrivals[following])
        columns = {"subject": np.arange(size), "from": state, "to": destination, "arrival": arrival, "time": time}
        stays.append(pd.DataFrame(columns)[here])
    return pd.concat(stays).sort_values("subject", kind="stable", ignore_index=True)


def passed_over(
    stays: pd.DataFrame, transitions: Transitions, events: Mapping
) -> Iterator[tuple[Hashable, Hashable, NDArray]]:
    """Each state and event with no transition between them, and the subjects who had that event while in that state."""
    for state, own in stays.groupby("from", sort=False):
        subject = own["subject"].to_numpy()
        for event, times in events.items():
            if event != state and event not in transitions[state]:
                # An event on the day of a move belongs to the next state.
                during = later(own["time"].to_numpy(), times[subject]) | (own["to"] == CENSORED).to_numpy()
                during &= np.isfinite(times[subject]) & ~later(own["arrival"].to_numpy(), times[subject])
                during &= ~np.isin(subject, stays.loc[stays["to"] == event, "subject"])
                if during.any():
                    yield state, event, subject[during]


def observed(stays: pd.DataFrame, entry: Floats, end: Floats) -> pd.DataFrame:
    """What is seen of the stays on each subject's (`entry`, `end`]. Each gets an `entry` of its own."""
    entry = entry[stays["subject"]]
    end = end[stays["subject"]]
    beyond = later(stays["time"].to_numpy(), end)
    stays = stays.assign(
        to=stays["to"].mask(beyond, CENSORED),
        entry=np.maximum(stays["arrival"], entry),
        time=stays["time"].mask(beyond, end),
    )
    return stays[later(stays["time"].to_numpy(), entry) & ~later(stays["arrival"].to_numpy(), end)]
