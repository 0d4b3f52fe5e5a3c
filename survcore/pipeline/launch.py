"""What the Snakefile needs: the plan, which jobs are stale, and each rule's files and command."""

import os
import shlex
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from snakemake.io import ancient
from snakemake.ioflags import update
from snakemake.settings.enums import RerunTrigger

from survcore.errors import InputError
from survcore.pipeline import ROOT, folder
from survcore.pipeline.closing import closing_lines
from survcore.pipeline.digests import Digests
from survcore.pipeline.exits import exit_on_bad_input
from survcore.pipeline.options import load_options_study, results_folder, shard_count
from survcore.pipeline.plan import Job, Plan, is_result, job_id, log_pattern
from survcore.pipeline.planning import make_plan
from survcore.pipeline.receipts import read_receipt, stale_jobs
from survcore.pipeline.settings import Settings
from survcore.results.files import read_record, write_json

# Only saves time: large files' hashes, and the sizes found by the last check that passed.
MEMO = Path(".snakemake", "survcore.json")


class Launch:
    """Snakemake schedules the jobs, but receipts decide which of them run."""

    def __init__(self, workflow: Any) -> None:
        self.workflow = workflow
        self.stale: set[str] = set()
        with exit_on_bad_input():
            overrides = dict(workflow.config_settings.config)
            results = results_folder(overrides)
            if workflow.is_main_process:
                self._prepare(workflow.overwrite_configfiles, overrides, results)
            else:  # a cluster job reads the Snakefile again, perhaps long after the launch
                self.plan = Plan.frozen(results)

    def targets(self) -> list[str]:
        return [path for job in self.plan.jobs.values() for path in self._paths(job.outputs)]

    def inputs(self, rule: str) -> Callable[[Mapping[str, str]], list[str]]:
        """A rule's input function. It also forces the job if it is stale, and else makes file dates irrelevant."""

        def upstream_files(wildcards: Mapping[str, str]) -> list[str]:
            job = self._job(rule, wildcards)
            paths = [path for earlier in self.plan.upstream(job) for path in self._paths(earlier.outputs)]
            # Snakemake knows its flags, and has a DAG, only once it asks for inputs.
            self.workflow.dag_settings.rerun_triggers = {RerunTrigger.MTIME}
            if job.id not in self.stale and self._forced_by_user.isdisjoint([job.id, *job.needs]):
                return ancient(paths)
            self.workflow.dag.forcefiles.update(filter(os.path.exists, self._paths(job.outputs)))
            return paths  # were they ancient, Snakemake would skip even a forced job after one that runs

        return upstream_files

    def outputs(self, patterns: list[str]) -> list[str]:
        """Snakemake deletes a job's outputs before it starts, unless they are marked for update."""
        paths = zip(patterns, self._paths(patterns), strict=True)
        return [update(path) if is_result(pattern) else path for pattern, path in paths]

    def log(self, rule: str, *wildcards: str) -> str:
        return str(self.plan.results / log_pattern(rule, wildcards))

    def command(self, rule: str) -> Callable[[Mapping[str, str]], str]:
        start = [sys.executable, str(ROOT / "scripts" / "run_job.py"), f"--results={self.plan.results}"]
        return lambda wildcards: shlex.join([*start, "--plan", self.plan.stamp, "--job", self._job(rule, wildcards).id])

    def analyses_pattern(self, kind: str) -> str:
        """Matches the analyses of one kind, since several kinds write tables of the same name."""
        names = [name for name, analysis in self.plan.settings["analyses"].items() if analysis["kind"] == kind]
        return "|".join(names) or "(?!)"

    def start(self) -> None:
        with exit_on_bad_input():
            folder.lock(self.plan.results)
            folder.claim(self.plan)
            for copy in folder.keep_edited_results(self.plan, self.stale, self.digests):
                print(f"A result that was changed after it was written is kept as {copy}.", file=sys.stderr)
            self.plan.freeze()

    def finish(self) -> None:
        """Unless the user asked for only some of the jobs, tidy up and say what to read."""
        if all(read_receipt(self.plan, job)["stamp"] == job.stamp for job in self.plan.jobs.values()):
            folder.remove_unused_intermediates(self.plan)
            print(*closing_lines(self.plan), sep="\n", file=sys.stderr)

    def _prepare(self, configfiles: Iterable[Path], overrides: dict[str, Any], results: Path) -> None:
        memo = read_record(MEMO)
        self.digests = Digests(memo.get("digests"))
        checked = memo.get("checked", {})
        settings = Settings(*load_options_study(configfiles, overrides), self.digests, checked)
        self.plan = make_plan(settings, results, self.digests, shard_count(overrides))
        folder.refuse_foreign_files(self.plan)
        self.stale = stale_jobs(self.plan, self.digests)
        write_json({"digests": self.digests.known, "checked": checked}, MEMO)

    @cached_property
    def _forced_by_user(self) -> set[str]:
        flags = self.workflow.dag_settings
        asked = {*flags.forcerun, *(flags.targets if flags.forcetargets else ())}
        asked |= set(map(os.path.realpath, asked))
        jobs = self.plan.jobs.values() if asked else ()
        return {job.id for job in jobs if asked & {job.rule, *map(os.path.realpath, self._paths(job.outputs))}}

    def _job(self, rule: str, wildcards: Mapping[str, str]) -> Job:
        name = job_id(rule, dict(wildcards.items()))
        with exit_on_bad_input():
            if name not in self.plan.jobs:
                raise InputError(f"The study has no job {name}. Check the names of the files that you asked for.")
        return self.plan.jobs[name]

    def _paths(self, names: Iterable[str]) -> list[str]:
        return [str(self.plan.results / name) for name in names]
