"""One run of a study, from the plan to the closing summary. It knows nothing of Snakemake."""

import atexit
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from survcore.pipeline import folder
from survcore.pipeline.events import KEPT
from survcore.pipeline.plan import Job, Plan
from survcore.pipeline.progress import Progress, duration, say
from survcore.pipeline.reasons import explain
from survcore.pipeline.receipts import Receipts
from survcore.report.console import closing_lines
from survcore.results.files import is_writable
from survcore.results.locks import lock

MOST_FAILURES = 10


class Run:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.receipts = Receipts(plan)
        self.due = self.receipts.verdicts()
        self.wanted: set[str] = set()  # the jobs that are due, and that the targets need
        self.progress: Progress | None = None
        if self.due:
            folder.refuse_foreign_files(plan)

    def is_due(self, job: Job) -> bool:
        if job.id in self.due:
            self.wanted.add(job.id)
        return job.id in self.due

    def describe(self) -> None:
        if not self.due:
            say("Nothing to be done: every result is up to date.")
            return
        certain = [name for name in self.due if self.due[name]]
        work = duration(sum(self.plan.jobs[name].seconds for name in certain))
        line = f"{len(certain)} of {len(self.plan.jobs)} jobs are out of date, roughly {work} of one core:"
        say(line, *(f"  {reason}" for reason in explain(self.receipts, certain)))
        following = len(self.due) - len(certain)
        if following:
            say(f"{following} more follow, and each is redone only if a table that it reads comes out changed.")

    def begin(self, *, bar: bool, expect_jobs: bool) -> None:
        """Take the folder and freeze the plan. The summary follows when the process ends, as a module has no hooks.

        With `expect_jobs`, Snakemake may start jobs that are not due, for reasons of its own. They need a plan too.
        """
        plan = replace(self.plan, known_digests=self.plan.digests.known)
        if self.due or (expect_jobs and is_writable(plan.results)):
            lock(plan.results)
            if plan.study.withdraws_anyone():
                self._erase_withdrawn()
            folder.prepare(self.receipts, [plan.jobs[name] for name in self.due])
            plan.freeze()
            self.progress = Progress(plan, lambda: set(self.wanted), bar=bar and bool(self.due))
        self.describe()
        atexit.register(self.close)

    def _erase_withdrawn(self) -> None:
        from survcore.pipeline.erasure import erase_withdrawn

        folder.end_killed_runs(self.plan.results)  # which may put files back
        erased = erase_withdrawn(self.plan)
        if erased:
            say(f"The list of withdrawals changed, so {len(erased)} earlier file(s) that may hold them were deleted.")
            self.receipts = Receipts(self.plan)
            self.due = self.receipts.verdicts()

    def has_failed(self) -> bool:
        """Once Snakemake has returned."""
        if self.progress:
            self.progress.stop()
        return bool(self.progress and self.progress.unfinished)

    def close(self) -> None:
        progress = self.progress
        if progress:
            progress.stop()
            folder.end_run(self.plan.results, self.plan.run_folder)
            left = self.due.keys() - progress.done.keys()
            if left:
                say(*self._failures(progress.unfinished), *self._what_is_left(len(left)))
                return
            if self.due:
                kept = list(progress.done.values()).count(KEPT)
                line = f"Finished in {duration(progress.elapsed)}."
                if kept:
                    line += f" {kept} jobs had nothing to redo."
                say("", line)
        with suppress(BrokenPipeError):
            # The result goes to the standard output, and all progress to the standard error.
            print(*closing_lines(self.plan.results, self.plan.settings), sep="\n", flush=True)

    def _failures(self, causes: dict[str, str]) -> Iterator[str]:
        alike = defaultdict(list)
        for name, cause in causes.items():
            alike[cause].append(name)
        for cause, (name, *others) in list(alike.items())[:MOST_FAILURES]:
            first, *more = cause.splitlines()
            failed = f"{name} and {len(others)} more" if others else name
            yield f"{failed} failed. {first}"
            yield from (f"  {line}" for line in more)
            yield f"  Log: {self.plan.results / self.plan.jobs[name].log}"

    def _what_is_left(self, count: int) -> Iterator[str]:
        yield f"{count} of {len(self.plan.jobs)} jobs are not done. A new run of the whole study does only those."
        if folder.outdated(self.plan.results / folder.PAGE).exists():
            yield "Tables have changed since the last report, so that is now report.outdated.html."
