"""One model, studied in depth."""

from survcore.analyses.steps import ACCOUNTS, FITTING, INCIDENCE, Step

STEPS = (
    Step(
        "model_fit",
        "survcore.analyses.model.fit:run",
        (
            *("coefficients", "tests", "fits", "over_time", "windows", "shapes", "subgroups", "influence"),
            *("checks", "censoring", "exclusions", "flow"),
        ),
        reads=ACCOUNTS,
        ignores=("endpoint.horizons", "analysis.constant_ratio"),
    ),
    INCIDENCE,
    Step(
        "model_describe",
        "survcore.analyses.model.describe:run",
        ("table_one", "kaplan_meier", "medians", "restricted_means", "log_log"),
        ignores=tuple(key for key in FITTING if key != "analysis.reference"),
    ),
    Step(
        "model_adjust",
        "survcore.analyses.model.adjust:run",
        ("adjusted", "contrasts", "calibration"),
        ignores=("analysis.windows",),
    ),
)
