"""Verdicts on a scan's results."""

import numpy as np
import pandas as pd

from survcore.analyses.checks import Check
from survcore.analyses.scan.ranking import top_features
from survcore.study.wording import examples

FEWEST_FOR_INFLATION = 100
# The standard error of λ from m independent null tests is this over the root of m.
INFLATION_SPREAD = 2.33
LARGEST_UNFITTED_SHARE = 0.2


def fits_check(associations: pd.DataFrame) -> Check:
    counts = associations["status"].value_counts()
    counts = counts[counts > 0]
    failed = counts.drop(["ok", "firth", "screened_out"], errors="ignore").sum()
    caution = failed > LARGEST_UNFITTED_SHARE * len(associations) or "not_converged" in counts
    seen = ", ".join(f"{count:,} {str(status).replace('_', ' ')}" for status, count in counts.items())
    message = f"Of {len(associations):,} fits: {seen}."
    if "firth" in counts:
        message += " A Firth estimate is penalised, because the likelihood had no finite maximum."
    return Check("Fits", caution, message + (" See `status` in the associations table." if failed else ""))


def inflation_checks(summary: pd.DataFrame, cause: str) -> list[Check]:
    judged = summary[(summary["cause"] == cause) & (summary["tested"] >= FEWEST_FOR_INFLATION)]
    if judged.empty:
        return []
    inflated = (judged["inflation"] > np.maximum(1.1, 1 + 4 * INFLATION_SPREAD / np.sqrt(judged["tested"]))).any()
    message = f"For {cause}, λ is at most {judged['inflation'].max():.2f}, against 1 if no feature were associated."
    advice = (
        " Either many features are associated, as is common for expression, or they share a confounder such as batch."
        " Add it to `adjust`, or try `principal_components`."
    )
    return [Check("Inflation", inflated, message + (advice if inflated else ""))]


def proportionality_checks(associations: pd.DataFrame, cause: str) -> list[Check]:
    leading = associations[associations["feature"].isin(top_features(associations, cause))]
    tested = leading[(leading["cause"] == cause) & leading["ph_p"].notna()]
    if tested.empty:
        return []
    changing = tested.loc[tested["ph_p"] < 0.05 / len(tested), "feature"].unique()
    message = (
        f"Among the leading features, the ratio changes over time for {examples(changing)}. Read such a ratio as an "
        "average over follow-up, and see its residual plot."
        if len(changing)
        else "No leading feature's ratio clearly changes over time."
    )
    return [Check("Proportional hazards", len(changing) > 0, message)]
