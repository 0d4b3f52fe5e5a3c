# A cluster job has its plan, and any checkpoint would make it trace the whole workflow again.
if workflow.is_main_process:

    checkpoint data:
        """Wait for any rule that makes a data file, since the jobs are planned from the data."""
        input:
            lambda wildcards: list(study.made_data.values()),
        output:
            touch(study.data_file),
        localrule: True


jobs = Jobs(study, "ingest", "assay")


rule ingest:
    """Read an assay, match it to the samples and store it, once for all analyses. Of a derived one, find the members."""
    input:
        jobs.reads("data", "assays"),
    output:
        jobs.file(".survcore/assays/{assay}.parquet"),
    log:
        jobs.log,
    priority: 2
    threads: jobs.threads
    resources:
        **jobs.resources,
    conda:
        ENVIRONMENT
    shell:
        JOB


jobs = Jobs(study, "records")


rule records:
    """Find each sample's first record of every endpoint's codes, in one reading of the records."""
    input:
        jobs.reads("data"),
    output:
        jobs.file(".survcore/records/first_records.parquet"),
    log:
        jobs.log,
    priority: 2
    threads: jobs.threads
    resources:
        **jobs.resources,
    conda:
        ENVIRONMENT
    shell:
        JOB


jobs = Jobs(study, "clean", "analysis")


rule clean:
    """Settle who is in an analysis, with their outcome and covariates. Most bad input shows here, so it goes first."""
    input:
        jobs.reads("data", "assays", "records"),
    output:
        jobs.cohort(*COHORT_TABLES),
    log:
        jobs.log,
    priority: 1
    threads: jobs.threads
    resources:
        **jobs.resources,
    group:
        jobs.group
    conda:
        ENVIRONMENT
    shell:
        JOB


jobs = Jobs(study, "incidence", "analysis")


rule incidence:
    """Estimate each cause's cumulative incidence, by Aalen-Johansen."""
    input:
        jobs.reads("assays", "cohort", "cohort/eligible"),
    output:
        jobs.tables("incidence", "at_risk", "outcomes", "incidence_checks", "landmark_curves", "landmark_groups"),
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
