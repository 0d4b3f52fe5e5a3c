"""Gene sets in the GMT format: a line for each, with its name, a description and its members."""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.errors import InputError
from survcore.readers import limits
from survcore.readers.files import read_lines, reading, require_file
from survcore.readers.keys import OPTIONAL_KEYS, refuse_keys
from survcore.study.sources import Source
from survcore.study.wording import examples
from survcore.text import STR

MOST_SETS = 100_000
MOST_MEMBERS = 20_000_000
_LAYOUT = "A GMT file has a line for each set: its name, a description and its members, with tabs between."


class Listing(NamedTuple):
    members: pd.DataFrame  # a row for each `set` and `feature`
    notes: list[str]


def read_gene_sets(path: Path | str) -> dict[str, list[str]]:
    """Each set's members, from a GMT file."""
    return _sets(Source.model_validate({"path": path}))


def list_members(source: Source) -> Listing:
    sets = _sets(source)
    sizes = list(map(len, sets.values()))
    members = {
        "set": pd.Series(list(sets), dtype=STR).array.take(np.repeat(np.arange(len(sets)), sizes)),
        "feature": pd.array([member for members in sets.values() for member in members], STR),
    }
    empty = [name for name, own in sets.items() if not own]
    note = f"{source.path.name}: {len(empty):,} set(s) list no member, and are left out: {examples(empty)}."
    return Listing(pd.DataFrame(members), [note] if empty else [])


def _sets(source: Source) -> dict[str, list[str]]:
    file = source.path.name
    require_file(source.path)
    refuse_keys(source, "GMT", ("encoding", "separator", "header_line"), (*OPTIONAL_KEYS, "missing"))
    sets: dict[str, list[str]] = {}
    spellings: dict[str, str] = {}  # so that a name is in memory once
    total = 0
    for number, (name, *others) in _records(source):
        if not name:
            raise InputError(f"{file}, line {number} has no name. {_LAYOUT}")
        members = [spellings.setdefault(cell, cell) for cell in dict.fromkeys(others[1:]) if cell]
        if set(sets.setdefault(name, members)) != set(members):
            raise InputError(f"{file}, line {number}: the set {name!r} stands twice, with other members. Rename one.")
        total += len(members)
        limits.enforce(file, "sets", len(sets), MOST_SETS, "Split the file.")
        limits.enforce(file, "members", total, MOST_MEMBERS, "Split the file.")
    if not total:
        raise InputError(f"{file} lists no member of any set. {_LAYOUT} For another separator, set `separator`.")
    return sets


def _records(source: Source) -> Iterator[tuple[int, list[str]]]:
    separator = {None: "\t", "tab": "\t", "space": " "}.get(source.separator) or str(source.separator)
    with reading(source.path, "GMT", csv.Error):
        for number, line in read_lines(source.path, source.encoding):
            if number <= (source.header_line or 0) or line.startswith("#"):
                continue
            cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator, strict=True), [])]
            if any(cells):
                yield number, cells
