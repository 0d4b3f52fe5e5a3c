"""Gene sets in the GMT format: a line for each, with its name, a description and its members."""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from survcore.errors import InputError
from survcore.readers import limits
from survcore.readers.cells import tidy_name
from survcore.readers.files import read_lines, require_file
from survcore.readers.unused_keys import OPTIONAL_KEYS, refuse_keys
from survcore.study.sources import Source
from survcore.study.wording import examples
from survcore.text import as_frame

MOST_SETS = 100_000
MOST_MEMBERS = 20_000_000
_LAYOUT = "A GMT file has a line for each set: its name, a description and its members, with tabs between."


class GmtFile(NamedTuple):
    members: pd.DataFrame  # a row for each `set` and `feature`
    notes: list[str]


def read_gene_sets(path: Path | str) -> dict[str, list[str]]:
    """Each set's members, from a GMT file."""
    sets = _sets(Source.model_validate({"path": path}))
    return {name: members.split("\n") if members else [] for name, members in sets.items()}


def list_members(source: Source) -> GmtFile:
    sets = _sets(source)
    filled = {name: members for name, members in sets.items() if members}
    lists = pc.split_pattern(pa.array(filled.values(), pa.large_string()), "\n")
    members = {"set": pa.array(filled.keys(), pa.large_string()).take(lists.value_parent_indices())}
    members["feature"] = lists.flatten()
    empty = [name for name, own in sets.items() if not own]
    note = f"{source.path.name}: {len(empty):,} set(s) list no member, and are left out: {examples(empty)}."
    return GmtFile(as_frame(pa.table(members)), [note] if empty else [])


def _sets(source: Source) -> dict[str, str]:
    """Each set's members as one text, a line each, since millions of short strings are slow and large."""
    file = source.path.name
    require_file(source.path)
    refuse_keys(source, "GMT", ("encoding", "separator", "header_line"), (*OPTIONAL_KEYS, "missing"))
    sets: dict[str, str] = {}
    total = 0
    for number, (name, *others) in _records(source):
        if not name:
            raise InputError(f"{file}, line {number} has no name. {_LAYOUT}")
        members = dict.fromkeys(filter(None, others[1:]))
        if name in sets and set(filter(None, sets[name].split("\n"))) != set(members):
            raise InputError(f"{file}, line {number}: the set {name!r} stands twice, with other members. Rename one.")
        sets[name] = "\n".join(members)
        total += len(members)
        limits.enforce(file, "sets", len(sets), MOST_SETS, "Split the file.")
        limits.enforce(file, "members", total, MOST_MEMBERS, "Split the file.")
    if not total:
        raise InputError(f"{file} lists no member of any set. {_LAYOUT} For another separator, set `separator`.")
    return sets


def _records(source: Source) -> Iterator[tuple[int, list[str]]]:
    separator = {None: "\t", "tab": "\t", "space": " "}.get(source.separator) or str(source.separator)
    for number, line in read_lines(source.path, source.encoding):
        if number <= (source.header_line or 0) or line.startswith("#"):
            continue
        try:
            cells = next(csv.reader([line], delimiter=separator, strict=True)) if '"' in line else line.split(separator)
        except csv.Error:
            raise InputError(
                f"{source.path.name}, line {number} has a quote that does not close where its cell ends. Remove it."
            ) from None
        cells = list(map(str.strip if line.isascii() else tidy_name, cells))
        if any(cells):
            yield number, cells
