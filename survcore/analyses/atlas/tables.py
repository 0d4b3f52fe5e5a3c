"""The tables of an atlas. Many are a scan's, with the column `endpoint`."""

from dataclasses import replace

from survcore.analyses import common_tables as common
from survcore.analyses.scan import tables as scan
from survcore.results.declaration import ResultTable
from survcore.significance import FALSE_DISCOVERY_RATE


def _by_endpoint(table: ResultTable, holds: str = "", more: str = "") -> ResultTable:
    keys = table.keys and f"endpoint {table.keys}"
    return replace(table, holds=holds or table.holds, columns=f"endpoint {table.columns} {more}".strip(), keys=keys)


_ACROSS = "q_grid p_bonferroni_grid"
ASSOCIATIONS = replace(
    _by_endpoint(scan.ASSOCIATIONS, "Every feature of every fitted endpoint", _ACROSS), decided_by="q_grid"
)
HITS = ResultTable(
    "hits",
    f"The pairs with `q_grid` under {FALSE_DISCOVERY_RATE}",
    "endpoint label category feature model cause status n events per beta se hr ci_low ci_high p neg_log10_p q "
    f"{_ACROSS} ph_p",
    keys="endpoint feature model",
    annotated=True,
    shared=True,
    masking="hits",
)
ENDPOINTS = ResultTable(
    "endpoints",
    "Each endpoint, `fitted` or not, with its counts, λ and strongest feature in the first model",
    "endpoint label category status n cases prevalent excluded tested significant significant_grid inflation "
    "top_feature top_hr top_p note",
    keys="endpoint",
    optional="top_symbol",
    shared=True,
)
FEATURES = ResultTable(
    "features",
    f"Each feature's number of `diseases` with `q_grid` under {FALSE_DISCOVERY_RATE} in the first model, "
    "by the sign of the log ratio",
    "feature tested diseases higher lower top_endpoint top_hr top_p",
    keys="feature",
    shared=True,
)
LEADING = _by_endpoint(scan.LEADING, "The rows of the 15 leading pairs, and of those in `examine`", _ACROSS)
SUMMARY = _by_endpoint(common.SUMMARY)
ENDPOINT_FLOW = ResultTable(
    "endpoint_flow",
    "How many samples each step left out of each endpoint",
    "endpoint step excluded remaining",
    keys="endpoint step",
    shared=True,
    masking="flow",
)
ENDPOINT_EXCLUSIONS = ResultTable(
    "endpoint_exclusions", "The samples that each endpoint left out, beside those in `exclusions`", "endpoint id reason"
)
ENDPOINT_CODES = replace(_by_endpoint(common.CODES, "As `codes`, for each endpoint"), name="endpoint_codes")
ENDPOINT_CAUTIONS = ResultTable(
    "endpoint_cautions", "As `cohort_checks`, for each endpoint", "endpoint check message", shared=True
)
HIT_CHECKS = replace(common.CHECKS, name="hit_checks", holds="The check of confounding, as in `checks`")
EXAMINED = tuple(
    _by_endpoint(table, "As a scan's, for the five leading pairs and those in `examine`")
    for table in (
        *(scan.SCHOENFELD, scan.MARTINGALE, scan.OBSERVED_EXPECTED, scan.PH_TESTS),
        *(scan.FEATURE_INCIDENCE, scan.FEATURE_AT_RISK, scan.CALIBRATION, scan.SENSITIVITY),
    )
)
LEVEL_INCIDENCE = _by_endpoint(scan.LEVEL_INCIDENCE, "As a scan's, for the examined pairs and the strongest hits")
# What the fits of a chunk say of its endpoints, and the result that each becomes.
ACCOUNTS = {
    "steps": ENDPOINT_FLOW,
    "left_out": ENDPOINT_EXCLUSIONS,
    "found": ENDPOINT_CODES,
    "doubts": ENDPOINT_CAUTIONS,
}
