"""Writes one archive from which a stranger, given the inputs, can rerun the study."""

import hashlib
import io
import json
import os
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from jinja2 import Environment, PackageLoader

from survcore.audit.crate import METADATA, README, STUDY_FILE, PackedFile, describe_crate
from survcore.audit.results import BUNDLED_RESULTS, NO_CHECKSUM, FinishedRun
from survcore.audit.screening import is_screened
from survcore.audit.settings import as_yaml, withheld_part
from survcore.audit.verify import input_problems, result_problems
from survcore.audit.wheel import member, own_wheel
from survcore.errors import InputError
from survcore.pipeline.code import source_hash
from survcore.pipeline.plan import MANIFEST
from survcore.results.digests import sealed
from survcore.results.files import atomic, is_drawn, twin_of, write_text
from survcore.results.tables import cleared_in, count_rows, holds_measurements
from survcore.study.patterns import recorded_files
from survcore.study.schema import Study
from survcore.study.sharing import file_role, file_sets, is_list_of_ids, shown, source_roles
from survcore.study.wording import examples

REQUIREMENTS = "requirements.txt"
SOFTWARE = "software"
RESERVED = {name.lower() for name in (README, REQUIREMENTS, SOFTWARE, METADATA, STUDY_FILE, BUNDLED_RESULTS)}


def write_bundle(
    results: FinishedRun,
    archive: Path,
    *,
    with_samples: bool = False,
    with_inputs: bool = False,
    inputs: Path | None = None,
    licence: str | None = None,
    authors: Iterable[str] = (),
) -> list[str]:
    """Returns what the user should know of it."""
    _refuse(results, input_problems(results, inputs) if with_inputs else ())
    settings = _BundledSettings(results, archive, as_they_are=with_samples or with_inputs)
    _refuse_targets(results, [archive, settings.filters_file] if settings.filters else [archive])
    manifest = results.manifest
    shared = list(filter(results.has, manifest.outputs)) if with_samples else list(shareable(results))
    record = _bundled_record(results, settings, shared)
    wheel = own_wheel() if source_hash() == manifest.code.get("source_hash") else None

    files = _own_files(record, settings, manifest.packages, wheel, with_inputs)
    files |= {f"{BUNDLED_RESULTS}/{name}": results.folder / name for name in shared}
    if with_inputs:
        files |= {settings.places[name]: path for name, path in results.input_files(inputs).items()}
    with atomic(archive) as partial, zipfile.ZipFile(partial, "w") as packing:
        packed = {name: _pack(packing, name, content) for name, content in files.items()}
        _pack(packing, METADATA, json.dumps(describe_crate(record, packed, licence, authors), indent=1).encode())
        if settings.filters:
            write_text(as_yaml(settings.filters), settings.filters_file)

    remarks = [f"Wrote {archive}, with {len(shared)} results{' and the inputs' if with_inputs else ''}."]
    remarks += _left_out(results, record["withheld"], with_samples)
    if settings.filters:
        remarks.append(f"Settings that may name samples are in {settings.filters_file}. Hand it over with the inputs.")
    if not wheel:
        remarks.append("survcore has changed since the run, so its code is not included. Run the study again for that.")
    return remarks


class _BundledSettings:
    """The study's settings with its inputs at their places beside the bundle, less `filters` that may name samples."""

    def __init__(self, results: FinishedRun, archive: Path, *, as_they_are: bool) -> None:
        self.as_they_are = as_they_are
        if as_they_are:
            self.places = bundle_places(results.manifest.inputs, _outside_sets(results))
            study = results.study_at(self.places)
            self.full = study.model_dump(mode="json")
            self.brief = study.model_dump(mode="json", exclude_defaults=True)
        else:
            self.places = _places_by_role(results)
            study = results.study_at(self.places)
            _as_patterns(study, list(map(Path, self.places.values())))
            cleared = cleared_in(results.folder, study.analyses)
            self.full = shown(study, cleared, defaults=True)
            self.brief = shown(study, cleared, defaults=False)
        self.filters = withheld_part(study.model_dump(mode="json"), self.full)
        self.filters_file = archive.with_name(f"{archive.stem}-filters.yaml")


