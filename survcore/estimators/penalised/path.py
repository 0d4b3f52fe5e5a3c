"""The elastic net's solutions along falling penalties.

It minimises -loglik / n + penalty * factor * (alpha |b| + (1 - alpha) b^2 / 2), summed over standardised features.
Each solution is a proximal Newton iteration on a working set, whose information is kept while it still serves. One
single-precision pass over all the features then shows that no other one belongs in the set.
"""

from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from survcore.arrays import Floats
from survcore.engine.linear_predictor import Likelihood, Singles
from survcore.engine.risk_sets import RiskSets
from survcore.engine.single import SingleFit
from survcore.estimators.penalised.quadratic import minimise

TOLERANCE = 1e-3  # of the optimality conditions, as a share of the lasso penalty
_SCREENING_ERROR = 1e-3  # far above that of single precision
_MOST_STEPS = 100
_MOST_HALVINGS = 30
_FEWEST_ADMITTED = 100
_DAMPING = 1e-6
_SLOW = 0.3
_BLOCK_CELLS = 2**16

Rows = NDArray[np.intp]


class Standardised:
    """Features x samples, with weighted mean 0 and variance 1. A gap counts as the mean, and a constant as 0."""

    def __init__(self, values: NDArray[np.floating], weights: Floats | None) -> None:
        self.values = values
        (count, size) = values.shape
        shares = np.full(size, 1 / size) if weights is None else weights / weights.sum()
        self.centre = np.empty(count)
        self.scale = np.empty(count)
        self.single = np.empty(values.shape, np.float32)
        step = max(1, _BLOCK_CELLS // size)
        for start in range(0, count, step):
            rows = slice(start, start + step)
            block = np.array(values[rows], float)
            centre = block @ shares
            if np.isnan(centre).any():
                seen = ~np.isnan(block)
                centre = np.where(seen, block, 0) @ shares / np.maximum(seen @ shares, 1e-300)
                block = np.where(seen, block, centre[:, None])
            block -= centre[:, None]
            scale = np.sqrt(np.square(block) @ shares)
            scale[scale <= 1e-12 * np.abs(centre)] = np.inf
            self.centre[rows] = centre
            self.scale[rows] = scale
            np.multiply(block, 1 / scale[:, None], out=self.single[rows], casting="same_kind")

    def take(self, features: Rows | slice) -> Self:
        part = copy(self)
        part.values = self.values[features]
        part.single = self.single[features]
        part.centre = self.centre[features]
        part.scale = self.scale[features]
        return part

    def exact(self, features: Rows) -> Floats:
        columns = (self.values[features] - self.centre[features, None]) / self.scale[features, None]
        columns[np.isnan(columns)] = 0
        return columns


@dataclass(frozen=True)
class Solution:
    penalty: float
    clinical: Floats  # for the columns as they were given
    features: Rows  # those with a coefficient
    beta: Floats  # for the standardised features


class PenaltyPath:
    """`rows` gives the sample of each row of the risk sets. `clinical`, samples x terms, is not penalised.

    `factors` multiply each feature's penalty, and are at least 1.
    """

    def __init__(
        self, sets: RiskSets, rows: Rows, clinical: Floats, features: Standardised, alpha: float, factors: Floats
    ) -> None:
        self.factors = factors
        self.rows = rows
        self.features = features
        self.alpha = alpha
        self.size = len(rows)
        null = SingleFit(sets, clinical[rows])
        self.basis = null.basis * np.sqrt(self.size)
        if null.diverges or not null.converged:
            # These terms have no finite maximum, so they are held at Firth's estimates.
            null = SingleFit(sets, clinical[rows], firth=True)
            self.basis = self.basis[:, :0]
        self.start = null.coefficients
        self.offset = null.columns @ null.coefficients
        self.free = self.basis.shape[1]
        self.likelihood = Likelihood(sets)
        self.working: Rows = np.zeros(0, np.intp)
        self.columns = np.ascontiguousarray((null.columns @ self.basis).T)
        self.beta = np.zeros(self.free)  # of the `free` unpenalised columns, and then of the `working` features
        self.velocity = np.zeros(self.free)  # its change as the log of the penalty falls
        self.information: Singles | None = None
        self._move_to(self.beta)
        self.pull = self._screen()
        self.largest = float(self.pull.max(initial=0)) / alpha * (1 + TOLERANCE)  # the penalty that chooses nothing
        self.penalty = self.largest

    def solve(self, penalty: float) -> Solution | None:
        """The solution at a penalty somewhat below the last; None if the iteration fails."""
        if penalty < self.penalty:
            lasso = self.alpha * penalty
            fall = np.log(self.penalty / penalty)
            before = self.beta
            # Features that are near the threshold already may well pass it at the new penalty.
            likely = self.pull > lasso * (1 - 0.7 * min(fall, 0.2))
            guess = before + fall * self.velocity
            keeps_sign = guess[self.free :] * before[self.free :] > 0
            guess[self.free :] *= keeps_sign
            keep = np.append(np.ones(self.free, bool), likely[self.working] | (before[self.free :] != 0))
            self.working = self.working[keep[self.free :]]
            self.columns = self.columns[keep]
            self.beta = guess[keep]
            before = before[keep]
            self._admit(likely)
            while True:
                if not self._converge(penalty):
                    return None
                self.pull = self._screen()
                if not self._admit(self.pull > lasso * (1 - _SCREENING_ERROR)):
                    break
            self.velocity = (self.beta - np.append(before, np.zeros(len(self.beta) - len(before)))) / fall
            self.penalty = penalty
            self.information = None
        chosen = np.flatnonzero(self.beta[self.free :])
        clinical = self.start + self.basis @ self.beta[: self.free]
        return Solution(penalty, clinical, self.working[chosen], self.beta[self.free :][chosen])

    def _admit(self, wanted: NDArray[np.bool_]) -> bool:
        """Add features to the working set, the strongest first. It at most doubles."""
        wanted[self.working] = False
        new = np.flatnonzero(wanted)
        if len(new):
            new = new[np.argsort(-self.pull[new], kind="stable")[: max(_FEWEST_ADMITTED, len(self.working))]]
            self.working = np.append(self.working, new)
            self.beta = np.append(self.beta, np.zeros(len(new)))
            self.columns = np.vstack([self.columns, self.features.exact(new)[:, self.rows]])
            self.information = None
        return bool(len(new))

    def _move_to(self, beta: Floats) -> float:
        self.loglik = self.likelihood.move_to(self.offset + beta @ self.columns)
        self.residual = (self.likelihood.counts - self.likelihood.expected) / self.size
        return -self.loglik / self.size

    def _screen(self) -> Floats:
        """Each feature's pull, |score| / factor. It enters the model where that exceeds the lasso penalty."""
        residual = np.zeros(self.features.values.shape[1], np.float32)
        residual[self.rows] = self.residual
        return np.abs(self.features.single @ residual) / self.factors

    def _converge(self, penalty: float) -> bool:
        factors = np.append(np.zeros(self.free), self.factors[self.working])
        lasso = penalty * self.alpha * factors
        ridge = penalty * (1 - self.alpha) * factors
        tolerance = TOLERANCE * penalty * self.alpha
        previous = np.inf

        def objective(beta: Floats) -> float:
            return float(self._move_to(beta) + lasso @ np.abs(beta) + ridge @ beta**2 / 2)

        value = objective(self.beta)
        for _ in range(_MOST_STEPS):
            score = self.columns @ self.residual
            slope = score - ridge * self.beta
            # At the solution, slope = lasso x sign(beta), or |slope| <= lasso where beta is 0.
            errors = np.where(self.beta == 0, np.abs(slope) - lasso, np.abs(slope - lasso * np.sign(self.beta)))
            error = errors.max(initial=0)
            if error < tolerance:
                return True
            if self.information is None or error > _SLOW * previous:
                self.information = self.likelihood.information(self.columns)
                self.information.flat[:: len(score) + 1] += _DAMPING
            previous = error
            trial = minimise(self.information, score, self.beta, lasso, ridge, max(tolerance / 2, error / 20))
            for _ in range(_MOST_HALVINGS):
                reached = objective(trial)
                if reached <= value + 1e-13 * abs(value):
                    break
                trial = (trial + self.beta) / 2
            else:
                return False
            self.beta = trial
            value = reached
        return False
