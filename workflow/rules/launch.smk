# Checks the study and plans its jobs. There is no `configfile:`, which would merge the demo into every study.
from survcore.pipeline import layout
from survcore.pipeline.launch import Launch

launch = Launch(workflow)

JOB = "{params.command} --threads {threads} --log={log:q}"


wildcard_constraints:
    analysis="[^/.]+",
    assay="[^/.]+",
    shard=r"\d+-of-\d+",


onstart:
    launch.start()


onsuccess:
    launch.finish()
