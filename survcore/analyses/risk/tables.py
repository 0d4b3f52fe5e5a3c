"""The tables of `kind: risk`."""

from survcore.results.declaration import Table

PERFORMANCE = Table(
    "performance",
    "`oe_ratio`, `calibration_intercept`, `calibration_slope`, `c_index`, `auc`, `brier` and `scaled_brier`",
    "cohort model predictors cause horizon metric estimate se ci_low ci_high n events note",
    keys="cohort model predictors cause horizon metric",
    shared=True,
)
GAIN = Table(
    "gain",
    "A metric with the signature, less that without it",
    "cohort model cause horizon metric estimate se ci_low ci_high",
    keys="cohort model cause horizon metric",
    shared=True,
)
CALIBRATION = Table(
    "calibration",
    "Mean predicted risk against Aalen–Johansen, in up to ten groups of rising risk",
    "cohort model predictors cause horizon group n predicted observed ci_low ci_high note",
    keys="cohort model predictors cause horizon group",
    shared=True,
)
CALIBRATION_CURVE = Table(
    "calibration_curve",
    "Observed risk as a spline of the predicted",
    "cohort model predictors cause horizon predicted observed ci_low ci_high",
    shared=True,
)
DECISION_CURVE = Table(
    "decision_curve",
    "The net benefit of treating those above a risk, beside that of treating all",
    "cohort model predictors cause horizon threshold net_benefit se ci_low ci_high treat_all",
    keys="cohort model predictors cause horizon threshold",
    shared=True,
)
PREDICTIONS = Table(
    "predictions",
    "Each sample's risk, and which of its terms lie outside their training range",
    "cohort sample model predictors cause horizon risk ci_low ci_high outside fold",
    keys="cohort sample model predictors cause horizon",
)
RISK_CURVES = Table(
    "risk_curves",
    "The clinical models' curves, for a `population` or a `profile`",
    "target name model outside cause time cif se ci_low ci_high event_free event_free_low event_free_high unit "
    "origin start",
    keys="target name model cause time",
    shared=True,
)
COEFFICIENTS = Table(
    "coefficients",
    "The terms' `univariable` and `multivariable` ratios, without the signature",
    "model cause fit term beta se hr ci_low ci_high p_wald variable level reference per per_sd spline status n events",
    keys="model cause fit term",
    decided_by="p_wald",
    shared=True,
)
SIGNATURE = Table(
    "signature",
    "Each chosen feature's final log ratio per SD and per unit, and the number and share of folds that chose it",
    "model cause feature beta beta_unit folds frequency carriers carrier_events",
    keys="model cause feature",
    annotated=True,
    shared=True,
)
TUNING = Table(
    "tuning",
    "The search for the signature's penalty",
    "model cause penalty features loglik_gain chosen",
    keys="model cause penalty",
    shared=True,
)
COHORTS = Table(
    "cohorts",
    "Each cohort's outcomes",
    "cohort status count",
    keys="cohort status",
    shared=True,
)
EXTERNAL_EXCLUSIONS = Table(
    "external_exclusions",
    "The external samples that were left out",
    "cohort kind id reason",
)
MODEL = Table("model.json", "The fitted models, for [new samples](risk.md#new-samples)")
OVERVIEW = Table(
    "overview",
    "Each analysis's cross-validated and external rows of `performance`, and those of `gain` with that as `predictors`",
    f"analysis {PERFORMANCE.columns}",
    keys=f"analysis {PERFORMANCE.keys}",
    optional="grid_*",
    shared=True,
)
