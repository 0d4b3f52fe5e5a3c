"""Absolute risk averaged over a population, with its influence function, in memory linear in the samples.

Follow-up is cut into steps that end at the times asked for and hold few events each. The risks are exact. For their
derivatives, the baselines are taken to rise along a straight line within a step, which is exact for one event time.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from survcore.arrays import Floats
from survcore.estimators.accumulation import accumulate, mean_survival
from survcore.estimators.curve import cloglog_interval, just_after
from survcore.estimators.fit import Fit
from survcore.estimators.risk import joined_baselines

STEPS = 64
LARGEST_LOG_HAZARD = 30.0  # derivatives are differences of relative hazards, which must keep some digits
_FLAT = 1e-6


@dataclass(frozen=True)
class StandardisedRisk:
    """A number for each cause and what it depends on. Sums and multiples of estimates are estimates."""

    value: Floats
    by_member: Floats  # causes x members: the influence of each through being in the population
    by_coefficient: Floats  # causes x the coefficients of each fit in turn
    by_jump: Floats  # causes x fits x cells, each one step of one stratum

    def __add__(self, other: Self) -> Self:
        return type(self)(*(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True)))

    def __mul__(self, factor: ArrayLike) -> Self:
        """By a number, or one for each cause."""
        return type(self)(*((part.T * factor).T for part in vars(self).values()))

    def __sub__(self, other: Self) -> Self:
        return self + other * -1.0


class _Members:
    """The members of a population, as the fits see them."""

    def __init__(
        self,
        fits: Sequence[Fit],
        covariates: pd.DataFrame,
        strata: NDArray[np.integer],
        weights: Floats | None,
        strata_count: int,
    ) -> None:
        self.strata = strata
        self.strata_count = strata_count
        self.by_stratum = pd.Series(strata).groupby(strata).indices
        self.share = np.full(len(strata), 1 / len(strata)) if weights is None else weights / weights.sum()
        self.columns = [fit.design.matrix(covariates) - fit.centre for fit in fits]
        predictors = np.array([matrix @ fit.risk_beta for matrix, fit in zip(self.columns, fits, strict=True)])
        self.relative = np.exp(predictors.clip(max=LARGEST_LOG_HAZARD))  # fits x members

    def sums(self, values: Floats) -> Floats:
        """From rows x members to rows x strata, with each member counted by its share."""
        return np.array([np.bincount(self.strata, row * self.share, self.strata_count) for row in values])

    def hazard_sums(self, values: Floats) -> Floats:
        """Causes x fits x strata: the `sums` of the values times each fit's relative hazard."""
        weights = self.relative * self.share
        if self.strata_count == 1:
            return (values @ weights.T)[..., None]
        sums = np.empty((len(values), len(weights), self.strata_count))
        for cause, fit in np.ndindex(len(values), len(weights)):
            sums[cause, fit] = np.bincount(self.strata, values[cause] * weights[fit], self.strata_count)
        return sums

    def averaged(self, mean: Floats, each: Floats, slopes: Floats, by_jump: Floats) -> StandardisedRisk:
        """The population's estimate, from each member's value and its slopes in the linear predictors."""
        by_member = (each - (each @ self.share)[:, None]) * self.share
        by_fit = [(slopes[:, number] * self.share) @ matrix for number, matrix in enumerate(self.columns)]
        return StandardisedRisk(mean, by_member, np.hstack(by_fit), by_jump)


