"""The files that a pattern or a list names, and the sample names that their paths hold."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from survcore.readers import limits
from survcore.readers.files import UNPACKERS, suffix
from survcore.study.patterns import is_pattern, matching_files
from survcore.study.sources import FileSet

_TOOL_ENDING = re.compile(
    r"[._-]?(ReadsPerGene|Aligned|htseq|featurecounts?|(gene|raw|read)?[._-]?counts?\b|quant\b|abundance\b).*", re.I
)


def has_many_files(source: FileSet) -> bool:
    return bool(source.further_paths) or is_pattern(source.path)


def files_of(source: FileSet) -> list[Path]:
    found = list(dict.fromkeys(file for path in source.paths for file in matching_files(path)))
    limits.enforce(source.path.name, "files", len(found), limits.FILES, "Narrow the pattern.")
    return found


def label_of(source: FileSet) -> str:
    """A name for the whole set. It holds no file's name, which may be a person's, and is the same wherever they lie."""
    files = files_of(source)
    return files[0].name if len(files) == 1 else f"the {len(files):,} {suffix(files[0])} files".replace("  ", " ")


def sample_names(files: Sequence[Path], is_sample: Callable[[str], bool]) -> list[str]:
    """One way of naming all the files: the one that matches most samples, and then tells most files apart."""
    stems = [(path.with_suffix("") if path.suffix.lower() in UNPACKERS else path).stem for path in files]
    top = Path(os.path.commonpath([path.parent for path in files]))
    folders = [[_folder_name(path, depth) for path in files] for depth in (2, 3)]
    spellings = (
        [path.name for path in files],
        stems,
        [_TOOL_ENDING.sub("", stem) for stem in stems],
        [path.name.partition(".")[0] for path in files],
        *folders,
        *map(_without_shared_words, (stems, *folders)),
        *([re.split(r"[._]", name)[0] for name in names] for names in (stems, *folders)),
        [path.relative_to(top).as_posix() for path in files],
    )
    return max(spellings, key=lambda names: (sum(map(is_sample, set(names) - {""})), len(set(names))))


def _folder_name(path: Path, depth: int) -> str:
    """The part of the path at this depth from its end, or its first part if it is shorter."""
    last_parts = path.parts[-depth:]
    return last_parts[0] if last_parts else ""


def _without_shared_words(stems: list[str]) -> list[str]:
    """`run3_P1_rna` and `run3_P2_rna` give P1 and P2."""
    start = re.sub(r"[^\W_]*$", "", os.path.commonprefix(stems))  # noqa: RUF071  (of names, not paths)
    backwards = [stem[::-1] for stem in stems]
    end = re.sub(r"[^\W_]*$", "", os.path.commonprefix(backwards))[::-1]  # noqa: RUF071
    return [stem.removeprefix(start).removesuffix(end) for stem in stems]
