rule ingest:
    """Stream one assay into Parquet, once for all analyses."""
    input:
        launch.inputs("ingest"),
    output:
        launch.outputs([layout.STORE]),
    log:
        launch.log("ingest", "assay"),
    params:
        command=launch.command("ingest"),
    shell:
        JOB


rule clean:
    """Settle who is in one analysis, with their outcome and covariates."""
    input:
        launch.inputs("clean"),
    output:
        launch.outputs(layout.clean_outputs()),
    log:
        launch.log("clean", "analysis"),
    params:
        command=launch.command("clean"),
    shell:
        JOB
