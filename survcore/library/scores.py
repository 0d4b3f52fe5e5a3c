"""The scores of a derived assay, from a table of features in memory."""

from collections.abc import Collection, Hashable, Mapping
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd

from survcore.cohort.scores.sums import ROUNDING, Sums, coding, moments
from survcore.cohort.scores.variants import match_variants
from survcore.errors import InputError
from survcore.estimators import alleles as allele_columns
from survcore.estimators.members import find_members
from survcore.estimators.sample import choose
from survcore.estimators.scan import numeric_matrix
from survcore.readers.weights import ADDITIVE, read_weights
from survcore.study.assays import USUAL_COMBINATION, USUAL_COVERAGE, Combine
from survcore.study.sources import TableSource
from survcore.text import STR

Weights = Mapping[str, Mapping[Hashable, float]]


def scores(
    features: pd.DataFrame,
    *,
    sets: Mapping[str, Collection[Hashable]] | None = None,
    weights: Weights | Path | str | None = None,
    combine: Combine | None = None,
    min_coverage: float | None = None,
    alleles: pd.DataFrame | None = None,
    training: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Samples by scores, from samples by features. A score with under `min_coverage` of its weight is refused.

    `sets` maps each score's name to its members. `weights` maps it to each member's weight, or is a file of weights.
    A polygenic score needs `alleles`: by variant, the `effect_allele` that `features` counts, and the `other_allele`.
    Members' means and SDs come from `training` if it is given, so that new samples are scored as those were.
    """
    if (sets is None) == (weights is None) or (combine and weights is not None):
        raise InputError("Give either sets, which may have `combine`, or weights.")
    source = "weights" if sets is None else "sets"
    combine = combine or USUAL_COMBINATION[source]
    choose("combine", combine, get_args(Combine))
    least = USUAL_COVERAGE[source] if min_coverage is None else min_coverage
    reference = features if training is None else training
    members = _members(weights if sets is None else {name: dict.fromkeys(own, 1.0) for name, own in sets.items()})
    pairs = _pairs(members, reference, alleles)

    score, names = pd.factorize(members["score"])
    column, used = pd.factorize(pairs["feature"])
    # Several features of one member, such as a gene's probes, share its weight.
    weight = members["weight"].to_numpy()[pairs["member"]] / pairs.groupby("member")["row"].transform("size")
    entries = pairs.assign(score=score[pairs["member"]], column=column, weight=weight)
    present = used.isin(features.columns)
    found = weight.abs() * present[column]
    coverage = np.bincount(entries["score"], found, len(names)) / np.bincount(score, members["weight"].abs())
    worst = coverage.argmin()
    if coverage[worst] < max(least - ROUNDING, ROUNDING):
        raise InputError(
            f"The features have {coverage[worst]:.0%} of the weight of {names[worst]!r}. "
            f"Check the names, leave that score out, or lower min_coverage from {least:g}."
        )

    standardised = combine == "mean_z"
    means, sds = moments(numeric_matrix(reference[used], "training").T.astype(float), spread=standardised)
    values = numeric_matrix(features[used[present]], "features").T.astype(float)
    sums = Sums(entries, len(names), len(used), len(features), combine)
    sums.add(np.flatnonzero(present), values, means[present], sds[present] if standardised else None)
    sums.add_absent(np.flatnonzero(~present), means[~present])
    return pd.DataFrame(sums.scores(least).T, features.index, names)


def _members(weights: Weights | Path | str | None) -> pd.DataFrame:
    """A row for each `score`, `feature` and `weight`."""
    if isinstance(weights, Path | str):
        return read_weights(TableSource.model_validate({"path": weights}))
    rows = [(name, member, weight) for name, own in (weights or {}).items() for member, weight in own.items()]
    members = pd.DataFrame(rows, columns=["score", "feature", "weight"])
    numbers = pd.to_numeric(members["weight"], errors="coerce").astype(float)
    if not np.isfinite(numbers).all() or not numbers.any():
        raise InputError("Give each score some members, and each member a number as its weight.")
    return members.assign(weight=numbers)[numbers != 0].reset_index(drop=True)


def _pairs(members: pd.DataFrame, features: pd.DataFrame, alleles: pd.DataFrame | None) -> pd.DataFrame:
    """Each `member`, with the `feature` that measures it and its `coding`. One that nobody has measures nothing."""
    if features.columns.has_duplicates:
        raise InputError(f"The feature {features.columns[features.columns.duplicated()][0]!r} stands twice. Keep one.")
    features = features.dropna(axis=1, how="all")
    if "effect_allele" not in members:
        pairs = find_members(pd.Index(members["feature"]), features.columns).assign(coding=ADDITIVE)
    elif alleles is None:
        raise InputError(
            "These weights are of alleles. Give `alleles`, with effect_allele and other_allele by variant."
        )
    else:
        variants = alleles.reindex(features.columns).set_axis(features.columns.astype(STR))
        variants[allele_columns.FREQUENCY] = np.asarray(
            allele_columns.allele_frequency(features.mean(), features.count())
        )
        pairs = match_variants(members, variants).pairs
        pairs["coding"] = coding(members["effect"].to_numpy()[pairs["member"]], pairs["swapped"].to_numpy(bool))
    return pairs.assign(feature=features.columns[pairs["row"]])
