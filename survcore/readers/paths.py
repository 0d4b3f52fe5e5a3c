"""The files that a pattern or a list names, and the sample names that their paths hold."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from survcore.errors import InputError
from survcore.readers import limits
from survcore.readers.files import UNPACKERS
from survcore.study.sources import FileSet

_WILDCARD = re.compile(r"[*?\[]")
_INDEXES = (".tbi", ".csi", ".bgi", ".md5")
_TOOL_ENDING = re.compile(
    r"[._-]?(ReadsPerGene|Aligned|htseq|featurecounts?|(gene|raw|read)?[._-]?counts?\b|quant\b|abundance\b).*", re.I
)


def is_pattern(path: Path) -> bool:
    """A file whose own name holds a bracket is no pattern."""
    return bool(_WILDCARD.search(str(path))) and not os.path.lexists(path) and bool(_split(path)[1])


def has_many_files(source: FileSet) -> bool:
    return bool(source.further_paths) or is_pattern(source.path)


def label_of(source: FileSet) -> str:
    """A name for the whole set. That of one among several files may be a person's."""
    if source.further_paths:
        return "the listed files"
    if not is_pattern(source.path):
        return source.path.name
    folder, rest = _split(source.path)
    return f"{folder.name}/{rest}" if rest.startswith("*") else rest


def matching_files(path: Path) -> list[Path]:
    return _matches(path) if is_pattern(path) else [path]


def files_of(source: FileSet) -> list[Path]:
    """In the order of the list. A pattern's files are sorted, with chr2 before chr10."""
    found: list[Path] = []
    for path in (source.path, *(further.path for further in source.further_paths)):
        found += matching_files(path)
        limits.enforce(label_of(source), "files", len(found), limits.FILES, "Narrow the pattern.")
    return list(dict.fromkeys(found))


def _split(path: Path) -> tuple[Path, str]:
    """The deepest folder that exists, whose name is taken as it is, and the rest if that holds a wildcard."""
    folder = next(parent for parent in (*path.parents, Path()) if os.path.isdir(parent))  # noqa: PTH112
    rest = path.relative_to(folder).as_posix()
    return folder, rest if _WILDCARD.search(rest) else ""


def _matches(pattern: Path) -> list[Path]:
    folder, rest = _split(pattern)
    try:
        found = [path for path in folder.glob(rest) if not path.is_dir() and not _is_litter(path.relative_to(folder))]
    except ValueError as error:
        raise InputError(f"{pattern} is not a valid pattern: {error}. Correct `path`.") from None
    if not found:
        raise InputError(f"No file matches {pattern}. Correct `path`.")
    return sorted(found, key=_natural_order)


def _is_litter(path: Path) -> bool:
    """Hidden files, Excel's locks, and indexes."""
    return path.suffix in _INDEXES or any(part.startswith((".", "~$")) and part != ".." for part in path.parts)


def _natural_order(path: Path) -> tuple[list[str], str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(path))], str(path)


def sample_names(files: Sequence[Path], is_sample: Callable[[str], bool]) -> list[str]:
    """One way of naming all the files: the one that matches most samples, and then tells most files apart."""
    stems = [(path.with_suffix("") if path.suffix.lower() in UNPACKERS else path).stem for path in files]
    top = Path(os.path.commonpath([path.parent for path in files]))
    spellings = (
        [path.name for path in files],
        stems,
        [_TOOL_ENDING.sub("", stem) for stem in stems],
        [path.name.partition(".")[0] for path in files],
        *([(path.parts[-depth:] or ("",))[0] for path in files] for depth in (2, 3)),
        _without_shared_words(stems),
        [re.split(r"[._]", stem)[0] for stem in stems],
        [path.relative_to(top).as_posix() for path in files],
    )
    return max(spellings, key=lambda names: (sum(map(is_sample, set(names) - {""})), len(set(names))))


def _without_shared_words(stems: list[str]) -> list[str]:
    """`run3_P1_rna` and `run3_P2_rna` give P1 and P2."""
    start = re.sub(r"[^\W_]*$", "", os.path.commonprefix(stems))  # noqa: RUF071  (of names, not paths)
    backwards = [stem[::-1] for stem in stems]
    end = re.sub(r"[^\W_]*$", "", os.path.commonprefix(backwards))[::-1]  # noqa: RUF071
    return [stem.removeprefix(start).removesuffix(end) for stem in stems]
