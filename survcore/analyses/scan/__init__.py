"""One model for each feature."""

from survcore.analyses.steps import DESCRIPTIVE, FITTING, Step

STEPS = (
    Step("fit", "survcore.analyses.scan.fit:run", ("fits",), ignores=DESCRIPTIVE, sharded=True),
    Step(
        "merge",
        "survcore.analyses.scan.merge:run",
        ("associations", "summary", "exclusions", "flow"),
        reads=("fit",),
        ignores=DESCRIPTIVE,
    ),
    Step(
        "diagnostics",
        "survcore.analyses.scan.diagnostics:run",
        (
            *("checks", "status_counts", "events_per_coefficient", "censoring", "fine_gray_weights"),
            *("leading", "qq", "schoenfeld", "martingale", "observed_expected", "ph_tests"),
        ),
        reads=("merge",),
        ignores=DESCRIPTIVE,
    ),
    Step(
        "incidence",
        "survcore.analyses.incidence:run",
        ("incidence", "at_risk", "outcomes", "incidence_checks"),
        ignores=FITTING,
    ),
    Step(
        "calibration",
        "survcore.analyses.scan.calibration:run",
        ("calibration",),
        reads=("merge",),
        ignores=("analysis.group_by",),
    ),
)
