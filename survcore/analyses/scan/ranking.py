"""Which features lead a scan."""

import pandas as pd

EXAMINED = 5


def top_features(associations: pd.DataFrame, cause: str, count: int = EXAMINED) -> list[str]:
    """The fitted features with the smallest p for the cause of interest, in whichever model."""
    fitted = associations[(associations["cause"] == cause) & associations["beta"].notna()]
    leading = fitted.nlargest(count * max(fitted["model"].nunique(), 1), "neg_log10_p")
    return leading["feature"].drop_duplicates().tolist()[:count]
