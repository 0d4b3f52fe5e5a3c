"""What each column could give away. A table with a column that is not listed here is withheld."""

from fnmatch import fnmatchcase
from functools import cache
from typing import Literal

Role = Literal["kept", "count", "estimate", "summary", "share", "time", "prose"]

# A name means the same in every table, unless it also stands here as TABLE.COLUMN.
ROLES: dict[Role, str] = {
    # Names, settings, and counts of things other than people
    "kept": """
        analysis endpoint grid_* label category feature symbol top_feature top_symbol model cause link random status
        cox_status per per_sd p_method binary censoring_weights interaction level level_0 level_1 term variable
        reference spline fit test method measure metric group stratum role process depends groups df check verdict
        kind step setting records code variant detail modifier subgroup cohort predictors horizon horizons landmark
        centres.centre centres part assay target name outside unit origin start from_group to_group occupancy.state
        from to varies score matched used coverage higher lower top_endpoint features tested significant
        significant_grid firth coefficients folds frequency penalty chosen rank set listed size direction leading
        cohorts signs same_sign replicated shared discoveries retested effect_allele other_allele chromosome position
        imputation_quality imputations diseases hits inflation band_low band_high qq.expected qq.observed shapes.value
        design.value lacking
    """,
    "count": """
        n count cases prevalent events missing excluded remaining at_risk carriers measurements *_n *_events
        *_measurements
    """,
    # From a model. It stays as it is, unless its row has a small count.
    "estimate": """
        beta beta_* se se_* hr ci_low ci_high p p_* *_p neg_log10_p q q_grid top_hr top_q_grid cox_* statistic loglik
        loglik_gain c_index rate_ratio shrinkage coefficient linear z mean_z others_mean_z correlation tau2 i2
        heterogeneity *_random discovery_* replication_* lowest highest new_low new_high fmi mc_error complete_*
    """,
    # It describes people directly, so its further digits could be one person's value or a ratio of two exact counts.
    "summary": """
        cif event_free event_free_low event_free_high probability observed predicted estimate median median_follow_up
        q1 q3 mean sd scale windows.from windows.to above up_to smd
    """,
    "share": "share events_per_coefficient",
    "time": "time",
    "prose": "message note",
}


_ROLE = {name: role for role, names in ROLES.items() for name in names.split()}


@cache
def role_of(table: str, column: str) -> Role | None:
    """The most particular name counts."""
    by_pattern = (role for name, role in _ROLE.items() if fnmatchcase(column, name))
    return _ROLE.get(f"{table}.{column}") or _ROLE.get(column) or next(by_pattern, None)
