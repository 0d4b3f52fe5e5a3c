"""The job that runs one step of an analysis, or one part of it."""

import pkgutil
from pathlib import Path, PurePosixPath

from survcore.analyses import KINDS
from survcore.jobs.compilation import announce_compilation
from survcore.jobs.tables import open_records, write_output
from survcore.jobs.task import stored_task
from survcore.pipeline import layout
from survcore.pipeline.plan import Job, Plan


def run(plan: Plan, job: Job, stamp: str, threads: int) -> None:
    name = job.subject
    step = next(step for step in KINDS[plan.study.analyses[name].kind].steps if step.rule == job.rule)
    by_role = job.inputs | {f"cohort/{PurePosixPath(file).stem}": [file] for file in job.inputs["cohort"]}
    borrowed = zip(step.borrows(plan.study.analyses[name]), job.inputs.get("other analyses", ()), strict=True)
    by_role |= {role: [file] for role, file in borrowed}

    def files(role: str) -> list[Path]:
        """Only what the step says it reads, since no other change would rerun it."""
        return [plan.results / file for file in by_role[role]]

    task = stored_task(plan, name, files, [own for own in layout.APART if f"cohort/{own}" in by_role])
    task.part = job.part
    task.threads = threads
    task.records = open_records(plan, job)
    function = pkgutil.resolve_name(step.function)
    with announce_compilation():
        tables = function(task)
    place = layout.part_files if step.parts else layout.result_files
    for each in step.writes:
        content = tables[each.name] if step.parts else task.with_symbols(tables[each.name])
        write_output(plan, job, stamp, each, place, content)
