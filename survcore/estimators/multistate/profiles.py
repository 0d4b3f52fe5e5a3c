"""The probability of each state for someone with given covariates, from the transitions' models.

At a tick with the hazards h out of a state, of sum H, a share exp(-H) stays and the moves share the rest in proportion,
as in the risks of competing events. The error is each person's influence through every fit.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import exprel

from survcore.arrays import Floats
from survcore.errors import InputError
from survcore.estimators.curve import just_after
from survcore.estimators.design import Design
from survcore.estimators.fit import Fit
from survcore.estimators.multistate.chain import MarkovChain, numbered_transitions
from survcore.estimators.multistate.course import Course
from survcore.estimators.multistate.occupancy import intervals
from survcore.estimators.multistate.transitions import Transition
from survcore.estimators.standardisation import LARGEST_LOG_HAZARD

_FLAT = 1e-6


def hazard_models(transitions: Sequence[Transition], ties: str, min_events: int) -> list[Fit | None]:
    """A transition with few events has its hazard without covariates, and one with none has no hazard."""
    fits = []
    for each in transitions:
        fit = each.fit
        if each.sample is not None:
            each.sample.refuse_risks()
            if fit is None and each.events >= min_events:
                raise InputError(f"The model from {each.source} to {each.target} was not fitted. {each.note}")
            if fit is None and each.events:
                fit = Fit(each.sample, each.target, "cause_specific", ties, Design(()))
        fits.append(fit)
    return fits


@dataclass(frozen=True)
class _Hazard:
    """One transition's, for the profile."""

    transition: int
    fit: Fit
    columns: Floats  # centred as the fit's
    relative: float
    tick: np.ndarray  # of each of the fit's events; past the last if it is in another stratum


class Profile:
    """`covariates` has one row, and `stratum` is a code of the fits' strata."""

    def __init__(self, course: Course, fits: Sequence[Fit | None], covariates: pd.DataFrame, stratum: int = 0) -> None:
        self.course = course
        fitted = {number: fit for number, fit in enumerate(fits) if fit is not None}
        baselines = {number: fit.baseline() for number, fit in fitted.items()}
        baselines = {number: table[table["stratum"] == stratum] for number, table in baselines.items()}
        self.times = np.unique(np.concatenate([[], *(table["time"] for table in baselines.values())]))
        self._hazards = np.zeros((len(fits), len(self.times)))
        self._parts = []
        self.end = -np.inf
        for number, fit in fitted.items():
            sample = fit.sample
            baseline = baselines[number]
            columns = fit.design.matrix(covariates)[0] - fit.centre
            relative = float(np.exp(min(columns @ fit.risk_beta, LARGEST_LOG_HAZARD)))
            self._hazards[number, np.searchsorted(self.times, baseline["time"])] = relative * baseline["hazard"]
            member = np.ones(len(sample.outcome), bool) if sample.strata is None else sample.strata == stratum
            tick = np.where(member, np.searchsorted(self.times, sample.outcome.time), len(self.times))
            self._parts.append(_Hazard(number, fit, columns, relative, tick[fit.event_rows]))
            self.end = max(self.end, sample.outcome.time[member].max(initial=-np.inf))

        source = numbered_transitions(course)[0]
        self._out_of = (np.arange(len(course.states))[:, None] == source).astype(float)  # states x transitions
        total = self._out_of @ self._hazards
        # A move's chance is h φ(H), where φ(H) = (1 - exp(-H)) / H.
        self._share = exprel(-total)[source]
        self._slope = np.where(total > _FLAT, (np.exp(-total) - exprel(-total)) / total.clip(_FLAT), -0.5)[source]
        self.chain = MarkovChain(course, self._hazards * self._share, np.exp(-total))

    def at(self, times: Floats) -> pd.DataFrame:
        """By state and time: probability, se, ci_low and ci_high. Past the stratum's follow-up they are missing."""
        passed = np.searchsorted(self.times, self.course.through(times), "right")
        probability = self.chain.probabilities[:, passed]
        se = np.column_stack([self._errors(np.arange(count + 1) == count) for count in passed])
        past_follow_up = times > just_after(self.end)
        probability[:, past_follow_up] = np.nan
        se[:, past_follow_up] = np.nan
        low, high = intervals(probability, se)
        columns = {"probability": probability, "se": se, "ci_low": low, "ci_high": high}
        keys = {"state": np.repeat(np.array(self.course.states, object), len(times)), "time": np.tile(times, len(low))}
        return pd.DataFrame(keys | {name: values.ravel() for name, values in columns.items()})

    def _by_hazard(self, weights: Floats) -> Iterator[Floats]:
        """For each state, the derivative of its probabilities times `weights` in each hazard at each tick."""
        ticks = len(weights) - 1
        for state in range(len(self.course.states)):
            gains = self.chain.gains(state, weights)
            together = self._out_of.T @ (self._out_of @ (gains * self._hazards[:, :ticks]))
            yield gains * self._share[:, :ticks] + together * self._slope[:, :ticks]

    def _errors(self, weights: Floats) -> Floats:
        by_hazard = np.stack(list(self._by_hazard(weights.astype(float))), axis=2)  # transitions x ticks x states
        _, ticks, states = by_hazard.shape
        influence = np.zeros((len(self.course), states))
        further = np.zeros(states)
        for part in self._parts:
            own = by_hazard[part.transition]
            sample = part.fit.sample
            by_coefficient = np.outer(part.columns, self._hazards[part.transition, :ticks] @ own)
            by_jump = np.vstack([own, np.zeros(states)])[part.tick.clip(max=ticks)] * part.relative
            by_row, extra = part.fit.influence_on(by_coefficient, by_jump)
            units = sample.subject if sample.cluster is None else sample.cluster
            influence += np.column_stack([np.bincount(units, column, len(influence)) for column in by_row.T])
            further += (extra**2).sum(axis=0)
        return np.sqrt((influence**2).sum(axis=0) + further)
