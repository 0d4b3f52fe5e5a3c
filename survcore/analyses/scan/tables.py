"""The tables of `kind: scan`."""

from survcore.analyses.common_tables import POOLED
from survcore.results.declaration import ResultTable

ASSOCIATIONS = ResultTable(
    "associations",
    "Every feature, model and cause, [fitted or not](#associations)",
    "feature model cause status n events per scale beta se hr ci_low ci_high p neg_log10_p p_method p_wald q "
    "p_bonferroni ph_p carriers carrier_events censoring_weights note",
    keys="feature model cause",
    optional=f"interaction level_0 beta_0 se_0 level_1 beta_1 se_1 p_overall effect_allele_frequency {POOLED}",
    annotated=True,
    decided_by="q",
    shared=True,
)
LEADING = ResultTable(
    "leading",
    "The rows of the 15 leading features, and of those in `examine`. `binary` marks a 0/1 feature.",
    "feature model cause status n events per scale beta se hr ci_low ci_high p neg_log10_p p_method p_wald q "
    "p_bonferroni ph_p carriers carrier_events censoring_weights note binary",
    keys="feature model cause",
    optional=f"interaction level_0 beta_0 se_0 level_1 beta_1 se_1 p_overall effect_allele_frequency {POOLED}",
    annotated=True,
    shared=True,
    masking="leading",
)
QQ = ResultTable(
    "qq",
    "Observed and expected −log₁₀ p, with the 95% band of null tests",
    "model cause rank expected observed band_low band_high",
    keys="model cause rank",
    shared=True,
)
SENSITIVITY = ResultTable(
    "sensitivity",
    "The leading features, [fitted in other ways](scans.md#sensitivity)",
    "feature model cause variant detail verdict status n events beta se hr ci_low ci_high p p_linearity note",
    keys="feature model cause variant detail",
    shared=True,
    masking="sensitivity",
)
CALIBRATION = ResultTable(
    "calibration",
    "Mean predicted risk against Aalen–Johansen, in numbered groups of rising risk",
    "cohort feature model cause horizon group n predicted observed ci_low ci_high note",
    keys="feature model cause horizon group",
    shared=True,
)
FEATURE_INCIDENCE = ResultTable(
    "feature_incidence",
    "Unadjusted incidence, by thirds of a leading feature",
    "feature group cause time cif se ci_low ci_high at_risk",
    keys="feature group cause time",
    shared=True,
    masking="curves",
)
LEVEL_INCIDENCE = ResultTable(
    "level_incidence",
    "Unadjusted incidence at round times, for [each feature's view](report.md#any-feature). A third ends at `up_to`.",
    "feature group up_to cause time cif at_risk",
    shared=True,
    masking="withheld",  # each feature divides the same people anew
)
FEATURE_AT_RISK = ResultTable(
    "feature_at_risk",
    "The numbers at risk in those thirds, and their cut-points",
    "feature group above up_to time at_risk",
    keys="feature group time",
    shared=True,
    masking="at_risk",
)
CARRIER_PATTERNS = ResultTable(
    "carrier_patterns",
    "How many samples have each combination of the leading 0/1 features",
    "pattern n feature state",
    keys="pattern feature",
    shared=True,
)
SCHOENFELD = ResultTable(
    "schoenfeld",
    "Its log ratio in periods of follow-up, beside the overall one",
    "feature model cause time events beta ci_low ci_high overall",
    shared=True,
)
MARTINGALE = ResultTable(
    "martingale",
    "The mean residual, in bins of its values",
    "feature model cause value n residual ci_low ci_high",
    shared=True,
)
OBSERVED_EXPECTED = ResultTable(
    "observed_expected",
    "Cumulative observed and expected events, by its thirds",
    "feature model cause group time observed expected",
    keys="feature model cause group time",
    shared=True,
)
PH_TESTS = ResultTable(
    "ph_tests",
    "The test of proportional hazards for each variable in its model",
    "feature model cause term statistic df p",
    keys="feature model cause term",
    shared=True,
)
STATUS_COUNTS = ResultTable(
    "status_counts",
    "Events by group of each covariate and leading feature. An empty cause is censoring.",
    "role variable group n cause count share",
    keys="role variable group cause",
    shared=True,
    masking="splits",
)
EVENTS_PER_COEFFICIENT = ResultTable(
    "events_per_coefficient",
    "How many events each cause has for the size of the model",
    "cause events coefficients events_per_coefficient",
    keys="cause",
    shared=True,
)
FINE_GRAY_WEIGHTS = ResultTable(
    "fine_gray_weights",
    "The weights of samples kept after a competing event, their share of the risk sets, and that of the five heaviest",
    "samples min_weight max_weight share heaviest_share",
    shared=True,
)
GENE_SETS = ResultTable(
    "gene_sets",
    "With `gene_sets`: each set's [test](scans.md#gene-sets)",
    "set model cause listed size correlation mean_z statistic direction p q leading group note",
    keys="set model cause",
    decided_by="q",
    shared=True,
)
GENE_SET_MEMBERS = ResultTable(
    "gene_set_members",
    "The signed normal deviates of the members of the ten leading sets",
    "set model cause feature z others_mean_z",
    keys="set model cause feature",
    shared=True,
)
META_ANALYSIS = ResultTable(
    "meta_analysis",
    "With `replicate_in`: each feature [over the cohorts](scans.md#replication)",
    "model cause feature cohorts signs same_sign beta se hr ci_low ci_high p neg_log10_p q p_bonferroni tau2 i2 "
    "heterogeneity heterogeneity_p replicated note",
    keys="feature model cause",
    optional="*_random discovery_* replication_* effect_allele other_allele",
    decided_by="q",
    shared=True,
)
AGREEMENT = ResultTable(
    "agreement",
    "How many discoveries were tested again, kept their sign and replicated",
    "model cause shared discoveries retested same_sign sign_p replicated",
    keys="model cause",
    shared=True,
)
RANKED = ResultTable("ranked.rnk", "The [ranked list](scans.md#gene-sets), for gene-set tools", shared=True)
