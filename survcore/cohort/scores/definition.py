"""Which of an assay's features enter each score. This is all that is stored of a derived assay."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from survcore.cohort.assays.store import ANNOTATION, Store
from survcore.cohort.scores.sums import coding
from survcore.cohort.scores.variants import match_variants, variants_of
from survcore.errors import InputError, Problems
from survcore.estimators.members import find_members
from survcore.readers.gene_sets import list_members
from survcore.readers.weights import ADDITIVE, read_weights
from survcore.results.files import atomic
from survcore.results.tables import stamp_metadata
from survcore.study.assays import DerivedAssay
from survcore.study.schema import Study
from survcore.study.section import repeats
from survcore.study.wording import examples
from survcore.text import STR

FOOTER_KEY = b"survcore.scores"


@dataclass(frozen=True)
class Definition:
    scores: pd.DataFrame  # `score`, how many members are `listed`, their absolute `weight`, and one that is `lacking`
    # Positions of a `score`, of its `member` and of the `row` that measures it, with its `weight` and `coding`.
    entries: pd.DataFrame
    unmutated: list[str]  # members that a mutation list lacks, and so are 0. Their rows follow the assay's.
    notes: list[str]

    @classmethod
    def of(cls, study: Study, name: str, origin: Store) -> Self:
        assay = study.derived_assays[name]
        problems = Problems()
        parts: list[Self] = []
        with problems.collect(f"assays.{name}"):
            for file, members, notes in listings(assay):
                if "effect_allele" in members and study.measured_assays[assay.origin].transform != "none":
                    raise InputError(f"{file} weighs copies of alleles, so {assay.origin} must have no transform.")
                parts.append(cls._matched(file, members, origin, notes, parts))
            scores = pd.concat([part.scores for part in parts], ignore_index=True)
            twice = repeats(scores["score"])
            if twice:
                raise InputError(f"two files have the score {examples(twice)}. Give each its name in a column `score`.")
        problems.raise_if_any()
        entries = pd.concat([part.entries for part in parts], ignore_index=True)
        notes = [note for part in parts for note in part.notes]
        return cls(scores, entries, [gene for part in parts for gene in part.unmutated], notes)

    @classmethod
    def _matched(cls, file: str, members: pd.DataFrame, origin: Store, notes: list[str], earlier: list[Self]) -> Self:
        """One file, numbered on from the `earlier` ones."""
        unmutated: list[str] = []
        if "effect_allele" in members:
            _refuse_unless_copies(file, origin)
            pairs, note = match_variants(members, variants_of(origin))
            pairs["coding"] = coding(members["effect"].to_numpy()[pairs["member"]], pairs["swapped"].to_numpy(bool))
            notes = [*notes, f"{file}: {note}"]
        else:
            codes, distinct = pd.factorize(members["feature"])
            found = find_members(distinct, origin.names, origin.features.get(ANNOTATION + "symbol"))
            if found.empty:
                raise InputError(
                    f"nothing that {file} lists is in {origin.file}. It lists {examples(distinct[:3])}, and the "
                    f"features are {examples(origin.names[:3])}. To match by symbol, give {origin.key} `annotations`."
                )
            if origin.absent_is_zero:
                absent = np.setdiff1d(np.arange(len(distinct)), found["member"])
                first = len(origin.names) + sum(len(part.unmutated) for part in earlier)
                found = pd.concat([found, pd.DataFrame({"member": absent, "row": first + np.arange(len(absent))})])
                unmutated = distinct[absent].tolist()
            listed = pd.DataFrame({"code": codes, "member": np.arange(len(codes))})
            pairs = listed.merge(found.rename(columns={"member": "code"}), on="code").assign(coding=ADDITIVE)

        score, names = pd.factorize(members["score"])
        lacking = members["weight"].abs().mask(members.index.isin(pairs["member"])).dropna()
        heaviest = lacking.groupby(score[lacking.index]).idxmax()
        scores = pd.DataFrame({"score": names, "listed": np.bincount(score)})
        scores["weight"] = np.bincount(score, members["weight"].abs())
        scores["lacking"] = members["feature"][heaviest].set_axis(heaviest.index).astype(STR)
        entries = {
            "score": score[pairs["member"]] + sum(len(part.scores) for part in earlier),
            "member": pairs["member"] + sum(int(part.scores["listed"].sum()) for part in earlier),
            "row": pairs["row"],
            "weight": members["weight"].to_numpy()[pairs["member"]],
            "coding": pairs["coding"].astype(np.int8),
        }
        return cls(scores, pd.DataFrame(entries), unmutated, notes)

    def write(self, path: Path, stamp: str) -> None:
        footer = {"scores": self.scores.to_dict("list"), "unmutated": self.unmutated, "notes": self.notes}
        table = pa.Table.from_pandas(self.entries, preserve_index=False)
        with atomic(path) as partial:
            metadata = {**stamp_metadata(stamp), FOOTER_KEY: json.dumps(footer)}
            pq.write_table(table.replace_schema_metadata(metadata), partial)

    @classmethod
    def read(cls, path: Path) -> Self:
        with pq.ParquetFile(path) as file:
            table = file.read()
        footer = json.loads(table.schema.metadata[FOOTER_KEY])
        scores = pd.DataFrame(footer["scores"]).astype({"score": STR, "lacking": STR})
        return cls(scores, table.to_pandas(), footer["unmutated"], footer["notes"])


def listings(assay: DerivedAssay) -> list[tuple[str, pd.DataFrame, list[str]]]:
    """Each file's name, its rows of `score`, `feature` and `weight`, and the notes from reading it."""
    if assay.sets:
        members, notes = list_members(assay.sets)
        return [(assay.sets.path.name, members.rename(columns={"set": "score"}).assign(weight=1.0), notes)]
    return [(source.path.name, read_weights(source), []) for source in assay.weights]


def _refuse_unless_copies(file: str, origin: Store) -> None:
    if not origin.has_alleles:
        raise InputError(
            f"{file} weighs alleles, but {origin.file} does not say which it counts. Give it the columns "
            "effect_allele and other_allele, in the file or in `annotations`."
        )
    if origin.features["lowest"].min() < 0 or origin.features["highest"].max() > 2.01:
        raise InputError(
            f"{file} weighs alleles, but the values of {origin.file} are not 0 to 2 copies. "
            "Correct them, or list a code under `missing`."
        )
