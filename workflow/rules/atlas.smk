jobs = Jobs(study, "atlas_fit", "analysis", "part")


rule atlas_fit:
    """Settle the samples of a chunk of the endpoints, and fit them all from one reading of the features."""
    input:
        jobs.reads("data", "assays", "records", "cohort", "cohort/exclusions"),
    output:
        jobs.tables("fits", "listing", "steps", "left_out", "found", "doubts"),
    log:
        jobs.log,
    threads: jobs.threads
    resources:
        **jobs.resources,
    group:
        jobs.group
    conda:
        ENVIRONMENT
    shell:
        JOB


jobs = Jobs(study, "atlas_merge", "analysis")


rule atlas_merge:
    """Join the chunks, and correct for multiple testing within each endpoint and across all."""
    input:
        jobs.reads(
            "data",
            "assays",
            "cohort",
            "fits",
            "steps",
            "left_out",
            "found",
            "doubts",
            "cohort/exclusions",
            "cohort/flow",
        ),
    output:
        jobs.tables("associations", "summary", "endpoint_flow", "endpoint_exclusions", "endpoint_codes"),
        jobs.tables("endpoint_cautions", "exclusions", "flow"),
    log:
        jobs.log,
    threads: jobs.threads
    resources:
        **jobs.resources,
    group:
        jobs.group
    conda:
        ENVIRONMENT
    shell:
        JOB


jobs = Jobs(study, "atlas_summary", "analysis")


rule atlas_summary:
    """List the hits, and count them by endpoint and by feature."""
    input:
        jobs.reads(
            "data",
            "assays",
            "cohort",
            "associations",
            "summary",
            "listing",
            "endpoint_flow",
            "endpoint_cautions",
            "cohort/eligible",
        ),
    output:
        jobs.tables("endpoints", "features", "hits", "leading", "checks", "outcomes", "at_risk"),
    log:
        jobs.log,
    threads: jobs.threads
    resources:
        **jobs.resources,
    group:
        jobs.group
    conda:
        ENVIRONMENT
    shell:
        JOB


jobs = Jobs(study, "atlas_diagnostics", "analysis")


rule atlas_diagnostics:
    """Refit the leading pairs and those that the study names, for residuals, calibration and sensitivity."""
    input:
        jobs.reads("data", "assays", "records", "cohort", "leading", "hits"),
    output:
        jobs.tables("schoenfeld", "martingale", "observed_expected", "ph_tests"),
        jobs.tables("feature_incidence", "feature_at_risk"),
        jobs.tables("calibration", "sensitivity", "level_incidence", "hit_checks"),
    log:
        jobs.log,
    threads: jobs.threads
    resources:
        **jobs.resources,
    group:
        jobs.group
    conda:
        ENVIRONMENT
    shell:
        JOB
