"""The job that joins the drawn analyses into the report."""

import json

from survcore.pipeline.manifest import provenance
from survcore.pipeline.plan import Job, Plan
from survcore.report.fragment import Fragment
from survcore.report.render import render_report
from survcore.results.files import write_bytes


def run(plan: Plan, job: Job, threads: int) -> None:
    files = (plan.results / earlier.outputs[0] for earlier in plan.upstream(job) if earlier.rule == "draw")
    fragments = [Fragment(**fields) for file in files for fields in json.loads(file.read_bytes())]
    inputs = {plan.folder / name: sha256 for name, sha256 in plan.inputs.items()}
    made = render_report(plan.study, plan.results, fragments, provenance(plan) | {"inputs": inputs})
    for name, content in made.items():
        write_bytes(content, plan.staging(job) / name)
