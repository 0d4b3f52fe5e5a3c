jobs = Jobs(study, "grid", "grid")


rule grid:
    """Correct for multiple testing across a grid's analyses."""
    input:
        jobs.reads("associations", "coefficients"),
    output:
        jobs.tables("associations", "overview", "hits", "leading"),
    log:
        jobs.log,
    threads: jobs.threads
    resources:
        **jobs.resources,
    conda:
        ENVIRONMENT
    shell:
        JOB


jobs = Jobs(study, "draw", "subject")


rule draw:
    """Draw the figures of an analysis or grid, and its section of the report."""
    input:
        jobs.reads("tables", "samples"),
    output:
        jobs.file(".survcore/analyses/{subject}/fragments.json"),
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


rule figure:
    """Let another rule ask for a figure. `draw` writes them, but their names depend on the results."""
    input:
        drawn_with(study),
    output:
        figure_pattern(study),
    log:
        f"{study.scratch}/{{owner}}.{{figure}}.{{ending}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        "test -f {output:q} || {{ echo The study draws no {output:q}. | tee {log:q} >&2; exit 1; }}"


jobs = Jobs(study, "report")


rule report:
    """Join the sections into one page, with its workbook and methods."""
    input:
        jobs.reads("sections", "samples"),
    output:
        report(jobs.file("report.html"), category="Survival study"),
        report(jobs.file("results.xlsx"), category="Survival study"),
        report(jobs.file("methods.txt"), category="Survival study"),
    log:
        jobs.log,
    threads: jobs.threads
    resources:
        **jobs.resources,
    conda:
        ENVIRONMENT
    shell:
        JOB


jobs = Jobs(study, "manifest")


rule manifest:
    """Record every file's checksum, and what made it."""
    input:
        jobs.reads("report"),
    output:
        jobs.file("manifest.json"),
    log:
        jobs.log,
    localrule: True
    threads: jobs.threads
    resources:
        **jobs.resources,
    conda:
        ENVIRONMENT
    shell:
        JOB
