"""The job that draws the report."""

from survcore.pipeline.folder import make_way_for_figures
from survcore.pipeline.manifest import provenance
from survcore.pipeline.plan import Job, Plan
from survcore.report.render import render_report
from survcore.results.files import atomic


def run(plan: Plan, job: Job, threads: int) -> list[str]:
    files = render_report(plan.study, plan.results, provenance(plan))
    figures = [name for name in files if name not in job.outputs]
    plan.refuse_if_superseded()
    make_way_for_figures(plan, set(figures))
    for name, content in files.items():
        with atomic(plan.results / name) as partial:
            partial.write_bytes(content)
    return figures
