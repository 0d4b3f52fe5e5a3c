"""Checks a results folder, and the inputs behind it, against its manifest."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from survcore.audit.results import NO_CHECKSUM, FinishedRun
from survcore.audit.settings import changed_settings
from survcore.errors import InputError
from survcore.pipeline.plan import MANIFEST, REMOVED
from survcore.pipeline.settings import portable_settings
from survcore.results.digests import Digests
from survcore.results.files import WORK
from survcore.study.load import load_study, parse_study
from survcore.study.patterns import is_pattern, matching_files

NOT_RESULTS = (WORK, REMOVED, ".snakemake", "README.md")  # at the top of the folder


@dataclass
class Findings:
    problems: list[str] = field(default_factory=list)  # each names a file
    remarks: list[str] = field(default_factory=list)


def verify(results: FinishedRun, inputs: Path | None = None, *, with_inputs: bool = True) -> Findings:
    manifest = results.manifest
    found = Findings([*result_problems(results), *(f"stray: {name}" for name in _strays(results, inputs))])
    if not found.problems:
        found.remarks.append(f"All {sum(map(results.has, manifest.outputs))} results match the manifest.")
    absent = [name for name in manifest.withheld if not results.has(name)]
    if absent:
        found.remarks.append(f"{len(absent)} private results were left out of this bundle.")
    wrong = list(input_problems(results, inputs)) if with_inputs else []
    if not with_inputs:
        found.remarks.append("The inputs were not checked.")
    elif wrong:
        found.problems += wrong
        if any(problem.startswith("missing") for problem in wrong):
            found.remarks.append("If the inputs lie elsewhere, give --inputs DIR. Without them, give --no-inputs.")
    else:
        unchecked = [name for name, sha256 in manifest.inputs.items() if sha256 == NO_CHECKSUM]
        checked = len(manifest.inputs) - len(unchecked)
        found.remarks.append(f"All {checked} inputs are unchanged, as seen from {results.study_folder(inputs)}.")
        found.remarks += [f"{name} is there too, but has no checksum." for name in unchecked]
    if with_inputs:
        found.remarks += _added_inputs(results, inputs)
    if with_inputs and manifest.study_file:
        found.remarks += _study_file_remarks(results, results.study_folder(inputs) / manifest.study_file)
    found.remarks.append(f"The SHA-256 of {MANIFEST} is {Digests().sha256(results.folder / MANIFEST)}.")
    return found


def result_problems(results: FinishedRun) -> Iterator[str]:
    if not results.seal_holds:
        yield f"edited: {MANIFEST}"
    for name in results.manifest.outputs:
        fault = results.fault(name)
        if fault:
            yield f"{fault}: {name}"


def input_problems(results: FinishedRun, inputs: Path | None) -> Iterator[str]:
    for name, path in results.input_files(inputs).items():
        found = Digests().sha256(path)
        if not found:
            yield f"missing input: {name} (looked for {path})"
        elif results.manifest.inputs[name] not in (found, NO_CHECKSUM):
            yield f"changed input: {name}"


def _added_inputs(results: FinishedRun, inputs: Path | None) -> Iterator[str]:
    """No problem, since the results are true to the files that were read. But a run would now read more."""
    folder = results.study_folder(inputs).absolute()
    known = {file.absolute() for file in results.input_files(inputs).values()}
    with suppress(InputError):  # unsound settings, and absent inputs, are reported on their own
        for source in parse_study(results.settings, folder).sources():
            if is_pattern(source.path):
                added = [f.name for f in matching_files(source.path) if f not in known]
                if added:
                    yield f"{len(added)} more file(s) match {source.path.name} than the run read, such as {added[0]}."


def _strays(results: FinishedRun, inputs: Path | None) -> Iterator[str]:
    manifest = results.manifest
    study_folder = results.study_folder(inputs)
    known = {MANIFEST, *manifest.outputs, *(job.log for job in manifest.jobs)}
    users = {
        path.resolve() for path in (*results.input_files(inputs).values(), study_folder / f"{manifest.study_file}")
    }
    parents = {str(Path(name).parent) for name in known}
    waiting = sorted((path for path in results.folder.iterdir() if path.name not in NOT_RESULTS), reverse=True)
    while waiting:
        path = waiting.pop()
        name = path.relative_to(results.folder).as_posix()
        if path.is_dir() and (name in parents or not path.is_symlink()):
            waiting += sorted(path.iterdir(), reverse=True)
        elif name not in known and path.name != ".DS_Store" and Path(os.path.realpath(path)) not in users:
            yield name


def _study_file_remarks(results: FinishedRun, path: Path) -> Iterator[str]:
    """No problem, since the manifest has the settings that ran. But a reader would take the file for them."""
    if not path.is_file():
        return
    try:
        now = portable_settings(load_study(path), path.parent)
    except InputError:
        yield f"{path.name} is no longer a valid study file. The settings that ran are in the manifest."
        return
    changes = changed_settings(results.settings, now)
    if changes:
        yield f"{path.name} has changed since these results were made, or a default has:"
        yield from (f"  {change}" for change in changes)
