"""Find the members of a gene set or a score among an assay's features."""

import numpy as np
import pandas as pd

from survcore.estimators.alleles import without_versions
from survcore.text import STR


def find_members(members: pd.Index, names: pd.Index, symbols: pd.Series | None = None) -> pd.DataFrame:
    """Pairs of positions: `member`, and `row` among the features. Several features may measure one member.

    A member is found by its exact name, then in another case or Ensembl version, and then by symbol.
    """
    members = members.astype(STR)
    names = names.astype(STR)
    pairs = _equal(members, names.str.replace(r"#\d+$", "", regex=True))
    spellings = [(members, names), (_folded(members), _folded(names))]
    if symbols is not None:
        spellings.append((_folded(members), _folded(pd.Index(symbols, dtype=STR))))
    for ours, theirs in spellings:
        more = _equal(ours, theirs)
        pairs = pd.concat([pairs, more[~more["member"].isin(pairs["member"])]])
    return pairs.sort_values(["member", "row"], ignore_index=True)


def _folded(names: pd.Index) -> pd.Index:
    return without_versions(names.str.strip().str.upper().str.replace(r"#\d+$", "", regex=True))


def _equal(ours: pd.Index, theirs: pd.Index) -> pd.DataFrame:
    left = pd.DataFrame({"name": ours, "member": np.arange(len(ours))})
    right = pd.DataFrame({"name": theirs, "row": np.arange(len(theirs))}).dropna()
    return left.merge(right, on="name")[["member", "row"]]
