"""One run of a study, from the plan to the closing summary. It knows nothing of Snakemake."""

import atexit
import shutil
import sys
import uuid
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from survcore.pipeline import folder
from survcore.pipeline.batches import batch_seconds, make_batches
from survcore.pipeline.closing import closing_lines
from survcore.pipeline.costs import estimate
from survcore.pipeline.digests import Digests
from survcore.pipeline.locks import lock
from survcore.pipeline.plan import RUN
from survcore.pipeline.planning import current_store, make_plan
from survcore.pipeline.progress import Progress, duration
from survcore.pipeline.reasons import explain
from survcore.pipeline.receipts import stale_jobs
from survcore.pipeline.schedule import Schedule
from survcore.pipeline.settings import Settings
from survcore.results.files import read_record, write_json
from survcore.study.schema import Study

# Only saves time: large files' hashes, and what the last check that passed has found.
MEMO = Path(".snakemake", "survcore.json")


def say(*lines: str) -> None:
    print(*lines, sep="\n", file=sys.stderr, flush=True)


class Run:
    def __init__(
        self, study: Study, study_folder: Path, study_file: str | None, results: Path, shards: int | None
    ) -> None:
        memo = read_record(MEMO)
        digests, checked = Digests(memo.get("digests")), memo.setdefault("checks", {}).setdefault(str(results), {})
        self.settings = Settings(study, study_folder, digests, checked, partial(current_store, results, digests))
        plan = make_plan(self.settings, results, digests, shards)
        self.plan = replace(plan, run=uuid.uuid4().hex[:12], study_file=study_file)
        self.stale = stale_jobs(self.plan, self.plan.digests)
        if self.stale:
            folder.refuse_foreign_files(self.plan)
        write_json(memo | {"digests": self.plan.digests.known}, MEMO)
        self.forced: set[str] = set()
        self.progress: Progress | None = None

    def force(self, jobs: Collection[str]) -> None:
        """Run these jobs, and all that follow from them, although they are current."""
        self.forced = {
            job.id for job in self.plan.jobs.values() if jobs and any(e in jobs for e in (job.id, *job.needs))
        }
        self.stale |= self.forced

    def schedule(self, cores: int | None, seconds: float | None) -> Schedule:
        """`cores` is None for a cluster. `seconds` overrides the work for one batch."""
        jobs = [job for job in self.plan.jobs.values() if job.id in self.stale]
        self.costs = {job.id: estimate(job, self.settings) for job in jobs}
        if seconds is None:
            seconds = batch_seconds(sum(cost.seconds for cost in self.costs.values()), cores)
        return Schedule(self.plan.results, self.plan.run, make_batches(jobs, self.costs, seconds, self.plan.run))

    def describe(self, schedule: Schedule, verb: str) -> None:
        if not self.stale:
            say("Nothing to be done: every result is up to date.")
            return
        work, count = duration(sum(cost.seconds for cost in self.costs.values())), len(schedule.batches)
        size = f"{len(self.stale)} of {len(self.plan.jobs)} jobs in {count} batch{'es' * (count > 1)}"
        say(f"{verb} {size}, roughly {work} of one core:", *(f"  {line}" for line in self.reasons()))

    def reasons(self) -> list[str]:
        return list(explain(self.plan, self.stale, self.forced))

    def begin(self, schedule: Schedule, *, bar: bool) -> None:
        """Take the folder and freeze the plan. The summary follows when the process ends, as a module has no hooks."""
        # Snakemake may have left its working directory by then.
        plan = replace(self.plan, results=self.plan.results.absolute(), known_digests=self.plan.digests.known)
        if self.stale:
            lock(self.plan.results)
            self.describe(schedule, "Running")
            shutil.rmtree(plan.results / RUN, ignore_errors=True)  # stops what is left of a killed run
            folder.remove_unused_intermediates(plan)
            plan.freeze()
            schedule.freeze()
            self.progress = Progress(plan, replace(schedule, results=plan.results), self.costs, bar=bar)
        else:
            self.describe(schedule, "Running")
        self.plan_at_exit = plan
        atexit.register(self._close)

    def _close(self) -> None:
        if progress := self.progress:
            progress.stop()
            say(*(line for lines in progress.failures.values() for line in lines), "")
            if left := len(self.stale - progress.finished):
                say(f"{left} of {len(self.stale)} jobs are not done. A new run of the whole study does only those.")
                if (self.plan_at_exit.results / "report.outdated.html").exists():
                    say("Tables have changed since the last report, so that is now report.outdated.html.")
                return
            say(f"Finished in {duration(progress.elapsed)}.")
        with suppress(BrokenPipeError):
            print(*closing_lines(self.plan_at_exit), sep="\n", flush=True)  # the result, where the rest is progress
