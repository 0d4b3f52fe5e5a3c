"""Aalen and Johansen's probability of each state over time, and the expected time spent in each."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from survcore.arrays import Floats
from survcore.errors import InputError
from survcore.estimators.curve import Curve, cloglog_interval, just_after, just_before, with_horizons
from survcore.estimators.grouping import too_few_clusters
from survcore.estimators.incidence import checked_horizons, samples_by_group
from survcore.estimators.jackknife import running_sum
from survcore.estimators.multistate.chain import MarkovChain, numbered_transitions
from survcore.estimators.multistate.course import Course
from survcore.estimators.multistate.variance import Changes, Moves, variances
from survcore.estimators.product_limit import Ticks, ratio_or_zero
from survcore.estimators.restricted_means import TimeLost, area_table
from survcore.estimators.sample import Sample

UNOBSERVED = "Nobody in this state is followed here, so its probability is carried forward."


def state_occupancy(
    course: Course, groups: Any = None, *, horizons: ArrayLike = (), weights: Any = None, cluster: Any = None
) -> pd.DataFrame:
    """The probability of each state at every event time and horizon, for `all` and then for each group.

    Columns: group, state, time, probability, se, ci_low, ci_high, at_risk (the people followed in the state) and note.
    It is that of someone who is in the first state at the first entry. Errors and intervals are as in `aalen_johansen`.
    """
    times = np.unique(checked_horizons(horizons, course.recorded.max()))
    tables = {}
    for name, people in samples_by_group(course.whole(), groups, weights, cluster).items():
        curves = Occupancy(course, people)
        tables[name] = curves.at(with_horizons(curves.event_times, times))
    return pd.concat(tables, names=["group"]).reset_index("group").reset_index(drop=True)


def time_in_state(
    course: Course,
    groups: Any = None,
    *,
    horizons: ArrayLike,
    reference: Hashable | None = None,
    weights: Any = None,
    cluster: Any = None,
) -> pd.DataFrame:
    """The expected `time_in_state` from the first entry to each horizon, for `all` and each group.

    The measure `difference` is against the `reference` group, by default the first.
    """
    times = np.unique(checked_horizons(horizons, course.recorded.max()))
    people = samples_by_group(course.whole(), groups, weights, cluster)
    curves = {name: Occupancy(course, own) for name, own in people.items()}
    beginnings = {name: own.beginning for name, own in curves.items()}
    table = area_table(lambda name, horizon: curves[name].areas(horizon), beginnings, groups, reference, times)
    table["measure"] = np.where(table["reference"].isna(), "time_in_state", "difference")
    return table.assign(cause=table["cause"].fillna(course.states[0])).rename(columns={"cause": "state"})


def refuse_subcohort(people: Sample) -> None:
    if people.subcohort:
        raise InputError("State probabilities have no variance for a case-cohort sample. Study each event on its own.")


def intervals(probability: Floats, se: Floats) -> tuple[Floats, Floats]:
    """For states x times. Having left the first state is an incidence, as being in any other is at first."""
    low, high = cloglog_interval(probability, se)
    least, most = cloglog_interval(1 - probability[0], se[0])
    low[0] = 1 - most
    high[0] = 1 - least
    return np.where(np.isnan(se), np.nan, low), np.where(np.isnan(se), np.nan, high)


class Occupancy:
    """The estimate for one set of people."""

    def __init__(self, course: Course, people: Sample) -> None:
        refuse_subcohort(people)
        self.course = course
        person = np.full(len(course), -1)
        person[people.subject] = np.arange(len(people.subject))
        rows = np.flatnonzero((person[course.subject] >= 0) & (course.entry < course.time))
        self._rows = rows
        person = person[course.subject[rows]]
        self._weights = np.ones(len(rows)) if people.weights is None else people.weights[person]
        self._units = course.subject[rows] if people.cluster is None else people.cluster[person]
        self._has_errors = people.cluster is None or not too_few_clusters(people.cluster)
        self._state = course.state[rows]
        self._to = course.to[rows]

        moved = self._to >= 0
        self.event_times = np.unique(course.recorded[rows[moved]])
        self._times = np.unique(course.time[rows[moved]])
        ticks = Ticks.at(self._times, course.entry[rows], course.time[rows], self._state)
        self._ticks = ticks
        ticks.shape = len(course.states), len(self._times)
        self._at_risk = ticks.present(self._weights)
        source, target = numbered_transitions(course)
        events = [
            ticks.by_last_tick(self._weights * (self._to == to))[own] for own, to in zip(source, target, strict=True)
        ]
        self.chain = MarkovChain(
            course, ratio_or_zero(np.array(events), self._at_risk[source]), ticks.staying(self._weights, moved)
        )

        # The first state's stays, which say when the curves begin and how far their beginning can be trusted.
        first = course.outcome(course.states[0]).take(people.subject)
        self.beginning = first.take(first.at_risk)

    def at(self, times: Floats) -> pd.DataFrame:
        passed = np.searchsorted(self._times, self.course.through(times), "right")
        note, unknown = self._notes(times)
        probability = np.where(unknown, np.nan, self.chain.probabilities[:, passed])
        se = np.sqrt(self._variances()[:, passed]) * ((probability > 0) & (probability < 1))
        se[:, unknown | (not self._has_errors)] = np.nan
        low, high = intervals(probability, se)
        tables = []
        for number, state in enumerate(self.course.states):
            rows = self._rows[self._state == number]
            entries = np.sort(self.course.entry[rows])
            exits = np.sort(self.course.time[rows])
            at_risk = np.searchsorted(entries, just_before(times)) - np.searchsorted(exits, just_before(times))
            after = self.course.through(times)
            remaining = np.searchsorted(entries, after, "right") - np.searchsorted(exits, after, "right")
            carried = (at_risk + remaining == 0) & (probability[number] > 0) & (state in self.course.destinations)
            estimates = {
                "probability": probability[number],
                "se": se[number],
                "ci_low": low[number],
                "ci_high": high[number],
            }
            context = {"at_risk": at_risk, "note": np.where(carried, UNOBSERVED, note)}
            tables.append(pd.DataFrame({"state": state, "time": times, **estimates, **context}))
        return pd.concat(tables, ignore_index=True)

    def areas(self, horizon: float) -> dict[Hashable, TimeLost]:
        """Under the curve of each state but the first, up to the horizon."""
        course = self.course
        chain = self.chain
        ticks = self._ticks
        note, unknown = self._notes(np.array([horizon]))
        widths = np.append(0, np.diff(np.append(self._times, np.inf).clip(max=horizon)))
        arrived = course.recorded[self._rows] <= just_after(horizon)
        found = {}
        for number, state in list(enumerate(course.states))[1:]:
            # A stay adds w (dN - h) / Y to each hazard h, at each tick at which it is at risk.
            per_event = ratio_or_zero(chain.gains(number, widths), self._at_risk[chain.source])
            influence = np.zeros(len(self._rows))
            for transition, (source, target) in enumerate(zip(chain.source, chain.target, strict=True)):
                here = self._state == source
                expected = running_sum(per_event[transition] * chain.moving[transition])
                influence[here] -= expected[ticks.stop[here]] - expected[ticks.first[here]]
                moved = here & (self._to == target)
                influence[moved] += per_event[transition, ticks.stop[moved] - 1]
            by_unit = np.bincount(self._units, influence * self._weights, len(course)).astype(float)
            area = np.nan if unknown[0] else float(chain.probabilities[number] @ widths)
            events = int(np.count_nonzero(arrived & (self._to == number)))
            found[state] = TimeLost(area, by_unit * (1 if self._has_errors else np.nan), events, note[0])
        return found

    def _notes(self, times: Floats) -> tuple[NDArray[np.object_], NDArray[np.bool_]]:
        if not len(self.beginning):
            reason = f"Nobody here is seen in {self.course.states[0]}."
            return np.full(len(times), reason, object), np.ones(len(times), bool)
        curve = Curve(self.beginning)
        curve.has_errors = self._has_errors
        return curve.notes(times, end=self.course.recorded[self._rows].max())

    def _variances(self) -> Floats:
        chain = self.chain
        ticks = self._ticks
        weights = self._weights
        per_weight = ratio_or_zero(chain.probabilities[:, :-1], self._at_risk)
        tick, transition = np.nonzero(chain.moving.T)
        source = chain.source[transition]
        hazard = chain.moving[transition, tick]
        bounds = np.searchsorted(tick, np.arange(len(self._times) + 1))
        moves = Moves(bounds, source, chain.target[transition], hazard, hazard * per_weight[source, tick])

        moved = self._to >= 0
        jump = np.zeros(len(weights))
        jump[moved] = weights[moved] * per_weight[self._state[moved], ticks.stop[moved] - 1]
        passed = np.concatenate([ticks.first, ticks.stop])
        order = np.argsort(passed, kind="stable")
        stay = order % len(weights)
        leaving = order >= len(weights)
        changes = Changes(
            passed=passed[order],
            cluster=self._units[stay],
            state=self._state[stay],
            weight=np.where(leaving, -weights[stay], weights[stay]),
            target=self._to[stay],
            jump=jump[stay] * leaving,
        )
        return variances(moves, changes, len(self.course.states))
