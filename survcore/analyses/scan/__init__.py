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
    Step("diagnostics", "survcore.analyses.scan.diagnostics:run", ("schoenfeld",), reads=("merge",)),
    Step("incidence", "survcore.analyses.scan.incidence:run", ("incidence",), ignores=FITTING),
    Step(
        "calibration",
        "survcore.analyses.scan.calibration:run",
        ("calibration",),
        reads=("merge",),
        ignores=("analysis.group_by",),
    ),
)
