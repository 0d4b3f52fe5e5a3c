"""The job that draws the report."""

from survcore.errors import InputError
from survcore.pipeline.manifest import provenance
from survcore.pipeline.plan import REPORT, Job, Plan, is_result
from survcore.report.render import render_report
from survcore.results.files import write_text
from survcore.results.tables import read_stamp
from survcore.study.load import parse_study


def run(plan: Plan, job: Job, threads: int) -> None:
    for earlier in plan.upstream(job):
        for name in filter(is_result, earlier.outputs):
            if name.endswith(".parquet") and read_stamp(plan.results / name) != earlier.stamp:
                raise InputError(f"{plan.results / name} was made with other settings. Run the whole study again.")
    page = render_report(parse_study(plan.settings, plan.folder), plan.results, provenance(plan))
    write_text(page, plan.results / REPORT)
