"""The jobs of one run, frozen in a file so that later edits of the study cannot reach them."""

import json
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from survcore.errors import InputError
from survcore.results.digests import Digests, hash_of
from survcore.results.files import WORK, read_record, write_text

if TYPE_CHECKING:
    from survcore.study.schema import Study

RUNS = f"{WORK}/run"  # holds a folder for the live run, and no other
REMOVED = "_removed"  # results that the study no longer makes; no analysis can have this name
MANIFEST = "manifest.json"
RUN_VARIABLE = "SURVCORE_RUN"  # tells a job, on any machine, which run it belongs to


def job_id(rule: str, wildcards: Mapping[str, str]) -> str:
    return ".".join([rule, *(wildcards[name] for name in sorted(wildcards))])


def history_path(results: Path, key: str) -> Path:
    """The settings and inputs of a plan, kept so that a later run can say what has changed."""
    return results / WORK / "history" / f"{key}.json"


def is_result(output: str) -> bool:
    return not output.startswith(WORK)


@dataclass(frozen=True)
class Job:
    rule: str
    wildcards: dict[str, str]
    function: str  # "module:function", called with the plan, the job and its threads
    outputs: list[str]  # relative to the results folder
    inputs: dict[str, list[str]]  # likewise, under the names that its rule gives them
    sources: list[str]  # the user's files that it reads, relative to the study file
    code: str  # the hash of its code
    recipe: str  # the hash of all that its outputs depend on, except the contents of `inputs`
    seconds: float  # estimates, for the progress display and a cluster's requests
    megabytes: float
    part: Any = None  # what its part of a step stands for

    @cached_property
    def id(self) -> str:
        return job_id(self.rule, self.wildcards)

    @property
    def log(self) -> str:
        return f"logs/{self.id}.log"

    @property
    def subject(self) -> str:
        """The assay, analysis or grid that it works on."""
        return next((name for key, name in self.wildcards.items() if key != "part"), self.rule)

    @cached_property
    def files(self) -> list[str]:
        return [name for names in self.inputs.values() for name in names]


@dataclass(frozen=True)
class Plan:
    results: Path
    folder: Path  # of the study file
    settings: dict[str, Any]  # the study, with every default filled in
    inputs: dict[str, str]  # the SHA-256 of each of the user's files
    known_digests: dict[str, Any]
    jobs: dict[str, Job]  # each after those that it needs
    code: str  # the hash of the whole library
    software: dict[str, str]
    written: dict[str, list[str]]  # the checksums of earlier runs' results
    shards: int | None = None  # for each scan, if the user chose the number
    study_file: str | None = None  # its name, if one file gave all the settings
    run: str = ""  # begins with the time, so that a later run sorts later
    forced: list[str] = field(default_factory=list)  # the jobs to do again, although their receipts hold

    @cached_property
    def study(self) -> "Study":
        from survcore.study.load import parse_study

        return parse_study(self.settings, self.folder)

    @cached_property
    def digests(self) -> Digests:
        return Digests(self.known_digests)

    @cached_property
    def writers(self) -> dict[str, Job]:
        return {name: job for job in self.jobs.values() for name in job.outputs}

    def needs(self, job: Job) -> list[Job]:
        return list({self.writers[name].id: self.writers[name] for name in job.files}.values())

    @cached_property
    def history(self) -> dict[str, Any]:
        return {"settings": self.settings, "inputs": self.inputs, "code": [self.code, self.software]}

    @cached_property
    def history_key(self) -> str:
        return hash_of(self.history)

    @property
    def run_folder(self) -> Path:
        return self.results / RUNS / self.run

    def staging(self, job: Job) -> Path:
        """Where a job writes. Its files move into place once all are complete."""
        return self.run_folder / f"{job.id}.{os.getpid()}"

    def freeze(self) -> None:
        write_text(json.dumps(self.history), history_path(self.results, self.history_key))
        write_text(json.dumps({"folder": str(self.folder)}), self.results / WORK / "plan.json")  # for `verify`
        content = _fields_of(self) | {"folder": str(self.folder), "jobs": list(map(_fields_of, self.jobs.values()))}
        del content["results"]
        write_text(json.dumps(content), self.run_folder / "plan.json")

    @classmethod
    def frozen(cls, results: Path, run: str, patience: float = 0) -> Self:
        """A shared file system may take `patience` seconds to show the plan to another machine."""
        deadline = time.monotonic() + patience
        while not (content := read_record(results / RUNS / run / "plan.json")):
            if time.monotonic() > deadline or any(other.name > run for other in (results / RUNS).glob("*")):
                raise _superseded(results)
            time.sleep(1)
        jobs = (Job(**job) for job in content.pop("jobs"))
        return cls(results=results, folder=Path(content.pop("folder")), jobs={job.id: job for job in jobs}, **content)

    def refuse_if_superseded(self) -> None:
        """A job can outlive a run that was killed. The next run removes its plan, which stops it."""
        if not (self.run_folder / "plan.json").exists():
            raise _superseded(self.results)


def _superseded(results: Path) -> InputError:
    return InputError(f"This job belongs to a run that has ended, and no longer holds {results}.")


def _fields_of(record: Job | Plan) -> dict[str, Any]:
    return {each.name: getattr(record, each.name) for each in fields(record)}
