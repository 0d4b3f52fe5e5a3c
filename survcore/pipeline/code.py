"""Which source files and libraries a job runs, found without importing them."""

import hashlib
import platform
import re
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from survcore.pipeline import PACKAGE
from survcore.results.digests import hash_of
from survcore.study.kinds import REGISTRY

NUMERICAL_LIBRARIES = ("numba", "numpy", "pandas", "pyarrow", "scipy")
# A pattern, since parsing the library would take a tenth of an idle run. Relative imports are banned by ruff.
IMPORT = re.compile(r"^\s*(?:from survcore\b([\w.]*) import (\([^)]*\)|.*)|import survcore\b([\w.]*))", re.MULTILINE)


@cache
def software() -> dict[str, str]:
    names = ("survcore", *NUMERICAL_LIBRARIES, "jinja2", "matplotlib", "snakemake")
    versions = {"python": platform.python_version()}
    for name in names:
        with suppress(PackageNotFoundError):  # the jobs' own environment has no Snakemake
            versions[name] = version(name)
    return versions


@cache
def code_hash(module: str) -> str:
    """Changes when the module, anything that it imports from survcore, or a numerical library does."""
    files = {_name(file): _sha256(file) for file in source_files(module)}
    return hash_of([files, [software()[name] for name in NUMERICAL_LIBRARIES]])


@cache
def source_hash() -> str:
    """Identifies the whole library, whether it lies in a checkout or is installed."""
    return hash_of({_name(file): _sha256(file) for file in library_files()})


def library_files() -> list[Path]:
    return sorted(file for file in files_under(PACKAGE) if not file.is_relative_to(PACKAGE / "bundled"))


def source_files(module: str) -> set[Path]:
    found: set[Path] = set()
    waiting = set(_files_of(module))
    while waiting:
        found |= waiting
        waiting = {used for file in waiting for used in _used_by(file)} - found
    return found


@cache
def _used_by(file: Path) -> set[Path]:
    """The files of survcore that this one imports, or may load by name."""
    if file.suffix != ".py":
        return set()
    source = file.read_text(encoding="utf-8")
    used: set[Path] = set()
    for package, names, module in IMPORT.findall(source):
        for dotted in (module or package, *(f"{package}.{name}" for name in re.findall(r"\w+", names))):
            used |= _files_of(dotted)
    if file == PACKAGE / "study" / "schema.py":
        used.update(*(_files_of(settings.partition(":")[0]) for settings, _ in REGISTRY.values()))
    if file == PACKAGE / "analyses" / "__init__.py":
        used.update(*(_files_of(kind.partition(":")[0]) for _, kind in REGISTRY.values()))
    if file.parent != PACKAGE:
        # A module may load the templates beside it, and a registry may load any module beside it, by name.
        if "import_module(" in source:
            used |= set(files_under(file.parent))
        elif file.name != "__init__.py":
            used |= {other for other in files_under(file.parent) if other.suffix != ".py"}
    return used


@cache
def _files_of(dotted: str) -> frozenset[Path]:
    path = PACKAGE.joinpath(*dotted.removeprefix("survcore").split("."))
    return frozenset(file for file in (path.with_suffix(".py"), path / "__init__.py") if file.is_file())


@cache
def files_under(place: Path) -> list[Path]:
    """Without hidden files and caches. A file stands for itself."""
    files = (file for file in (place, *place.rglob("[!.]*")) if "__pycache__" not in file.parts)
    return [file for file in files if file.is_file()]


@cache
def _name(file: Path) -> str:
    return file.relative_to(PACKAGE).as_posix()


@cache
def _sha256(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()
