"""What happened in groups of predicted risk."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from survcore.estimators.comparisons import ChiSquared, chi_squared
from survcore.estimators.curve import just_after
from survcore.estimators.outcome import Outcome
from survcore.estimators.rank_tests import gray_test
from survcore.estimators.sample import aligned


def risk_group_test(
    outcome: Outcome, groups: Any, *, cause: Hashable | None = None, weights: Any = None, cluster: Any = None
) -> ChiSquared:
    """Gray's test of whether risk groups differ. `groups` is one column, or the table of `cross_validate`.

    If the risks are pure noise, the folds help to predict each other, which doubles the variance of the test's score.
    So the p-value of cross-validated groups is that of half the statistic.
    """
    given = aligned(outcome, groups, "groups")
    found = gray_test(outcome, given.get("group", given), cause=cause, weights=weights, cluster=cluster)
    if "fold" not in given or np.isnan(found.statistic):
        return found
    return found._replace(p=chi_squared(found.statistic / 2, found.df, found.method).p)


def moves(before: pd.Series, after: pd.Series, outcome: Outcome, cause: Hashable, horizon: float) -> pd.DataFrame:
    """For each pair of two models' groups that occurs: its samples, and their events by the horizon."""
    case = (outcome.codes == outcome.code(cause)) & (outcome.time <= just_after(horizon))
    pairs = pd.DataFrame({"from_group": before.array, "to_group": after.array, "case": case})
    return pairs.groupby(["from_group", "to_group"])["case"].agg(n="size", events="sum").reset_index()
