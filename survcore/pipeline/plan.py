"""The jobs of one launch, frozen in a file so that later edits of the study cannot reach them."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from survcore.errors import InputError
from survcore.pipeline.digests import Digests
from survcore.report import PAGE
from survcore.results.files import read_record, write_json

if TYPE_CHECKING:
    from survcore.study.schema import Study

# Everything in a results folder that is not a result or a log lies under this folder.
WORK = ".survcore"
RUN = f"{WORK}/run"  # what only the latest launch needs
REMOVED = "_removed"  # results that the study no longer makes; no analysis can have this name
REPORT = PAGE
MANIFEST = "manifest.json"


def job_id(rule: str, wildcards: Mapping[str, str]) -> str:
    return ".".join([rule, *(wildcards[name] for name in sorted(wildcards))])


def history_path(results: Path, stamp: str) -> Path:
    """The settings and inputs of a plan, kept so that a later run can say what has changed."""
    return results / WORK / "history" / f"{stamp}.json"


def schedule_path(results: Path, run: str) -> Path:
    return results / RUN / f"{run}.json"


def refuse_if_superseded(results: Path, run: str) -> None:
    """A job can outlive a launch that was killed. The next launch removes its schedule, which stops it."""
    if not schedule_path(results, run).exists():
        raise InputError(f"This job belongs to an earlier run, and another has taken over {results}.")


def is_result(output: str) -> bool:
    return not output.startswith(WORK)


@dataclass(frozen=True)
class Job:
    rule: str
    wildcards: dict[str, str]
    function: str  # "module:function", called with the plan and the job
    outputs: list[str]  # relative to the results folder
    needs: list[str]  # the ID of every job upstream, however far
    sources: list[str]  # the user's files that it reads, relative to the study file
    code: str  # the hash of its code and of all code upstream
    stamp: str  # the hash of everything that its outputs depend on

    @cached_property
    def id(self) -> str:
        return job_id(self.rule, self.wildcards)

    @property
    def log(self) -> str:
        return f"logs/{self.id}.log"

    @property
    def shard(self) -> tuple[int, int]:
        """Its number, from 1, and the number of shards."""
        number, count = self.wildcards.get("shard", "1-of-1").split("-of-")
        return int(number), int(count)


@dataclass(frozen=True)
class Plan:
    results: Path
    folder: Path  # of the study file
    settings: dict[str, Any]  # the study, with every default filled in
    inputs: dict[str, str]  # the SHA-256 of each of the user's files
    known_digests: dict[str, Any]
    jobs: dict[str, Job]  # each after those that it needs
    code: str = ""  # the hash of the whole library and its dependencies
    run: str = ""  # unique to the launch, if there is one
    shards: int | None = None  # for each scan, if the user chose the number
    study_file: str | None = None  # its name, if one file gave all the settings
    written: dict[str, list[str]] = field(default_factory=dict)  # the checksums of earlier runs' results

    @cached_property
    def study(self) -> "Study":
        from survcore.study.load import parse_study

        return parse_study(self.settings, self.folder)

    @cached_property
    def digests(self) -> Digests:
        return Digests(self.known_digests)

    @property
    def stamp(self) -> str:
        return self.jobs["manifest"].stamp

    def freeze(self) -> None:
        history = {"settings": self.settings, "inputs": self.inputs, "code": self.code}
        write_json(history, history_path(self.results, self.stamp))
        jobs = {name: _fields_of(job) for name, job in self.jobs.items()}
        content = _fields_of(self) | {"folder": str(self.folder), "jobs": jobs}
        del content["results"]
        write_json(content, self.results / WORK / "plan.json")

    @classmethod
    def frozen(cls, results: Path) -> Self:
        content = read_record(results / WORK / "plan.json")
        if not content:
            raise InputError(f"{results} holds no plan. Start the run again.")
        jobs = {name: Job(**job) for name, job in content.pop("jobs").items()}
        return cls(results=results, folder=Path(content.pop("folder")), jobs=jobs, **content)

    def refuse_if_superseded(self) -> None:
        if self.run:
            refuse_if_superseded(self.results, self.run)

    def staging(self, job: Job) -> Path:
        """Where a job writes. Its files move into place once all are complete."""
        return self.results / RUN / f"{job.id}.{os.getpid()}"

    def upstream(self, job: Job) -> list[Job]:
        return [self.jobs[name] for name in job.needs]


def _fields_of(record: Job | Plan) -> dict[str, Any]:
    return {each.name: getattr(record, each.name) for each in fields(record)}
