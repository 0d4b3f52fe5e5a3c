"""Which features lead a scan."""

import pandas as pd

LISTED, EXAMINED = 15, 5


def top_features(associations: pd.DataFrame, cause: str, count: int = EXAMINED) -> list[str]:
    """The fitted features with the smallest p for the cause of interest, in whichever model."""
    eligible = (associations["cause"] == cause) & associations["status"].isin(("ok", "firth"))
    fitted = associations[["feature", "neg_log10_p"]][eligible]
    leading = fitted.nlargest(2 * count, "neg_log10_p")  # a feature has at most two models, or two links
    return leading["feature"].drop_duplicates().tolist()[:count]


def leading_rows(associations: pd.DataFrame, cause: str) -> pd.DataFrame:
    """Every row of the features that the report lists, in their order."""
    rank = {feature: place for place, feature in enumerate(top_features(associations, cause, LISTED))}
    rows = associations[associations["feature"].isin(list(rank))]
    return rows.sort_values("feature", key=lambda names: names.map(rank), kind="stable")
