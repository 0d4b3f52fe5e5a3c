"""One model for each feature and each of many endpoints."""

from survcore.analyses import common_tables as common
from survcore.analyses import costs
from survcore.analyses.atlas import chunks, tables
from survcore.analyses.kind import Kind
from survcore.analyses.steps import ACCOUNTS, Step
from survcore.results.declaration import ResultTable

LATER = ("endpoint.horizons", "endpoint.time_axis", "analysis.sensitivity", "analysis.examine")

STEPS = (
    Step(
        "atlas_fit",
        "survcore.analyses.atlas.fit:run",
        tuple(map(ResultTable, ("fits", "listing", *tables.ACCOUNTS))),
        reads=("cohort/exclusions",),
        ignores=LATER,
        cost=chunks.cost,
        parts=chunks.chunks,
        builds_cohorts=True,
    ),
    Step(
        "atlas_merge",
        "survcore.analyses.atlas.merge:run",
        (tables.ASSOCIATIONS, tables.SUMMARY, *tables.ACCOUNTS.values(), common.EXCLUSIONS, common.FLOW),
        reads=("fits", *tables.ACCOUNTS, *ACCOUNTS),
        ignores=LATER,
        cost=costs.atlas_tables,
        reads_files=True,
    ),
    Step(
        "atlas_summary",
        "survcore.analyses.atlas.summary:run",
        (
            tables.ENDPOINTS,
            tables.FEATURES,
            tables.HITS,
            tables.LEADING,
            common.CHECKS,
            common.OUTCOMES,
            common.AT_RISK,
        ),
        reads=("associations", "summary", "listing", "endpoint_flow", "endpoint_cautions", "cohort/eligible"),
        ignores=("analysis.sensitivity",),
        cost=costs.atlas_tables,
        reads_files=True,
    ),
    Step(
        "atlas_diagnostics",
        "survcore.analyses.atlas.diagnostics:run",
        (*tables.EXAMINED, tables.LEVEL_INCIDENCE, tables.HIT_CHECKS),
        reads=("leading", "hits"),
        cost=costs.sensitivity,
        reads_files=True,
        builds_cohorts=True,
    ),
)

KIND = Kind(
    STEPS,
    about="`q` corrects within an endpoint, and `q_grid` across all endpoints, for the cause of interest and within "
    "each model. `flow`, `exclusions`, `outcomes` and `at_risk` describe the samples before any endpoint's exclusions.",
    section="survcore.report.atlas.section:describe",
    headline="survcore.report.console:atlas_hits",
)
