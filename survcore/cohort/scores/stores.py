"""A derived assay with the interface of a store. Its values are made from its origin's as they are read."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from survcore.arrays import Floats, Positions
from survcore.cohort.assays.clean_assay import BLOCK_CELLS, CleanAssay, in_blocks
from survcore.cohort.assays.held import HeldRows
from survcore.cohort.assays.library_sizes import Reference
from survcore.cohort.assays.recipes import CleaningContext, Recipe, learn_recipes
from survcore.cohort.assays.store import ANNOTATION, Store, find_names
from survcore.cohort.scores.definition import Definition
from survcore.cohort.scores.scoring import ABSENT, ZERO, Located, Score, Scoring
from survcore.cohort.scores.sums import COPIES, ROUNDING, Sums, moments
from survcore.cohort.scores.variants import variants_of
from survcore.errors import InputError
from survcore.study.schema import Study
from survcore.study.wording import examples
from survcore.text import STR


class Scored(NamedTuple):
    values: Floats  # scores × samples
    used: np.ndarray  # how many members entered each
    coverage: Floats  # their share of its listed weight


class ScoreStore(Store, ABC):
    def __init__(self, name: str, origin_name: str, origin: Store, min_coverage: float) -> None:
        self.origin_name = origin_name
        self.origin = origin
        self.min_coverage = min_coverage
        self.key = self.file = f"assays.{name}"
        self.samples = origin.samples
        self.batches = origin.batches
        # Who is missing, and how the values look, is said of the origin.
        self.strays = []
        self.unchosen = []
        self.totals = np.zeros(len(self.samples))
        self.gaps = np.zeros(len(self.samples), np.int64)
        self.measured = 0
        self.notes = []
        self.passing = {}
        self.genotypes = self.absent_is_zero = False
        self.alignment = None
        self._size_method = "total"
        self._rule = "refuse"
        self._other_versions = pd.Index([], dtype=STR)
        self._recent_samples = b""
        self._recent_scores: dict[int, Scored] = {}  # by row, for those samples

    def _describe(self, names: pd.Index, coverage: Floats, **annotations: object) -> None:
        """The scores' profiles would take a reading of the origin, so they are left empty."""
        unusable = ~self._suffices(coverage)
        columns = {"feature": names, "into": np.arange(len(names)), "missing": unusable.astype(float), "whole": False}
        columns |= dict.fromkeys(["mean", "lowest", "highest"], np.nan)
        columns |= {ANNOTATION + name: cells for name, cells in (annotations | {"coverage": coverage}).items()}
        table = pd.DataFrame(columns)
        self.features = table.assign(left_out=self._reasons(coverage), codes=pd.Series(np.nan, table.index, STR))

    def _suffices(self, coverage: Floats) -> np.ndarray:
        return coverage > max(self.min_coverage - ROUNDING, 0)

    def _reasons(self, coverage: Floats) -> pd.Series:
        reason = f"Has under {100 * self.min_coverage:g}% of its members' weight (min_coverage)"
        return pd.Series(reason, range(len(coverage)), STR).mask(self._suffices(coverage))

    @abstractmethod
    def _compute(self, rows: Positions, samples: Positions) -> Scored: ...

    def scored(self, rows: Positions, samples: Positions) -> Scored:
        """The last samples' scores are kept, since a score of many members is slow to make."""
        key = np.asarray(samples, np.intp).tobytes()
        if key != self._recent_samples or len(self._recent_scores) * len(samples) > BLOCK_CELLS:
            self._recent_samples = key
            self._recent_scores = {}
        known = self._recent_scores
        new = [row for row in dict.fromkeys(rows.tolist()) if row not in known]
        if new:
            computed = self._compute(np.array(new), samples)
            for place, row in enumerate(new):
                known[row] = Scored(computed.values[place], computed.used[place], computed.coverage[place])
        wanted = [known[row] for row in rows.tolist()]
        return Scored(
            values=np.array([score.values for score in wanted]).reshape(len(rows), len(samples)),
            used=np.array([score.used for score in wanted]),
            coverage=np.array([score.coverage for score in wanted]),
        )

    def read(self, rows: Positions, samples: Positions) -> Floats:
        values, _, coverage = self.scored(rows, samples)
        values[~self._suffices(coverage)] = np.nan
        return values

    def left_out(self, rows: Positions, samples: Positions) -> pd.Series:
        return self._reasons(self.scored(rows, samples).coverage)

    def holding(self, held: HeldRows) -> Self:
        store = copy(self)
        store.origin = self.origin.holding(held)
        return store

    def sized_by(self, reference: Reference, samples: Positions) -> Self:
        sized = copy(self)
        sized.origin = self.origin.sized_by(reference, samples)
        sized._recent_scores = {}
        return sized

    @abstractmethod
    def members_of(self, rows: Positions) -> Positions:
        """The origin's rows behind these scores."""

    @abstractmethod
    def frozen(self, scoring: Scoring) -> "FrozenScores":
        """The same samples, scored with a model's constants."""


