"""A model of absolute risk, validated."""

from survcore.analyses.steps import INCIDENCE, Step

STEPS = (
    Step(
        "folds",
        "survcore.analyses.risk.folds:run",
        ("held_out", "fold_signatures", "fold_failures"),
        ignores=("analysis.group_by", "analysis.profiles"),
        sharded=True,
    ),
    Step(
        "fit",
        "survcore.analyses.risk.fit:run",
        (
            *("model.json", "coefficients", "signature", "tuning", "predictions", "risk_curves", "cohorts"),
            *("performance", "gain", "calibration", "calibration_curve", "decision_curve"),
            *("checks", "censoring", "exclusions", "flow", "external_exclusions"),
        ),
        reads=("folds",),
        ignores=("analysis.group_by",),
    ),
    INCIDENCE,
)
