"""One joint model for each marker."""

from survcore.analyses import common_tables as common
from survcore.analyses import costs
from survcore.analyses.joint import tables
from survcore.analyses.kind import Kind, hits_across
from survcore.analyses.steps import ACCOUNTS, DESCRIPTIVE, INCIDENCE, Shards, Step
from survcore.results.declaration import ResultTable

_NO_FIT = (*DESCRIPTIVE, "analysis.contrasts", "analysis.landmarks")

STEPS = (
    Step(
        "joint_fit",
        "survcore.analyses.joint.fit:run",
        (ResultTable("fits"), ResultTable("maxima")),
        ignores=_NO_FIT,
        cost=costs.joint_fits,
        parts=Shards(cells=1 << 14, features=1),
    ),
    Step(
        "joint_merge",
        "survcore.analyses.joint.merge:run",
        (tables.ASSOCIATIONS, common.SUMMARY, common.EXCLUSIONS, common.FLOW),
        reads=("fits", *ACCOUNTS),
        cost=costs.tables,
        ignores=_NO_FIT,
    ),
    Step(
        "joint_diagnostics",
        "survcore.analyses.joint.diagnostics:run",
        (
            common.CHECKS,
            tables.LEADING,
            tables.PARAMETERS,
            tables.TRAJECTORIES,
            tables.RESIDUALS,
            tables.RESIDUAL_QUANTILES,
            tables.OBSERVED_EXPECTED,
        ),
        reads=("associations", "summary", "maxima"),
        cost=costs.joint_refits,
        ignores=_NO_FIT,
    ),
    INCIDENCE,
    Step(
        "joint_contrasts",
        "survcore.analyses.joint.contrasts:run",
        (tables.CONTRASTS, tables.CONTRAST_CURVES, tables.CONTRAST_CHECKS),
        reads=("associations", "maxima"),
        cost=costs.joint_refits,
        ignores=("analysis.group_by", "analysis.landmarks"),
    ),
    Step(
        "joint_prediction",
        "survcore.analyses.joint.prediction:run",
        (tables.PREDICTIONS, tables.CALIBRATION),
        reads=("associations", "maxima"),
        cost=costs.joint_refits,
        ignores=("analysis.group_by", "analysis.contrasts"),
    ),
)

KIND = Kind(
    STEPS,
    about="`feature` is a marker, and `beta` in `associations` is its α. `link` is `value`, `slope` or `area`. `random`"
    " says which random effects could be fitted, and the columns that start with `cox_` give the Cox model of the"
    " last measured value. [Joint models](course.md#joint-models) explains these. The tables from `contrasts` on "
    "cover the three leading markers.",
    section="survcore.report.joint.section:describe",
    headline="survcore.report.console:top_hits",
    answers="survcore.report.checklists:scan_answers",
    grid=hits_across("associations"),
)