class OwnScores(ScoreStore):
    """In the study itself. Whichever samples are read together give the constants, as in the cleaning of any assay."""

    def __init__(self, study: Study, name: str, definition: Definition, origin: Store) -> None:
        self.assay = study.derived_assays[name]
        super().__init__(name, self.assay.origin, origin, self.assay.least_coverage)
        self.name = name
        self.definition = definition
        self.notes = definition.notes
        self.cleaning = study.measured_assays[self.assay.origin]
        if origin.genotypes:  # a score fills the gaps with the mean itself, and so needs no recipe for each variant
            self.cleaning = self.cleaning.model_copy(update={"impute": "none"})
        if (
            self.assay.sets
            and not self.assay.combine
            and origin.features[["lowest", "highest"]].isin([0, 1]).all().all()
        ):
            hint = f"{self.key}: a set is the mean of its members' z-scores, in which rare ones weigh most."
            self.notes = [*self.notes, f"{hint} For a mutation burden, set `combine` to sum or any."]
        scores = definition.scores
        found = definition.entries.drop_duplicates("member")
        matched = np.bincount(found["score"], minlength=len(scores))
        coverage = np.bincount(found["score"], found["weight"].abs(), len(scores)) / scores["weight"].to_numpy()
        self._describe(pd.Index(scores["score"]), coverage.round(12), listed=scores["listed"], matched=matched)

    def members_of(self, rows: Positions) -> Positions:
        members = np.unique(self._entries(rows)["row"])
        return members[members < len(self.origin.names)]

    def find(self, wanted: Sequence[str]) -> Positions:
        rows = find_names(wanted, self.names, self.file)
        for row in rows:
            self.refuse_unusable(row[None])
        return rows

    def refuse_unusable(self, rows: Positions) -> None:
        """Among many sets, those with too few members are only left out. A published score is all or nothing."""
        lacking = rows[self.features["left_out"].notna().to_numpy()[rows]]
        if len(lacking) and (self.assay.weights or len(lacking) == len(rows)):
            first = self.features.iloc[lacking[0]]
            listed, matched, coverage = (first[ANNOTATION + name] for name in ("listed", "matched", "coverage"))
            heaviest = self.definition.scores["lacking"].iloc[lacking[0]]
            build = "Check the genome build and the names" if self.origin.has_alleles else "Check the names"
            raise InputError(
                f"{self.key}: {self.origin.file} has {matched:,} of the {listed:,} members of {first['feature']!r}, "
                f"with {coverage:.0%} of its weight"
                + ("." if pd.isna(heaviest) else f"; it lacks {heaviest!r}, for one.")
                + (f" So too for {examples(self.names[lacking[1:]])}." if len(lacking) > 1 else "")
                + f" {build}, or lower min_coverage from {self.min_coverage:g}."
            )

    def _entries(self, rows: Positions) -> pd.DataFrame:
        """The definition's entries for these scores, with each `score` renumbered by its place in `rows`."""
        entries = self.definition.entries
        places = pd.Index(rows).get_indexer(entries["score"])
        return entries.assign(score=places)[places >= 0]

    def _members(self, assay: CleanAssay, rows: Positions) -> tuple[Floats, np.ndarray]:
        """The cleaned values of those that pass the origin's filters, and which these are. `rows` are in order."""
        measured = rows[rows < len(self.origin.names)]
        assay.validate(measured)
        values, verdicts, _ = assay.read(measured)
        kept = np.append(verdicts.kept, np.ones(len(rows) - len(measured), bool))
        if len(measured) < len(rows):
            values = np.vstack([values, np.zeros((len(rows) - len(measured), values.shape[1]))])
        return values if kept.all() else values[kept], kept

    def _shared_out(self, entries: pd.DataFrame, assay: CleanAssay) -> pd.DataFrame:
        """Several features of one member, such as a gene's probes, share its weight."""
        several = entries.duplicated("member", keep=False)
        if not several.any():
            return entries
        blocks = in_blocks(np.unique(entries["row"][several]), len(assay.samples))
        failing = np.concatenate([block[~self._members(assay, block)[1]] for block in blocks])
        entries = entries[~entries["row"].isin(failing)]
        return entries.assign(weight=entries["weight"] / entries.groupby("member")["row"].transform("size"))

    def _learn(self, rows: Positions, samples: Positions) -> tuple[Scored, pd.DataFrame, pd.DataFrame]:
        """In one reading: the scores, the entries that count, and each member's `row`, `mean` and `sd`."""
        assay = CleanAssay(self.origin, self.cleaning, self.samples[samples])
        entries = self._shared_out(self._entries(rows), assay)
        members, columns = np.unique(entries["row"], return_inverse=True)
        entries = entries.assign(column=columns)
        combine = self.assay.combination
        sums = Sums(entries, len(rows), len(members), len(samples), combine)
        means, sds = np.full((2, len(members)), np.nan)
        if len(members):
            for block in in_blocks(np.arange(len(members)), COPIES * len(samples)):
                values, kept = self._members(assay, members[block])
                block = block[kept]
                means[block], sds[block] = moments(values, spread=combine == "mean_z")
                sums.add(block, values, means[block], sds[block] if combine == "mean_z" else None)
        entries = entries[~np.isnan(means[columns])]
        used = np.bincount(entries.drop_duplicates("member")["score"], minlength=len(rows))
        weight = np.bincount(entries["score"], entries["weight"].abs(), len(rows))
        coverage = (weight / self.definition.scores["weight"].to_numpy()[rows]).round(12)
        scored = Scored(sums.scores(self.min_coverage), used, coverage)
        return scored, entries, pd.DataFrame({"row": members, "mean": means, "sd": sds})

    def _compute(self, rows: Positions, samples: Positions) -> Scored:
        return self._learn(rows, samples)[0]

    def scoring(self, wanted: Sequence[str], ids: pd.Index) -> Scoring:
        """What these scores learn from these samples."""
        wanted = list(dict.fromkeys(wanted))
        rows, asked = np.unique(find_names(wanted, self.names, self.file), return_inverse=True)
        scored, entries, members = self._learn(rows, self.samples.get_indexer(ids))
        is_z = self.assay.combination == "mean_z"
        usable = self._suffices(scored.coverage)[entries["score"]]
        if is_z:
            usable &= members["sd"].to_numpy()[entries["column"]] > 0
        entries = entries[usable]
        columns, renumbered = np.unique(entries["column"], return_inverse=True)
        members = members.iloc[columns]
        by_score = dict(iter(entries.assign(column=renumbered).groupby("score")))
        scores = {}
        for name, place in zip(wanted, asked.tolist(), strict=True):
            own = by_score.get(place, entries[:0])
            codings = tuple(own["coding"].tolist()) if own["coding"].any() else ()
            scores[name] = Score(
                members=tuple(own["column"].tolist()),
                weights=tuple(own["weight"].tolist()),
                codings=codings,
                coverage=float(scored.coverage[place]),
            )
        names = self._member_names[members["row"]]
        symbols = self.origin.features.get(ANNOTATION + "symbol")
        variants = variants_of(self.origin).iloc[members["row"]] if self.origin.has_alleles else pd.DataFrame()
        return Scoring(
            origin=self.origin_name,
            combine=self.assay.combination,
            min_coverage=self.min_coverage,
            transform=self.cleaning.transform,
            features=tuple(names.tolist()),
            means=tuple(members["mean"].tolist()),
            sds=tuple(members["sd"].tolist()) if is_z else (),
            symbols=() if symbols is None or len(variants) else _cells(symbols.reindex(members["row"])),
            variants={str(column): _cells(cells) for column, cells in variants.items()},
            recipes=self._recipes(members["row"].to_numpy(), ids),
            scores=scores,
        )

    @cached_property
    def _member_names(self) -> pd.Index:
        return self.origin.names.append(pd.Index(self.definition.unmutated, dtype=STR))

    def _recipes(self, rows: Positions, ids: pd.Index) -> tuple[Recipe, ...]:
        cleaning = self.cleaning
        graded = not self.origin.genotypes and (cleaning.winsorise or cleaning.within_batch != "none")
        if not (graded or cleaning.transform == "rank_normal" or cleaning.impute != "none"):
            return ()
        assay = CleanAssay(self.origin, cleaning, ids)
        is_measured = rows < len(self.origin.names)
        blocks = (self.origin.names[block].tolist() for block in in_blocks(rows[is_measured], len(ids)))
        recipes = [recipe for block in blocks for recipe in learn_recipes(self.origin_name, assay, block)]
        return (*recipes, *(Recipe(self.origin_name, name) for name in self._member_names[rows[~is_measured]]))

    def frozen(self, scoring: Scoring) -> "FrozenScores":
        rows = self.origin.names.get_indexer(pd.Index(scoring.features, dtype=STR))
        located = Located(np.where(rows < 0, ZERO, rows), np.zeros(len(rows), bool))
        return FrozenScores(self.name, scoring, self.origin, same_batches=True, located=located)


