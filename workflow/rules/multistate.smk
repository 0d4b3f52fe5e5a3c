jobs = Jobs(study, "multistate_fit", "analysis")


rule multistate_fit:
    """Fit each transition's model, test its assumptions, and predict the profiles."""
    input:
        jobs.reads("assays", "cohort", "cohort/exclusions", "cohort/flow"),
    output:
        jobs.tables("transitions", "coefficients", "tests", "markov", "influence", "profiles"),
        jobs.tables("checks", "exclusions", "flow"),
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


jobs = Jobs(study, "multistate_occupancy", "analysis")


rule multistate_occupancy:
    """Estimate the probability of each state, and the time spent in it."""
    input:
        jobs.reads("assays", "cohort", "cohort/eligible", "at_risk"),
    output:
        jobs.tables("occupancy", "state_at_risk", "time_in_state"),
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
