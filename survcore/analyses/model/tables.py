"""The tables of `kind: model`."""

from survcore.analyses.common_tables import POOLED
from survcore.results.declaration import ResultTable

THIN_LEVEL = "A level has too few samples to compare."  # a `note`

COEFFICIENTS = ResultTable(
    "coefficients",
    "Each term's `univariable` and `multivariable` ratio, with the step or reference level that it is for. "
    "A `note` says why one is no finding",
    "model cause fit term beta se hr ci_low ci_high p_wald variable level reference per per_sd spline status n events "
    "note",
    keys="model cause fit term",
    optional=POOLED,
    decided_by="p_wald",
    shared=True,
)
TESTS = ResultTable(
    "tests",
    "Tests of a variable, of a pair `a*b`, or of the whole model (`global`)",
    "model cause test term statistic df p method note",
    keys="model cause test term",
    decided_by="p",
    shared=True,
)
FITS = ResultTable(
    "fits",
    "Each multivariable model's size, log likelihood and Harrell's C",
    "model cause status n events coefficients events_per_coefficient loglik c_index se ci_low ci_high "
    "censoring_weights note",
    keys="model cause",
    shared=True,
)
ADJUSTED = ResultTable(
    "adjusted",
    "Each group's curve, standardised to the cohort",
    "model group cause time cif se ci_low ci_high event_free event_free_low event_free_high note",
    keys="model group cause time",
    shared=True,
    masking="curves",
)
CONTRASTS = ResultTable(
    "contrasts",
    "From those curves: `risk_difference`, `risk_ratio`, `time_lost` and `time_lost_difference`",
    "model measure group reference cause horizon estimate se ci_low ci_high p",
    keys="model measure group cause horizon",
    shared=True,
)
SUBGROUPS = ResultTable(
    "subgroups",
    "For each interaction, one variable's ratio in the subgroups of the other",
    "model cause interaction variable term modifier subgroup n events beta se hr ci_low ci_high p_wald",
    keys="model cause interaction term subgroup",
    shared=True,
)
WINDOWS = ResultTable(
    "windows",
    "Ratios within periods of follow-up",
    "model cause term from to events beta se hr ci_low ci_high p_wald status note",
    keys="model cause term from",
    shared=True,
)
OVER_TIME = ResultTable(
    "over_time",
    "Each log ratio smoothed over follow-up, beside the overall one",
    "model cause term time beta ci_low ci_high overall",
    keys="model cause term time",
    shared=True,
)
SHAPES = ResultTable(
    "shapes",
    "A number's ratio against its median as a spline, beside the log ratio of a straight line",
    "model cause variable value beta se hr ci_low ci_high linear median",
    keys="model cause variable value",
    shared=True,
    masking="shapes",
)
INFLUENCE = ResultTable(
    "influence",
    "The ten samples that move each coefficient most, in its own unit and in standard errors",
    "model cause term sample dfbeta dfbetas",
    keys="model cause term sample",
)
TABLE_ONE = ResultTable(
    "table_one",
    "The samples' characteristics. `smd` is the largest standardised difference between two groups.",
    "variable level group n missing share median q1 q3 mean sd smd",
    keys="variable level group",
    shared=True,
)
MEDIANS = ResultTable(
    "medians",
    "The medians of `event_free` survival and of `follow_up`",
    "measure group n median ci_low ci_high",
    keys="measure group",
    shared=True,
    masking="medians",
)
RESTRICTED_MEANS = ResultTable(
    "restricted_means",
    "The unadjusted `restricted_mean` event-free time and each cause's `time_lost`, and the `_difference` of each",
    "measure group reference cause horizon estimate se ci_low ci_high p note",
    keys="measure group cause horizon",
    shared=True,
)
KAPLAN_MEIER = ResultTable(
    "kaplan_meier",
    "Unadjusted survival free of every event",
    "group time event_free se ci_low ci_high at_risk note",
    keys="group time",
    shared=True,
    masking="curves",
)
LOG_LOG = ResultTable(
    "log_log",
    "Each group's unadjusted log cumulative hazard",
    "model cause group time log_hazard",
    keys="model cause group time",
    shared=True,
)
CALIBRATION = ResultTable(
    "calibration",
    "Mean predicted risk against Aalen–Johansen, in numbered groups of rising risk",
    "cohort model cause horizon group n predicted observed ci_low ci_high note",
    keys="model cause horizon group",
    shared=True,
)
