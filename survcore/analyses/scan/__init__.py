"""One model for each feature."""

from survcore.analyses import common_tables as common
from survcore.analyses import costs
from survcore.analyses.kind import Kind, hits_across
from survcore.analyses.scan import tables
from survcore.analyses.scan.shards import scan_shards
from survcore.analyses.steps import ACCOUNTS, DESCRIPTIVE, INCIDENCE, Step
from survcore.results.declaration import ResultTable

EXTRAS = ("analysis.gene_sets", "analysis.replicate_in")
LATER = (*DESCRIPTIVE, *EXTRAS, "analysis.sensitivity")
AFTER_MERGE = (*LATER, "analysis.examine")
RESIDUALS = ("refit_schoenfeld", "refit_martingale", "refit_observed_expected", "refit_ph_tests", "refit_failures")

STEPS = (
    Step(
        "fit",
        "survcore.analyses.scan.fit:run",
        (ResultTable("fits"),),
        ignores=AFTER_MERGE,
        cost=costs.fits,
        parts=scan_shards,
    ),
    Step(
        "scan_merge",
        "survcore.analyses.scan.merge:run",
        (tables.ASSOCIATIONS, tables.RANKED, common.SUMMARY, common.EXCLUSIONS, common.FLOW),
        reads=("fits", *ACCOUNTS),
        cost=costs.tables,
        ignores=AFTER_MERGE,
    ),
    Step(
        "scan_refit",
        "survcore.analyses.scan.main_fits:run",
        tuple(map(ResultTable, (*RESIDUALS, "refit_hazards", "refit_influence"))),
        reads=("associations",),
        cost=costs.refits,
        ignores=LATER,
        parts=lambda size, asked: {"leading": None},  # as a part, its tables are not results
    ),
    Step(
        "scan_diagnostics",
        "survcore.analyses.scan.diagnostics:run",
        (
            common.CHECKS,
            tables.STATUS_COUNTS,
            tables.EVENTS_PER_COEFFICIENT,
            common.CENSORING,
            tables.FINE_GRAY_WEIGHTS,
            tables.LEADING,
            tables.QQ,
            tables.SCHOENFELD,
            tables.MARTINGALE,
            tables.OBSERVED_EXPECTED,
            tables.PH_TESTS,
            tables.FEATURE_INCIDENCE,
            tables.LEVEL_INCIDENCE,
            tables.FEATURE_AT_RISK,
            tables.CARRIER_PATTERNS,
        ),
        reads=("associations", "summary", *RESIDUALS),
        cost=costs.refits,
        ignores=tuple(key for key in LATER if not key.startswith("endpoint.")),  # those set the time axis
    ),
    INCIDENCE,
    Step(
        "scan_sensitivity",
        "survcore.analyses.scan.sensitivity:run",
        (tables.SENSITIVITY,),
        reads=("associations", "refit_influence"),
        cost=costs.sensitivity,
        ignores=(*DESCRIPTIVE, *EXTRAS, "analysis.examine"),
    ),
    Step(
        "scan_calibration",
        "survcore.analyses.scan.calibration:run",
        (tables.CALIBRATION,),
        reads=("associations", "refit_hazards"),
        cost=costs.refits,
        ignores=(*EXTRAS, "endpoint.time_axis", "analysis.group_by", "analysis.sensitivity"),
    ),
    Step(
        "scan_gene_sets",
        "survcore.analyses.scan.gene_sets:run",
        (tables.GENE_SETS, tables.GENE_SET_MEMBERS),
        reads=("associations",),
        cost=costs.gene_sets,
        ignores=(*DESCRIPTIVE, "analysis.sensitivity", "analysis.examine", "analysis.replicate_in"),
        asked_by="gene_sets",
        reads_files=True,
    ),
    Step(
        "scan_replication",
        "survcore.analyses.scan.replication:run",
        (tables.META_ANALYSIS, tables.AGREEMENT),
        reads=("associations",),
        cost=costs.replication,
        ignores=(*DESCRIPTIVE, "analysis.sensitivity", "analysis.examine", "analysis.gene_sets"),
        borrows=lambda scan: [
            f"{name}/{own}" for name in scan.replicate_in for own in ("associations", "cohort/samples")
        ],
        asked_by="replicate_in",
        reads_files=True,
    ),
)

KIND = Kind(
    STEPS,
    about="The leading features are those with the smallest `p` for the cause of interest. "
    "[Diagnostics](scans.md#judging-the-hits) says how to read their residuals.",
    section="survcore.report.scan.section:describe",
    headline="survcore.report.console:top_hits",
    answers="survcore.report.checklists:scan_answers",
    grid=hits_across("associations"),
)
