"""From a study's files to the samples, outcome, covariates and cleaned features of each analysis."""

# What a cohort is stored as.
TABLES = (
    *("samples", "eligible", "visits", "intervals", "exclusions", "flow"),
    *("notes", "shared_notes", "cleared_settings", "cohort_checks", "variables", "qc"),
    *("derived", "coverage", "codes", "design", "units"),
    *("imputations", "missing_patterns", "missing_values"),
)
# Named so that they cannot collide with a marker.
VISIT_ID = ":sample"
VISIT_TIME = ":time"
