"""The course of a disease through several states."""

from survcore.analyses import common_tables as common
from survcore.analyses.kind import Kind
from survcore.analyses.multistate import tables
from survcore.analyses.steps import ACCOUNTS, FITTING, INCIDENCE, Step

STEPS = (
    Step(
        "multistate_fit",
        "survcore.analyses.multistate.fit:run",
        (
            tables.TRANSITIONS,
            tables.COEFFICIENTS,
            tables.TESTS,
            tables.MARKOV,
            tables.INFLUENCE,
            tables.PROFILES,
            common.CHECKS,
            common.EXCLUSIONS,
            common.FLOW,
        ),
        reads=ACCOUNTS,
        ignores=("analysis.group_by",),
    ),
    INCIDENCE,
    Step(
        "multistate_occupancy",
        "survcore.analyses.multistate.occupancy:run",
        (tables.OCCUPANCY, tables.STATE_AT_RISK, tables.TIME_IN_STATE),
        reads=("cohort/eligible", "at_risk"),
        ignores=("analysis.profiles", *(key for key in FITTING if key != "analysis.reference")),
    ),
)

KIND = Kind(
    STEPS,
    about="[The course of a disease](course.md#multi-state-models) explains them. `incidence` is of the first event.",
    section="survcore.analyses.multistate.report.section:describe",
    headline="survcore.analyses.multistate.report.console:headline",
    answers="survcore.analyses.multistate.report.section:answers",
)
