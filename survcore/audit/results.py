"""A finished results folder, as its manifest describes it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ValidationError, model_validator

from survcore.analyses import declared_in
from survcore.audit.released import as_meant
from survcore.audit.settings import overlaid
from survcore.errors import InputError
from survcore.pipeline.plan import MANIFEST
from survcore.pipeline.settings import portable_settings
from survcore.results.declaration import ResultTable
from survcore.results.digests import Digests, sealed
from survcore.results.files import FORMAT_VERSION, WORK, is_drawn, read_record
from survcore.study.load import parse_study
from survcore.study.schema import Study
from survcore.study.sharing import file_sets

BUNDLED_RESULTS = "results"
NO_CHECKSUM = ""  # in a bundle, of a file at which guesses could be tested against one
MOST_MANIFEST_BYTES = 1 << 29
_RESTORE = "Copy it again, or run the study again."


def _file_name(name: str) -> str:
    if not name or "\0" in name or len(name) > 2000 or max(map(len, name.encode().split(b"/"))) > 255:
        raise ValueError(f"no file can be named {name[:40]!r}")
    return name


def _inside(name: str) -> str:
    if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts:
        raise ValueError(f"{name} lies outside the results folder")
    return name


FileName = Annotated[str, AfterValidator(_file_name)]
Output = Annotated[FileName, AfterValidator(_inside)]


class RecordedJob(BaseModel):
    rule: str
    inputs: list[str]
    outputs: list[str]
    log: str


class Manifest(BaseModel):
    """The keys that these commands rely on. The file may be a stranger's."""

    settings: dict[str, Any]
    settings_hash: str
    inputs: dict[FileName, str]
    outputs: dict[Output, str]
    jobs: list[RecordedJob]
    software: dict[str, str]
    packages: dict[str, str]
    code: dict[str, str | None]
    platform: dict[str, str]
    study_folder: FileName
    study_file: FileName | None
    shards: int | None
    withheld: list[Output] = []  # in a bundle: the outputs that it leaves out
    filters: str | None = None  # in a bundle: the input that holds the filters which it leaves out

    @model_validator(mode="after")
    def _holds_together(self) -> Self:
        named = {*(name for job in self.jobs for name in job.inputs), *filter(None, [self.filters])}
        if not named <= self.inputs.keys() or not {"python", "survcore"} <= self.software.keys():
            raise ValueError("an input or a version is not listed")
        return self


