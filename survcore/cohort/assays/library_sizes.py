"""Library sizes by TMM or the median of ratios: an assay's own, and those against a model's reference."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd

from survcore.arrays import Floats
from survcore.cohort.assays import size_factors
from survcore.cohort.assays.size_factors import Samples
from survcore.errors import InputError
from survcore.estimators.alleles import find_features
from survcore.readers.spill import Spill

LEAST_SHARED = 0.5  # of a reference's features


class SpilledCounts:
    """Values that arrive in blocks of features, and are read a sample at a time in bounded memory."""

    def __init__(self, sample_count: int) -> None:
        self.sample_count = sample_count
        self._spill = Spill()
        self._blocks: list[tuple[int, int]] = []  # where each was stored, and its number of features

    def add(self, values: Floats) -> None:
        """Features × samples."""
        self._blocks.append((self._spill.append(values.T), len(values)))

    def of(self, positions: np.ndarray) -> Samples:
        def rows() -> Iterator[Floats]:
            for position in positions.tolist():
                yield np.concatenate(
                    [self._spill.read(at, float, position * size, (position + 1) * size) for at, size in self._blocks]
                )

        return rows


def own_sizes(counts: SpilledCounts, method: str, key: str) -> Floats:
    """As edgeR's library sizes times `normLibSizes`, or DESeq2's size factors times the typical total."""
    samples = counts.of(np.arange(counts.sample_count))
    profile = size_factors.typical_sample(samples) if method == "tmm" else _geometric_means(samples, key)
    sizes, totals = _against(samples, method, profile, profile.sum())
    return sizes * _scale(method, sizes, totals)


@dataclass(frozen=True)
class Reference:
    """What a model's training samples give, so that any one sample's size can be taken on its own.

    For TMM it is their mean, where edgeR takes one of them: a model file must hold nobody's counts.
    """

    method: Literal["tmm", "median_of_ratios"]
    features: tuple[str, ...]
    profile: tuple[float, ...]
    scale: float

    @classmethod
    def learn(cls, samples: Samples, names: pd.Index, method: Literal["tmm", "median_of_ratios"], key: str) -> Self:
        profile = size_factors.mean_counts(samples) if method == "tmm" else _geometric_means(samples, key)
        used = profile > 0
        scale = _scale(method, *_against(samples, method, profile, profile.sum()))
        return cls(method, tuple(names[used]), tuple(profile[used].tolist()), scale)

    def sizes(self, samples: Samples, names: pd.Index, file: str) -> Floats:
        rows = find_features(pd.Index(self.features), names)
        found = rows >= 0
        if found.mean() < LEAST_SHARED:
            raise InputError(
                f"{file} has only {found.sum():,} of the {len(found):,} features from which the model takes library "
                "sizes. Give the whole assay, and not only the model's own features."
            )
        profile = np.zeros(len(names))
        profile[rows[found]] = np.array(self.profile)[found]
        return _against(samples, self.method, profile, sum(self.profile))[0] * self.scale


def _geometric_means(samples: Samples, key: str) -> Floats:
    profile = size_factors.geometric_means(samples)
    if not profile.any():
        raise InputError(f"{key}.library_size: median_of_ratios needs a feature that every sample has. Use tmm.")
    return profile


def _against(samples: Samples, method: str, profile: Floats, profile_total: float) -> tuple[Floats, Floats]:
    """Each sample's size before scaling, and its total."""
    sizes = []
    totals = []
    for counts in samples():
        total = float(np.nansum(counts))
        totals.append(total)
        if method == "tmm":
            sizes.append(total * size_factors.tmm_factor(counts, total, profile, profile_total))
        else:
            sizes.append(size_factors.median_ratio(counts, profile))
    return np.array(sizes), np.array(totals)


def _scale(method: str, sizes: Floats, totals: Floats) -> float:
    """TMM's factors get a geometric mean of one. Ratios are put on the scale of the totals."""
    counted = totals > 0
    if not counted.any():
        return 1.0
    ratios = totals[counted] / sizes[counted] if method == "tmm" else totals[counted]
    return float(np.exp(np.log(ratios).mean()))
