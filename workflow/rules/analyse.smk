rule fit:
    """Fit shards of features. A small analysis, or a small study, runs here whole."""
    input:
        launch.inputs,
    output:
        touch(launch.marker("fit")),
    log:
        launch.log,
    threads: launch.threads
    resources:
        **launch.resources,
    params:
        command=launch.command,
    shell:
        BATCH


rule analyse:
    """Merge shards, check the fits and draw them, or fit an analysis that has no shards."""
    input:
        launch.inputs,
    output:
        touch(launch.marker("analyse")),
    log:
        launch.log,
    threads: launch.threads
    resources:
        **launch.resources,
    params:
        command=launch.command,
    shell:
        BATCH
