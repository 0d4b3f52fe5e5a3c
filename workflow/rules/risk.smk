jobs = Jobs(study, "risk_folds", "analysis", "part")


rule risk_folds:
    """Train the models without each of some folds or centres, and predict it."""
    input:
        jobs.reads("assays", "cohort", "cohort/derived"),
    output:
        jobs.tables("held_out", "fold_shifts", "fold_signatures", "fold_failures"),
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


jobs = Jobs(study, "risk_fit", "analysis")


rule risk_fit:
    """Train the final models, and validate them in the folds and in external cohorts."""
    input:
        jobs.reads(
            *("assays", "cohort", "cohort/derived", "cohort/cleared_settings", "cohort/exclusions", "cohort/flow"),
            *("cohort/units", "held_out", "fold_shifts", "fold_signatures", "fold_failures"),
        ),
    output:
        jobs.tables("model.json", "coefficients", "signature", "tuning", "predictions", "risk_curves"),
        jobs.tables("cohorts", "performance", "gain", "calibration", "calibration_curve", "decision_curve"),
        jobs.tables("comparison", "roc_curve", "centres", "centre_spread", "score", "score_baselines"),
        jobs.tables("risk_groups", "risk_group_tests", "risk_group_incidence", "risk_group_at_risk", "reclassification"),
        jobs.tables("checks", "censoring", "exclusions", "flow", "external_exclusions"),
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


jobs = Jobs(study, "risk_grid", "grid")


rule risk_grid:
    """Put a grid's validations side by side."""
    input:
        jobs.reads("performance", "gain"),
    output:
        jobs.tables("overview"),
    log:
        jobs.log,
    threads: jobs.threads
    resources:
        **jobs.resources,
    conda:
        ENVIRONMENT
    shell:
        JOB
