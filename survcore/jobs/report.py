"""The job that joins the drawn analyses into the report."""

import json

from survcore.pipeline.code import software
from survcore.pipeline.plan import Job, Plan
from survcore.report.fragment import Fragment
from survcore.report.render import render_report
from survcore.results.files import write_bytes


def run(plan: Plan, job: Job, stamp: str, threads: int) -> list[str]:
    sections = (json.loads((plan.results / name).read_bytes()) for name in job.inputs.get("sections", ()))
    fragments = [Fragment(**fields) for section in sections for fields in section["fragments"]]
    inputs = {plan.folder / name: sha256 for name, sha256 in plan.inputs.items()}
    provenance = {"settings_hash": stamp, "software": plan.software | software(), "inputs": inputs}
    made = render_report(plan.study, plan.results, fragments, provenance)
    for name, content in made.items():
        write_bytes(content, plan.staging(job) / name)
    return [name for name in made if name not in job.outputs]
