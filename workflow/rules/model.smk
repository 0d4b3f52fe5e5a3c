jobs = Jobs(study, "model_fit", "analysis")


rule model_fit:
    """Fit the model, and test its terms and its assumptions."""
    input:
        jobs.reads("assays", "cohort", "cohort/exclusions", "cohort/flow"),
    output:
        jobs.tables("coefficients", "tests", "fits", "over_time", "windows", "shapes", "subgroups"),
        jobs.tables("influence", "checks", "censoring", "exclusions", "flow"),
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


jobs = Jobs(study, "model_describe", "analysis")


rule model_describe:
    """Describe the cohort before any model."""
    input:
        jobs.reads("assays", "cohort"),
    output:
        jobs.tables("table_one", "kaplan_meier", "medians", "restricted_means", "log_log"),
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


jobs = Jobs(study, "model_adjust", "analysis")


rule model_adjust:
    """Standardise the curves to the cohort, and contrast the groups."""
    input:
        jobs.reads("assays", "cohort"),
    output:
        jobs.tables("adjusted", "contrasts", "calibration"),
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
