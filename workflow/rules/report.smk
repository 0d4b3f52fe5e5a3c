from survcore.pipeline.plan import MANIFEST, REPORT


rule report:
    """Draw one offline page from the tables of the study's analyses."""
    input:
        launch.inputs("report"),
    output:
        launch.outputs([REPORT]),
    log:
        launch.log("report"),
    params:
        command=launch.command("report"),
    shell:
        JOB


rule manifest:
    """Record the checksums, settings and versions behind every result."""
    input:
        launch.inputs("manifest"),
    output:
        launch.outputs([MANIFEST]),
    log:
        launch.log("manifest"),
    params:
        command=launch.command("manifest"),
    localrule: True
    shell:
        JOB
