"""What a derived assay learned from the training samples, so that any one sample can be scored on its own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from survcore.arrays import Floats, Positions
from survcore.cohort.assays.clean_assay import in_blocks
from survcore.cohort.assays.cleaning import refuse_outside_domain, transformed
from survcore.cohort.assays.recipes import CleaningContext, Recipe
from survcore.cohort.scores.sums import COPIES, ROUNDING, Sums
from survcore.cohort.scores.variants import match_variants
from survcore.errors import InputError
from survcore.estimators import alleles
from survcore.estimators.members import find_members
from survcore.study.assays import Combine
from survcore.study.wording import examples
from survcore.text import STR

# In place of a row: a member that the file lacks, and one that a mutation list lacks.
ABSENT = -1
ZERO = -2


@dataclass(frozen=True)
class Score:
    members: tuple[int, ...]  # positions among the scoring's features
    weights: tuple[float, ...]
    codings: tuple[int, ...]  # empty if every member enters as it is
    coverage: float  # the share of the listed weight that training had


class Located(NamedTuple):
    """Where each member is in a file."""

    rows: Positions
    swapped: np.ndarray
    note: str = ""


@dataclass(frozen=True, kw_only=True)
class Scoring:
    """The members are in columns, since a polygenic score has a million."""

    origin: str  # the assay
    combine: Combine
    min_coverage: float
    transform: Literal["none", "log2", "log2p1", "log_cpm", "rank_normal"]
    features: tuple[str, ...]
    means: tuple[float, ...]
    sds: tuple[float, ...] = ()  # for z-scores
    symbols: tuple[str | None, ...] = ()
    variants: dict[str, tuple[str | int | float | None, ...]] = field(default_factory=dict)  # their alleles and places
    recipes: tuple[Recipe, ...] = ()  # if the assay's cleaning learns anything
    scores: dict[str, Score]

    @property
    def alleles(self) -> pd.DataFrame:
        return pd.DataFrame(self.variants, pd.Index(self.features, dtype=STR))

    def locate(self, names: pd.Index, symbols: pd.Series | None, variants: pd.DataFrame | None, file: str) -> Located:
        """In another cohort's features. A member that several of them could stand for is absent."""
        rows = np.full(len(self.features), ABSENT)
        swapped = np.zeros(len(rows), bool)
        if self.variants:
            if variants is None:
                raise InputError(f"{file} does not say which alleles it counts, and the model's scores need that.")
            pairs, note = match_variants(self.alleles.rename_axis("feature").reset_index(), variants)
            rows[pairs["member"]] = pairs["row"]
            swapped[pairs["member"]] = pairs["swapped"]
            return Located(rows, swapped, note)
        for spelling in filter(None, [self.symbols, self.features]):
            pairs = find_members(pd.Index(spelling, dtype=STR), names, symbols).drop_duplicates("member", keep=False)
            rows[pairs["member"]] = pairs["row"]
        exact = names.get_indexer(pd.Index(self.features, dtype=STR))
        return Located(np.where(exact >= 0, exact, rows), swapped)

    def coverage(self, located: Located) -> pd.Series:
        """By score, the share of its listed weight that both training and this file have."""
        shares = {}
        for name, score in self.scores.items():
            sizes = np.abs(score.weights)
            present = sizes[located.rows[list(score.members)] != ABSENT].sum()
            shares[name] = score.coverage * present / sizes.sum() if present else 0.0
        return pd.Series(shares, dtype=float)

    def refuse_uncovered(self, wanted: Sequence[str], located: Located, file: str) -> None:
        """A score that training could not use is not asked of the file."""
        coverage = self.coverage(located)
        for name in wanted:
            score = self.scores[name]
            if score.members and coverage[name] < max(self.min_coverage - ROUNDING, ROUNDING):
                lacking = [self.features[at] for at in score.members if located.rows[at] == ABSENT]
                raise InputError(
                    f"{file} has only {coverage[name]:.0%} of the weight of {name!r}, and min_coverage is "
                    f"{self.min_coverage:g}. It lacks {examples(lacking)}. {located.note}".strip()
                )

    def apply(
        self, wanted: Sequence[str], located: Located, read: Callable[[Positions], Floats], context: CleaningContext
    ) -> Floats:
        """Scores × samples. `read` gives some rows of the file, as recorded."""
        entries = self._entries(wanted)
        count = len(context.library_sizes)
        sums = Sums(entries, len(wanted), len(self.features), count, self.combine)
        means = np.array(self.means)
        sds = np.array(self.sds)
        used = np.unique(entries["column"])
        used = used[np.argsort(located.rows[used], kind="stable")]  # so that the file is read in its order
        is_absent = located.rows[used] == ABSENT
        sums.add_absent(used[is_absent], means[used[is_absent]])
        for columns in in_blocks(used[~is_absent], COPIES * count):
            values = self._cleaned(columns, located, read, context)
            sums.add(columns, values, means[columns], sds[columns] if self.combine == "mean_z" else None)
        return sums.scores(self.min_coverage)

    def of_frame(
        self, wanted: Sequence[str], whole: pd.DataFrame, variants: pd.DataFrame | None, context: CleaningContext
    ) -> pd.DataFrame:
        """Samples × scores, from samples × the origin's features."""
        whole = whole.select_dtypes("number")
        whole = whole.loc[:, ~whole.columns.duplicated(keep=False)]
        names = whole.columns.astype(STR)
        if variants is not None:
            variants = variants.reindex(whole.columns).set_axis(names)
            if alleles.FREQUENCY not in variants:
                variants[alleles.FREQUENCY] = alleles.allele_frequency(whole.mean(), whole.count())
        located = self.locate(names, None, variants, self.origin)
        self.refuse_uncovered(wanted, located, self.origin)

        def read(rows: Positions) -> Floats:
            return whole.iloc[:, rows].to_numpy(float, na_value=np.nan).T

        return pd.DataFrame(self.apply(wanted, located, read, context).T, whole.index, list(wanted))

    def _entries(self, wanted: Sequence[str]) -> pd.DataFrame:
        scores = [self.scores[name] for name in wanted]
        columns: dict[str, list[Any]] = {
            "score": [np.full(len(score.members), at) for at, score in enumerate(scores)],
            "column": [score.members for score in scores],
            "weight": [score.weights for score in scores],
            "coding": [score.codings or np.zeros(len(score.members)) for score in scores],
        }
        entries = pd.DataFrame({name: np.concatenate([[], *parts]) for name, parts in columns.items()})
        return entries.astype({"score": int, "column": int, "coding": int})

    def _cleaned(
        self, columns: np.ndarray, located: Located, read: Callable[[Positions], Floats], context: CleaningContext
    ) -> Floats:
        rows = located.rows[columns]
        swapped = located.swapped[columns]
        names = pd.Index([self.features[at] for at in columns.tolist()])
        values = np.zeros((len(rows), len(context.library_sizes)))
        distinct = np.unique(rows[rows >= 0])
        if len(distinct):
            values[rows >= 0] = read(distinct)[np.searchsorted(distinct, rows[rows >= 0])]
        values[swapped] = alleles.copies_of_other_allele(values[swapped], names[swapped])
        if self.recipes:
            for own, at in zip(values, columns, strict=True):
                own[:] = self.recipes[at].apply(own, context)
            return values
        lowest = pd.Series(np.fmin.reduce(values, axis=1, initial=np.inf), names)
        refuse_outside_domain(self.transform, lowest, "the new samples", f"assays.{self.origin}")
        return transformed(values, self.transform, context.library_sizes)