def _bundled_record(results: FinishedRun, settings: _BundledSettings, shared: list[str]) -> dict[str, Any]:
    """The manifest as the bundle holds it."""
    places = settings.places
    inputs = {places[name]: sha256 for name, sha256 in results.manifest.inputs.items()}
    if not settings.as_they_are:
        inputs |= dict.fromkeys(filter(is_list_of_ids, inputs), NO_CHECKSUM)
    withheld = sorted(results.manifest.outputs.keys() - shared)
    outputs = results.manifest.outputs
    if results.study().study.disclosure:  # the rounded counts leave only a few exact tables to try
        outputs = outputs | dict.fromkeys(withheld, NO_CHECKSUM)
    elif not settings.as_they_are:
        outputs = outputs | dict.fromkeys(_guessable(results, set(withheld)), NO_CHECKSUM)
    if settings.filters:
        inputs[settings.filters_file.name] = NO_CHECKSUM
    jobs = [job | {"inputs": [places[name] for name in job["inputs"]]} for job in results.record["jobs"]]
    if not settings.as_they_are:  # an early job's stamp hashes little more than the filters and the withdrawals
        jobs = [job | {"settings_hash": NO_CHECKSUM} for job in jobs]
    return results.record | {
        "inputs": inputs,
        "outputs": outputs,
        "study_folder": "..",
        "study_file": None if settings.filters else STUDY_FILE,
        "settings": settings.full,
        "jobs": jobs,
        "withheld": withheld,
        "filters": settings.filters_file.name if settings.filters else None,
    }


def _guessable(results: FinishedRun, withheld: set[str]) -> Iterator[str]:
    """The private tables of IDs and words alone, with their twins. A checksum would confirm who is in them."""
    for name in filter(results.has, withheld.intersection(results.tables)):
        path = results.folder / name
        if count_rows(path) and not holds_measurements(path):
            yield from withheld & {name, twin_of(name)}


def _own_files(
    record: dict[str, Any],
    settings: _BundledSettings,
    packages: Mapping[str, str],
    wheel: tuple[str, bytes] | None,
    with_inputs: bool,
) -> dict[str, bytes | Path]:
    """Those that are neither results nor inputs."""
    wheel_place = f"{SOFTWARE}/{wheel[0]}" if wheel else ""
    files: dict[str, bytes | Path] = {
        README: _readme(record, wheel_place, with_inputs).encode(),
        STUDY_FILE: as_yaml(settings.brief).encode(),
        REQUIREMENTS: "".join(f"{name}=={version}\n" for name, version in packages.items()).encode(),
        f"{BUNDLED_RESULTS}/{MANIFEST}": sealed(record).encode(),
    }
    if wheel:
        files[wheel_place] = wheel[1]
    return files


def _left_out(results: FinishedRun, withheld: list[str], with_samples: bool) -> list[str]:
    if not (with_samples or is_screened(results)):
        return [
            "These results are from a survcore that did not screen them for IDs, so they are only listed. "
            "Run the study again, or add them with --with-samples."
        ]
    if results.study().study.disclosure:
        if with_samples:
            return ["It holds the exact tables, so it does not meet the rules of `disclosure`."]
        return ["Under `disclosure` it holds only the masked tables, and no checksum of an exact one."]
    names = sorted({Path(name).name for name in withheld if not is_drawn(name)})
    return [f"Left out as private (--with-samples adds them): {', '.join(names)}."] if names else []


def _as_patterns(study: Study, places: list[Path]) -> None:
    """A set of files is numbered within a folder. Their own names may be their samples', so any name there will do."""
    for _, source, members in file_sets(study, places):
        ending = members[0].suffix if len({file.suffix for file in members}) == 1 else ""
        source.move_to([members[0].parent / "**" / f"*{ending}"])
        if recorded_files(source, places) != members:  # it shares only some files with another set
            source.move_to(members)


def _places_by_role(results: FinishedRun) -> dict[str, str]:
    roles = source_roles(results.study(), results.recorded_inputs)
    return {name: file_role(results.folder.absolute() / name, roles) for name in results.manifest.inputs}


