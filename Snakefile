include: "workflow/rules/common.smk"


rule all:
    input:
        f"{study.results}/manifest.json",


include: "workflow/rules/cohort.smk"
include: "workflow/rules/scan.smk"
include: "workflow/rules/model.smk"
include: "workflow/rules/risk.smk"
include: "workflow/rules/joint.smk"
include: "workflow/rules/report.smk"
