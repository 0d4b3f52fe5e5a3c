"""For `init`: the files that a shell listed one by one, as the pattern that they came from."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from survcore.readers.paths import sample_names
from survcore.study.patterns import matching_files

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_VARYING = re.compile(rf"{_UUID}|(?:(?<=chr)|(?<=chr_)|(?<=_c)|(?<=plate)|(?<=batch))(?:\d+|XY|[XYM]T?)", re.IGNORECASE)
SAMPLE_SHEET = "gdc_sample_sheet*.tsv"


def with_patterns(paths: Sequence[Path], ids: Collection[str]) -> list[Path]:
    """Files are one assay if they are named for samples, or differ only in a chromosome, a plate or the GDC's IDs."""
    by_ending = defaultdict(list)
    by_shape = defaultdict(list)
    for path in paths:
        by_ending[path.suffix, len(path.parts)].append(path)
        by_shape[_VARYING.sub("*", str(path))].append(path)

    def is_sample(name: str) -> bool:
        return name in ids or any(name[: found.start()] in ids for found in re.finditer(r"[\W_]", name))

    groups = list(by_shape.values())
    for files in by_ending.values():
        if 2 * sum(map(is_sample, sample_names(files, is_sample))) > len(files):
            groups.insert(0, files)
    patterns: dict[Path, Path] = {}
    for files in groups:
        if len(files) > 1 and patterns.keys().isdisjoint(files):
            pattern = Path(*map(_wildcard, zip(*(path.parts for path in files), strict=True)))
            if set(matching_files(pattern)) == set(files):
                patterns |= dict.fromkeys(files, pattern)
    return list(dict.fromkeys(patterns.get(path, path) for path in paths))


def _wildcard(names: Sequence[str]) -> str:
    """A pattern for these names: what they all start and end with, around a * that takes in whole numbers."""
    if len(set(names)) == 1:
        return names[0]
    start = os.path.commonprefix(list(names))  # noqa: RUF071  (of names, not paths)
    end = os.path.commonprefix([name[len(start) :][::-1] for name in names])[::-1]  # noqa: RUF071
    return f"{start.rstrip('0123456789')}*{end.lstrip('0123456789')}"


def sample_sheet(pattern: Path) -> Path | None:
    """The GDC's sheet of who each file is from, if one lies beside the downloads."""
    folders = [folder for folder in pattern.parents if folder.is_dir()][:2]
    return next((sheet for folder in folders for sheet in sorted(folder.glob(SAMPLE_SHEET), reverse=True)), None)
