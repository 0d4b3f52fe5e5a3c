# Checks the study and plans its jobs. There is no `configfile:`, which would merge the demo into every study.
from survcore.pipeline.launch import Launch

launch = Launch(workflow, config)

# Each rule runs a batch: as many of the study's jobs as make a few minutes of work.
BATCH = "{params.command} --batch {wildcards.batch} --threads {threads}"


wildcard_constraints:
    batch=r"\d+-[0-9a-f]+",


rule quick:
    """Do what is too small to be worth a cluster job."""
    input:
        launch.inputs,
    output:
        touch(launch.marker("quick")),
    log:
        launch.log,
    threads: launch.threads
    resources:
        **launch.resources,
    params:
        command=launch.command,
    localrule: True
    shell:
        BATCH
