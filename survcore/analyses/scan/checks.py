"""Verdicts on a scan's results."""

import numpy as np
import pandas as pd

from survcore.analyses.checks import Check, by_model, judged_models
from survcore.analyses.scan.ranking import top_features
from survcore.significance import LEVEL

FEWEST_FOR_INFLATION = 100
# The standard error of λ from m independent null tests is this over the root of m.
INFLATION_SPREAD = 2.33
LARGEST_UNFITTED_SHARE = 0.2


def fits_check(counts: pd.Series, tested: int) -> Check:
    """`counts` are of each status, and `tested` is how many fits have a p-value."""
    counts = counts[counts > 0]
    failed = counts.drop(["ok", "firth", "screened_out", "filtered"], errors="ignore").sum()
    caution = failed > LARGEST_UNFITTED_SHARE * counts.sum() or "not_converged" in counts
    seen = ", ".join(f"{count:,} {str(status).replace('_', ' ')}" for status, count in counts.items())
    message = f"Of {counts.sum():,} fits: {seen}."
    if "firth" in counts:
        message += " A Firth estimate is penalised, because the likelihood had no finite maximum."
    advice = " See `status` in the associations table." if failed or "filtered" in counts else ""
    if caution:
        advice += " Check the features' values and filters, and that each cause has `min_events` events."
    return Check("Fits", caution, message + advice, fail=not tested)


def is_inflated(summary: pd.DataFrame) -> pd.Series:
    """Whether λ is over 1.1, and more than four standard errors above 1."""
    se = INFLATION_SPREAD / np.sqrt(summary["tested"])
    return summary["inflation"] > np.maximum(1.1, 1 + 4 * se)


def inflation_checks(summary: pd.DataFrame, cause: str) -> list[Check]:
    judged = summary[(summary["cause"] == cause) & (summary["tested"] >= FEWEST_FOR_INFLATION)]
    if judged.empty:
        return []
    inflated = is_inflated(judged).any()
    seen = " and ".join(f"{value:.2f}" for value in judged["inflation"])
    if len(judged) > 1:
        seen += " in the two models"
    message = f"For {cause}, λ is {seen}; it would be near 1 if no feature were associated."
    advice = (
        " Either many features are associated, as is common for expression, or they share a confounder such as batch."
        " Add it to `adjust`, or try `principal_components`."
    )
    return [Check("Inflation", inflated, message + (advice if inflated else ""))]


def proportionality_checks(associations: pd.DataFrame, cause: str, covariate_tests: pd.DataFrame) -> list[Check]:
    leading = associations[associations["feature"].isin(top_features(associations, cause))]
    models = judged_models(associations)
    tested = leading[(leading["cause"] == cause) & leading["ph_p"].notna() & leading["model"].isin(models)]
    if tested.empty:
        return []
    changing = by_model(tested[tested["ph_p"] < LEVEL / len(tested)], "feature", models)
    if not changing:
        return [
            Check("Proportional hazards", False, f"No leading feature's ratio for {cause} clearly changes over time.")
        ]
    message = (
        f"Among the leading features, the ratio for {cause} changes over time for {changing}. Read such a ratio as an "
        "average over follow-up, and see its residual plot."
    )
    culprits = by_model(covariate_tests[covariate_tests["p"] < 0.01 / max(len(covariate_tests), 1)], "term", models)
    if culprits:
        message += (
            f" Among the covariates it changes for {culprits}, which can carry over to correlated features and to "
            "calibration. A factor can be moved to `strata`."
        )
    return [Check("Proportional hazards", True, message)]