@dataclass(frozen=True)
class FinishedRun:
    folder: Path
    manifest: Manifest
    record: dict[str, Any]  # the whole manifest, as written
    seal_holds: bool

    @classmethod
    def open(cls, folder: Path) -> Self:
        """An unpacked bundle stands for the results in it."""
        if not (folder / MANIFEST).exists() and (folder / BUNDLED_RESULTS / MANIFEST).exists():
            folder /= BUNDLED_RESULTS
        path = folder / MANIFEST
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder. Name a results folder, or a bundle that you have unpacked.")
        if not path.is_file():
            raise InputError(f"{path} is missing. Name the results folder of a run that has finished.")
        if path.stat().st_size > MOST_MANIFEST_BYTES:
            raise InputError(f"{path} is larger than {MOST_MANIFEST_BYTES:,} bytes, the limit for a manifest.")
        record = read_record(path)
        if record.get("written_by") != "survcore":
            raise InputError(f"{path} is damaged, or was not written by survcore. {_RESTORE}")
        if record.get("format_version") != FORMAT_VERSION:
            raise InputError(
                f"{path} has format {record.get('format_version')}, and this survcore reads {FORMAT_VERSION}. "
                "Use the survcore that wrote it."
            )
        text = path.read_bytes()
        try:
            manifest = Manifest.model_validate_json(text)
        except ValidationError as error:
            first = error.errors()[0]
            place = first["loc"][0] if first["loc"] else "its top"
            raise InputError(f"{path} is damaged at {place}: {first['msg']}. {_RESTORE}") from None
        return cls(folder, manifest, record, sealed(record).encode() == text)

    def study(self, filters: dict[str, Any] | None = None) -> Study:
        """The settings that ran, with any filters that a bundle left out."""
        settings = as_meant(self.manifest.settings, self.manifest.outputs)
        try:
            return parse_study(overlaid(settings, filters or {}), self.folder)
        except InputError as error:
            raise InputError(f"{self.folder / MANIFEST} has unsound settings: {error.problems[0]} {_RESTORE}") from None

    @property
    def settings(self) -> dict[str, Any]:
        """As today's survcore would record them, so that a key which a later version added is no change."""
        try:
            return portable_settings(self.study(), self.folder.absolute())
        except InputError:  # such as a bundle's, without its filters
            return self.manifest.settings

    @property
    def recorded_inputs(self) -> dict[Path, str]:
        """Each input's name in the manifest, by its path in `study`."""
        return {self.folder.absolute() / name: name for name in self.manifest.inputs}

    def study_at(self, places: Mapping[str, Any], filters: dict[str, Any] | None = None) -> Study:
        """The study with each input at its new place. A pattern becomes the list of the files that it matched."""
        study = self.study(filters)
        moved = {self.folder.absolute() / name: place for name, place in places.items()}
        for _, files, matched in file_sets(study, moved):
            files.move_to(matched)
        for source in study.sources():
            if source.path not in moved:
                raise InputError(f"{self.folder / MANIFEST} does not list the input {source.path.name}. {_RESTORE}")
            source.path = Path(moved[source.path])
        return study

    @property
    def tables(self) -> list[str]:
        return [name for name in self.manifest.outputs if name.endswith(".parquet") and not is_drawn(name)]

    def declaration(self, name: str) -> ResultTable:
        """Of an output. Of one that nobody declares, such as a figure, nothing is known: so it is private."""
        folder, _, file = name.partition("/")
        table = file.removesuffix(".parquet").removesuffix(".tsv")
        try:
            return declared_in(self.manifest.settings, folder)[table]
        except (LookupError, TypeError, StopIteration):  # the manifest may be a stranger's
            return ResultTable(table)

    def fault(self, name: str) -> str | None:
        """What is wrong with an output. Its bytes are always read: no remembered hash is trusted."""
        found = Digests().sha256(self.folder / name)
        if found is None:
            return None if name in self.manifest.withheld else "missing"
        return None if found == self.manifest.outputs[name] else "edited"

    def has(self, name: str) -> bool:
        return name in self.manifest.outputs and (self.folder / name).is_file()

    def study_folder(self, given: Path | None = None) -> Path:
        """Where the inputs are: as the user says, else as they lay from the results, else where the run found them."""
        if given:
            if not given.is_dir():
                raise InputError(f"--inputs is {given}, which is not a folder. Name the folder of the study file.")
            return given.absolute()
        beside = (self.folder.resolve() / self.manifest.study_folder).resolve()
        names = [name for name in (*self.manifest.inputs, self.manifest.study_file) if name and name[0] != "/"]
        if any((beside / name).is_file() for name in names):
            return beside
        then = Path(str(read_record(self.folder / WORK / "plan.json").get("folder", beside)))
        return then if then.is_dir() else beside

    def input_files(self, given: Path | None = None) -> dict[str, Path]:
        """Each input's place. Files that were handed over often lose their folders, so the bare name will do."""
        folder = self.study_folder(given)
        places = {}
        for name in self.manifest.inputs:
            usual = folder / name
            bare = folder / Path(name).name
            order = (bare, usual) if given and Path(name).is_absolute() else (usual, bare)
            places[name] = next(filter(Path.is_file, order), usual)
        absent = [name for name in places if not places[name].is_file()]
        if absent and "withheld" in self.record:  # a bundle, which names its inputs by their role
            endings = {Path(name).suffix for name in absent}
            within = "**/*" if any("/" in name for name in absent) else "*"  # the files of a set may lie in folders
            files = (file for file in folder.glob(within) if file.suffix in endings and file.is_file())
            by_content = {Digests().sha256(file): file for file in sorted(files)}
            places |= {name: by_content.get(self.manifest.inputs[name], places[name]) for name in absent}
        return places
