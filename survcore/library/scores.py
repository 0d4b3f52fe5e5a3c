"""The scores of a derived assay, from a table of features in memory."""

import warnings
from collections.abc import Collection, Hashable, Mapping
from pathlib import Path
from typing import Any, TypeAlias, get_args

import numpy as np
import pandas as pd

from survcore.arrays import Floats
from survcore.cohort.scores.sums import ROUNDING, Sums, coding, moments
from survcore.cohort.scores.variants import match_variants
from survcore.errors import InputError
from survcore.estimators import alleles as allele_columns
from survcore.estimators.members import find_members
from survcore.estimators.sample import choose
from survcore.estimators.scan import numeric_matrix, refuse_unless_share
from survcore.readers.weights import ADDITIVE, read_weights
from survcore.study.assays import USUAL_COMBINATION, USUAL_COVERAGE, Combine
from survcore.study.sources import TableSource
from survcore.text import STR

Weights: TypeAlias = Mapping[Hashable, Any] | pd.Series | pd.DataFrame | Path | str
SINGLE_SCORE = "score"


def scores(
    features: Any,
    *,
    sets: Mapping[str, Collection[Hashable]] | None = None,
    weights: Weights | None = None,
    combine: Combine | None = None,
    min_coverage: float | None = None,
    max_missing: float = 0.2,
    alleles: pd.DataFrame | None = None,
    training: Any = None,
) -> pd.DataFrame:
    """Samples by scores, from samples by features.

    `sets` maps each score's name to its members. `weights` has each member's weight, or maps each score's name to
    those, or is a file or a table of `score`, `feature` and `weight`.
    A member that over `max_missing` of the samples lack does not count. Weights with under `min_coverage` are refused.
    Such a set is missing, with a warning, unless every set is.
    A polygenic score needs `alleles`: by variant, the `effect_allele` that `features` counts, and the `other_allele`.
    Members' means and SDs come from `training` if it is given, so that new samples are scored as those were.
    """
    if (sets is None) == (weights is None) or (combine and weights is not None):
        raise InputError("Give either sets, which may have `combine`, or weights.")
    source = "weights" if sets is None else "sets"
    combine = combine or USUAL_COMBINATION[source]
    choose("combine", combine, get_args(Combine))
    least = USUAL_COVERAGE[source] if min_coverage is None else min_coverage
    refuse_unless_share(least, "min_coverage")
    refuse_unless_share(max_missing)
    features = _distinct(features)
    reference = features if training is None else _distinct(training)
    standardised = combine == "mean_z"
    if standardised and len(reference) < 2:
        raise InputError("One sample has no z-scores. Give the samples whose means and SDs to use as `training`.")
    members, names = _of_sets(sets) if weights is None else _of_weights(weights)
    observed = reference.count()
    is_usable = (observed > 0) & ((len(reference) - observed) / len(reference) <= max_missing)
    pairs = _pairs(members, reference.loc[:, is_usable], alleles)

    score = names.get_indexer(members["score"])
    column, used = pd.factorize(pairs["feature"])
    # Several features of one member, such as a gene's probes, share its weight.
    weight = members["weight"].to_numpy()[pairs["member"]] / pairs.groupby("member")["row"].transform("size")
    entries = pairs.assign(score=score[pairs["member"]], column=column, weight=weight)
    present = used.isin(features.columns)
    found = np.bincount(entries["score"], weight.abs() * present[column], len(names))
    listed = np.bincount(score, members["weight"].abs(), len(names))
    coverage = found / np.where(listed > 0, listed, 1)
    lacking = coverage < max(least - ROUNDING, ROUNDING)
    if lacking.any():
        problem = (
            f"The features have {coverage.min():.0%} of the weight of {names[coverage.argmin()]!r}. Check the names "
            f"and the gaps, leave that score out, or lower min_coverage from {least:g}."
        )
        if sets is None or lacking.all():
            raise InputError(problem)
        warnings.warn(f"{lacking.sum()} set(s) have no score. {problem}", stacklevel=2)

    means, sds = moments(
        _finite(reference[used], "training" if training is not None else "features"), spread=standardised
    )
    values = _finite(features[used[present]], "features")
    sums = Sums(entries, len(names), len(used), len(features), combine)
    sums.add(np.flatnonzero(present), values, means[present], sds[present] if standardised else None)
    sums.add_absent(np.flatnonzero(~present), means[~present])
    return pd.DataFrame(np.where(lacking, np.nan, sums.scores(least).T), features.index, names)


def _distinct(features: Any) -> pd.DataFrame:
    frame = pd.DataFrame(features)
    if frame.columns.has_duplicates:
        raise InputError(f"The feature {frame.columns[frame.columns.duplicated()][0]!r} stands twice. Keep one.")
    return frame


def _finite(features: pd.DataFrame, name: str) -> Floats:
    """Features by samples."""
    values = numeric_matrix(features, name).T.astype(float)
    infinite = np.isinf(values).any(axis=1)
    if infinite.any():
        raise InputError(f"Column {features.columns[infinite][0]!r} of {name} has an infinite value. Correct it.")
    return values


def _of_sets(sets: Any) -> tuple[pd.DataFrame, pd.Index]:
    """A row for each `score`, `feature` and `weight`; and every score's name."""
    if not isinstance(sets, Mapping) or not sets or any(np.isscalar(members) for members in sets.values()):
        raise InputError("sets must map each set's name to a list of its members. read_gene_sets reads a GMT file.")
    rows = [(name, member) for name, own in sets.items() for member in dict.fromkeys(own)]
    return pd.DataFrame(rows, columns=["score", "feature"]).assign(weight=1.0), pd.Index(list(sets))


def _of_weights(weights: Weights) -> tuple[pd.DataFrame, pd.Index]:
    """As `_of_sets`."""
    if isinstance(weights, Path | str):
        members = read_weights(TableSource.model_validate({"path": weights}))
        return members, pd.Index(members["score"].unique())
    if isinstance(weights, pd.DataFrame):
        if not {"feature", "weight"} <= set(weights):
            raise InputError("A table of weights needs the columns feature and weight, and for several, score.")
        if "effect_allele" in weights:
            raise InputError("Give weights of alleles as their file, so that the alleles are read and aligned.")
        members = weights.assign(score=weights.get("score", SINGLE_SCORE))[["score", "feature", "weight"]]
        names = members["score"].unique()
    else:
        if not isinstance(weights, Mapping | pd.Series):
            raise InputError("weights must map each member's name to its weight.")
        is_nested = all(isinstance(own, Mapping | pd.Series) for _, own in weights.items())
        by_score: Any = weights if is_nested else {SINGLE_SCORE: weights}
        rows = [(name, member, weight) for name, own in by_score.items() for member, weight in own.items()]
        members = pd.DataFrame(rows, columns=["score", "feature", "weight"])
        names = list(by_score.keys())
    numbers = pd.to_numeric(members["weight"], errors="coerce").astype(float)
    if not np.isfinite(numbers).all() or not numbers.any():
        raise InputError("Give each score some members, and each member a number as its weight.")
    if members.duplicated(["score", "feature"]).any():
        raise InputError("A score has a member twice. Keep one of its weights.")
    return members.assign(weight=numbers)[numbers != 0].reset_index(drop=True), pd.Index(names)


def _pairs(members: pd.DataFrame, features: pd.DataFrame, alleles: pd.DataFrame | None) -> pd.DataFrame:
    """Each `member`, with the `feature` that measures it and its `coding`."""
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
