"""The constants that cleaning learned from some samples, so that others can be cleaned in the same way."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from survcore.arrays import Floats
from survcore.cohort.assays.batch_effects import levelled, moments
from survcore.cohort.assays.clean_assay import CleanAssay
from survcore.cohort.assays.cleaning import fill_values, is_graded, refuse_outside_domain, transformed, winsor_limits
from survcore.cohort.assays.store import Store
from survcore.estimators.alleles import COLUMNS

MOST_RANK_KNOTS = 257


@dataclass(frozen=True)
class Levelling:
    """What `within_batch` learned of one feature."""

    mean: float
    sd: float | None  # None if batches are only centred
    batches: dict[str, tuple[float | None, float | None]]  # each one's own mean and SD, where enough values gave them

    @classmethod
    def learn(cls, values: Floats, batches: np.ndarray, standardise: bool) -> Self:
        found = moments(values[None], batches)
        own = zip(found.labels, found.locations()[0], found.spreads()[0], strict=True)
        constants = {label: (_finite(mean), _finite(sd) if standardise else None) for label, mean, sd in own}
        return cls(float(found.mean[0]), _finite(found.sd[0]) if standardise else None, constants)

    def apply(self, values: Floats, batches: np.ndarray, same_batches: bool) -> Floats:
        """A batch that training did not see gets its constants from these samples."""
        found = moments(values[None], batches)
        constants = np.array([found.locations()[0], found.spreads()[0]]).T
        for position, label in enumerate(found.labels):
            if same_batches and label in self.batches:
                constants[position] = np.array(self.batches[label], float)
        locations, spreads = constants[found.codes].T
        return levelled(values, locations, spreads, self.mean, np.nan if self.sd is None else self.sd)


def _finite(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


class CleaningContext(NamedTuple):
    """What cleaning needs to know of some samples, beside their values of the feature itself."""

    library_sizes: Floats
    batches: np.ndarray
    same_batches: bool = True  # whether a batch that is named as in training is that batch

    @classmethod
    def of(cls, store: Store, ids: pd.Index, same_batches: bool = True) -> Self:
        samples = store.samples.get_indexer(ids)
        return cls(store.library_sizes[samples], store.batches[samples], same_batches)


@dataclass(frozen=True)
class Recipe:
    assay: str
    feature: str
    transform: Literal["none", "log2", "log2p1", "log_cpm", "rank_normal"] = "none"
    ranks: tuple[tuple[float, float], ...] = ()  # for rank_normal: values with their scores, to interpolate between
    limits: tuple[float, float] | None = None
    fill: float | None = None
    effect_allele: str | None = None  # of a variant, the allele whose copies are the values
    other_allele: str | None = None
    effect_allele_frequency: float | None = None
    levelling: Levelling | None = None

    def counting(self, variants: pd.DataFrame) -> Self:
        """With the feature's alleles, from a table of variants by name."""
        return replace(self, **variants.reindex([self.feature], columns=COLUMNS).iloc[0].dropna().to_dict())

    def apply(self, values: Floats, context: CleaningContext) -> Floats:
        lowest = pd.Series([np.fmin.reduce(values, initial=np.inf)], [self.feature])
        refuse_outside_domain(self.transform, lowest, "the new samples", f"assays.{self.assay}")
        if self.transform == "rank_normal":
            values = np.where(np.isnan(values), np.nan, np.interp(values, *np.array(self.ranks).T))
        else:
            values = transformed(values, self.transform, context.library_sizes)
        if self.levelling:
            values = self.levelling.apply(values, context.batches, context.same_batches)
        values = values if self.limits is None else values.clip(*self.limits)
        return values if self.fill is None else np.where(np.isnan(values), self.fill, values)


def learn_recipes(name: str, assay: CleanAssay, features: Sequence[str]) -> list[Recipe]:
    if not features:
        return []
    settings = assay.settings
    store = assay.store
    rows = store.find(features)
    raw = store.read(rows, assay.samples)
    recipes = []
    for feature, before in zip(features, raw, strict=True):
        values = transformed(before[None], settings.transform, store.library_sizes[assay.samples])
        seen = ~np.isnan(before)
        if not seen.any():
            recipes.append(Recipe(name, feature, ranks=((0.0, 0.0),), fill=0.0))
            continue
        ranks = _rank_knots(before[seen], values[0, seen]) if settings.transform == "rank_normal" else ()
        limits = fill = levelling = None
        if settings.within_batch != "none" and not store.genotypes and is_graded(values)[0]:
            batches = store.batches[assay.samples]
            levelling = Levelling.learn(values[0], batches, settings.within_batch == "standardise")
            values = levelling.apply(values[0], batches, same_batches=True)[None]
        if settings.winsorise and not store.genotypes:
            low, high = winsor_limits(values, settings.winsorise)[:, 0].tolist()
            limits = (low, high) if np.isfinite(low) else None
            values = values.clip(low, high)
        if settings.impute != "none":
            fill = float(fill_values(values, settings.impute, store.genotypes)[0])
        recipes.append(Recipe(name, feature, settings.transform, ranks, limits, fill, levelling=levelling))
    variants = store.variants.iloc[rows].set_axis(features)
    return [recipe.counting(variants) for recipe in recipes] if store.has_alleles else recipes


def _rank_knots(values: Floats, scores: Floats) -> tuple[tuple[float, float], ...]:
    values, first = np.unique(values, return_index=True)
    scores = scores[first]
    kept = np.arange(len(values))
    if len(values) > MOST_RANK_KNOTS:
        above = np.searchsorted(scores, np.linspace(scores[0], scores[-1], MOST_RANK_KNOTS))
        kept = np.union1d(above, np.maximum(above - 1, 0))
    return tuple(zip(values[kept].tolist(), scores[kept].tolist(), strict=True))
