"""The jobs of one launch, frozen in a file so that later edits of the study cannot reach them."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from survcore.errors import InputError
from survcore.results.files import read_record, write_json

# Everything in a results folder that is not a result or a log lies under this folder.
WORK = ".survcore"
REPORT = "report.html"
MANIFEST = "manifest.json"


def job_id(rule: str, wildcards: Mapping[str, str]) -> str:
    return ".".join([rule, *(wildcards[name] for name in sorted(wildcards))])


def log_pattern(rule: str, wildcards: Iterable[str]) -> str:
    return "logs/" + job_id(rule, {name: f"{{{name}}}" for name in wildcards}) + ".log"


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

    @property
    def id(self) -> str:
        return job_id(self.rule, self.wildcards)

    @property
    def log(self) -> str:
        return log_pattern(self.rule, self.wildcards).format(**self.wildcards)


@dataclass(frozen=True)
class Plan:
    results: Path
    folder: Path  # of the study file
    settings: dict[str, Any]  # the study, with every default filled in
    inputs: dict[str, str]  # the SHA-256 of each of the user's files
    known_digests: dict[str, Any]
    jobs: dict[str, Job]  # each after those that it needs

    @property
    def stamp(self) -> str:
        return self.jobs["manifest"].stamp

    def freeze(self) -> None:
        content = asdict(self) | {"folder": str(self.folder)}
        del content["results"]
        write_json(content, self.results / WORK / "plan.json")

    @classmethod
    def frozen(cls, results: Path) -> Self:
        content = read_record(results / WORK / "plan.json")
        if not content:
            raise InputError(f"{results} holds no plan. Start the run again, without --no-hooks.")
        jobs = {name: Job(**job) for name, job in content.pop("jobs").items()}
        return cls(results=results, folder=Path(content.pop("folder")), jobs=jobs, **content)

    def upstream(self, job: Job) -> list[Job]:
        return [self.jobs[name] for name in job.needs]
