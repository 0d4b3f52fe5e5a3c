"""Plans a run for the Snakefile, and hands Snakemake the receipts' verdict on each job.

The verdict is a matter of dates. Every job reads a file that is new at each launch, and a job whose receipt holds
has all its inputs flagged `ancient`. So Snakemake runs just the others, and whatever follows from them.
"""

import logging
import os
import time
import uuid
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from snakemake.io import ancient
from snakemake.settings.enums import RerunTrigger

from survcore.errors import InputError, exit_on_bad_input
from survcore.pipeline import cluster, deployment
from survcore.pipeline.options import load_options_study, results_folder, spelt, whole_number
from survcore.pipeline.plan import RUN_VARIABLE, Job, Plan
from survcore.pipeline.planning import make_plan
from survcore.pipeline.run import Run
from survcore.pipeline.settings import Settings
from survcore.pipeline.worker import PATIENCE
from survcore.results.digests import hash_of
from survcore.results.files import WORK, read_record, write_json, write_text
from survcore.study.patterns import matching_files
from survcore.study.schema import Study

RUN_ID = f"{time.time_ns()}-{uuid.uuid4().hex[:8]}"
LAUNCHES: dict[Path, "Launch"] = {}  # by results folder, since a module is read again for each `use rule`


def launch(workflow: Any, config: dict[str, Any], checkpoints: Any) -> "Launch":
    with exit_on_bad_input():
        is_module = not workflow.modifier.is_main_snakefile()
        options = dict(config if is_module else workflow.config_settings.config)
        results = results_folder(options)
        if results not in LAUNCHES:
            LAUNCHES[results] = Launch(workflow, options, results, checkpoints, is_module)
    return LAUNCHES[results]


def _data_files(study: Study) -> list[Path]:
    """A pattern stands for the files that match it now."""
    files: list[Path] = []
    for path in dict.fromkeys(source.path for source in study.sources()):
        with suppress(InputError):  # the check of the study says that nothing matches
            files += matching_files(path)
    return files


def _without_prefix(name: str, rules: set[str]) -> str:
    """The rule that a name stands for, or "". In a module, the rules' names have a prefix."""
    endings = [rule for rule in rules if name == rule or name.endswith(f"_{rule}")]
    return max(endings, key=len, default="")


class Launch:
    def __init__(
        self, workflow: Any, options: dict[str, Any], results: Path, checkpoints: Any, is_module: bool
    ) -> None:
        self.workflow = workflow
        self.options = options
        self.results = results
        self.checkpoints = checkpoints
        self.study: Study | None = None
        self.run: Run | None = None
        self.scratch = deployment.SCRATCH / hash_of(str(results))[:12]
        self.verdict_file = self.scratch / "plan"
        self.data_file = self.scratch / "data"
        deployment.prepare(workflow)
        cluster.hide_spaces_in_python()
        if options.get("quiet"):
            logging.disable(logging.INFO)
        # A cluster job reads the Snakefile again, perhaps long after the launch. It must not read the study.
        if workflow.is_main_process:
            os.environ[RUN_VARIABLE] = RUN_ID
            files = None if is_module else workflow.overwrite_configfiles
            self.study, self.folder, self.study_file = load_options_study(files, options)
            self.shards = whole_number(options, "shards", 1)
            # While the data are as new as their rules can make them, the checkpoint counts as passed.
            self.data_file.unlink(missing_ok=True)
            if all(map(os.path.exists, _data_files(self.study))):
                write_text("", self.data_file)

    @cached_property
    def made_data(self) -> dict[Path, str]:
        """The data files that another rule makes, each as that rule spells it."""
        paths = _data_files(self.study) if self.study else []
        spellings = (
            (path, name) for path in paths for name in (spelt(path), os.path.normpath(path), os.path.relpath(path))
        )
        return {path: name for path, name in spellings if any(rule.is_producer(name) for rule in self.workflow.rules)}

    @property
    def plan(self) -> Plan:
        if self.made_data:
            self.checkpoints.data.get()
        return self._plan

    @cached_property
    def _plan(self) -> Plan:
        """Snakemake has chosen its executor only once it asks for inputs, so the run begins here."""
        workflow = self.workflow
        results = self.results.absolute()
        with exit_on_bad_input():
            if self.study is None:
                patience = max(PATIENCE, workflow.execution_settings.latency_wait)
                return Plan.frozen(results, os.environ[RUN_VARIABLE], patience)
            results_memo = results / WORK / "memo.json"
            scratch_memo = self.scratch / "memo.json"  # a dry run may write only this one
            settings = Settings(self.study, self.folder, read_record(results_memo) | read_record(scratch_memo))
            plan = make_plan(settings, results, self.shards, deployment.environment(workflow))
            plan = replace(plan, run=RUN_ID, study_file=self.study_file, forced=self._forced(plan))
            self.run = Run(plan)
            memo = settings.memo | {"digests": plan.digests.known}
            write_json(memo, scratch_memo)
            if workflow.dryrun:
                self.run.describe()
            elif workflow.executor_plugin is not None and not workflow.touch:
                if workflow.non_local_exec:
                    cluster.prepare(workflow, plan)
                bar = bool(self.options.get("quiet")) and os.isatty(2)
                self.run.begin(bar=bar, expect_jobs=set(workflow.rerun_triggers) != {RerunTrigger.MTIME})
                if self.run.due:
                    write_json(memo, results_memo)
            write_text(RUN_ID, self.verdict_file)
        return plan

    @cached_property
    def groups(self) -> dict[str, str]:
        groups = cluster.groups(self.plan)
        for name in groups.values():
            self.workflow.group_settings.group_components.setdefault(name, cluster.group_members(name))
        return groups

    def inputs(self, job: Job) -> list[str]:
        plan = self.plan
        files = [str(self.results / name) for name in job.files]
        if self.run is None:
            return files
        # Snakemake fails a job whose input is dated in the future.
        sources = (plan.folder / name for name in job.sources)
        data = (path for path in sources if path.stat().st_mtime < time.time())
        files = [*(self.made_data.get(path) or spelt(path) for path in data), *files, str(self.verdict_file)]
        return files if self.run.is_due(job) else list(map(ancient, files))

    def _forced(self, plan: Plan) -> list[str]:
        """The jobs that the command line forces, and all that follow from them."""
        flags = self.workflow.dag_settings
        asked = {*flags.forcerun, *(flags.targets if flags.forcetargets else ())}
        if not asked and not flags.forceall:
            return []
        paths = set(map(os.path.realpath, asked))
        ours = {job.rule for job in plan.jobs.values()}
        rules = {_without_prefix(name, ours) for name in asked}
        forced: dict[str, None] = {}
        for job in plan.jobs.values():
            is_named = job.rule in rules or any(os.path.realpath(plan.results / name) in paths for name in job.outputs)
            if flags.forceall or is_named or any(earlier.id in forced for earlier in plan.needs(job)):
                forced[job.id] = None
        return list(forced)
