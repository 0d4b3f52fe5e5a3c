"""Paths with wildcards: the files that match one now, and those of a finished run that did."""

import os
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from survcore.errors import InputError
from survcore.study.sources import FileSet

_WILDCARD = re.compile(r"[*?\[]")
_INDEXES = (".tbi", ".csi", ".bgi", ".md5")


def is_pattern(path: Path) -> bool:
    """A file or folder that exists is no pattern, even if its name holds a bracket."""
    return bool(_WILDCARD.search(str(path))) and not os.path.lexists(path) and bool(_WILDCARD.search(_split(path)[1]))


def matching_files(path: Path) -> list[Path]:
    """Sorted, with chr2 before chr10. A path that is no pattern stands for itself."""
    if not is_pattern(path):
        return [path]
    folder, rest = _split(path)
    try:
        found = [file for file in folder.glob(rest) if not file.is_dir() and not _is_litter(file.relative_to(folder))]
    except ValueError as error:
        raise InputError(f"{path} is not a valid pattern: {error}. Correct `path`.") from None
    if not found:
        raise InputError(f"No file matches {path}. Correct `path`.")
    return sorted(found, key=_natural_order)


def recorded_files(source: FileSet, recorded: Iterable[Path]) -> list[Path]:
    """Which of a run's inputs the source named, in the order in which they were read. They need not exist."""
    known = set(recorded)
    found = []
    for path in source.paths:
        matches = [path] if path in known else (file for file in known if _fits(file.parts, path.parts))
        found += sorted(matches, key=_natural_order)
    return list(dict.fromkeys(found))


def _fits(names: Sequence[str], patterns: Sequence[str]) -> bool:
    if patterns and patterns[0] == "**":
        return any(_fits(names[skipped:], patterns[1:]) for skipped in range(len(names) + 1))
    if not names or not patterns:
        return not names and not patterns
    return (names[0] == patterns[0] or fnmatchcase(names[0], patterns[0])) and _fits(names[1:], patterns[1:])


def _split(path: Path) -> tuple[Path, str]:
    """The deepest folder that exists, and the rest."""
    folder = next(parent for parent in (*path.parents, Path()) if os.path.isdir(parent))  # noqa: PTH112
    return folder, path.relative_to(folder).as_posix()


def _is_litter(path: Path) -> bool:
    """Hidden files, Excel's locks, and indexes."""
    return path.suffix in _INDEXES or any(part.startswith((".", "~$")) and part != ".." for part in path.parts)


def _natural_order(path: Path) -> tuple[list[str], str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(path))], str(path)
