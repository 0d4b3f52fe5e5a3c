"""One model, studied in depth."""

from survcore.analyses import common_tables as common
from survcore.analyses.kind import Kind, hits_across
from survcore.analyses.model import tables
from survcore.analyses.steps import ACCOUNTS, FITTING, INCIDENCE, Step

STEPS = (
    Step(
        "model_fit",
        "survcore.analyses.model.fit:run",
        (
            tables.COEFFICIENTS,
            tables.TESTS,
            tables.FITS,
            tables.OVER_TIME,
            tables.WINDOWS,
            tables.SHAPES,
            tables.SUBGROUPS,
            tables.INFLUENCE,
            common.CHECKS,
            common.CENSORING,
            common.EXCLUSIONS,
            common.FLOW,
        ),
        reads=ACCOUNTS,
        ignores=("endpoint.time_axis", "analysis.constant_ratio", "analysis.describe"),
    ),
    INCIDENCE,
    Step(
        "model_describe",
        "survcore.analyses.model.describe:run",
        (tables.TABLE_ONE, tables.KAPLAN_MEIER, tables.MEDIANS, tables.RESTRICTED_MEANS, tables.LOG_LOG),
        ignores=tuple(key for key in FITTING if key != "analysis.reference"),
    ),
    Step(
        "model_adjust",
        "survcore.analyses.model.adjust:run",
        (tables.ADJUSTED, tables.CONTRASTS, tables.CALIBRATION),
        ignores=(
            "analysis.describe",
            "endpoint.time_axis",
            "analysis.windows",
        ),
    ),
)

KIND = Kind(
    STEPS,
    about="[One model in depth](models.md#one-model-in-depth) explains the tests and curves.",
    section="survcore.report.model.section:describe",
    headline="survcore.report.console:terms",
    answers="survcore.report.checklists:model_answers",
    grid=hits_across("coefficients"),
)
