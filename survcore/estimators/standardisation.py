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
        owner, when, jumps = joined_baselines([fit.baseline() for fit in fits])
        self.ends = _step_ends(np.unique(when), self.times)

        self._count = int(self.strata.max()) + 1
        key = np.searchsorted(self.ends, when) * self._count + owner
        order = np.argsort(key, kind="stable")
        self._jumps = jumps[order]
        self._cells, first = np.unique(key[order], return_index=True)
        self._bounds = np.append(first, len(order))
        self._rise = np.add.reduceat(self._jumps, first)
        moments = np.add.reduceat(self._jumps * when[order, None], first)
        self._when = moments / np.where(self._rise > 0, self._rise, 1)
        steps = np.searchsorted(self.ends, outcome.time) * self._count + self.strata
        self._event_cells = [np.searchsorted(self._cells, steps[fit.event_rows]) for fit in fits]

    def followed_to(self, strata: NDArray[np.integer]) -> float:
        """The end of follow-up in the shortest-followed of these strata."""
        return float(just_after(self._followed.reindex(np.unique(strata)).fillna(-np.inf).min()))

    def estimates(
        self, covariates: pd.DataFrame, strata: NDArray[np.integer], weights: Floats | None = None
    ) -> Iterator[tuple[StandardisedRisk, StandardisedRisk]]:
        """At each of `times`: the population's mean risk, and its integral, which is the restricted mean time lost.

        For one member, with H_j the cumulative hazard of cause j, η_j its linear predictor and S = exp(-Σ H_j):

            risk     F_k(t) = ∫ S dH_k
            slopes   ∂F_k(t) / ∂η_j = (∫ F_k dH_j + [j = k] F_k(t)) - F_k(t) H_j(t)

        Below, `free` is S, `spent` is H, `by_predictor` is the bracket, and `gain` is a step's rise in F.
        """
        share = np.full(len(strata), 1 / len(strata)) if weights is None else weights / weights.sum()
        columns = [fit.design.matrix(covariates) - fit.centre for fit in self.fits]
        predictors = np.array([matrix @ fit.risk_beta for matrix, fit in zip(columns, self.fits, strict=True)])
        relative = np.exp(predictors.clip(max=LARGEST_LOG_HAZARD))
        members = pd.Series(strata).groupby(strata).indices
        size = len(self.fits)
        cell_step, cell_stratum = np.divmod(self._cells, self._count)

        def totals(values: Floats) -> Floats:
            """Causes x fits x strata: the population's sums of `values` times each fit's relative hazard."""
            if self._count == 1:
                return (values @ (relative * share).T)[..., None]
            return np.array([[np.bincount(strata, v * r, self._count) for r in relative * share] for v in values])

        risk, spent = np.zeros((2, *relative.shape))
        free = np.ones(len(strata))
        by_predictor = np.zeros((size, *relative.shape))
        own = np.arange(size)
        ahead = np.zeros((size, size, len(self._cells)))
        # The risk's derivatives are running sums less a multiple of the present risk, and so are its integral's.
        lost = np.zeros(size)
        lost_risk = np.zeros_like(risk)
        lost_by_predictor = np.zeros_like(by_predictor)
        lost_by_jump, by_jump = np.zeros((2, *ahead.shape))
        slopes = np.zeros_like(by_predictor)
        begin = 0.0
        wanted = np.bincount(np.searchsorted(self.ends, just_after(self.times)), minlength=len(self.ends))
        for step, end in enumerate(self.ends):
            cells = np.arange(*np.searchsorted(cell_step, [step, step + 1]))
            rise = np.zeros((size, self._count))
            rise[:, cell_stratum[cells]] = self._rise[cells].T
            hazard = relative * (rise if self._count == 1 else rise[:, strata])
            total = hazard.sum(axis=0)
            mean_free = mean_survival(total)
            gain = hazard * mean_free
            for cell in cells[(np.diff(self._bounds)[cells] > 1) & ((self._rise[cells] > 0).sum(axis=1) > 1)]:
                rows = members.get(cell_stratum[cell])
                if rows is not None:
                    gain[:, rows] = self._shared_exactly(cell, relative[:, rows], gain[:, rows])
            gain *= free
            passed = np.where(total > _FLAT, (1 - mean_free) / np.maximum(total * mean_free, _FLAT / 2), 0.5)
            midway = risk + gain * passed
            mean_free *= free

            direct = totals(midway)
            direct[own, own] += totals(mean_free[None])[0]
            ahead[:, :, cells] = direct[:, :, cell_stratum[cells]]
            by_predictor += midway[:, None] * hazard
            by_predictor[own, own] += mean_free * hazard

            # The integral takes the old risk up to the step's mean event time, and the new one from there.
            gains = np.array([np.bincount(strata, g * share, self._count) for g in gain])[:, cell_stratum[cells]]
            area = (gains * (end - self._when[cells].T)).sum(axis=1)
            after = area / np.where(gains.sum(axis=1) > 0, gains.sum(axis=1), 1)
            before = end - begin - after
            lost += (end - begin) * (risk @ share) + area
            lost_risk += (end - begin) * risk + after[:, None] * gain
            lost_by_predictor += before[:, None, None] * slopes
            lost_by_jump += before[:, None, None] * by_jump

            risk = risk + gain
            spent = spent + hazard
            free = free * np.exp(-total)
            begin = end
            slopes = by_predictor - risk[:, None] * spent
            by_jump = (ahead - totals(risk)[:, :, cell_stratum]) * (cell_step <= step)
            lost_by_predictor += after[:, None, None] * slopes
            lost_by_jump += after[:, None, None] * by_jump
            for _ in range(wanted[step]):
                yield (
                    _estimate((risk @ share).clip(0, 1), risk, slopes, by_jump, columns, share),
                    _estimate(lost.copy(), lost_risk, lost_by_predictor, lost_by_jump.copy(), columns, share),
                )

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
    return table.iloc[np.argsort(np.arange(len(table)) % len(fits), kind="stable")].reset_index(drop=True)


def thinned(times: Floats, count: int) -> Floats:
    """At most `count` of these sorted times, the last among them, spread both by number and along the clock."""
    if len(times) <= count:
        return times
    progress = np.linspace(0, 0.7, len(times)) + 0.3 * (times - times[0]) / np.ptp(times)
    return times[np.unique(np.searchsorted(progress, np.linspace(0, progress[-1], count)))]


def _step_ends(event_times: Floats, times: Floats) -> Floats:
    ends = np.union1d(just_after(thinned(event_times, STEPS)), just_after(times))
    return ends[ends <= just_after(times[-1])]


def _estimate(
    value: Floats, each: Floats, slopes: Floats, by_jump: Floats, columns: list[Floats], share: Floats
) -> StandardisedRisk:
    by_coefficient = np.hstack([(slopes[:, number] * share) @ matrix for number, matrix in enumerate(columns)])
    return StandardisedRisk(value, (each - (each @ share)[:, None]) * share, by_coefficient, by_jump)
