"""How the test statistics of a set's members are correlated when no feature has an effect.

Under the null, a feature's statistic is z = u · e. The noise e is shared by all features, and has an independent part
for each sample or cluster. The unit vector u is what the covariates leave of the feature, weighted as the events
weight it. Two statistics thus have the correlation u · u', and a set needs only the sum of its members' vectors.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from survcore.arrays import Floats
from survcore.engine.single import SingleFit
from survcore.estimators.design import varying
from survcore.estimators.sample import Sample

MOST_DIMENSIONS = 2048  # more samples are folded into so many, which moves a set's statistic by about 1.5%
_SETS_AT_ONCE = 1024
_CELLS_AT_ONCE = 2**17  # which stay in the processor's cache

Singles = NDArray[np.float32]


class Directions:
    """Makes the unit vectors of one model and cause."""

    def __init__(
        self, sample: Sample, cause: Hashable | None, model: str, ties: str, interaction: Hashable | None, seed: int
    ) -> None:
        sample = replace(sample, covariates=_filled(sample.covariates))
        design = sample.design(varying(sample.covariates))
        columns = design.matrix(sample.covariates)
        self.modifier = None if interaction is None else design.term(interaction).columns(sample.covariates)[:, 0]

        sets = sample.risk_sets(cause, model, ties)
        null = SingleFit(sets, columns[sets.order])
        if null.diverges or not null.converged:
            null = SingleFit(sets, columns[sets.order], firth=True)
        expected = np.zeros(len(columns))
        observed = np.zeros(len(columns))
        expected[sets.order] = null.expected.clip(0)
        observed[sets.order] = null.observed

        stratum = np.zeros(len(columns), int) if sample.strata is None else sample.strata
        self._strata = sparse.csr_array((np.ones(len(stratum)), (np.arange(len(stratum)), stratum)))
        self._stratum = stratum
        self.expected = expected
        centred = self._within_strata(columns.T)
        scale = np.linalg.norm(centred, axis=1, keepdims=True)
        self._columns = centred / np.where(scale > 0, scale, 1)
        self._regression = np.linalg.pinv((self._columns * np.sqrt(expected)).T) * np.sqrt(expected)
        # With weights or clusters the scan's variance is a sandwich, which takes the residuals as they are.
        self._folding = _folding(sample, observed - expected if sample.sampled else np.sqrt(expected), seed)

    @property
    def dimensions(self) -> int:
        return self._folding.shape[1]

    def of(self, values: Floats, companions: Sequence[Floats] = ()) -> Singles:
        """Features × dimensions, from features × samples. `companions` are each feature's own covariates."""
        vectors = np.empty((len(values), self.dimensions), np.float32)
        step = max(1, _CELLS_AT_ONCE // values.shape[1])
        for first in range(0, len(values), step):
            rows = slice(first, first + step)
            vectors[rows] = self._of(values[rows].astype(float), [companion[rows] for companion in companions])
        return vectors

    def _of(self, values: Floats, companions: Sequence[Floats]) -> Singles:
        tested = _centred(values)
        others = [_centred(companion) for companion in companions]
        if self.modifier is not None:
            others.append(tested)
            tested = tested * self.modifier
        remaining = [self._adjusted(each) for each in (*others, tested)]
        # Gram-Schmidt: each is taken out of all the later ones, which leaves the tested term's own part.
        while len(remaining) > 1:
            first, *later = remaining
            remaining = [each - self._slopes(each, first) * first for each in later]
        residuals = remaining[0]
        residuals[np.isnan(values)] = 0
        vectors = np.ascontiguousarray(residuals @ self._folding, np.float32)
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        return np.divide(vectors, lengths, out=vectors, where=lengths > 0)

    def _within_strata(self, values: Floats) -> Floats:
        totals = self.expected @ self._strata
        means = (values * self.expected) @ self._strata / np.where(totals > 0, totals, 1)
        return values - means[:, self._stratum]

    def _adjusted(self, values: Floats) -> Floats:
        centred = self._within_strata(values)
        return centred - (centred @ self._regression.T) @ self._columns

    def _slopes(self, values: Floats, on: Floats) -> Floats:
        spread = on**2 @ self.expected
        return ((values * on) @ self.expected / np.where(spread > 0, spread, 1))[:, None]


class SetCorrelations:
    """Sums the vectors of each set's members, as blocks of features come."""

    def __init__(self, sets: int, dimensions: int) -> None:
        self.sums = np.zeros((sets, dimensions), np.float32)
        self.sizes = np.zeros(sets)
        self.total = np.zeros(dimensions)
        self.features = 0

    def add(self, membership: sparse.csr_array, vectors: Singles) -> None:
        """`membership` is sets × these features."""
        for start in range(0, len(self.sums), _SETS_AT_ONCE):
            rows = slice(start, start + _SETS_AT_ONCE)
            self.sums[rows] += membership[rows] @ vectors
        self.sizes += membership.sum(axis=1)
        self.total += vectors.sum(axis=0, dtype=float)
        self.features += len(vectors)

    def correlations(self) -> Floats:
        """For each set, the correlation that gives Wu and Smyth's formula the true variance of its contrast.

        It is the members' mean correlation if all other pairs have none. What all features share cancels in the
        contrast, and does not count. It is never taken as negative, since real effects need not cancel as noise does.
        """
        count = self.features
        inside = self.sizes
        outside = count - inside
        own = np.einsum("ij,ij->i", self.sums, self.sums, dtype=float)
        cross = np.einsum("ij,j->i", self.sums, self.total)
        whole = self.total @ self.total
        with np.errstate(divide="ignore", invalid="ignore"):
            # Var(mean inside − mean outside) = |sum / m − (total − sum) / (G − m)|²
            contrast = (count / outside) ** 2 * (own / inside**2 - 2 * cross / (inside * count) + whole / count**2)
            # The expected variance of the statistics about those two means
            pooled = (count - whole / max(count, 1) - contrast * inside * outside / count) / (count - 2)
            # contrast = pooled · (inflation / m + 1 / (G − m)), with inflation = 1 + (m − 1) · correlation
            inflation = inside * (contrast / pooled - 1 / outside)
            return np.maximum((inflation - 1) / (inside - 1), 0)


def _centred(values: Floats) -> Floats:
    """A gap counts as the mean."""
    gaps = np.isnan(values)
    if not gaps.any():
        return values - values.mean(axis=1, keepdims=True)
    filled = np.where(gaps, 0, values)
    means = filled.sum(axis=1) / np.maximum((~gaps).sum(axis=1), 1)
    return np.where(gaps, 0, filled - means[:, None])


def _filled(covariates: pd.DataFrame) -> pd.DataFrame:
    """Fill gaps with the mean or mode. That adjusts for less than imputing, which can only overstate a correlation."""
    usual = {
        name: values.mean() if values.dtype.kind == "f" else values.mode().iloc[0]
        for name, values in covariates.items()
        if values.hasnans
    }
    return covariates.fillna(usual) if usual else covariates


def _folding(sample: Sample, weights: Floats, seed: int) -> sparse.csr_array:
    """Samples × dimensions. A cluster's samples are summed. Too many are dealt out with random signs."""
    outcome = sample.outcome
    labels = outcome.index.astype(str) if outcome.labelled else sample.subject
    unit = pd.factorize(labels if sample.cluster is None else sample.cluster, sort=True)[0]
    if not sample.sampled and sample.units is not None:  # the model's variance adds up over stretches of follow-up
        unit = np.lexsort((outcome.time, unit)).argsort()
    units = int(unit.max()) + 1
    if units > MOST_DIMENSIONS:
        random = np.random.default_rng(seed)
        weights = weights * random.choice([-1, 1], units)[unit]
        unit = random.permutation(units)[unit] % MOST_DIMENSIONS
    return sparse.csr_array((weights, (np.arange(len(unit)), unit)))
