"""The tables of `kind: risk`."""

from survcore.analyses.common_tables import POOLED
from survcore.results.declaration import ResultTable

PERFORMANCE = ResultTable(
    "performance",
    "`oe_ratio`, `calibration_intercept`, `calibration_slope`, `c_index`, `auc`, `brier` and `scaled_brier`",
    "cohort model predictors cause horizon metric estimate se ci_low ci_high n events note",
    keys="cohort model predictors cause horizon metric",
    shared=True,
    masking="metrics",
)
GAIN = ResultTable(
    "gain",
    "A metric of these `predictors`, less that of the clinical model",
    "cohort model predictors cause horizon metric estimate se ci_low ci_high",
    keys="cohort model predictors cause horizon metric",
    shared=True,
    masking="metrics",
)
COMPARISON = ResultTable(
    "comparison",
    "The gain averaged over the `horizons`, with its test, also corrected for the number of models compared",
    "cohort model predictors cause horizons metric estimate se ci_low ci_high p p_bonferroni",
    keys="cohort model predictors cause metric",
    shared=True,
    masking="metrics",
)
ROC_CURVE = ResultTable(
    "roc_curve",
    "The shares of the cases, and of the others, whose risk is above each threshold",
    "cohort model predictors cause horizon threshold sensitivity false_positive_rate",
    keys="cohort model predictors cause horizon threshold",
    shared=True,
)
RISK_GROUPS = ResultTable(
    "risk_groups",
    "Each risk group's limits in the final model, and its held-out samples, events and risk by the horizon",
    "cohort model predictors cause horizon group above up_to n events predicted observed ci_low ci_high note",
    keys="cohort model predictors group",
    shared=True,
)
RISK_GROUP_TESTS = ResultTable(
    "risk_group_tests",
    "Gray's test of the risk groups",
    "cohort model predictors cause statistic df p method note",
    keys="cohort model predictors",
    shared=True,
)
RISK_GROUP_INCIDENCE = ResultTable(
    "risk_group_incidence",
    "Each risk group's Aalen–Johansen curve",
    "cohort model predictors cause group time cif se ci_low ci_high at_risk note",
    keys="cohort model predictors group time",
    shared=True,
    masking="curves",
)
RISK_GROUP_AT_RISK = ResultTable(
    "risk_group_at_risk",
    "Its numbers at risk",
    "cohort model predictors group time at_risk",
    keys="cohort model predictors group time",
    shared=True,
    masking="at_risk",
)
RECLASSIFICATION = ResultTable(
    "reclassification",
    "The samples, and their events by the horizon, by the clinical model's group and that of these `predictors`",
    "cohort model predictors cause horizon from_group to_group n events",
    keys="cohort model predictors from_group to_group",
    shared=True,
)
CENTRES = ResultTable(
    "centres",
    "As `performance`, for each level of `validate_by`; a metric such as `gain_auc` is less the clinical model's",
    "centre model predictors cause horizon metric estimate se ci_low ci_high n events note",
    keys="centre model predictors cause horizon metric",
    shared=True,
    masking="metrics",
)
CENTRE_SPREAD = ResultTable(
    "centre_spread",
    "Their range, random-effects mean, and 95% interval for a new centre",
    "model predictors cause horizon metric centres lowest highest estimate ci_low ci_high new_low new_high",
    keys="model predictors cause horizon metric",
    shared=True,
    masking="metrics",
)
SCORE = ResultTable(
    "score",
    "Each final model's [score](models.md#the-score-by-hand): the sum of `coefficient` × (value − `centre`)",
    "model predictors cause part term coefficient centre knots",
    keys="model predictors cause part term",
    shared=True,
)
SCORE_BASELINES = ResultTable(
    "score_baselines",
    "The cumulative hazard at a score of 0",
    "model predictors cause stratum horizon cumulative_hazard",
    keys="model predictors cause stratum horizon",
    shared=True,
)
CALIBRATION = ResultTable(
    "calibration",
    "Mean predicted risk against Aalen–Johansen, in up to ten groups of rising risk",
    "cohort model predictors cause horizon group n predicted observed ci_low ci_high note",
    keys="cohort model predictors cause horizon group",
    shared=True,
)
CALIBRATION_CURVE = ResultTable(
    "calibration_curve",
    "Observed risk as a spline of the predicted",
    "cohort model predictors cause horizon predicted observed ci_low ci_high",
    shared=True,
)
DECISION_CURVE = ResultTable(
    "decision_curve",
    "The net benefit of treating those above a risk, beside that of treating all",
    "cohort model predictors cause horizon threshold net_benefit se ci_low ci_high treat_all",
    keys="cohort model predictors cause horizon threshold",
    shared=True,
)
PREDICTIONS = ResultTable(
    "predictions",
    "Each sample's risk, and which of its terms lie outside their training range",
    "cohort sample model predictors cause horizon risk ci_low ci_high outside fold",
    keys="cohort sample model predictors cause horizon",
    optional="group",
)
RISK_CURVES = ResultTable(
    "risk_curves",
    "The clinical models' curves, for a `population` or a `profile`",
    "target name model outside cause time cif se ci_low ci_high event_free event_free_low event_free_high unit "
    "origin start",
    keys="target name model cause time",
    shared=True,
    masking="curves",
)
COEFFICIENTS = ResultTable(
    "coefficients",
    "The terms' `univariable` and `multivariable` ratios, without the signature",
    "model predictors cause fit term beta se hr ci_low ci_high p_wald variable level reference per per_sd spline "
    "status n events",
    keys="model predictors cause fit term",
    optional=POOLED,
    decided_by="p_wald",
    shared=True,
)
SIGNATURE = ResultTable(
    "signature",
    "Each chosen feature's final log ratio per SD and per unit, and the number and share of folds that chose it",
    "model cause feature beta beta_unit folds frequency carriers carrier_events",
    keys="model cause feature",
    annotated=True,
    shared=True,
)
TUNING = ResultTable(
    "tuning",
    "The search for the signature's penalty, and with an `assay` for that one's alone",
    "model cause assay penalty features shrinkage loglik_gain chosen",
    keys="model cause assay penalty",
    shared=True,
)
COHORTS = ResultTable(
    "cohorts",
    "Each cohort's outcomes",
    "cohort status count",
    keys="cohort status",
    shared=True,
)
EXTERNAL_EXCLUSIONS = ResultTable(
    "external_exclusions",
    "The external samples that were left out",
    "cohort kind id reason",
)
MODEL = ResultTable("model.json", "The fitted models, for [new samples](models.md#new-samples)")
OVERVIEW = ResultTable(
    "overview",
    "Each analysis's cross-validated and external rows of `performance`, and those of `gain` with `gain` "
    "or `gain of NAME` as `predictors` and a p that allows for their number",
    f"analysis {PERFORMANCE.columns} p_bonferroni",
    keys=f"analysis {PERFORMANCE.keys}",
    optional="grid_*",
    shared=True,
    masking="metrics",
)
