"""What the Snakefile needs: each rule's files, command and resources. Only this module knows Snakemake's internals.

Snakemake schedules batches, whose outputs are empty markers. It never owns a result, so it cannot delete one or keep
a stale one; receipts decide what runs.
"""

import logging
import os
import re
import shlex
import sys
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from snakemake.io import IOFile
from snakemake.ioflags import update
from snakemake.logging import logger
from snakemake_interface_logger_plugins.common import LogEvent

from survcore.errors import InputError
from survcore.pipeline import ROOT
from survcore.pipeline.batches import Batch, stage
from survcore.pipeline.exits import exit_on_bad_input
from survcore.pipeline.options import load_options_study, refuse_shell_characters, results_folder, whole_number
from survcore.pipeline.plan import MANIFEST, is_result
from survcore.pipeline.run import Run
from survcore.pipeline.schedule import Schedule, log_path, marker_path

Wildcards = Mapping[str, str]


class Launch:
    def __init__(self, workflow: Any, config: dict[str, Any]) -> None:
        self.workflow, self.is_module = workflow, not workflow.modifier.is_main_snakefile()
        self.options = dict(config if self.is_module else workflow.config_settings.config)
        self.rule_named = workflow.modifier.modify_rulename
        self._frozen: Schedule | None = None
        with exit_on_bad_input():
            self.results = results_folder(self.options)
            # A cluster job reads the Snakefile again, perhaps long after the launch. It must not read the study.
            if workflow.is_main_process:
                study = load_options_study(None if self.is_module else workflow.overwrite_configfiles, self.options)
                self.batch_seconds = whole_number(self.options, "batch_seconds", 0)
                self.run = Run(*study, self.results, whole_number(self.options, "shards", 1))
                logger.addFilter(self._observe)
        self.quiet = bool(self.options.get("quiet"))
        for handler in logger.handlers if self.quiet else ():
            if handler.name == "DefaultStreamHandler":
                handler.addFilter(self._is_no_chatter)

    def targets(self, wildcards: Wildcards) -> list[str]:
        return [self._marker(name) for name in self.schedule.batches] or [str(self.results / MANIFEST)]

    def inputs(self, wildcards: Wildcards) -> list[str]:
        if not self.workflow.is_main_process:
            return []
        return [self._marker(name) for name in self._batch(wildcards).needs]

    def marker(self, rule: str) -> str:
        return str(marker_path(self.results, rule, "{batch}"))

    @property
    def log(self) -> str:
        return str(log_path(self.results, "{batch}"))

    @property
    def command(self) -> str:
        return shlex.join([sys.executable, str(ROOT / "scripts" / "run_batch.py"), f"--results={self.results}"])

    def threads(self, wildcards: Wildcards) -> int:
        return self._batch(wildcards).threads

    @property
    def resources(self) -> dict[str, Callable[[Wildcards, int], int]]:
        def mem_mb(wildcards: Wildcards, attempt: int) -> int:
            wanted, limit = self._batch(wildcards).mem_mb(attempt), self.workflow.global_resources.get("mem_mb")
            return min(wanted, limit.value) if limit is not None and limit.value else wanted

        return {"mem_mb": mem_mb, "runtime": lambda wildcards, attempt: self._batch(wildcards).runtime(attempt)}

    @property
    def result(self) -> str:
        """Snakemake deletes a job's outputs before it starts, unless they are marked for update."""
        return update(str(self.results / "{result}"))

    @property
    def result_pattern(self) -> str:
        """Narrow, so that another workflow can keep its own files in the same folder."""
        names = [Path(name) for name in self._writers] if self.workflow.is_main_process else []
        folders = "|".join(sorted({re.escape(name.parent.name) for name in names}))
        files = "|".join(sorted({re.escape(name.name) for name in names}))
        return f"(?:(?:{folders})/)?(?:{files})"

    def result_inputs(self, wildcards: Wildcards) -> list[str]:
        """The batch that writes a result which was asked for by name, if it is stale."""
        name, schedule = wildcards["result"], self.schedule
        with exit_on_bad_input():
            if name not in self._writers:
                raise InputError(f"The study writes no {name}. Check the names of the files that you asked for.")
        path = str(self.results / name)
        self.workflow.persistence.cleanup_metadata(IOFile(path))  # else another batch's marker would count as a change
        markers = [self._marker(key) for key, batch in schedule.batches.items() if self._writers[name] in batch.jobs]
        if markers and (self.results / name).exists():
            self.workflow.dag.forcefiles.add(path)
        return markers

    @cached_property
    def schedule(self) -> Schedule:
        """Snakemake has chosen its executor only once it asks for inputs, so the run begins here."""
        workflow, flags = self.workflow, self.workflow.dag_settings
        with exit_on_bad_input():
            self.run.force(self._forced_jobs())
            remote = workflow.non_local_exec and not workflow.dryrun
            if remote:
                refuse_shell_characters(
                    Path.cwd(), self.results, self.run.plan.folder, *workflow.config_settings.configfiles
                )
            cores = None if remote or workflow.nodes not in (None, sys.maxsize) else workflow._cores or 1
            schedule = self.run.schedule(cores, 0 if flags.until or flags.omit_from else self.batch_seconds)
            if workflow.dryrun:
                self.run.describe(schedule, "Would run")
            elif workflow.executor_plugin is not None and not workflow.touch:
                self.run.begin(schedule, bar=self.quiet and sys.stderr.isatty())
        return schedule

    @cached_property
    def _writers(self) -> dict[str, str]:
        return {name: job.id for job in self.run.plan.jobs.values() for name in job.outputs if is_result(name)}

    def _forced_jobs(self) -> set[str]:
        flags, jobs = self.workflow.dag_settings, self.run.plan.jobs
        if flags.forceall:
            return set(jobs)
        if not (asked := {*flags.forcerun, *(flags.targets if flags.forcetargets else ())}):
            return set()
        paths = set(map(os.path.realpath, asked))
        by_file = {job for name, job in self._writers.items() if os.path.realpath(self.results / name) in paths}
        return by_file | {job.id for job in jobs.values() if self.rule_named(stage(job)) in asked}

    def _batch(self, wildcards: Wildcards) -> Batch:
        name = wildcards["batch"]
        if self.workflow.is_main_process:
            return self.schedule.batches[name]
        with exit_on_bad_input():
            self._frozen = self._frozen or Schedule.of_batch(self.results, name)
        return self._frozen.batches[name]

    def _marker(self, name: str) -> str:
        return str(marker_path(self.results, self.schedule.batches[name].rule, name))

    def _observe(self, record: Any) -> bool:
        """Tells the progress display when Snakemake starts a batch, and when one fails."""
        event, progress = getattr(record, "event", None), self.run.progress
        if progress and event in (LogEvent.JOB_INFO, LogEvent.JOB_ERROR) and record.log:
            logs = [str(log).split(" (check log")[0] for log in record.log]
            if (batch := Path(logs[0]).stem) not in self.schedule.batches:
                return True
            if event == LogEvent.JOB_INFO:
                progress.batch_started(batch)
            else:
                progress.batch_failed(batch, record.rule_msg, logs)
        return True

    def _is_no_chatter(self, record: Any) -> bool:
        """Errors pass, except those that only repeat a failure which the summary explains."""
        event = getattr(record, "event", None)
        if event == LogEvent.WORKFLOW_STARTED or record.getMessage().startswith("Assuming unrestricted shared"):
            return False
        if self.workflow.executor_plugin is None or not self.workflow.is_main_process or event == LogEvent.SHELLCMD:
            return True
        explained = event == LogEvent.JOB_ERROR or any(text in record.getMessage() for text in _AFTER_A_FAILURE)
        return record.levelno >= logging.ERROR and not explained


_AFTER_A_FAILURE = ("CalledProcessError", "job execution failed", "At least one job did not complete")
