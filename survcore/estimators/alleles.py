"""Find one cohort's variants in another, and say in which of them the other counts the opposite allele.

Either side is a frame indexed by name, with any of the `COLUMNS`. A model's variants, a scan's or a score's weights
serve alike. A feature without alleles on both sides is found by its name alone.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from survcore.errors import InputError
from survcore.text import STR

ALLELES = ["effect_allele", "other_allele"]
FREQUENCY = "effect_allele_frequency"
COLUMNS = [*ALLELES, FREQUENCY]
FEWEST_FOR_FREQUENCY = 50  # samples
FEWEST_SHOWING_STRAND = 5  # variants
LARGEST_SHARE_FLIPPED = 0.01
HIGHEST_TELLING_FREQUENCY = 0.4  # of the minor allele
LARGEST_FREQUENCY_GAP = 0.15

_COMPLEMENT = {"A": "T", "T": "A", "C": "G", "G": "C", "": ""}
_NOT_KNOWN = ["0", "."]  # as PLINK and VCF write an allele that nobody carries
_REPEAT_OR_RAW_SUFFIX = re.compile(r"#\d+$|\(/.*\)")
_NAME_PARTS = re.compile("[:_/]")
_VERSIONED = r"^(ENS[A-Z]*\d{11})\.\d+"
_VERDICT = ["sign", "flipped", "ambiguous", "shows_strand"]
Pair = tuple[str, str]  # the effect allele and the other; empty if not known


@dataclass(frozen=True)
class Alignment:
    """Where each of our variants is among theirs, and which allele they count."""

    names: pd.Index
    rows: NDArray[np.intp]  # its place among theirs, or -1 if it is absent or cannot be aligned
    swapped: NDArray[np.bool_]  # whether they count our other allele
    ambiguous: NDArray[np.bool_]  # whether it was aligned though it reads the same on both strands
    problems: pd.Series  # by name, for those that are there but cannot be aligned

    def refuse_problems(self, wanted: Collection[str], place: str) -> None:
        problems = self.problems[_among(self.problems.index, wanted)]
        if len(problems):
            raise InputError(
                f"{place}: the alleles of {len(problems):,} variant(s) cannot be aligned with the model's: "
                f"{_listed(problems.index)}. For {problems.index[0]!r}, {problems.iloc[0]}. Give both cohorts' "
                "genotypes with their alleles, on the forward strand, or leave the variant out of the model."
            )

    def notes(self, wanted: Collection[str]) -> Iterator[str]:
        chosen = _among(self.names, wanted)
        count = np.count_nonzero(chosen & self.swapped)
        if count:
            yield f"{count:,} variant(s) have their alleles in the other order, and were aligned."
        names = self.names[chosen & self.ambiguous]
        if len(names):
            yield f"Strand-ambiguous (A/T or C/G), so check the strand: {_listed(names, 50)}."


def has_alleles(variants: pd.DataFrame) -> bool:
    return any(variants[column].notna().any() for column in ALLELES if column in variants)


def allele_frequency(mean_copies: ArrayLike, observed: ArrayLike) -> NDArray[np.float64]:
    """Missing where too few samples are behind it."""
    return np.where(np.asarray(observed) >= FEWEST_FOR_FREQUENCY, np.asarray(mean_copies, float) / 2, np.nan)


def copies_of_other_allele(copies: NDArray[np.float64], names: pd.Index) -> NDArray[np.float64]:
    """`copies` are variants × samples."""
    wrong = ((copies < 0) | (copies > 2.01)).any(axis=1)
    if wrong.any():
        raise InputError(
            f"{_listed(names[wrong])} must be aligned, but the values are not 0 to 2 copies of an allele. "
            "Correct them, or list a code under `missing`."
        )
    return (2 - copies).clip(0).round(12)  # the decimals that a file would hold


def without_versions(names: pd.Index) -> pd.Index:
    """An Ensembl ID names one gene, whatever version follows its point."""
    return names.astype(STR).str.replace(_VERSIONED, r"\1", regex=True)


def find_features(wanted: pd.Index, names: pd.Index) -> NDArray[np.intp]:
    """The position of each wanted name, or -1. An Ensembl ID also meets another version, if only one can be meant."""
    positions = names.get_indexer(wanted)
    absent = np.flatnonzero(positions < 0)
    if not wanted[absent].astype(STR).str.startswith("ENS").any():
        return positions
    ours = without_versions(wanted)
    theirs = without_versions(names)
    single = np.flatnonzero(~theirs.duplicated(keep=False))
    # Two versions of one gene among the wanted names are two features.
    rivals = ours[~wanted.duplicated()]
    absent = absent[~ours[absent].isin(rivals[rivals.duplicated()])]
    positions[absent] = np.append(single, -1)[theirs[single].get_indexer(ours[absent])]
    return positions


def sites(variants: pd.DataFrame) -> list[str]:
    """The names less the variants' own alleles, so that `chr1:5:A:G` meets `1:5:G:A`, and `rs1_A` meets `rs1`."""
    found = []
    for name, *alleles in zip(variants.index.tolist(), *_letters(variants).T.tolist(), strict=True):
        parts = _NAME_PARTS.split(_REPEAT_OR_RAW_SUFFIX.sub("", str(name)).upper())
        endings = (".", "0", *map(str.upper, alleles))
        while len(parts) > 1 and parts[-1] in endings:
            parts.pop()
        found.append(":".join(parts).removeprefix("CHR"))
    return found


