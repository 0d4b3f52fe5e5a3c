"""One model for each feature."""

from survcore.analyses import costs
from survcore.analyses.steps import ACCOUNTS, DESCRIPTIVE, INCIDENCE, Shards, Step

LATER = (*DESCRIPTIVE, "analysis.sensitivity")

STEPS = (
    Step("fit", "survcore.analyses.scan.fit:run", ("fits",), ignores=LATER, cost=costs.fits, parts=Shards()),
    Step(
        "scan_merge",
        "survcore.analyses.scan.merge:run",
        ("associations", "ranked.rnk", "summary", "exclusions", "flow"),
        reads=("fits", *ACCOUNTS),
        cost=costs.tables,
        ignores=LATER,
    ),
    Step(
        "scan_diagnostics",
        "survcore.analyses.scan.diagnostics:run",
        (
            *("checks", "status_counts", "events_per_coefficient", "censoring", "fine_gray_weights"),
            *("leading", "qq", "schoenfeld", "martingale", "observed_expected", "ph_tests", "feature_incidence"),
        ),
        reads=("associations", "summary"),
        cost=costs.refits,
        ignores=LATER,
    ),
    INCIDENCE,
    Step(
        "scan_sensitivity",
        "survcore.analyses.scan.sensitivity:run",
        ("sensitivity",),
        reads=("associations",),
        cost=costs.sensitivity,
        ignores=DESCRIPTIVE,
    ),
    Step(
        "scan_calibration",
        "survcore.analyses.scan.calibration:run",
        ("calibration",),
        reads=("associations",),
        cost=costs.refits,
        ignores=("analysis.group_by", "analysis.sensitivity"),
    ),
)
