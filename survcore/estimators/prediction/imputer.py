"""Plausible values for a new sample's gaps, from its other covariates. It knows no outcome, and holds nobody's values.

The numbers and the indicators of levels have a mean and a covariance, which give the linear regression of any of them
on any others (Nijman and others, 2021). A sample's gaps are drawn in turn, each from all that is known by then.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd

from survcore.arrays import Floats
from survcore.errors import InputError
from survcore.estimators.terms import Term

DRAWS = 20
_TAIL_SHARE = 0.01
_FEWEST_IN_TAIL = 5


@dataclass(frozen=True)
class Imputable:
    """A variable of levels has a term with them, as has a number with only two values."""

    term: Term
    noise: tuple[float, ...] = ()  # a number's standardised residuals, as the means of DRAWS equal bins
    limits: tuple[float, ...] = ()  # the means of its two tails

    def columns(self, frame: pd.DataFrame) -> Floats:
        """NaN in its gaps."""
        if self.term.variable not in frame:
            raise InputError(f"The covariates lack {self.term.variable!r}, which the model uses.")
        seen = frame[self.term.variable].notna().to_numpy()
        columns = np.full((len(frame), len(self.term.names)), np.nan)
        is_two_numbers = self.term.levels and isinstance(self.term.levels[0], float)
        if is_two_numbers:  # a new sample's number may be neither of the two
            low, high = np.array(self.term.levels, float)
            columns[seen] = (Term(self.term.variable).columns(frame[seen]) - low) / (high - low)
        else:
            columns[seen] = self.term.columns(frame[seen])
        return columns

    def drawn(self, means: Floats, variance: Floats, ranks: np.ndarray) -> tuple[np.ndarray, Floats]:
        """Values and their columns, for rows with these `means` of the columns and `ranks` among the draws."""
        if self.term.levels is None:
            values = (means[:, 0] + np.sqrt(variance[0].clip(0)) * np.array(self.noise)[ranks]).clip(*self.limits)
            return values, values[:, None]
        chances = np.column_stack([1 - means.sum(axis=1), means]).clip(0).cumsum(axis=1)
        level = (chances / chances[:, -1:] < (ranks[:, None] + 0.5) / DRAWS).sum(axis=1)
        return np.array(self.term.levels, object)[level], level[:, None] == np.arange(1, len(self.term.levels))


@dataclass(frozen=True)
class Imputer:
    variables: tuple[Imputable, ...]
    mean: tuple[float, ...]
    covariance: tuple[tuple[float, ...], ...]

    def __post_init__(self) -> None:
        width = sum(len(each.term.names) for each in self.variables)
        numbers = [each for each in self.variables if each.term.levels is None]
        lengths = {len(self.mean), len(self.covariance), *map(len, self.covariance)}
        numbers_are_whole = all(len(each.noise) == DRAWS and len(each.limits) == 2 for each in numbers)
        if lengths != {width} or not numbers_are_whole:
            raise InputError("the imputer's means and covariances do not fit its variables")

    @classmethod
    def learn(cls, completed: Sequence[pd.DataFrame], weights: Floats | None) -> Self:
        """From the training samples, as each imputation completes them."""
        frame = pd.concat(completed, ignore_index=True)
        weights = np.ones(len(frame)) if weights is None else np.tile(weights, len(completed))
        plain = [Imputable(_term(values)) for _, values in frame.items()]
        matrix = np.hstack([each.columns(frame) for each in plain])
        mean = np.average(matrix, 0, weights)
        covariance = np.atleast_2d(np.cov(matrix, rowvar=False, aweights=weights))
        covariance += np.diag(covariance.diagonal()) / len(completed[0])  # a ridge, since terms may be collinear
        precision = np.linalg.inv(covariance)
        tail = max(int(_TAIL_SHARE * len(frame)), _FEWEST_IN_TAIL * len(completed))
        variables = []
        for each, places in zip(plain, _places(plain), strict=True):
            if each.term.levels is None:
                values = np.sort(matrix[:, places[0]])
                limits = (float(values[:tail].mean()), float(values[-tail:].mean()))
                each = Imputable(each.term, _binned((matrix - mean) @ precision[places[0]], weights), limits)
            variables.append(each)
        return cls(tuple(variables), tuple(mean.tolist()), tuple(map(tuple, covariance.tolist())))

    def gaps(self, frame: pd.DataFrame) -> np.ndarray:
        """Which rows have one."""
        return frame.filter([each.term.variable for each in self.variables]).isna().any(axis=1).to_numpy()

    def completed(self, frame: pd.DataFrame, draw: np.ndarray) -> pd.DataFrame:
        """Each row as its `draw`, under DRAWS, fills it. That depends on no other row and on no seed."""
        frame = frame.copy()
        mean = np.array(self.mean)
        covariance = np.array(self.covariance)
        matrix = np.hstack([each.columns(frame) for each in self.variables]) - mean
        for number, (each, places) in enumerate(zip(self.variables, _places(self.variables), strict=True)):
            rows = np.flatnonzero(np.isnan(matrix[:, places[0]]))
            if not len(rows):
                continue
            # The draws are spread evenly over each variable's distribution, in another order for each: a Latin square.
            ranks = np.random.RandomState(number).permutation(DRAWS)[draw]
            values = frame[each.term.variable].to_numpy(object, copy=True)
            known = ~np.isnan(matrix[rows])
            for alike in pd.DataFrame(known).groupby(list(range(known.shape[1]))).indices.values():
                own = rows[alike]
                used = np.flatnonzero(known[alike[0]])
                cross = covariance[np.ix_(used, places)]
                slopes = np.linalg.solve(covariance[np.ix_(used, used)], cross)
                variance = covariance[places, places] - (cross * slopes).sum(axis=0)
                expected = mean[places] + matrix[np.ix_(own, used)] @ slopes
                values[own], columns = each.drawn(expected, variance, ranks[own])
                matrix[np.ix_(own, places)] = columns - mean[places]
            frame[each.term.variable] = pd.Series(values, frame.index).infer_objects()
        return frame


def _term(values: pd.Series) -> Term:
    term = Term.of(values)
    if term.levels is None and values.nunique() == 2:
        return Term(term.variable, tuple(np.unique(values).astype(float).tolist()))
    return Term(term.variable, term.levels)


def _places(variables: Sequence[Imputable]) -> list[np.ndarray]:
    ends = np.cumsum([0, *(len(each.term.names) for each in variables)])
    return [np.arange(start, end) for start, end in pairwise(ends)]


def _binned(residuals: Floats, weights: Floats) -> tuple[float, ...]:
    """The means of bins of equal weight, scaled to a variance of 1."""
    order = np.argsort(residuals)
    shares = np.append(0, weights[order].cumsum()) / weights.sum()
    totals = np.append(0, (weights * residuals)[order].cumsum())
    means = np.diff(np.interp(np.linspace(0, 1, DRAWS + 1), shares, totals))
    return tuple((means / (means.std() or 1)).tolist())
