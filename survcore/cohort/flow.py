"""Account for every sample and feature that is left out."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from survcore.arrays import Mask
from survcore.cohort.clinical.withdrawals import Withdrawals
from survcore.text import STR


class Roster:
    """The samples still in an analysis, and the first reason for which each of the others left."""

    def __init__(self, ids: pd.Index, withdrawals: Withdrawals) -> None:
        self.ids = ids
        self._withdrawals = withdrawals
        self.kept: Mask = np.ones(len(ids), bool)
        self.lost: dict[str, Mask] = {}  # by reason, those that belong in the analysis, but lack data
        self._left: dict[str, list[str]] = {}
        self._outside: dict[str, list[str]] = {}
        self.unlisted: dict[str, int] = {}  # by reason, how many people of the cohort no file has

    def drop(self, mask: Mask | pd.Series, reason: str) -> None:
        leaving = self.kept & np.asarray(mask, bool)
        if leaving.any():
            self._left.setdefault(reason, []).extend(self.ids[leaving].tolist())
            self.kept = self.kept & ~leaving

    def lose(self, mask: Mask | pd.Series, reason: str) -> None:
        """Drop samples for want of data, and not by design."""
        leaving = self.kept & np.asarray(mask, bool)
        if leaving.any():
            self.lost[reason] = self.lost.get(reason, False) | leaving
        self.drop(mask, reason)

    def add_outsiders(self, names: Sequence[str], reason: str) -> None:
        """Record names from another file that are no sample of the table."""
        listed = {name for group in self._outside.values() for name in group}
        new = [name for name in self._withdrawals.without(names) if name not in listed]
        if new:
            self._outside.setdefault(reason, []).extend(new)

    def exclusions(self) -> pd.DataFrame:
        rows = [("sample", name, reason) for reason, names in (self._outside | self._left).items() for name in names]
        return pd.DataFrame(rows, columns=["kind", "id", "reason"], dtype=STR)

    def flow(self) -> pd.DataFrame:
        withdrawn = len(self._withdrawals.samples)  # they are counted, but never listed
        counts = {"Withdrew from the study": withdrawn} if withdrawn else {}
        counts |= {reason: count for reason, count in self.unlisted.items() if count > 0}
        counts |= {reason: len(names) for reason, names in (self._outside | self._left).items()}
        return flow_table("sample", counts, int(self.kept.sum()) + sum(counts.values()))


def feature_flow(reasons: pd.Series, total: int) -> pd.DataFrame:
    """The flow of `total` features, given a reason for each one that was left out."""
    return flow_table("feature", reasons.value_counts(sort=False).to_dict(), total)


def flow_table(kind: str, counts: Mapping[str, int], total: int) -> pd.DataFrame:
    excluded = np.array([0, *counts.values()])
    steps = [f"All {kind}s", *counts]
    return pd.DataFrame({"kind": kind, "step": steps, "excluded": excluded, "remaining": total - excluded.cumsum()})
