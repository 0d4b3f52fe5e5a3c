"""Which result tables have rows about single samples, and so stay in the results folder unless asked for."""

from collections.abc import Iterable

SAMPLE_COLUMNS = frozenset({"sample", "id"})
# The tables, and other files by their whole name, that hold nothing about a single sample. Any other is private.
SHAREABLE = frozenset(
    {
        *("shared_notes", "cleared_settings", "qc", "variables", "codes"),
        *("flow", "checks", "cohort_checks", "censoring", "calibration"),
        *("incidence", "at_risk", "outcomes", "incidence_checks"),
        *("associations", "summary", "leading", "qq", "sensitivity", "status_counts", "events_per_coefficient"),
        *("fine_gray_weights", "schoenfeld", "martingale", "observed_expected", "ph_tests"),
        *("coefficients", "tests", "fits", "over_time", "windows", "shapes", "subgroups"),
        *("table_one", "kaplan_meier", "medians", "restricted_means", "log_log", "adjusted", "contrasts"),
        *("feature_incidence", "overview", "hits", "ranked.rnk"),
        *("performance", "gain", "calibration_curve", "decision_curve", "risk_curves"),
        *("signature", "tuning", "cohorts"),
        *("parameters", "trajectories", "residuals", "residual_quantiles", "contrast_curves", "contrast_checks"),
    }
)


def is_shareable(table: str, columns: Iterable[str]) -> bool:
    return table in SHAREABLE and not has_sample_rows(columns)


def has_sample_rows(columns: Iterable[str]) -> bool:
    """Every such table names its samples in one of these columns."""
    return not SAMPLE_COLUMNS.isdisjoint(columns)