def align(ours: pd.DataFrame, theirs: pd.DataFrame) -> Alignment:
    """Find each of our variants among theirs, and whether they count the same allele."""
    pairs = _paired(ours, theirs)
    rows = pairs["theirs"].to_numpy()
    sign = pairs["sign"].to_numpy(copy=True)
    ambiguous = pairs["ambiguous"].to_numpy(bool)
    mismatched = (rows >= 0) & (sign == 0)
    if ambiguous.any():
        sign[ambiguous] = _ambiguous_signs(
            sign[ambiguous],
            _frequencies(ours)[ambiguous],
            _frequencies(theirs)[rows[ambiguous]],
            pairs["flipped"][pairs["shows_strand"] > 0].to_numpy(bool),
        )
    failed = (rows >= 0) & (sign == 0)
    letters = zip(_letters(ours[failed]), _letters(theirs.iloc[rows[failed]]), mismatched[failed], strict=True)
    problems = pd.Series([_problem(*each) for each in letters], ours.index[failed], STR)
    return Alignment(ours.index, np.where(sign == 0, -1, rows), sign < 0, ambiguous & ~failed, problems)


def _paired(ours: pd.DataFrame, theirs: pd.DataFrame) -> pd.DataFrame:
    """For each of ours, its row among theirs and the verdict on their alleles: by its name, or else by its site."""
    rows = theirs.index.get_indexer(ours.index)
    by_name = _verdicts(ours, theirs, np.flatnonzero(rows >= 0), rows[rows >= 0]).set_index("ours")
    pairs = by_name.reindex(range(len(ours))).fillna({"theirs": -1}).fillna(0).astype(int)
    unsettled = np.flatnonzero(pairs["sign"] == 0)
    if not len(unsettled) or not (has_alleles(ours) or has_alleles(theirs)):
        return pairs
    unclaimed = np.setdiff1d(np.arange(len(theirs)), pairs["theirs"][pairs["sign"] != 0])
    by_site = _paired_by_site(ours, theirs, unsettled, unclaimed)
    pairs.loc[by_site.index] = by_site[pairs.columns].to_numpy(int)
    return pairs


def _paired_by_site(
    ours: pd.DataFrame, theirs: pd.DataFrame, our_rows: np.ndarray, their_rows: np.ndarray
) -> pd.DataFrame:
    """By our row: its one match at its site, or else a variant there whose alleles differ, for the message."""
    our_sites = pd.DataFrame({"ours": our_rows, "site": pd.array(sites(ours.iloc[our_rows]), STR)})
    their_sites = pd.DataFrame({"theirs": their_rows, "site": pd.array(sites(theirs.iloc[their_rows]), STR)})
    met = our_sites.merge(their_sites, on="site")
    candidates = _verdicts(ours, theirs, met["ours"].to_numpy(), met["theirs"].to_numpy())

    # At one position, A>AT and AT>A are an insertion and a deletion, and not one variant in two orders.
    lengths = np.vectorize(len, otypes=[int])(_letters(ours.iloc[met["ours"]]))
    is_indel = lengths[:, 0] != lengths[:, 1]
    named_by_position = met["site"].str.contains(":").to_numpy()
    two_indels = is_indel & named_by_position & (candidates["sign"] < 0)

    matches = _unrivalled(candidates[(candidates["sign"] != 0) & ~two_indels])
    mismatches = candidates[(candidates["sign"] == 0) & ~candidates["theirs"].isin(matches["theirs"])]
    return pd.concat([matches, mismatches]).drop_duplicates("ours").set_index("ours")


def _unrivalled(matches: pd.DataFrame) -> pd.DataFrame:
    """A match on the same strand beats one on the other, and a variant that still has two matches has none."""
    for side in ("ours", "theirs"):
        matches = matches[matches["flipped"] == matches.groupby(side)["flipped"].transform("min")]
    has_rival = matches["ours"].duplicated(keep=False) | matches["theirs"].duplicated(keep=False)
    return matches[~has_rival]