class _RunningRisk:
    """Each member's risk after the steps so far, and its derivatives.

    For one member, with H_j the cumulative hazard of cause j, η_j its linear predictor and S = exp(-Σ H_j):

        risk     F_k(t) = ∫ S dH_k
        slopes   ∂F_k(t) / ∂η_j = (∫ F_k dH_j + [j = k] F_k(t)) - F_k(t) H_j(t)

    The mean's derivative in a jump of a baseline is likewise a term that its step fixes, less a multiple of F_k(t).
    """

    def __init__(self, members: _Members, cell_stratum: NDArray[np.integer]) -> None:
        causes, size = members.relative.shape
        self._members = members
        self._cell_stratum = cell_stratum
        self.each = np.zeros((causes, size))  # F
        self.event_free = np.ones(size)  # S
        self.slopes = np.zeros((causes, causes, size))
        self.by_jump = np.zeros((causes, causes, len(cell_stratum)))
        self._cumulative_hazard = np.zeros_like(self.each)  # H
        self._bracket = np.zeros_like(self.slopes)
        self._fixed_by_jump = np.zeros_like(self.by_jump)
        self._cell_is_past = np.zeros(len(cell_stratum), bool)

    def advance(self, cells: NDArray[np.intp], hazard: Floats, gain: Floats, mean_free: Floats) -> None:
        """Take a step in which H rises by `hazard` and F by `gain`, and the mean of S is `mean_free` of its start."""
        members = self._members
        cause = np.arange(len(hazard))
        total = hazard.sum(axis=0)
        # The means of F and S over the step. F has half of its gain on average if S is flat, and more if S falls.
        gained = np.where(total > _FLAT, (1 - mean_free) / np.maximum(total * mean_free, _FLAT / 2), 0.5)
        step_risk = self.each + gain * gained
        step_survival = mean_free * self.event_free

        self._bracket += step_risk[:, None] * hazard
        self._bracket[cause, cause] += step_survival * hazard
        fixed = members.hazard_sums(step_risk)
        fixed[cause, cause] += members.hazard_sums(step_survival[None])[0]
        self._fixed_by_jump[:, :, cells] = fixed[:, :, self._cell_stratum[cells]]
        self._cell_is_past[cells] = True

        self.each = self.each + gain
        self.event_free = self.event_free * np.exp(-total)
        self._cumulative_hazard += hazard
        self.slopes = self._bracket - self.each[:, None] * self._cumulative_hazard
        present = members.hazard_sums(self.each)[:, :, self._cell_stratum]
        self.by_jump = (self._fixed_by_jump - present) * self._cell_is_past

    def estimate(self) -> StandardisedRisk:
        mean = (self.each @ self._members.share).clip(0, 1)
        return self._members.averaged(mean, self.each, self.slopes, self.by_jump)


class _RunningTimeLost:
    """The integral of a `_RunningRisk` over time, and of its derivatives."""

    def __init__(self, members: _Members, risk: _RunningRisk) -> None:
        self._members = members
        self._risk = risk
        self._mean = np.zeros(len(risk.each))
        self._each = np.zeros_like(risk.each)
        self._slopes = np.zeros_like(risk.slopes)
        self._by_jump = np.zeros_like(risk.by_jump)

    def add_area(self, length: float, area: Floats, gain: Floats, after: Floats) -> None:
        """The risk so far lasts the step's whole `length`. Its `gain` lasts for `after`, and adds `area`."""
        self._mean += length * (self._risk.each @ self._members.share) + area
        self._each += length * self._risk.each + after[:, None] * gain

    def add_derivatives(self, lengths: Floats) -> None:
        """The risk's present derivatives last for these lengths of time, one for each cause."""
        self._slopes += lengths[:, None, None] * self._risk.slopes
        self._by_jump += lengths[:, None, None] * self._risk.by_jump

    def estimate(self) -> StandardisedRisk:
        return self._members.averaged(self._mean.copy(), self._each, self._slopes, self._by_jump.copy())


