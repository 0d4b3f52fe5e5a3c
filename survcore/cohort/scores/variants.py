"""Find a score's variants among an assay's, by name and then by position, and align their alleles."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.cohort.assays.store import ANNOTATION, Store
from survcore.estimators.alleles import ALLELES, COLUMNS, align
from survcore.text import STR

PLACE = ["chromosome", "position"]
_CHROMOSOMES = {"23": "X", "24": "Y", "25": "X", "XY": "X", "PAR1": "X", "PAR2": "X", "26": "MT", "M": "MT"}
_PLACE_IN_NAME = r"^(?:chr)?(?P<chromosome>\w{1,2})[:_](?P<position>\d+)(?:\D|$)"


class VariantMatch(NamedTuple):
    pairs: pd.DataFrame  # positions of a `member` and its `row`, and whether the assay counts the `swapped` allele
    note: str


def variants_of(store: Store) -> pd.DataFrame:
    """By name: the alleles, and the places if the assay gives them."""
    places = {name: store.features[ANNOTATION + name].array for name in PLACE if ANNOTATION + name in store.features}
    return store.variants.assign(**places)


def match_variants(ours: pd.DataFrame, theirs: pd.DataFrame) -> VariantMatch:
    """`ours` has a row for each member, with its name as `feature`. `theirs` is indexed by name."""
    named = _equal_pairs(_short(pd.Index(ours["feature"], dtype=STR)), _short(theirs.index))
    placed = _pairs_by_place(ours, theirs, named)
    # The lowest rank wins: 0 for a match by name and 2 for one by place, each with 1 more if on the other strand.
    pairs = pd.concat([named.assign(rank=0), placed.assign(rank=2)]).drop_duplicates(["member", "row"])
    pairs = pairs[ours["effect_allele"].notna().to_numpy()[pairs["member"]]].reset_index(drop=True)
    left = ours.reindex(columns=COLUMNS).iloc[pairs["member"]].set_axis(pairs.index)
    right = theirs.reindex(columns=COLUMNS).iloc[pairs["row"]].set_axis(pairs.index)
    alignment = align(left, right)
    letter = left["effect_allele"].astype(STR).str.upper()
    as_written = np.any([letter == right[allele].astype(STR).str.upper() for allele in ALLELES], axis=0)
    pairs = pairs.assign(swapped=alignment.swapped, ambiguous=alignment.ambiguous, rank=pairs["rank"] + ~as_written)
    met = pairs["member"].nunique()

    # A site with several alleles has a row for each. A member that fits two of them equally well is not guessed.
    pairs = pairs[alignment.rows >= 0]
    pairs = pairs[pairs["rank"] == pairs.groupby("member")["rank"].transform("min")]
    pairs = pairs.drop_duplicates("member", keep=False)
    counts = {
        "counted by their other allele": pairs["swapped"].sum(),
        "on the other strand": (pairs["rank"] % 2).sum(),
        "strand-ambiguous (A/T or C/G)": pairs["ambiguous"].sum(),
    }
    kinds = "".join(f", {count:,} {kind}" for kind, count in counts.items() if count)
    unaligned = f" {met - len(pairs):,} more have alleles that cannot be aligned." if met > len(pairs) else ""
    note = f"{len(pairs):,} of {len(ours):,} variants were aligned{kinds}.{unaligned}"
    return VariantMatch(pairs[["member", "row", "swapped"]].reset_index(drop=True), note)


def _short(names: pd.Index) -> pd.Index:
    """An rsID without what files append to it, as in `rs1_A` and `rs1#2`."""
    return names.astype(STR).str.lower().str.replace(r"^(rs\d+)\W.*$|^(rs\d+)_.*$", r"\1\2", regex=True)


def _equal_pairs(ours: pd.Index, theirs: pd.Index) -> pd.DataFrame:
    """Each pair of positions, as `member` and `row`, at which the two have the same key."""
    left = pd.DataFrame({"key": ours, "member": np.arange(len(ours))}).dropna()
    right = pd.DataFrame({"key": theirs, "row": np.arange(len(theirs))}).dropna()
    return left.merge(right, on="key")[["member", "row"]]


def _pairs_by_place(ours: pd.DataFrame, theirs: pd.DataFrame, named: pd.DataFrame) -> pd.DataFrame:
    """On whichever of the score's genome builds fits. None does if the variants that met by name lie elsewhere."""
    best = named[:0]
    builds = [columns for columns in (PLACE, [f"other_{name}" for name in PLACE]) if set(columns) <= set(ours)]
    if not builds:
        return best
    if not set(PLACE) <= set(theirs):
        theirs = theirs.index.astype(STR).str.extract(_PLACE_IN_NAME)
    their_places = _places(theirs[PLACE])
    for columns in builds:
        our_places = _places(ours[columns])
        compared = pd.DataFrame({"ours": our_places[named["member"]], "theirs": their_places[named["row"]]}).dropna()
        if 2 * (compared["ours"] == compared["theirs"]).sum() >= len(compared):
            best = max(best, _equal_pairs(our_places, their_places), key=len)
    return best


def _places(variants: pd.DataFrame) -> pd.Index:
    chromosome = variants.iloc[:, 0].astype(STR).str.upper().str.removeprefix("CHR").str.removesuffix(".0")
    position = pd.to_numeric(variants.iloc[:, 1]).round().astype("Int64").astype(STR)
    return pd.Index(chromosome.replace(_CHROMOSOMES) + ":" + position)
