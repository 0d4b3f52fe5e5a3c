"""The tables that every analysis has, and those that several kinds share."""

from survcore.results.declaration import ResultTable
from survcore.significance import FALSE_DISCOVERY_RATE, HIT_TEXT

# Beside a ratio that is pooled over imputations.
POOLED = "fmi mc_error complete_*"
OUTCOME = "(outcome)"  # in a table of characteristics, the variable whose levels are the causes

CHECKS = ResultTable(
    "checks",
    "The [checks](report.md#checks), each with the verdict `pass`, `caution` or `fail`",
    "check verdict message",
    shared=True,
)
INCIDENCE_CHECKS = ResultTable(
    "incidence_checks",
    "The checks of the curves under delayed entry or clusters",
    "check verdict message",
    shared=True,
)
COHORT_CHECKS = ResultTable(
    "cohort_checks",
    "The [cautions](report.md#checks) on who is in the cohort; empty if there is none",
    "check verdict message",
    shared=True,
)
NOTES = ResultTable(
    "notes",
    "Remarks from reading and [cleaning](files.md#cleaning)",
    "message",
)
SHARED_NOTES = ResultTable(
    "shared_notes",
    "The notes as the report shows them: [without file names or unknown words](report.md#privacy)",
    "message",
    shared=True,
)
CLEARED_SETTINGS = ResultTable(
    "cleared_settings",
    "The filters, derived variables and factors that the data show to name nobody",
    "setting",
    keys="setting",
    shared=True,
)
EXCLUSIONS = ResultTable(
    "exclusions",
    "Each `sample` that was left out, and each `feature` that no model tested",
    "kind id reason",
)
FLOW = ResultTable(
    "flow",
    "How many samples and features each step of cleaning left out",
    "kind step excluded remaining",
    keys="kind step",
    shared=True,
    masking="flow",
)
VARIABLES = ResultTable(
    "variables",
    "Each covariate's levels or quartiles, and how many samples lacked it. "
    "One that `varies` has its first value; an onset, whether it came",
    "variable level n missing median q1 q3 varies",
    keys="variable level",
    shared=True,
)
DERIVED = ResultTable(
    "derived",
    "The derived variables in use, with each summary that they took from the samples",
    "variable summary value",
    keys="variable summary",
)
COVERAGE = ResultTable(
    "coverage",
    "Each [score's](files.md#derived-assays) members, their share of its weight, and the samples scored",
    "assay score listed matched used coverage n",
    keys="assay score",
    shared=True,
)
CODES = ResultTable(
    "codes",
    "How many samples have each of the endpoint's codes, in each source of records",
    "cause records code n",
    keys="cause records code",
    shared=True,
)
DESIGN = ResultTable(
    "design",
    "The counts and weights of a [sampled cohort](study-file.md#sampled-cohorts); empty without a `design`",
    "stratum measure value",
    keys="stratum measure",
    shared=True,
    masking="design",
)
MISSING_PATTERNS = ResultTable(
    "missing_patterns",
    "How many samples lack each set of covariates; empty if nothing is [imputed](study-file.md#missing-covariates)",
    "lacking n events",
    keys="lacking",
    shared=True,
)
MISSING_VALUES = ResultTable(
    "missing_values",
    "The `complete` samples against the `incomplete`, and `observed` values against `imputed`",
    "variable level group n missing share median q1 q3 mean sd smd",
    keys="variable level group",
    shared=True,
)
QC = ResultTable(
    "qc",
    "Histograms of each assay's gaps and means before cleaning, and of the variance between its batches",
    "assay measure low high count",
    shared=True,
)
OUTCOMES = ResultTable(
    "outcomes",
    "How follow-up ended, and its median by reverse Kaplan–Meier",
    "status count n median_follow_up",
    keys="status",
    shared=True,
)
INCIDENCE = ResultTable(
    "incidence",
    "The Aalen–Johansen estimate at each event time and horizon",
    "group cause time cif se ci_low ci_high event_free at_risk note",
    keys="group cause time",
    shared=True,
    masking="curves",
)
LANDMARK_CURVES = ResultTable(
    "landmark_curves",
    "Incidence by a `group_by` that [changes during follow-up](course.md#onsets), by `landmark` or `simon_makuch`",
    "method landmark group cause time cif se ci_low ci_high event_free at_risk note",
    keys="method landmark group cause time",
    shared=True,
    masking="curves",
)
LANDMARK_GROUPS = ResultTable(
    "landmark_groups",
    "Those groups' counts, and the test of their rates",
    "method landmark cause group n events statistic df p note",
    keys="method landmark cause group",
    shared=True,
)
AT_RISK = ResultTable(
    "at_risk",
    "The numbers at risk at round times",
    "group time at_risk",
    keys="group time",
    shared=True,
    masking="at_risk",
)
SUMMARY = ResultTable(
    "summary",
    f"Counts of the fits, of those with {HIT_TEXT}, and the inflation factor λ",
    "model cause features tested significant firth inflation",
    keys="model cause",
    shared=True,
)
CENSORING = ResultTable(
    "censoring",
    "Tests of whether censoring or entry depends on a variable, with its highest rate over its lowest",
    "process variable statistic df p rate_ratio depends groups",
    shared=True,
)

# What `clean` writes as results. The cohort's other tables have a row for each sample, or enter a step's table.
OF_COHORT = (
    NOTES,
    SHARED_NOTES,
    CLEARED_SETTINGS,
    COHORT_CHECKS,
    QC,
    VARIABLES,
    DERIVED,
    COVERAGE,
    CODES,
    DESIGN,
    MISSING_PATTERNS,
    MISSING_VALUES,
)

_TESTS = "analysis feature model cause n events beta se hr ci_low ci_high p q q_grid"
GRID_ASSOCIATIONS = ResultTable(
    "associations",
    "Every row of its analyses' `associations`, or their multivariable terms. `q_grid` is for the cause of interest.",
    _TESTS,
    optional="grid_*",
    annotated=True,
    shared=True,
)
OVERVIEW = ResultTable(
    "overview",
    f"Each analysis's counts of tests and of discoveries at {FALSE_DISCOVERY_RATE}, and its strongest feature",
    "analysis model cause n events tested significant significant_grid top_feature top_hr top_p top_q_grid",
    keys="analysis model",
    optional="grid_* top_symbol",
    shared=True,
)
HITS = ResultTable(
    "hits", "The tests with `q_grid` under 0.1", _TESTS, optional="grid_*", annotated=True, shared=True, masking="hits"
)
LEADING = ResultTable(
    "leading",
    "The 25 tests with the smallest `p`",
    _TESTS,
    optional="grid_*",
    annotated=True,
    shared=True,
    masking="leading",
)
