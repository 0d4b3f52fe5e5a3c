"""The constants that cleaning learned from some samples, so that others can be cleaned in the same way."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from survcore.cohort.assays import CleanAssay
from survcore.cohort.cleaning import fill_values, refuse_outside_domain, transformed, winsor_limits
from survcore.cohort.suspects import Floats
from survcore.estimators.alleles import COLUMNS

MOST_RANK_KNOTS = 257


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

    def counting(self, variants: pd.DataFrame) -> Self:
        """With the feature's alleles, from a table of variants by name."""
        return replace(self, **variants.reindex([self.feature], columns=COLUMNS).iloc[0].dropna().to_dict())

    def apply(self, values: Floats, totals: Floats) -> Floats:
        """`totals` are the samples' sums over all the assay's features."""
        lowest = pd.Series([np.fmin.reduce(values, initial=np.inf)], [self.feature])
        refuse_outside_domain(self.transform, lowest, "the new samples", f"assays.{self.assay}")
        if self.transform == "rank_normal":
            values = np.where(np.isnan(values), np.nan, np.interp(values, *np.array(self.ranks).T))
        else:
            values = transformed(values, self.transform, totals)
        values = values if self.limits is None else values.clip(*self.limits)
        return values if self.fill is None else np.where(np.isnan(values), self.fill, values)


def learn_recipes(name: str, assay: CleanAssay, features: Sequence[str]) -> list[Recipe]:
    if not features:
        return []
    settings, store = assay.settings, assay.store
    rows = store.find(features)
    raw = store.read(rows, assay.samples)
    recipes = []
    for feature, before in zip(features, raw, strict=True):
        values = transformed(before[None], settings.transform, store.totals[assay.samples])
        seen = ~np.isnan(before)
        if not seen.any():
            recipes.append(Recipe(name, feature, ranks=((0.0, 0.0),), fill=0.0))
            continue
        ranks = _rank_knots(before[seen], values[0, seen]) if settings.transform == "rank_normal" else ()
        limits = fill = None
        if settings.winsorise and not store.genotypes:
            low, high = winsor_limits(values, settings.winsorise)[:, 0].tolist()
            limits, values = (low, high) if np.isfinite(low) else None, values.clip(low, high)
        if settings.impute != "none":
            fill = float(fill_values(values, settings.impute, store.genotypes)[0])
        recipes.append(Recipe(name, feature, settings.transform, ranks, limits, fill))
    variants = store.variants.iloc[rows].set_axis(features)
    return [recipe.counting(variants) for recipe in recipes] if store.has_alleles else recipes


def _rank_knots(values: Floats, scores: Floats) -> tuple[tuple[float, float], ...]:
    values, first = np.unique(values, return_index=True)
    scores, kept = scores[first], np.arange(len(values))
    if len(values) > MOST_RANK_KNOTS:
        above = np.searchsorted(scores, np.linspace(scores[0], scores[-1], MOST_RANK_KNOTS))
        kept = np.union1d(above, np.maximum(above - 1, 0))
    return tuple(zip(values[kept].tolist(), scores[kept].tolist(), strict=True))
