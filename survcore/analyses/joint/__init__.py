"""One joint model for each marker."""

from survcore.analyses import costs
from survcore.analyses.steps import ACCOUNTS, DESCRIPTIVE, INCIDENCE, Shards, Step

_NO_FIT = (*DESCRIPTIVE, "analysis.contrasts", "analysis.landmarks")

STEPS = (
    Step(
        "joint_fit",
        "survcore.analyses.joint.fit:run",
        ("fits",),
        ignores=_NO_FIT,
        cost=costs.joint_fits,
        parts=Shards(cells=1 << 14, features=1),
    ),
    Step(
        "joint_merge",
        "survcore.analyses.joint.merge:run",
        ("associations", "summary", "exclusions", "flow"),
        reads=("fits", *ACCOUNTS),
        cost=costs.tables,
        ignores=_NO_FIT,
    ),
    Step(
        "joint_diagnostics",
        "survcore.analyses.joint.diagnostics:run",
        ("checks", "leading", "parameters", "trajectories", "residuals", "residual_quantiles", "observed_expected"),
        reads=("associations", "summary"),
        cost=costs.joint_refits,
        ignores=_NO_FIT,
    ),
    INCIDENCE,
    Step(
        "joint_contrasts",
        "survcore.analyses.joint.contrasts:run",
        ("contrasts", "contrast_curves", "contrast_checks"),
        reads=("associations",),
        cost=costs.joint_refits,
        ignores=("analysis.group_by", "analysis.landmarks"),
    ),
    Step(
        "joint_prediction",
        "survcore.analyses.joint.prediction:run",
        ("predictions", "calibration"),
        reads=("associations",),
        cost=costs.joint_refits,
        ignores=("analysis.group_by", "analysis.contrasts"),
    ),
)
