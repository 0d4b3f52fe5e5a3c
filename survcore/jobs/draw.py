"""The job that draws one analysis or grid: its figures, and its parts of the report."""

from dataclasses import asdict

from survcore.pipeline.plan import Job, Plan
from survcore.report.draw import draw
from survcore.results.files import write_bytes, write_json


def run(plan: Plan, job: Job, stamp: str, threads: int) -> list[str]:
    fragments, figures = draw(plan.study, job.subject, plan.results)
    for path, content in figures.items():
        write_bytes(content, plan.staging(job) / path)
    # With the stamp, a change in any table reaches the workbook, even if the page does not show it.
    write_json({"stamp": stamp, "fragments": list(map(asdict, fragments))}, plan.staging(job) / job.outputs[0])
    return list(figures)
