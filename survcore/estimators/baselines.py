"""Refit a model so that each group has its own baseline hazard, and its curve its own shape."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from survcore.errors import InputError
from survcore.estimators.design import Design, group_codes
from survcore.estimators.sample import Sample
from survcore.estimators.terms import Term

MOST_GROUPS = 30
SMALLEST_CELL = 10  # samples of one group in one stratum; fewer give a baseline that is biased, and ends early
MOST_STRATA_AS_TERM = 50
STRATA_TERM = "(strata)"
STRATA_AS_TERM = (
    f"Some strata hold under {SMALLEST_CELL} samples of a group, so for these curves the strata entered as a term."
)


@dataclass(frozen=True)
class WithinGroups(Design):
    """The baselines take the place of the group's own columns. Its interactions stay."""

    group: Hashable = None

    @property
    def _blocks(self) -> list[tuple[str, list[str]]]:
        return [(key, names) for key, names in super()._blocks if key != str(self.group)]

    def matrix(self, frame: pd.DataFrame) -> NDArray[np.float64]:
        whole = Design(self.terms, self.interactions)
        return np.delete(whole.matrix(frame), whole.places[str(self.group)], axis=1)


def group_levels(values: pd.Series) -> pd.Index:
    levels = values.astype("category").cat.remove_unused_categories().cat.categories
    if len(levels) > MOST_GROUPS:
        raise InputError(
            f"{values.name!r} has {len(levels)} values, and adjusted curves compare at most {MOST_GROUPS} groups."
        )
    return levels


def moves_with_groups(values: pd.Series, groups: pd.Series) -> bool:
    """Whether no sample could join another group and keep its value, as when the groups are thirds of it."""
    known = pd.DataFrame({"value": values, "group": groups}).dropna()
    if known["group"].nunique() < 2:
        return False
    by_group = known.groupby("group", observed=True)["value"]
    if by_group.nunique().max() == 1:  # the groups subdivide its levels
        return True
    if not pd.api.types.is_numeric_dtype(values):
        return bool(known.groupby("value", observed=True)["group"].nunique().max() == 1)
    ranges = by_group.agg(["min", "max"]).sort_values("min").to_numpy()
    return bool((ranges[:-1, 1] < ranges[1:, 0]).all())


def own_baselines(sample: Sample, design: Design, by: Hashable) -> tuple[Sample, Design]:
    """The same model, stratified by its term `by`: within its strata, or in their place if they are too small."""
    covariates = sample.covariates
    strata = covariates[[by]]
    codes = group_levels(covariates[by]).get_indexer(covariates[by])
    if sample.strata is not None and sample.strata_values is not None:
        cells = pd.crosstab(sample.strata, codes)
        if 1 < len(cells) <= MOST_STRATA_AS_TERM and cells.min(axis=None) < SMALLEST_CELL:
            covariates = covariates.copy()
            covariates[STRATA_TERM] = pd.Categorical(sample.strata)
            design = design.with_term(Term.of(covariates[STRATA_TERM]))
        else:
            strata = sample.strata_values.iloc[sample.subject].copy()
            # A library's unnamed strata and unnamed covariates are both called x1.
            strata.columns = pd.Index([f"{STRATA_TERM} {name}" for name in strata])
            strata[by] = covariates[by].array
    stratified = replace(
        sample, covariates=covariates, subject=np.arange(len(strata)), strata=group_codes(strata), strata_values=strata
    )
    return stratified, WithinGroups(design.terms, design.interactions, by)
