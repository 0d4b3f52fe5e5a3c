"""The validated paths that every multi-state estimator takes."""

from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from survcore.arrays import Floats, Mask
from survcore.errors import InputError
from survcore.estimators.multistate.paths import (
    CENSORED,
    Transitions,
    follow,
    observed,
    ordered_states,
    passed_over,
    reachable,
)
from survcore.estimators.outcome import TIE_TOLERANCE, Outcome, later, merged_times, moment

COLUMNS = ("sample", "from", "to", "entry", "time")


class Course:
    """`stays` has a row for each person and state: `sample`, `from`, `to` (or "censored"), `entry` and `time`.

    A person is at risk of leaving on (entry, time], and a missing entry means from the very start. Someone who is first
    seen in a later state may have the time of `arrival` there too. A stay that ends on the day it began lasts a moment.
    `transitions` gives each state's destinations; by default, those that occur.
    """

    def __init__(self, stays: pd.DataFrame, transitions: Transitions | None = None) -> None:
        absent = [name for name in COLUMNS if name not in stays]
        if absent:
            raise InputError(f"The stays have no column {absent[0]!r}. They need {', '.join(COLUMNS)}.")
        if transitions is None:
            moves = stays[stays["to"] != CENSORED].groupby("from", sort=False, observed=True)["to"]
            transitions = {state: own.dropna().unique().tolist() for state, own in moves}
        self.states = ordered_states(transitions)
        self.destinations = {state: list(transitions[state]) for state in self.states if transitions.get(state)}
        self.transitions = [(state, to) for state, destinations in self.destinations.items() for to in destinations]
        subject, self.index = pd.factorize(stays["sample"], use_na_sentinel=False)
        state = pd.Index(self.states).get_indexer(stays["from"])
        order = np.lexsort((state, subject))
        stays = stays.iloc[order]
        self._stays = stays

        # Each of these has a value for each stay. States are numbered as in `states`.
        self.subject = subject[order]
        self.state = state[order]
        self.to = pd.Index(self.states).get_indexer(stays["to"])  # -1 if censored
        times = (self._numbers(name) for name in ("entry", "time", "arrival" if "arrival" in stays else "entry"))
        self.entry, self.recorded, self.arrival = merged_times(*times)
        self.entry[np.isnan(self.entry)] = -np.inf
        self._refuse_broken_paths()
        self.time = self._in_sequence()

    @classmethod
    def from_events(
        cls,
        events: pd.DataFrame,
        followed: Any,
        transitions: Transitions,
        *,
        entry: Any = None,
        tie_order: Sequence[Hashable] | None = None,
    ) -> Self:
        """`events` has a column of times for each state but the first, empty for never. `followed` is the last visit.

        Two events at one time follow `tie_order`, by default that of the states.
        """
        states = ordered_states(transitions)
        order = list(tie_order or states[1:])
        if set(order) != set(states[1:]) or not set(order) <= set(events):
            raise InputError(f"The events' columns, and any tie_order, must name each of {states[1:]}.")
        table = events[order].assign(**{"(followed)": followed, "(entry)": -np.inf if entry is None else entry})
        *columns, last, begins = table.to_numpy(float, na_value=np.nan).T
        times = {state: np.where(np.isnan(own), np.inf, own) for state, own in zip(order, columns, strict=True)}

        def leave(state: Hashable, _: Mask) -> tuple[Floats, NDArray]:
            names = [name for name in order if name in transitions[state]]
            own = np.array([times[name] for name in names])
            first = own.min(axis=0)
            winner = np.where(np.isfinite(first), later(own, first).argmin(axis=0), -1)
            return np.where(winner < 0, last, first), np.array([*names, CENSORED], object)[winner]

        stays = follow(transitions, len(events), leave)
        for state, event, subjects in passed_over(stays, transitions, times):
            if event in reachable(transitions, state) or event not in transitions:
                raise InputError(
                    f"Sample {events.index[subjects[0]]} has {event} while in {state} ({len(subjects)} such). "
                    "Add that transition, or correct the times."
                )
        unknown = np.isnan(begins)[stays["subject"]] | stays["time"].isna()
        if unknown.any():
            raise InputError(f"Sample {events.index[stays['subject'][unknown].iloc[0]]} has no entry or last visit.")
        stays = observed(stays, begins, np.full(len(events), np.inf))
        return cls(stays.assign(sample=events.index[stays["subject"]]), transitions)

    def __len__(self) -> int:
        return len(self.index)

    def __repr__(self) -> str:
        moves = ", ".join(f"{events} {state} → {to}" for state, to, _, events in self.counts().to_numpy())
        return f"Course({len(self)} people: {moves})"

    def counts(self) -> pd.DataFrame:
        """For each transition, by `from` and `to`: the `n` people ever at risk of it, and its `events`."""
        rows = []
        for state, destinations in self.destinations.items():
            outcome = self.outcome(state)
            events = np.bincount(outcome.codes, minlength=len(destinations) + 1)[1:]
            rows += [(state, to, outcome.at_risk.sum(), count) for to, count in zip(destinations, events, strict=True)]
        return pd.DataFrame(rows, columns=["from", "to", "n", "events"])

    def whole(self) -> Outcome:
        """Each person's follow-up from the origin to the end of their last stay, with no event."""
        last = np.append(np.diff(self.subject) != 0, True)
        return Outcome(pd.Series(self.time[last].clip(0), self.index), np.zeros(len(self)), 0)

    def stays_in(self, state: Hashable) -> NDArray[np.intp]:
        return np.flatnonzero((self.state == self.states.index(state)) & (self.entry < self.time))

    def outcome(self, state: Hashable) -> Outcome:
        """Leaving a state, with its destinations as the causes. Whoever is never there is never at risk."""
        rows = self.stays_in(state)
        if len(rows) == len(self) and np.isinf(self.entry[rows]).all():
            entry = None
        else:
            entry = pd.Series(0.0, self.index)
            entry.iloc[self.subject[rows]] = np.where(np.isinf(self.entry[rows]), -moment(self.time), self.entry[rows])
        time = pd.Series(0.0, self.index)
        time.iloc[self.subject[rows]] = self.time[rows]
        to = np.full(len(self), -1)
        to[self.subject[rows]] = self.to[rows]
        outcome = Outcome(time, to, -1, entry, causes=[self.states.index(name) for name in self.destinations[state]])
        outcome.causes = tuple(self.destinations[state])
        return outcome

    def through(self, times: Floats) -> Floats:
        """The last moment of each time, so that a curve there has every move that was recorded at it."""
        tied = times + TIE_TOLERANCE * np.abs(times)
        moved = np.flatnonzero(self.time > self.recorded)
        moved = moved[np.argsort(self.recorded[moved])]
        latest = np.maximum.accumulate(np.append(-np.inf, self.time[moved]))
        return np.maximum(tied, latest[np.searchsorted(self.recorded[moved], tied, "right")])

    def _numbers(self, name: str) -> Floats:
        if self._stays[name].dtype.kind not in "iuf":
            raise InputError(f"The stays' {name} is not numeric. Give it as numbers, such as days since the origin.")
        return self._stays[name].to_numpy(float, na_value=np.nan)

    @property
    def _follows(self) -> Mask:
        """Whether the stay before is of the same person."""
        return np.diff(self.subject, prepend=-1) == 0

    def _refuse_broken_paths(self) -> None:
        allowed = np.zeros((len(self.states) + 1,) * 2, bool)
        for state, to in self.transitions:
            allowed[self.states.index(state), [self.states.index(to), -1]] = True
        unknown = (self.to < 0) & (self._stays["to"] != CENSORED).to_numpy(bool, na_value=True)
        problems = {
            f"is not among the transitions {self.destinations}": ~allowed[self.state, self.to] | unknown,
            "has no time, or a negative one": ~np.isfinite(self.recorded) | (self.recorded < 0) & np.isinf(self.entry),
            "ends before its entry": self.recorded < self.entry,
            "has no entry": (self.state > 0) & np.isinf(self.entry),
            "does not follow a move into that state": self._follows & (np.roll(self.to, 1) != self.state),
            "overlaps the one before": self._follows & (self.entry < np.roll(self.recorded, 1)),
        }
        for problem, wrong in problems.items():
            if wrong.any():
                sample, state, to = self._stays[["sample", "from", "to"]].iloc[wrong.argmax()]
                raise InputError(f"The stay of sample {sample} from {state} to {to} {problem} ({wrong.sum()} such).")

    def _in_sequence(self) -> Floats:
        """When each stay ends, once each begins after the one before and lasts at least a moment."""
        time = self.recorded.copy()
        step = moment(self.recorded)
        for state in range(1, len(self.destinations)):
            rows = np.flatnonzero((self.state == state) & self._follows)
            self.entry[rows] = np.maximum(self.entry[rows], time[rows - 1])
            time[rows] = np.where(time[rows] > self.entry[rows], time[rows], self.entry[rows] + step)
        self.entry, time = merged_times(self.entry, time)
        return time
