rule ingest:
    """Stream assays into Parquet, once for all analyses."""
    input:
        launch.inputs,
    output:
        touch(launch.marker("ingest")),
    log:
        launch.log,
    threads: launch.threads
    resources:
        **launch.resources,
    params:
        command=launch.command,
    shell:
        BATCH


rule clean:
    """Settle who is in each analysis, with their outcome and covariates."""
    input:
        launch.inputs,
    output:
        touch(launch.marker("clean")),
    log:
        launch.log,
    threads: launch.threads
    resources:
        **launch.resources,
    params:
        command=launch.command,
    shell:
        BATCH
