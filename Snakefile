include: "workflow/rules/launch.smk"
include: "workflow/rules/clean.smk"
include: "workflow/rules/analyse.smk"
include: "workflow/rules/report.smk"


rule all:
    default_target: True
    input:
        launch.targets,
