include: "workflow/rules/common.smk"


rule all:
    input:
        f"{study.results}/manifest.json",


include: "workflow/rules/cohort.smk"


for kind in KINDS:

    include: f"workflow/rules/{kind}.smk"


include: "workflow/rules/report.smk"
