"""First guesses, from the user's files alone, at how they fit together. Only a new study file uses them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from survcore.errors import InputError
from survcore.readers import Table, open_matrix
from survcore.study.sources import MatrixSource

_ID_NAME = re.compile(r"sample|patient|subject|participant|barcode|(^|[^a-z])e?id([^a-z]|$)", re.IGNORECASE)
_STATUS_NAME = re.compile(r"status|event|dead|death|died|censor|outcome|cause|^(os|dss|pf[is]|df[is]|rfs)$", re.I)
_TIME_NAME = re.compile(r"time|days|months|years|weeks|follow|surv|^fu", re.IGNORECASE)
MOST_STATUS_VALUES = 12


@dataclass(frozen=True)
class Link:
    """How an assay's sample names meet a column of IDs."""

    matched: int = 0
    pattern: str | None = None
    problem: str = ""


def id_columns(table: Table) -> list[str]:
    """The columns that could hold IDs, the likeliest first."""
    unique = [name for name in table.columns[:50] if (ids := table.ids(name)).notna().all() and ids.is_unique]
    return sorted(unique, key=lambda name: (not _ID_NAME.search(name), table.is_numeric(name)))[:4]


def link(path: Path, ids: pd.Series) -> Link:
    """Match names as they are or, where the IDs have one length, as barcodes that start with an ID."""
    known, width = set(ids), ids.str.len().max() if ids.str.len().nunique() == 1 else 0

    def extends_an_id(name: str) -> bool:
        return name[:width] in known and not name[width : width + 1].isalnum()

    try:
        source = MatrixSource.model_validate({"path": path})
        names = open_matrix(source, lambda name: name in known or extends_an_id(name)).samples
    except InputError as error:
        return Link(problem=str(error))
    exact, longer = len(known.intersection(names)), len({name[:width] for name in names if extends_an_id(name)})
    return Link(exact) if exact >= longer else Link(longer, f"^(.{{{width}}})")


def join_columns(base: Table, other: Table) -> tuple[str, str] | None:
    """The other table's ID column, and the base's column that holds most of those IDs."""
    ours = [name for name in base.columns[:50] if _ID_NAME.search(name)] or id_columns(base)
    counts = {(a, b): base.ids(b).isin(other.ids(a)).sum() for a in id_columns(other) for b in ours}
    return max(counts, key=counts.__getitem__) if any(counts.values()) else None


def outcome_columns(tables: Sequence[Table]) -> tuple[list[str], dict[str, pd.Series]]:
    """Likely time columns, and likely status columns with the counts of their values; the likeliest first."""
    columns = {name: table for table in reversed(tables) for name in table.columns}
    times = [name for name, table in columns.items() if _TIME_NAME.search(name) and table.is_numeric(name)]
    counts = {name: table.text(name).value_counts() for name, table in columns.items() if _STATUS_NAME.search(name)}
    statuses = [name for name in counts if 2 <= len(counts[name]) <= MOST_STATUS_VALUES and name not in times]

    def kinship(status: str, time: str) -> bool:
        """Whether two names start with the same word, as OS_STATUS and OS_MONTHS do."""
        return len({re.split(r"[\W_]", name.lower())[0] for name in (status, time)}) == 1

    def plain(name: str) -> bool:
        return name.lower() in ("time", "status", "event")

    statuses.sort(key=lambda name: (not plain(name), not any(kinship(name, time) for time in times)))
    times.sort(key=lambda name: (not (statuses and kinship(statuses[0], name)), not plain(name)))
    return times, {name: counts[name] for name in statuses}
