"""The weights of published scores: of features by name, or of variants' alleles as the PGS Catalog lays them out."""

from collections.abc import Sequence
from itertools import takewhile

import numpy as np
import pandas as pd

from survcore.errors import InputError
from survcore.readers import read_table
from survcore.readers.files import read_lines
from survcore.readers.formats import format_of
from survcore.readers.formats.text import Text
from survcore.readers.table import Table
from survcore.study.sources import TableSource
from survcore.study.wording import examples, spelling
from survcore.text import NO, STR, YES

ADDITIVE, DOMINANT, RECESSIVE = range(3)

# Each role's columns, the preferred one first. Those with hm_ are the Catalog's harmonised ones.
_SCORE = ("score", "signature", "accession")
_WEIGHT = ("weight", "effect_weight", "coefficient", "coef", "beta")
_FEATURE = ("feature", "hm_rsID", "rsID", "rs_id", "snp", "variant", "gene", "symbol", "gene_symbol", "id")
_EFFECT_ALLELE = ("effect_allele", "a1", "ea")
_OTHER_ALLELE = ("other_allele", "reference_allele", "hm_inferOtherAllele", "a2", "oa", "nea")
_PLACES = (
    ("hm_chr", "hm_pos"),
    ("chr_name", "chr_position"),
    ("chromosome", "position"),
    ("chr", "pos"),
    ("chr", "bp"),
)
_NOT_ONE_VARIANT = ("is_haplotype", "is_diplotype", "is_interaction")


def read_weights(source: TableSource) -> pd.DataFrame:
    """A row for each `score`, `feature` and `weight`. Variants also have their alleles, `effect` and places.

    A file can give places on two genome builds: `chromosome` and `position`, and `other_chromosome` and so on.
    """
    table = read_table(source)
    weight = _needed(table, _WEIGHT, "weights")
    rows = pd.DataFrame({"weight": table.numbers(weight)})
    _refuse_gaps(table, weight, rows["weight"])
    score = _first(table, _SCORE)
    if score:
        rows["score"] = table.text(score)
        _refuse_gaps(table, score, rows["score"])
        rows["score"] = _one_spelling(rows["score"])
    else:
        rows["score"] = pd.Series(_score_name(source), rows.index, STR)
    rows = _of_variants(table, rows) if _first(table, _EFFECT_ALLELE) else _of_features(table, rows)
    weighted = rows["score"][rows["weight"] != 0].unique()
    idle = rows["score"][~rows["score"].isin(weighted)]
    if len(idle) or rows.empty:
        raise InputError(f"{table.name} has no weight but zero for {examples(idle.unique()) or 'any score'}.")
    return rows[rows["weight"] != 0].reset_index(drop=True)


def _one_spelling(scores: pd.Series) -> pd.Series:
    """LSC17 and Lsc17 are one score, under the first. Apart, each would quietly have a part of the weights."""
    names = scores.unique().tolist()
    first = {spelling(name): name for name in reversed(names)}
    return scores.map({name: first[spelling(name)] for name in names}).astype(STR)


def _of_features(table: Table, rows: pd.DataFrame) -> pd.DataFrame:
    column = _needed(table, _FEATURE, "features' names")
    rows["feature"] = table.text(column)
    _refuse_gaps(table, column, rows["feature"])
    twice = rows.duplicated(["score", "feature"])
    if twice.any():
        row = int(twice.argmax())
        raise InputError(
            f"{table.place(row, column)}: {rows['feature'][row]!r} stands twice in {rows['score'][row]!r}. Keep one."
        )
    # An intercept shifts every sample's score alike.
    return rows[~rows["feature"].str.strip("()").str.lower().eq("intercept")]


def _of_variants(table: Table, rows: pd.DataFrame) -> pd.DataFrame:
    places = [pair for pair in _PLACES if all(map(table.has, pair))]
    if not places:
        _needed(table, _FEATURE, "variants' names or positions")
    rows["feature"] = _filled(table, _FEATURE)
    rows["effect_allele"] = _filled(table, _EFFECT_ALLELE[:1] if table.has(_EFFECT_ALLELE[0]) else _EFFECT_ALLELE)
    other = _filled(table, _OTHER_ALLELE)
    rows["other_allele"] = other.mask(other.str.contains("/", regex=False, na=False))  # one of several
    if table.has("allelefrequency_effect") and table.is_numeric("allelefrequency_effect"):
        rows["effect_allele_frequency"] = table.numbers("allelefrequency_effect")
    for prefix, (chromosome, position) in zip(("", "other_"), places, strict=False):
        rows[f"{prefix}chromosome"] = table.text(chromosome)
        rows[f"{prefix}position"] = table.numbers(position)
    effects = [_is_set(table, "is_dominant"), _is_set(table, "is_recessive")]
    both = effects[0] & effects[1]
    if both.any():
        raise InputError(f"{table.place(int(both.argmax()))}: a variant is both dominant and recessive. Choose one.")
    rows["effect"] = np.select(effects, [DOMINANT, RECESSIVE], ADDITIVE).astype(np.int8)
    # No one variant's copies give these, so they count as weight that the assay lacks.
    rows["effect_allele"] = rows["effect_allele"].mask(np.any([_is_set(table, x) for x in _NOT_ONE_VARIANT], axis=0))
    return rows


def _first(table: Table, columns: Sequence[str]) -> str | None:
    return next(filter(table.has, columns), None)


def _needed(table: Table, columns: Sequence[str], what: str) -> str:
    column = _first(table, columns)
    if column:
        return column
    raise InputError(
        f"{table.name} has no column of {what}. Name it {columns[0]!r}; its columns are {examples(table.columns, 12)}."
    )


def _filled(table: Table, columns: Sequence[str]) -> pd.Series:
    """Each row's first value among these columns."""
    cells = pd.Series(np.nan, pd.RangeIndex(len(table)), STR)
    for column in filter(table.has, columns):
        cells = cells.fillna(table.text(column))
    return cells


def _is_set(table: Table, column: str) -> np.ndarray:
    if not table.has(column):
        return np.zeros(len(table), bool)
    words = table.text(column).str.lower()
    unclear = words.notna() & ~words.isin([*YES, *NO])
    if unclear.any():
        row = int(unclear.argmax())
        raise InputError(f"{table.place(row, column)}: {words[row]!r} is neither True nor False. Write one of those.")
    return words.isin(YES).to_numpy()


def _refuse_gaps(table: Table, column: str, values: pd.Series) -> None:
    if values.hasnans:
        raise InputError(
            f"{table.place(int(values.isna().argmax()), column)} has no value. Fill it, or delete the row."
        )


def _score_name(source: TableSource) -> str:
    """The Catalog's ID, or else a fixed word. A file's name would not do, since a bundle changes it."""
    if isinstance(format_of(source), Text):
        for _, line in takewhile(lambda line: line[1].startswith("#"), read_lines(source.path, source.encoding)):
            name = line.partition("=")[2].strip(" \t,;")
            if line.startswith("#pgs_id=") and name:
                return name
    return "score"
