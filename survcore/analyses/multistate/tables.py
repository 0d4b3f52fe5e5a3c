"""The tables of `kind: multistate`."""

from survcore.analyses.common_tables import POOLED
from survcore.results.declaration import ResultTable

TRANSITIONS = ResultTable(
    "transitions",
    "For each transition: the samples ever at risk of it, its events, and how its model was fitted",
    "from to n events coefficients status loglik c_index note",
    keys="from to",
    shared=True,
)
COEFFICIENTS = ResultTable(
    "coefficients",
    "Each term's ratio for each transition, adjusted for the other terms",
    "from to term beta se hr ci_low ci_high p_wald variable level reference per per_sd spline status n events note",
    keys="from to term",
    optional=POOLED,
    decided_by="p_wald",
    shared=True,
)
TESTS = ResultTable(
    "tests",
    "Each transition's tests, as in `kind: model`",
    "from to test term statistic df p method note",
    keys="from to test term",
    decided_by="p",
    shared=True,
)
MARKOV = ResultTable(
    "markov",
    "For each transition out of a later state, its ratio per unit of time spent before reaching that state",
    "from to beta se hr ci_low ci_high statistic df p method note",
    keys="from to",
    decided_by="p",
    shared=True,
)
INFLUENCE = ResultTable(
    "influence",
    "The ten samples that move each coefficient most",
    "from to term sample dfbeta dfbetas",
    keys="from to term sample",
)
PROFILES = ResultTable(
    "profiles",
    "Each profile's probability of each state, at the horizons and on a grid of times",
    "profile state time probability se ci_low ci_high note",
    keys="profile state time",
    shared=True,
    masking="curves",
)
OCCUPANCY = ResultTable(
    "occupancy",
    "The Aalen–Johansen probability of each state at each event time and horizon",
    "group state time probability se ci_low ci_high at_risk note",
    keys="group state time",
    shared=True,
    masking="curves",
)
STATE_AT_RISK = ResultTable(
    "state_at_risk",
    "The numbers still followed in any state that can be left, at the times of `at_risk`",
    "group time at_risk",
    keys="group time",
    shared=True,
    masking="at_risk",
)
TIME_IN_STATE = ResultTable(
    "time_in_state",
    "The expected `time_in_state` up to each horizon, and each group's `difference` from the reference",
    "measure group reference state horizon estimate se ci_low ci_high p note",
    keys="measure group state horizon",
    shared=True,
)