class Standardiser:
    """`fits` share their rows: the cause-specific models of all the causes that occur, or one Fine-Gray model."""

    def __init__(self, fits: Sequence[Fit], times: ArrayLike) -> None:
        self.fits = fits
        self.sample = fits[0].sample
        self.times = np.unique(np.asarray(times, float))
        self.sample.refuse_risks()
        outcome = self.sample.outcome
        self.strata = np.zeros(len(outcome), int) if self.sample.strata is None else self.sample.strata
        self._followed = pd.Series(outcome.time).groupby(self.strata).max()
        jump_strata, jump_times, jumps = joined_baselines([fit.baseline() for fit in fits])
        self.ends = _step_ends(np.unique(jump_times), self.times)
        self._strata_count = int(self.strata.max()) + 1

        # A cell is one step of one stratum that has a jump. Its key is step x the number of strata + stratum.
        jump_keys = np.searchsorted(self.ends, jump_times) * self._strata_count + jump_strata
        order = np.argsort(jump_keys, kind="stable")
        cell_keys, first = np.unique(jump_keys[order], return_index=True)
        self._cell_step, self._cell_stratum = np.divmod(cell_keys, self._strata_count)
        self._jumps = jumps[order]
        self._bounds = np.append(first, len(order))  # of each cell's rows of `_jumps`
        self._rise = np.add.reduceat(self._jumps, first)  # cells x fits
        moments = np.add.reduceat(self._jumps * jump_times[order, None], first)
        self._mean_time = moments / np.where(self._rise > 0, self._rise, 1)
        exit_keys = np.searchsorted(self.ends, outcome.time) * self._strata_count + self.strata
        self._event_cells = [np.searchsorted(cell_keys, exit_keys[fit.event_rows]) for fit in fits]

    def followed_to(self, strata: NDArray[np.integer]) -> float:
        """The end of follow-up in the shortest-followed of these strata."""
        return float(just_after(self._followed.reindex(np.unique(strata)).fillna(-np.inf).min()))

    def estimates(
        self, covariates: pd.DataFrame, strata: NDArray[np.integer], weights: Floats | None = None
    ) -> Iterator[tuple[StandardisedRisk, StandardisedRisk]]:
        """At each of `times`: the population's mean risk, and its integral, which is the restricted mean time lost."""
        members = _Members(self.fits, covariates, strata, weights, self._strata_count)
        risk = _RunningRisk(members, self._cell_stratum)
        lost = _RunningTimeLost(members, risk)
        times_by_step = np.bincount(np.searchsorted(self.ends, just_after(self.times)), minlength=len(self.ends))
        lengths = np.diff(self.ends, prepend=0.0)
        for step, end in enumerate(self.ends):
            cells = np.arange(*np.searchsorted(self._cell_step, [step, step + 1]))
            hazard = self._step_hazard(members, cells)
            mean_free = mean_survival(hazard.sum(axis=0))
            gain = self._step_risk(members, cells, hazard * mean_free) * risk.event_free
            area, after = self._area_of_gain(members, cells, gain, end)

            # The integral takes the old risk up to the step's mean event time, and the new one from there.
            lost.add_area(lengths[step], area, gain, after)
            lost.add_derivatives(lengths[step] - after)
            risk.advance(cells, hazard, gain, mean_free)
            lost.add_derivatives(after)
            for _ in range(times_by_step[step]):
                yield risk.estimate(), lost.estimate()

    def _step_hazard(self, members: _Members, cells: NDArray[np.intp]) -> Floats:
        """Causes x members: the rise of the cumulative hazard over the step that has these cells."""
        rise = np.zeros((len(self.fits), self._strata_count))
        rise[:, self._cell_stratum[cells]] = self._rise[cells].T
        return members.relative * (rise if self._strata_count == 1 else rise[:, members.strata])

    def _step_risk(self, members: _Members, cells: NDArray[np.intp], risk: Floats) -> Floats:
        """Correct, in place, a step's `risk` along straight baselines, for those who begin it free of events."""
        several_times = np.diff(self._bounds)[cells] > 1
        several_causes = (self._rise[cells] > 0).sum(axis=1) > 1
        for cell in cells[several_times & several_causes]:
            rows = members.by_stratum.get(self._cell_stratum[cell])
            if rows is not None:
                risk[:, rows] = self._shared_exactly(cell, members.relative[:, rows], risk[:, rows])
        return risk

    def _area_of_gain(
        self, members: _Members, cells: NDArray[np.intp], gain: Floats, end: float
    ) -> tuple[Floats, Floats]:
        """By cause: the area that a step's gain adds under the mean risk by its `end`, and how long the gain lasts."""
        by_cell = members.sums(gain)[:, self._cell_stratum[cells]]
        area = (by_cell * (end - self._mean_time[cells].T)).sum(axis=1)
        total = by_cell.sum(axis=1)
        return area, area / np.where(total > 0, total, 1)

    def _shared_exactly(self, cell: int, relative: Floats, straight: Floats) -> Floats:
        """How the causes share a step's fall, which depends on the order of their jumps."""
        jumps = self._jumps[self._bounds[cell] : self._bounds[cell + 1]]
        commonest = (jumps > 0).sum(axis=0).argmax()
        gain = np.zeros_like(straight)
        for cause in np.flatnonzero(self._rise[cell]):
            if cause != commonest:
                gain[cause] = accumulate(relative.T, jumps, int(cause))
        gain[commonest] = (straight.sum(axis=0) - gain.sum(axis=0)).clip(0)
        return gain

    def covariance(self, estimate: StandardisedRisk, *, sampled: bool) -> Floats:
        """Causes x causes. `sampled` says that the population is the fitted rows, whose own sampling then counts."""
        influence = estimate.by_member.T if sampled else np.zeros((len(self.strata), len(self.fits)))
        gradients = np.split(estimate.by_coefficient.T, np.cumsum([len(fit.beta) for fit in self.fits])[:-1])
        further = []
        for number, (fit, cells) in enumerate(zip(self.fits, self._event_cells, strict=True)):
            by_row, extra = fit.influence_on(gradients[number], estimate.by_jump[:, number].T[cells])
            influence = influence + by_row
            further.append(extra)
        influence = self.sample.independent(influence)
        return sum((rows.T @ rows for rows in further), influence.T @ influence)

    def table(self, time: float, risk: StandardisedRisk, *, sampled: bool) -> list[dict]:
        """The rows of `standardised_risk` for one time."""
        covariance = self.covariance(risk, sampled=sampled)
        se = np.sqrt(np.diag(covariance))
        low, high = cloglog_interval(risk.value, se)
        whole = self.fits[0].model == "cause_specific" or len(self.sample.outcome.causes) == 1
        any_event = np.array([min(risk.value.sum(), 1.0) if whole else np.nan])
        least, most = cloglog_interval(any_event, np.sqrt([max(covariance.sum(), 0)]))
        free = {"event_free": 1 - any_event[0], "event_free_low": 1 - most[0], "event_free_high": 1 - least[0]}
        return [
            {"cause": fit.cause, "time": time, "cif": risk.value[k], "se": se[k], "ci_low": low[k], "ci_high": high[k]}
            | free
            for k, fit in enumerate(self.fits)
        ]


