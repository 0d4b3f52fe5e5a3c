"""What each rule of the workflow asks about its jobs: their files, and what to request for them."""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any

from snakemake.ioflags import update

from survcore.analyses import KINDS
from survcore.pipeline import layout
from survcore.pipeline.cluster import group_members
from survcore.pipeline.launch import Launch
from survcore.pipeline.plan import Job, job_id
from survcore.report.outline import subjects
from survcore.study.schema import Study

Wildcards = Mapping[str, str]
INTERPRETER_MB = 700  # with the scientific stack, and room to compile the kernels
MEMORY_MARGIN = 1.25
STARTING_MINUTES = 5
MOST_THREADS = 4
SECONDS_FOR_A_THREAD = 300
ANY_NAME = r"[\w-]+"


class Jobs:
    """The jobs of one rule."""

    def __init__(self, launch: Launch, name: str, *wildcards: str) -> None:
        self.launch = launch
        self.name = name
        self.wildcards = wildcards
        self.log = self.file(f"logs/{job_id(name, {key: f'{{{key}}}' for key in wildcards})}.log")

    def reads(self, *roles: str) -> Callable[[Wildcards], list[str]]:
        """A role is a table, the `cohort`, the stored `assays` or the user's `data`. The plan knows their files."""

        def inputs(wildcards: Wildcards) -> list[str]:
            job = self._job(wildcards)
            unlisted = job.inputs.keys() - set(roles)
            if unlisted:
                raise LookupError(f"The rule {self.name} does not list {sorted(unlisted)} among what it reads.")
            return self.launch.inputs(job)

        return inputs

    def tables(self, *names: str) -> list[str]:
        """Each as Parquet with its TSV twin, or as this job's part of it."""
        if "part" in self.wildcards:
            return [self.file(file) for name in names for file in layout.part_files(name)]
        return [self.file(file) for name in names for file in layout.result_files(name, f"{{{self.wildcards[0]}}}")]

    def cohort(self, *names: str) -> list[str]:
        return [self.file(file) for name in names for file in layout.cohort_files(name)]

    def threads(self, wildcards: Wildcards) -> int:
        """Threads pay only for a step that is too long and cannot be split."""
        job = self._job(wildcards)
        wanted = round(job.seconds / SECONDS_FOR_A_THREAD) if "cohort" in job.inputs else 1
        return min(MOST_THREADS, max(1, wanted))

    @property
    def resources(self) -> dict[str, Any]:
        def mem_mb(wildcards: Wildcards, attempt: int) -> int:
            estimate = MEMORY_MARGIN * (INTERPRETER_MB + self._job(wildcards).megabytes)
            rounded = 100 * math.ceil(estimate / 100)
            wanted = rounded * 2 ** (attempt - 1)
            limit = self.launch.workflow.global_resources.get("mem_mb")
            return min(wanted, limit.value) if limit is not None and limit.value else wanted

        def runtime(wildcards: Wildcards, attempt: int) -> int:
            """In minutes, for a node at a quarter of the expected speed that must also compile the kernels."""
            # The requests of a group's members add up, and it starts only once.
            start = max(1, STARTING_MINUTES / group_members(self.group(wildcards)))
            return math.ceil(start + 4 * self._job(wildcards).seconds / 60) * 2 ** (attempt - 1)

        return {"mem_mb": mem_mb, "runtime": runtime}

    def group(self, wildcards: Wildcards) -> str | None:
        return self.launch.groups.get(self._id(wildcards))

    def _id(self, wildcards: Wildcards) -> str:
        return job_id(self.name, {key: wildcards[key] for key in self.wildcards})

    def _job(self, wildcards: Wildcards) -> Job:
        """On a cluster's node the patterns are wide, and after an error Snakemake takes the file's real rule."""
        if self._id(wildcards) not in self.launch.plan.jobs:
            raise LookupError(f"The study has no job {self._id(wildcards)}.")
        return self.launch.plan.jobs[self._id(wildcards)]

    def file(self, pattern: str) -> str:
        """The pattern with each wildcard limited to this rule's names.

        So each file has one rule, and another workflow can keep its own files in the same folder.
        """
        for key in self.wildcards:
            study = self.launch.study
            names = _any_of(self._subjects(study, key), study) if study and key != "part" else ANY_NAME
            pattern = pattern.replace(f"{{{key}}}", f"{{{key},{names}}}")
        return f"{self.launch.results}/{pattern}"

    def _subjects(self, study: Study, key: str) -> list[str]:
        kinds = {name: KINDS[analysis.kind] for name, analysis in study.analyses.items()}
        if key == "assay":
            return list(study.assays)
        if key == "subject":
            return list(subjects(study))
        if key == "grid":
            grids = {name: kinds[next(iter(cells))].grid for name, cells in study.grids.items()}
            return [name for name, grid in grids.items() if grid and grid.step.rule == self.name]
        return [name for name, kind in kinds.items() if self.name in ("clean", *(step.rule for step in kind.steps))]


def figure_pattern(launch: Launch) -> str:
    study = launch.study
    owners = _any_of([*study.analyses, *study.grids], study) if study else ANY_NAME
    return update(  # or else Snakemake would delete what `draw` has just written
        f"{launch.results}/{{owner,{owners}}}/figures/{{figure,[a-z0-9-]+}}.{{ending,svg|pdf|png|tsv}}"
    )


def drawn_with(launch: Launch) -> Callable[[Wildcards], str]:
    """The file that stands for all that `draw` makes of an analysis."""

    def section(wildcards: Wildcards) -> str:
        owner = wildcards["owner"]
        grid = next((name for name, cells in launch.plan.settings["grids"].items() if owner in cells), None)
        return str(launch.results / layout.FRAGMENTS.format(subject=grid or owner))

    return section


def _any_of(names: list[str], study: Study) -> str:
    """A pattern for these names. It is part of every path, so a grid's thousands go by their common beginning."""
    patterns = {name: re.escape(name) for name in names}
    for grid, cells in study.grids.items():
        alike = {name for name in (*study.analyses, *study.grids) if name.startswith(f"{grid}-")}
        if alike <= patterns.keys():
            patterns |= dict.fromkeys(cells, f"{re.escape(grid)}-{ANY_NAME}")
    return "|".join(dict.fromkeys(patterns.values())) or "(?!)"
