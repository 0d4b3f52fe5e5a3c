"""One model for each feature."""

from survcore.analyses.steps import DESCRIPTIVE, INCIDENCE, Step

LATER = (*DESCRIPTIVE, "analysis.sensitivity")

STEPS = (
    Step("fit", "survcore.analyses.scan.fit:run", ("fits",), ignores=LATER, sharded=True),
    Step(
        "merge",
        "survcore.analyses.scan.merge:run",
        ("associations", "ranked.rnk", "summary", "exclusions", "flow"),
        reads=("fit",),
        ignores=LATER,
    ),
    Step(
        "diagnostics",
        "survcore.analyses.scan.diagnostics:run",
        (
            *("checks", "status_counts", "events_per_coefficient", "censoring", "fine_gray_weights"),
            *("leading", "qq", "schoenfeld", "martingale", "observed_expected", "ph_tests", "feature_incidence"),
        ),
        reads=("merge",),
        ignores=LATER,
    ),
    INCIDENCE,
    Step(
        "sensitivity", "survcore.analyses.scan.sensitivity:run", ("sensitivity",), reads=("merge",), ignores=DESCRIPTIVE
    ),
    Step(
        "calibration",
        "survcore.analyses.scan.calibration:run",
        ("calibration",),
        reads=("merge",),
        ignores=("analysis.group_by", "analysis.sensitivity"),
    ),
)
