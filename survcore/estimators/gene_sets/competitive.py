"""Wu and Smyth's (2012) test: a set's statistics against all the others, allowing for their correlation."""

from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import stdtr

from survcore.arrays import Floats
from survcore.estimators.members import find_members
from survcore.estimators.multiplicity import corrections
from survcore.text import STR

FEWEST_MEMBERS = 2
MOST_LEADING = 10
HEAVY_OVERLAP = 0.5  # of the smaller set
GROUPED_BELOW = 0.05  # the p-value


class GeneSets:
    """Named sets, matched to the features of a scan. `members` has a row for each `set` and `feature`."""

    def __init__(self, members: pd.DataFrame, features: pd.Index, symbols: pd.Series | None = None) -> None:
        set_codes, self.names = pd.factorize(members["set"])
        member_codes, distinct = pd.factorize(members["feature"])
        listed = _incidence(set_codes, member_codes, (len(self.names), len(distinct)))
        pairs = find_members(distinct, features, symbols)
        measured = _incidence(pairs["member"], pairs["row"], (len(distinct), len(features)))
        self.listed = listed.sum(axis=1).astype(int)
        self.membership = ((listed @ measured) > 0).astype(np.float32).tocsc()
        self.features = features
        self.labels = features.astype(STR).to_numpy(object)
        if symbols is not None:
            self.labels = np.where(pd.isna(symbols), self.labels, np.asarray(symbols, object))

    def among(self, rows: np.ndarray) -> sparse.csr_array:
        """Sets × these features."""
        return self.membership[:, rows].tocsr()

    def test(self, statistics: Floats, correlations: Floats) -> pd.DataFrame:
        """A row for each set. `statistics` has a normal deviate for each feature, missing if it was not tested."""
        tested = np.flatnonzero(np.isfinite(statistics))
        z = statistics[tested]
        membership = self.among(tested)
        sizes = np.diff(membership.indptr)
        note = np.select(
            [sizes < FEWEST_MEMBERS, len(z) - sizes < FEWEST_MEMBERS],
            [f"Under {FEWEST_MEMBERS} of its members were tested.", "Too few tested features lie outside it."],
            "",
        )
        usable = note == ""
        mean = np.full(len(sizes), np.nan)
        statistic = np.full(len(sizes), np.nan)
        if usable.any():
            mean[usable] = (membership @ z)[usable] / sizes[usable]
            statistic[usable] = _statistic(z, mean[usable], sizes[usable], correlations[usable])
        p = 2 * stdtr(len(z) - 2, -np.abs(statistic))
        sign = np.sign(statistic)
        columns = {
            "set": self.names,
            "listed": self.listed,
            "size": sizes,
            "correlation": np.where(usable, correlations, np.nan),
            "mean_z": mean,
            "statistic": statistic,
            "direction": pd.Series(np.where(sign < 0, "down", "up"), dtype=STR).mask(np.isnan(sign)),
            "p": p,
            "q": corrections(p)[0],
            "leading": _leading(membership, z, sign, self.labels[tested]),
            "group": self.names[_representatives(membership, p, sign)],
            "note": note,
        }
        return pd.DataFrame(columns).sort_values("p", kind="stable", ignore_index=True)


def _incidence(
    rows: np.ndarray | pd.Series, columns: np.ndarray | pd.Series, shape: tuple[int, int]
) -> sparse.csr_array:
    counts = sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape)
    return (counts > 0).astype(np.float32)


def _statistic(z: Floats, mean: Floats, inside: np.ndarray, correlation: Floats) -> Floats:
    """t = (mean inside − mean outside) / sqrt(s² · (inflation / m + 1 / (G − m))), with s² the pooled variance."""
    count = len(z)
    outside = count - inside
    difference = (mean - z.mean()) * count / outside
    pooled = (count * z.var() - difference**2 * inside * outside / count) / (count - 2)
    inflation = 1 + (inside - 1) * correlation
    with np.errstate(divide="ignore", invalid="ignore"):
        return difference / np.sqrt(pooled * (inflation / inside + 1 / outside))


def _leading(membership: sparse.csr_array, z: Floats, sign: Floats, labels: np.ndarray) -> list[str]:
    """The members that go furthest in their set's direction."""
    order = np.argsort(z, kind="stable")
    rising = membership[:, order].tocsc().tocsr()  # the round trip sorts each row
    labels = labels[order]
    leading = []
    for direction, (first, stop) in zip(sign.tolist(), pairwise(rising.indptr.tolist()), strict=True):
        members = rising.indices[first:stop]
        furthest = (members[::-1] if direction > 0 else members)[:MOST_LEADING]
        agreeing = furthest[direction * z[order[furthest]] > 0]
        leading.append(", ".join(dict.fromkeys(labels[agreeing])))
    return leading


def _representatives(membership: sparse.csr_array, p: Floats, sign: Floats) -> np.ndarray:
    """For each set, the strongest one of its direction that it overlaps heavily, and that stands for itself."""
    representative = np.arange(len(p))
    ranked = np.argsort(p, kind="stable")[: np.count_nonzero(p < GROUPED_BELOW)]
    candidates = membership[ranked]
    by_feature = candidates.T.tocsr()
    sizes = np.diff(candidates.indptr)
    free = np.ones(len(ranked), bool)
    for place, number in enumerate(ranked):
        if not free[place]:
            continue
        members = candidates.indices[candidates.indptr[place] : candidates.indptr[place + 1]]
        shared = np.bincount(by_feature[members].indices, minlength=len(ranked))
        joining = free & (shared >= HEAVY_OVERLAP * np.minimum(sizes, sizes[place])) & (sign[ranked] == sign[number])
        representative[ranked[joining]] = number
        free &= ~joining
    return representative
