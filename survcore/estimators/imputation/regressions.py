"""Draws a variable's missing values from its regression on the others, with the regression's own uncertainty."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.special import expit

from survcore.arrays import Codes, Floats

DONORS = 5  # on either side
_RIDGE = 1.0  # in samples. A centre that never recorded the variable then differs from the rest by about one SD.
_PRIOR_PRECISION = 1 / 2.5**2  # of a log odds ratio, which keeps it finite under separation
_MOST_STEPS = 50
_LONGEST_STEP = 2.0
_SETTLED = 1.0  # a squared step in standard errors, after which the error is of its square


class LinearFit:
    """Least squares of one column on the `used` ones, from the Gram matrix of all. The first column is 1."""

    def __init__(self, gram: Floats, target: int, used: NDArray[np.bool_]) -> None:
        self._used = used
        self._root = cholesky(gram[np.ix_(used, used)] + _RIDGE * np.eye(used.sum()), check_finite=False)
        self.beta = np.zeros(len(used))
        self.beta[used] = cho_solve((self._root, False), gram[used, target], check_finite=False)
        self._squares = max(gram[target, target] - self.beta @ gram[target], 0.0)
        self._freedom = max(gram[0, 0] - used.sum(), 1.0)
        self.error = np.sqrt(self._squares / self._freedom * used.sum() / gram[0, 0])  # of a typical fitted value

    def drawn(self, random: np.random.Generator) -> Floats:
        """Coefficients from their posterior."""
        sd = np.sqrt(self._squares / random.chisquare(self._freedom))
        beta = self.beta.copy()
        beta[self._used] += sd * solve_triangular(self._root, random.standard_normal(len(self._root)))
        return beta


def matched_donors(known: Floats, wanted: Floats, random: np.random.Generator) -> Codes:
    """Predictive mean matching: for each `wanted` prediction, the place of one of the nearest `known` ones."""
    order = np.argsort(known)
    by_value = np.argsort(wanted)  # a sorted search is several times faster
    place = np.empty(len(wanted), np.int64)
    place[by_value] = np.searchsorted(known[order], wanted[by_value])
    width = min(2 * DONORS, len(known))
    first = (place - DONORS).clip(0, len(known) - width)
    return order[first + random.integers(width, size=len(wanted))]


class LogisticFit:
    """Ridge logistic regression, started from an earlier fit's `beta`. The first column is 1."""

    def __init__(self, columns: Floats, outcome: NDArray[np.bool_], beta: Floats) -> None:
        prior = np.full(len(beta), _PRIOR_PRECISION)
        prior[0] /= 16  # the intercept's prior is four times as wide
        for _ in range(_MOST_STEPS):
            chance = expit(columns @ beta)
            weighted = columns * np.sqrt(chance * (1 - chance))[:, None]
            self._root = cholesky(weighted.T @ weighted + np.diag(prior), check_finite=False)
            score = (outcome - chance) @ columns - prior * beta
            step = cho_solve((self._root, False), score, check_finite=False)
            beta = beta + step / max(np.abs(step).max() / _LONGEST_STEP, 1)
            if step @ score < _SETTLED:
                break
        self.beta = beta

    def drawn(self, random: np.random.Generator) -> Floats:
        return self.beta + solve_triangular(self._root, random.standard_normal(len(self.beta)))
