"""A model of absolute risk, validated."""

from survcore.analyses import common_tables as common
from survcore.analyses.kind import Grid, Kind
from survcore.analyses.risk import tables
from survcore.analyses.steps import ACCOUNTS, INCIDENCE, Shards, Step
from survcore.results.declaration import ResultTable

_OF_FOLDS = ("held_out", "fold_shifts", "fold_signatures", "fold_failures")

STEPS = (
    Step(
        "risk_folds",
        "survcore.analyses.risk.folds:run",
        tuple(map(ResultTable, _OF_FOLDS)),
        ignores=("samples.join", "analysis.group_by", "analysis.profiles"),
        reads=("cohort/derived",),
        parts=Shards(),
        reads_files=True,
    ),
    Step(
        "risk_fit",
        "survcore.analyses.risk.fit:run",
        (
            tables.MODEL,
            tables.COEFFICIENTS,
            tables.SIGNATURE,
            tables.TUNING,
            tables.PREDICTIONS,
            tables.RISK_CURVES,
            tables.COHORTS,
            tables.PERFORMANCE,
            tables.GAIN,
            tables.COMPARISON,
            tables.ROC_CURVE,
            tables.RISK_GROUPS,
            tables.RISK_GROUP_TESTS,
            tables.RISK_GROUP_INCIDENCE,
            tables.RISK_GROUP_AT_RISK,
            tables.RECLASSIFICATION,
            tables.CENTRES,
            tables.CENTRE_SPREAD,
            tables.SCORE,
            tables.SCORE_BASELINES,
            tables.CALIBRATION,
            tables.CALIBRATION_CURVE,
            tables.DECISION_CURVE,
            common.CHECKS,
            common.CENSORING,
            common.EXCLUSIONS,
            common.FLOW,
            tables.EXTERNAL_EXCLUSIONS,
        ),
        reads=(
            *_OF_FOLDS,
            *("cohort/derived", "cohort/units", "cohort/cleared_settings", *ACCOUNTS),
        ),
        reads_files=True,
        ignores=("samples.join", "analysis.group_by"),
    ),
    INCIDENCE,
)

KIND = Kind(
    STEPS,
    about="`cohort` is `cross_validated`, `apparent`, `by_centre`, `profiles` or an external cohort's name. "
    "`predictors` is `clinical`, `clinical+signature` or a name in `compare`. "
    "[Absolute risk](models.md#absolute-risk) defines the metrics.",
    section="survcore.report.risk.section:describe",
    headline="survcore.report.console:performance",
    grid=Grid(
        Step("risk_grid", "survcore.analyses.risk.grid:run", (tables.OVERVIEW,), reads=("performance", "gain")),
        section="survcore.report.risk.grid:RiskGrid",
    ),
)
