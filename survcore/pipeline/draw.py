"""The job that draws one analysis or grid: its figures, and its parts of the report."""

from dataclasses import asdict

from survcore.pipeline.plan import Job, Plan
from survcore.report.draw import draw
from survcore.results.files import write_bytes, write_json


def run(plan: Plan, job: Job, threads: int) -> list[str]:
    (name,) = job.wildcards.values()
    fragments, figures = draw(plan.study, name, plan.results)
    for path, content in figures.items():
        write_bytes(content, plan.staging(job) / path)
    write_json(list(map(asdict, fragments)), plan.staging(job) / job.outputs[0])
    return list(figures)