class FrozenScores(ScoreStore):
    """With a model's constants, for held-out samples and other cohorts."""

    def __init__(
        self, name: str, scoring: Scoring, origin: Store, same_batches: bool, located: Located | None = None
    ) -> None:
        super().__init__(name, scoring.origin, origin, scoring.min_coverage)
        self.file = origin.file
        self.scoring = scoring
        self.same_batches = same_batches
        if located is None:
            variants = variants_of(origin) if origin.has_alleles else None
            located = scoring.locate(origin.names, origin.features.get(ANNOTATION + "symbol"), variants, origin.file)
            if origin.absent_is_zero:
                located.rows[located.rows == ABSENT] = ZERO
            empty = np.flatnonzero(origin.features["missing"] == 1)
            located.rows[np.isin(located.rows, empty)] = ABSENT
        self.located = located
        coverage = scoring.coverage(located)
        self._describe(pd.Index(coverage.index, dtype=STR), coverage.to_numpy())

    def find(self, wanted: Sequence[str]) -> Positions:
        rows = find_names(wanted, self.names, self.key)
        self.scoring.refuse_uncovered(self.names[rows].tolist(), self.located, self.file)
        return rows

    def members_of(self, rows: Positions) -> Positions:
        found = self.located.rows[[at for name in self.names[rows] for at in self.scoring.scores[name].members]]
        return np.unique(found[found >= 0])

    def alignment_notes(self, wanted: Sequence[str]) -> list[str]:
        coverage = self.scoring.coverage(self.located)[self.names.isin(wanted)]
        trained = [self.scoring.scores[name].coverage for name in coverage.index]
        short = coverage[coverage + ROUNDING < trained].sort_values()
        notes = [self.located.note] if self.located.note and len(coverage) else []
        if len(short):
            fate = "count as their training means" if self.scoring.combine == "sum" else "are left out"
            shares = ", ".join(f"{name} has {share:.0%}" for name, share in short[:10].items())
            notes.append(f"{len(short):,} score(s) lack members, which {fate}. Of its weight, {shares}.")
        return [f"{self.file}: {note}" for note in notes]

    def _compute(self, rows: Positions, samples: Positions) -> Scored:
        wanted = self.names[rows].tolist()
        context = CleaningContext.of(self.origin, self.samples[samples], self.same_batches)
        values = self.scoring.apply(wanted, self.located, lambda own: self.origin.read(own, samples), context)
        present = self.located.rows != ABSENT
        used = np.array([np.count_nonzero(present[list(self.scoring.scores[name].members)]) for name in wanted])
        return Scored(values, used, self.features[ANNOTATION + "coverage"].to_numpy()[rows])

    def frozen(self, scoring: Scoring) -> "FrozenScores":
        assert scoring is self.scoring
        return self


def _cells(column: pd.Series) -> tuple:
    """As JSON can hold them."""
    return tuple(column.astype(object).where(column.notna(), None).tolist())