def _outside_sets(results: FinishedRun) -> dict[str, str]:
    """Places for the files of a pattern or list outside the study's folder. Their own folders may name the samples."""
    recorded = results.recorded_inputs
    places: dict[str, str] = {}
    for place, _, files in file_sets(results.study(), recorded):
        stems = {file.with_suffix("") for file in files}
        members = {os.path.normpath(file): name for file, name in recorded.items() if file.with_suffix("") in stems}
        if any(map(_is_outside, members.values())):
            top = os.path.commonpath([Path(file).parent for file in members])
            places |= {name: f"{place}/{Path(file).relative_to(top).as_posix()}" for file, name in members.items()}
    return places


def bundle_places(inputs: Iterable[str], settled: Mapping[str, str] | None = None) -> dict[str, str]:
    """Where each input belongs beside the unpacked bundle. Those outside the study's folder lose their folders.

    The files of one folder stay together, as PLINK's must.
    """
    folders: dict[PurePosixPath, list[str]] = {}
    places = dict(settled or {})
    for name in sorted(inputs, key=_is_outside):
        if name not in places:
            folders.setdefault(PurePosixPath(name).parent, []).append(name)
    for number, names in enumerate(folders.values(), 1):
        wanted = {name: PurePosixPath(name).name if _is_outside(name) else name for name in names}
        taken = {place.lower() for place in places.values()}
        if any(place.lower() in taken or place.lower().partition("/")[0] in RESERVED for place in wanted.values()):
            wanted = {name: f"inputs-{number}/{PurePosixPath(name).name}" for name in names}
        places |= wanted
    return places


def _is_outside(name: str) -> bool:
    return name.startswith("/") or ".." in PurePosixPath(name).parts


def _refuse(results: FinishedRun, of_inputs: Iterable[str]) -> None:
    if results.manifest.filters:
        raise InputError(f"{results.folder} is a bundle without its filters. Bundle the original results instead.")
    problems = [*result_problems(results), *of_inputs]
    if problems:
        raise InputError(
            f"The files are not as the run left them ({examples(problems)}). Run the study again before you bundle it."
        )


def _refuse_targets(results: FinishedRun, targets: list[Path]) -> None:
    for path in targets:
        if os.path.lexists(path):
            raise InputError(f"{path} exists. Move it, or choose another name with --output.")
        if path.resolve().is_relative_to(results.folder.resolve()):
            raise InputError(f"{path} would be a stray among the results. Choose another place with --output.")


def shareable(results: FinishedRun) -> Iterator[str]:
    """What is declared shareable, a table with its twin; and the report with its figures, unless it shows samples.

    With `disclosure`, the copies that were drawn stand for the tables.
    """
    manifest = results.manifest
    if not is_screened(results):
        return
    about = results.study().study
    drawn = set()
    if not about.show_samples:
        drawn = {name for job in manifest.jobs if job.rule in ("draw", "report") for name in job.outputs}
    for name in filter(results.has, manifest.outputs):
        if name in drawn or (results.declaration(name).shared and not about.disclosure):
            yield name


def _readme(record: dict[str, Any], wheel: str, with_inputs: bool) -> str:
    """It holds no words of the user's but file names, and those in a block of code."""
    templates = Environment(loader=PackageLoader("survcore.audit", "."), trim_blocks=True, keep_trailing_newline=True)
    return templates.get_template("bundle_readme.md").render(record, wheel=wheel, with_inputs=with_inputs)


def _pack(archive: zipfile.ZipFile, name: str, content: bytes | Path) -> PackedFile:
    entry = member(name)
    digest = hashlib.sha256()
    size = len(content) if isinstance(content, bytes) else content.stat().st_size
    entry.file_size = size
    if name.endswith((".parquet", ".gz", ".xlsx", ".whl")):
        entry.compress_type = zipfile.ZIP_STORED
    source = io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")
    with source, archive.open(entry, "w") as target:
        while chunk := source.read(1 << 20):
            digest.update(chunk)
            target.write(chunk)
    return PackedFile(size, digest.hexdigest())
