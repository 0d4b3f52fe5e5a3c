rule report:
    """Correct across each grid and draw it, then write the report and the manifest."""
    input:
        launch.inputs,
    output:
        touch(launch.marker("report")),
    log:
        launch.log,
    threads: launch.threads
    resources:
        **launch.resources,
    params:
        command=launch.command,
    shell:
        BATCH


rule result:
    """Let a user, or another workflow, ask for a result by its name. Its batch has written it."""
    input:
        launch.result_inputs,
    output:
        launch.result,
    wildcard_constraints:
        result=launch.result_pattern,
    localrule: True
    shell:
        "test -f {output:q}"