def _verdicts(ours: pd.DataFrame, theirs: pd.DataFrame, our_rows: np.ndarray, their_rows: np.ndarray) -> pd.DataFrame:
    """The verdict on each pair of rows. Few combinations of alleles occur, and each is judged once."""
    letters = pd.DataFrame(np.hstack([_letters(ours.iloc[our_rows]), _letters(theirs.iloc[their_rows])]))
    combination = letters.groupby(list(letters), sort=False).ngroup().to_numpy(int)
    distinct = letters.drop_duplicates().to_numpy().tolist()
    verdicts = [_verdict(tuple(alleles[:2]), tuple(alleles[2:])) for alleles in distinct]
    judged = pd.DataFrame(np.array(verdicts, int).reshape(-1, len(_VERDICT))[combination], columns=_VERDICT)
    return judged.assign(ours=our_rows, theirs=their_rows)


def _verdict(ours: Pair, theirs: Pair) -> tuple[int, bool, bool, bool]:
    """As `_VERDICT` names them. The sign is 1 for the same order, -1 for the other, and 0 if the alleles differ."""
    if not any(ours) or not any(theirs):
        return int(ours == theirs), False, False, False
    if all(first.upper() != second.upper() for first, second in (ours, theirs)):  # A and a can be two alleles
        ours = ours[0].upper(), ours[1].upper()
        theirs = theirs[0].upper(), theirs[1].upper()
    known = {*ours, *theirs} - {""}
    bases = known <= set(_COMPLEMENT)
    sign = _order_sign(ours, theirs)
    if sign:
        ambiguous = known in ({"A", "T"}, {"C", "G"})
        return sign, False, ambiguous, bases and not ambiguous and (all(ours) or all(theirs))
    sign = _order_sign(ours, (_COMPLEMENT[theirs[0]], _COMPLEMENT[theirs[1]])) if bases else 0
    return sign, bool(sign), False, bool(sign)


def _order_sign(ours: Pair, theirs: Pair) -> int:
    """1 if they count our effect allele, -1 if they count our other one, and 0 if the alleles differ."""
    known = {*ours, *theirs} - {""}
    if len(known) > 2:
        return 0
    allele = ours[0] or ours[1]
    if allele in theirs:
        return 1 if ours.index(allele) == theirs.index(allele) else -1
    # They name only our other allele, so the one that they leave out is this one.
    return 1 if "" in theirs and ours.index(allele) == theirs.index("") else -1


def _ambiguous_signs(written: np.ndarray, ours: np.ndarray, theirs: np.ndarray, flipped: np.ndarray) -> np.ndarray:
    """Signs for the variants that read the same on both strands, given the frequencies of their effect alleles.

    `flipped` says which of the other variants lie on the opposite strand. Enough of them on the same strand vouch for
    the letters. Failing that, the minor allele is the same in both cohorts, if it is clearly minor and about as common.
    """
    mixed = flipped.sum() > LARGEST_SHARE_FLIPPED * len(flipped)
    if not mixed and len(flipped) >= FEWEST_SHOWING_STRAND:
        return written
    minor = np.minimum([ours, theirs], [1 - ours, 1 - theirs])
    telling = (minor.max(axis=0) < HIGHEST_TELLING_FREQUENCY) & (np.ptp(minor, axis=0) <= LARGEST_FREQUENCY_GAP)
    by_frequency = np.where((ours < 0.5) == (theirs < 0.5), 1, -1)
    return np.where(telling, by_frequency, 0 if mixed else written)


def _problem(ours: np.ndarray, theirs: np.ndarray, mismatched: bool) -> str:
    if not mismatched:
        return f"{'/'.join(ours)} reads the same on both strands, while other variants show that the strands differ"
    if not (any(ours) and any(theirs)):
        return "only one of the cohorts says which allele is counted (`effect_allele`)"
    found, expected = ("/".join(allele[:20] or "?" for allele in pair) for pair in (theirs, ours))
    return f"the alleles are {found} instead of {expected}"


def _letters(variants: pd.DataFrame) -> np.ndarray:
    alleles = variants.reindex(columns=ALLELES).astype(STR)
    return alleles.mask(alleles.isin(_NOT_KNOWN)).fillna("").to_numpy(object)


def _frequencies(variants: pd.DataFrame) -> np.ndarray:
    return variants.reindex(columns=[FREQUENCY])[FREQUENCY].to_numpy(float, na_value=np.nan)


def _among(names: pd.Index, wanted: Collection[str]) -> NDArray[np.bool_]:
    """A study file may name a feature in another letter case."""
    return names.astype(STR).str.lower().isin([name.lower() for name in wanted])


def _listed(names: pd.Index, most: int = 10) -> str:
    return ", ".join(map(repr, names[:most])) + (f" and {len(names) - most:,} more" if len(names) > most else "")
