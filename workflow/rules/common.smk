# Reads the study file. There is no `configfile:`, which would merge the demo into every study.
from snakemake.utils import min_version

from survcore.analyses import KINDS
from survcore.pipeline.deployment import JOB
from survcore.pipeline.launch import launch
from survcore.pipeline.layout import COHORT_TABLES
from survcore.pipeline.rules import Jobs, drawn_with, figure_pattern

min_version("9.27")

study = launch(workflow, config, checkpoints)

# JOB runs scripts/run_job.py, which looks the job up in the frozen plan and calls its step in survcore/.
ENVIRONMENT = "../envs/jobs.yaml"


envvars:
    "SURVCORE_RUN",
