"""Which features lead a scan."""

from collections.abc import Sequence

import pandas as pd

from survcore.analyses.task import Task
from survcore.results.pieces import joined
from survcore.study.analyses import Scan

LISTED = 15
EXAMINED = 5


def top_features(associations: pd.DataFrame, cause: str, count: int = EXAMINED) -> list[str]:
    """The fitted features with the smallest p for the cause of interest, in whichever model."""
    eligible = (associations["cause"] == cause) & associations["status"].isin(("ok", "firth"))
    fitted = associations[["feature", "neg_log10_p"]][eligible]
    leading = fitted.nlargest(2 * count, "neg_log10_p")  # a feature has at most two models, or two links
    return leading["feature"].drop_duplicates().tolist()[:count]


def named_features(task: Task[Scan]) -> list[str]:
    """Those of `examine`, as the assay spells them."""
    if not task.analysis.examine:
        return []
    source = task.feature_source
    return source.names_of(source.find(task.analysis.examine)).tolist()


def leading_rows(task: Task, count: int = LISTED, named: Sequence[str] = ()) -> pd.DataFrame:
    """Every row of the leading features, in their order, and then of the named."""
    candidates = (
        rows[rows["feature"].isin(top_features(rows, task.cause, count))]
        for rows in task.pieces("associations", ["feature", "cause", "status", "neg_log10_p"])
    )
    features = dict.fromkeys([*top_features(joined(candidates), task.cause, count), *named])
    rank = {feature: place for place, feature in enumerate(features)}
    rows = joined(rows[rows["feature"].isin(list(rank))] for rows in task.pieces("associations"))
    return rows.sort_values("feature", key=lambda names: names.map(rank), kind="stable")
