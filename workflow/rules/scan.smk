jobs = Jobs(study, "fit", "analysis", "part")


rule fit:
    """Fit a shard of the features, under every model and cause."""
    input:
        jobs.reads("assays", "cohort"),
    output:
        jobs.tables("fits"),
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


jobs = Jobs(study, "scan_merge", "analysis")


rule scan_merge:
    """Join the shards, and correct for multiple testing."""
    input:
        jobs.reads("assays", "cohort", "fits", "cohort/exclusions", "cohort/flow"),
    output:
        jobs.tables("associations", "ranked.rnk", "summary", "exclusions", "flow"),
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


jobs = Jobs(study, "scan_refit", "analysis", "part")


rule scan_refit:
    """Fit the leading features' models in full, once for the diagnostics, sensitivity and calibration."""
    input:
        jobs.reads("assays", "cohort", "associations"),
    output:
        jobs.tables("refit_schoenfeld", "refit_martingale", "refit_observed_expected", "refit_ph_tests"),
        jobs.tables("refit_failures", "refit_hazards", "refit_influence"),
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


jobs = Jobs(study, "scan_diagnostics", "analysis")


rule scan_diagnostics:
    """Check the design, and the residuals of the leading features."""
    input:
        jobs.reads(
            "assays",
            "cohort",
            "associations",
            "summary",
            "refit_schoenfeld",
            "refit_martingale",
            "refit_observed_expected",
            "refit_ph_tests",
            "refit_failures",
        ),
    output:
        jobs.tables("checks", "status_counts", "events_per_coefficient", "censoring", "fine_gray_weights"),
        jobs.tables("leading", "qq", "schoenfeld", "martingale", "observed_expected", "ph_tests"),
        jobs.tables("level_incidence", "feature_incidence", "feature_at_risk", "carrier_patterns"),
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


jobs = Jobs(study, "scan_sensitivity", "analysis")


rule scan_sensitivity:
    """Fit the leading features in other ways."""
    input:
        jobs.reads("assays", "cohort", "associations", "refit_influence"),
    output:
        jobs.tables("sensitivity"),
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


jobs = Jobs(study, "scan_calibration", "analysis")


rule scan_calibration:
    """Compare the leading features' predicted risks with Aalen-Johansen."""
    input:
        jobs.reads("assays", "cohort", "associations", "refit_hazards"),
    output:
        jobs.tables("calibration"),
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


jobs = Jobs(study, "scan_gene_sets", "analysis")


rule scan_gene_sets:
    """Test whether each gene set stands out, allowing for its members' correlation."""
    input:
        jobs.reads("assays", "cohort", "associations"),
    output:
        jobs.tables("gene_sets", "gene_set_members"),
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


jobs = Jobs(study, "scan_replication", "analysis")


rule scan_replication:
    """Test the discoveries in other scans of the study, and pool the cohorts."""
    input:
        jobs.reads("assays", "cohort", "associations", "other analyses"),
    output:
        jobs.tables("meta_analysis", "agreement"),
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
