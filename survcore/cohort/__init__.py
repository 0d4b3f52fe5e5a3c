"""From a study's files to the samples, outcome, covariates and cleaned features of each analysis."""

TABLES = ("samples", "visits", "exclusions", "flow", "notes", "variables", "qc")  # what a cohort is stored as
VISIT_ID, VISIT_TIME = ":sample", ":time"  # named so that they cannot collide with a marker
