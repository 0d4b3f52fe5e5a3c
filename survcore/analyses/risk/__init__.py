"""A model of absolute risk, validated."""

from survcore.analyses.steps import ACCOUNTS, INCIDENCE, Shards, Step

STEPS = (
    Step(
        "risk_folds",
        "survcore.analyses.risk.folds:run",
        ("held_out", "fold_signatures", "fold_failures"),
        ignores=("samples.join", "analysis.group_by", "analysis.profiles"),
        reads=("cohort/derived",),
        parts=Shards(),
        reads_files=True,
    ),
    Step(
        "risk_fit",
        "survcore.analyses.risk.fit:run",
        (
            *("model.json", "coefficients", "signature", "tuning", "predictions", "risk_curves", "cohorts"),
            *("performance", "gain", "calibration", "calibration_curve", "decision_curve"),
            *("checks", "censoring", "exclusions", "flow", "external_exclusions"),
        ),
        reads=("held_out", "fold_signatures", "fold_failures", "cohort/derived", "cohort/cleared_settings", *ACCOUNTS),
        reads_files=True,
        ignores=(
            "samples.join",
            "analysis.group_by",
        ),
    ),
    INCIDENCE,
)
