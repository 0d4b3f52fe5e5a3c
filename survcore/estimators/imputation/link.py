"""Lets imputations that were made without a feature learn from it, one feature at a time.

Say that a feature is x = a′z + b′w + noise, for the incomplete columns z and all that is known, w. With z̄ the mean
of the imputations, the regression of x on z̄ and w estimates a, and leaves a residual e. If a sample's imputations
have the covariance C, then knowing x moves each imputation z to

    z + C·a·(e / v − k·a′(z − z̄)),   where v = σ² + a′C·a is the variance of e, and k = (1 − σ/√v) / a′C·a.

For normal variables, that is a draw from the imputation model with the feature among its predictors.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri

from survcore.arrays import Floats

_REFILLS = 4
_SKEWED = 0.5  # the residuals' skewness, above which a feature's normal scores are used
_RANK = 1e-9  # a share of variance that counts as none
_LEAST_NOISE = 0.02  # the share of a feature's residual variance that is never put down to the gaps


@dataclass(frozen=True)
class Regression:
    """Of some features on the imputations' mean and all that is known."""

    slopes: Floats  # a, as incomplete columns x features
    residuals: Floats  # e, as samples x features, and 0 in a feature's gaps
    variance: Floats  # of e, over all samples


class Link:
    """`designs` holds each imputation's matrix of covariates, and `known` the imputation's other predictors."""

    def __init__(self, designs: Sequence[Floats], known: Floats, seed: int) -> None:
        varies = np.any([design != designs[0] for design in designs], axis=0)
        self.columns = np.flatnonzero(varies.any(axis=0))
        self.rows = np.flatnonzero(varies.any(axis=1))
        self._mean = designs[0][:, self.columns]
        draws = np.array([design[np.ix_(self.rows, self.columns)] for design in designs])
        self._deviations = draws - draws.mean(axis=0)  # imputations x rows x columns
        self._mean[self.rows] = draws.mean(axis=0)
        count = len(designs)

        # Samples that lack the same columns share one C.
        lacking = varies[np.ix_(self.rows, self.columns)]
        self._pattern = np.unique(lacking, axis=0, return_inverse=True)[1].ravel()
        self._sizes = np.bincount(self._pattern)
        parts = (
            self._deviations[:, self._pattern == k].reshape(-1, len(self.columns)) for k in range(len(self._sizes))
        )
        self._covariances = np.array([part.T @ part / len(part) * count / (count - 1) for part in parts])
        self._total = np.tensordot(self._sizes, self._covariances, 1)

        complete = np.column_stack([known, np.delete(designs[0], self.columns, axis=1)])
        self._basis = _orthonormal(np.column_stack([np.ones(len(known)), _standardised(complete)]))
        self._unknown = self._mean - self._basis @ (self._basis.T @ self._mean)
        # The mean of a few imputations is noisy, which would shrink the slopes.
        gram = self._unknown.T @ self._unknown
        self._root = _inverse_root(gram, self._total / count)
        normal = np.random.default_rng([seed, count]).standard_normal((count, self._root.shape[1]))
        self._draws = (normal - normal.mean(axis=0)) / normal.std(axis=0, ddof=1) @ self._root.T

    def regress(self, values: NDArray) -> Regression:
        """For samples x features. A feature's gaps are filled with its fitted values, over and over."""
        missing = np.isnan(values)
        seen = np.maximum(len(values) - missing.sum(axis=0), 1)
        values = np.where(missing, 0, values) if missing.any() else values
        values = values - values.sum(axis=0, dtype=float) / seen
        gaps = np.nonzero(missing)
        values[gaps] = 0
        total = np.einsum("ij,ij->j", values, values)
        slopes, fitted = self._fit(values)
        for _ in range(_REFILLS if len(gaps[0]) else 0):
            values[gaps] = fitted[gaps]
            slopes, fitted = self._fit(values)
        values -= fitted
        values[gaps] = 0
        freedom = np.maximum(seen - self._basis.shape[1] - self._root.shape[1], 1)
        squares = np.einsum("ij,ij->j", values, values)
        new = squares > _RANK * total  # a feature that the imputation already knew has nothing to add
        return Regression(slopes * new, values, np.where(new, squares / freedom, np.inf))

    def _fit(self, values: Floats) -> tuple[Floats, Floats]:
        slopes = self._root @ (self._root.T @ (self._unknown.T @ values))
        return slopes, np.hstack([self._basis, self._unknown]) @ np.vstack([self._basis.T @ values, slopes])

    def _drawn_slopes(self, regression: Regression) -> Floats:
        """Imputations x columns x features, from the slopes' posterior."""
        return regression.slopes + self._draws[:, :, None] * np.sqrt(np.nan_to_num(regression.variance, posinf=0))

    def first_order(self, regression: Regression, coefficients: Floats, expected: Floats) -> tuple[Floats, Floats]:
        """Imputations x features: the change in each estimate. And by feature, the size of the move behind it.

        The linear predictor moves by γ′C·a·e/v, which takes Σ μ·e·γ′C·a·e/v from the score, for the expected counts μ.
        """
        gamma = coefficients[self.columns]
        by_row = np.einsum("mi,mik->ik", self._deviations @ gamma, self._deviations) / (len(self._draws) - 1)
        pull = np.zeros(self._mean.shape)
        pull[self.rows] = expected[self.rows, None] * by_row
        squares = np.square(regression.residuals)
        totals = pull.T @ squares
        information = expected @ squares
        with np.errstate(invalid="ignore", divide="ignore"):
            change = -(self._drawn_slopes(regression) * totals).sum(axis=1) / regression.variance / information
            explained = np.einsum("kf,kl,lf->f", regression.slopes, self._total, regression.slopes) / len(self.rows)
            # A long tail moves its few samples further than the average shows.
            tails = np.einsum("ij,ij->j", squares, squares) / (3 * len(squares) * regression.variance**2)
            return change, np.sqrt(explained / regression.variance * np.maximum(tails, 1))

    def _normalised(self, values: NDArray) -> tuple[Floats, Floats, Floats]:
        """Drawn slopes, residuals and their variance, with a skewed feature replaced by its normal scores.

        Its outliers would move their imputations far too much. The scores' slopes are set so that the move has the
        same covariance with the feature, which is what leaves no confounding.
        """
        own = self.regress(values)
        slopes = self._drawn_slopes(own)
        residuals = own.residuals
        variance = np.nan_to_num(own.variance, posinf=1)
        skewed = np.abs((residuals**3).mean(axis=0)) > _SKEWED * own.variance**1.5
        if skewed.any():
            ranks = pd.DataFrame(values[:, skewed]).rank()
            scores = self.regress(ndtri(((ranks - 0.5) / ranks.count()).to_numpy())).residuals
            squares = np.square(scores).sum(axis=0)
            slopes[:, :, skewed] *= squares / (scores * residuals[:, skewed]).sum(axis=0)
            variance[skewed] *= squares / np.square(residuals[:, skewed]).sum(axis=0)
            residuals[:, skewed] = scores
        return slopes, residuals, variance

    def updated(self, values: NDArray) -> Iterator[list[Floats]]:
        """For each imputation, each incomplete column as samples x features."""
        drawn_slopes, residuals, variance = self._normalised(values)
        residuals = residuals[self.rows]
        for deviations, slopes in zip(self._deviations, drawn_slopes, strict=True):
            towards = self._covariances @ slopes  # C·a, as patterns x columns x features
            explained = (towards * slopes).sum(axis=1)
            noise = np.maximum(variance - self._sizes @ explained / len(self._mean), _LEAST_NOISE * variance)
            total = noise + explained
            shrink = 1 / (total + np.sqrt(noise * total))  # k, written so that it holds at a′C·a = 0
            step = residuals / total[self._pattern] - shrink[self._pattern] * (deviations @ slopes)
            columns = []
            for column in range(len(self.columns)):
                values = np.repeat(self._mean[:, column, None], len(variance), axis=1)
                values[self.rows] += deviations[:, column, None] + towards[self._pattern, column] * step
                columns.append(values)
            yield columns


def _standardised(columns: Floats) -> Floats:
    spread = columns.std(axis=0)
    return (columns - columns.mean(axis=0))[:, spread > 0] / spread[spread > 0]


def _orthonormal(columns: Floats) -> Floats:
    values, vectors = np.linalg.eigh(columns.T @ columns)
    kept = values > _RANK * values.max()
    return columns @ (vectors[:, kept] / np.sqrt(values[kept]))


def _inverse_root(gram: Floats, noise: Floats) -> Floats:
    """R with R·R′ the inverse of gram − noise. In no direction is more than half taken off."""
    scale = 1 / np.sqrt(np.maximum(gram.diagonal(), 1e-300))
    values, vectors = np.linalg.eigh(gram * np.outer(scale, scale))
    white = scale[:, None] * vectors[:, values > _RANK] / np.sqrt(values[values > _RANK])
    shares, vectors = np.linalg.eigh(white.T @ noise @ white)
    return white @ vectors / np.sqrt(1 - shares.clip(0, 0.5))
