jobs = Jobs(study, "joint_fit", "analysis", "part")


rule joint_fit:
    """Fit a joint model for each marker of a shard."""
    input:
        jobs.reads("assays", "cohort"),
    output:
        jobs.tables("fits", "maxima"),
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


jobs = Jobs(study, "joint_merge", "analysis")


rule joint_merge:
    """Join the shards, and correct for multiple testing."""
    input:
        jobs.reads("assays", "cohort", "fits", "cohort/exclusions", "cohort/flow"),
    output:
        jobs.tables("associations", "summary", "exclusions", "flow"),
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


jobs = Jobs(study, "joint_diagnostics", "analysis")


rule joint_diagnostics:
    """Check the leading markers' trajectories and hazards."""
    input:
        jobs.reads("assays", "cohort", "maxima", "associations", "summary"),
    output:
        jobs.tables("checks", "leading", "parameters", "trajectories", "residuals", "residual_quantiles"),
        jobs.tables("observed_expected"),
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


jobs = Jobs(study, "joint_contrasts", "analysis")


rule joint_contrasts:
    """Compare subjects or stated trajectories."""
    input:
        jobs.reads("assays", "cohort", "maxima", "associations"),
    output:
        jobs.tables("contrasts", "contrast_curves", "contrast_checks"),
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


jobs = Jobs(study, "joint_prediction", "analysis")


rule joint_prediction:
    """Predict risks from each landmark, and compare them with Aalen-Johansen."""
    input:
        jobs.reads("assays", "cohort", "maxima", "associations"),
    output:
        jobs.tables("predictions", "calibration"),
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
