"""The tables of `kind: joint`."""

from survcore.analyses.common_tables import POOLED
from survcore.results.declaration import ResultTable

ASSOCIATIONS = ResultTable(
    "associations",
    "Every marker, cause and link, with the columns of [a scan's](#associations)",
    "feature model cause link status n events per scale beta se hr ci_low ci_high p neg_log10_p p_method p_wald q"
    " p_bonferroni ph_p loglik random measurements late_measurements cox_status cox_beta cox_se cox_hr cox_ci_low"
    " cox_ci_high cox_p note",
    keys="feature cause link",
    optional=POOLED,
    decided_by="q",
    shared=True,
)
LEADING = ResultTable(
    "leading",
    "The rows of the leading markers",
    "feature model cause link status n events per scale beta se hr ci_low ci_high p neg_log10_p p_method p_wald q"
    " p_bonferroni ph_p loglik random measurements late_measurements cox_status cox_beta cox_se cox_hr cox_ci_low"
    " cox_ci_high cox_p note",
    keys="feature cause link",
    optional=POOLED,
    shared=True,
    masking="leading",
)
CONTRASTS = ResultTable(
    "contrasts",
    "The ratio between two subjects or trajectories: the marker's part times the covariates'. Under another link,"
    " `slope` or `area` replaces `value` in the names.",
    "contrast feature cause time numerator denominator value_numerator value_denominator marker_hr covariate_hr "
    "covariates_equal beta se hr ci_low ci_high extrapolated sentence",
    optional="alpha_* slope_* area_*",
    shared=True,
)
CONTRAST_CURVES = ResultTable(
    "contrast_curves",
    "The contrasts over all of follow-up",
    "contrast feature cause time numerator denominator value_numerator value_denominator marker_hr covariate_hr "
    "covariates_equal beta se hr ci_low ci_high extrapolated",
    optional="alpha_* slope_* area_*",
    shared=True,
)
CONTRAST_CHECKS = ResultTable(
    "contrast_checks",
    "Contrasts that could not be computed",
    "check verdict message",
    shared=True,
)
PARAMETERS = ResultTable(
    "parameters",
    "Every parameter of the `trajectory`, its `variation`, the `association`, the `hazard` and its `baseline`",
    "feature part cause stratum term estimate se",
    keys="feature part cause stratum term",
    shared=True,
)
PREDICTIONS = ResultTable(
    "predictions",
    "Each subject's risk, given the measurements up to a landmark",
    "cohort feature model sample landmark horizon cause risk event_free measurements",
    keys="feature sample landmark horizon cause",
)
CALIBRATION = ResultTable(
    "calibration",
    "The predicted risks against Aalen–Johansen",
    "cohort feature model landmark cause horizon group n predicted observed ci_low ci_high note",
    keys="feature landmark cause horizon group",
    shared=True,
)
TRAJECTORIES = ResultTable(
    "trajectories",
    "Mean measured and fitted values in bins of time, by how follow-up ended",
    "feature time observed fitted residual residual_sd subjects measurements status",
    keys="feature status time",
    shared=True,
)
RESIDUALS = ResultTable(
    "residuals",
    "Mean standardised residuals, in bins of `time` and of the `fitted` value",
    "feature time observed fitted residual residual_sd subjects measurements by",
    shared=True,
)
RESIDUAL_QUANTILES = ResultTable(
    "residual_quantiles",
    "The residuals' quantiles, against the normal distribution's",
    "feature normal residual",
    shared=True,
)
OBSERVED_EXPECTED = ResultTable(
    "observed_expected",
    "Cumulative observed and expected events",
    "feature cause time observed expected",
    keys="feature cause time",
    shared=True,
)
