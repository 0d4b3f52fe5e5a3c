"""One joint model for each marker."""

from survcore.analyses.steps import DESCRIPTIVE, INCIDENCE, Step

_NO_FIT = (*DESCRIPTIVE, "analysis.contrasts", "analysis.landmarks")

STEPS = (
    Step(
        "fit",
        "survcore.analyses.joint.fit:run",
        ("fits",),
        ignores=_NO_FIT,
        sharded=True,
        shard_cells=1 << 14,
        shard_features=1,
    ),
    Step(
        "merge",
        "survcore.analyses.joint.merge:run",
        ("associations", "summary", "exclusions", "flow"),
        reads=("fit",),
        ignores=_NO_FIT,
    ),
    Step(
        "diagnostics",
        "survcore.analyses.joint.diagnostics:run",
        ("checks", "leading", "parameters", "trajectories", "residuals", "residual_quantiles", "observed_expected"),
        reads=("merge",),
        ignores=_NO_FIT,
    ),
    INCIDENCE,
    Step(
        "contrasts",
        "survcore.analyses.joint.contrasts:run",
        ("contrasts", "contrast_curves", "contrast_checks"),
        reads=("merge",),
        ignores=("analysis.group_by", "analysis.landmarks"),
    ),
    Step(
        "prediction",
        "survcore.analyses.joint.prediction:run",
        ("predictions", "calibration"),
        reads=("merge",),
        ignores=("analysis.group_by", "analysis.contrasts"),
    ),
)