def standardised_risk(
    fits: Sequence[Fit],
    times: ArrayLike,
    covariates: pd.DataFrame | None = None,
    strata: NDArray[np.integer] | None = None,
    weights: Floats | None = None,
) -> pd.DataFrame:
    """By cause and time: cif, se, ci_low, ci_high, and event_free with its interval, which Fine-Gray lacks.

    The population is the fitted samples, or else `covariates` with their strata's codes and weights, taken as fixed:
    a profile is a population of one. Past the follow-up of any of its strata, the risk is missing.
    """
    model = Standardiser(fits, times)
    sample = fits[0].sample
    sampled = covariates is None
    if covariates is None:
        covariates = sample.covariates
        strata = sample.strata
        weights = sample.weights
    strata = np.zeros(len(covariates), int) if strata is None else np.asarray(strata)
    risks = zip(model.times, model.estimates(covariates, strata, weights), strict=True)
    table = pd.DataFrame([row for time, (risk, _) in risks for row in model.table(time, risk, sampled=sampled)])
    table.loc[table["time"] > model.followed_to(strata), "cif":] = np.nan
    cause_number = np.arange(len(table)) % len(fits)
    return table.iloc[np.argsort(cause_number, kind="stable")].reset_index(drop=True)


def thinned(times: Floats, count: int) -> Floats:
    """At most `count` of these sorted times, the last among them, spread both by number and along the clock."""
    if len(times) <= count:
        return times
    progress = np.linspace(0, 0.7, len(times)) + 0.3 * (times - times[0]) / np.ptp(times)
    return times[np.unique(np.searchsorted(progress, np.linspace(0, progress[-1], count)))]


def _step_ends(event_times: Floats, times: Floats) -> Floats:
    ends = np.union1d(just_after(thinned(event_times, STEPS)), just_after(times))
    return ends[ends <= just_after(times[-1])]
