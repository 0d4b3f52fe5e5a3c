"""What each of the files given to `init` seems to be, and how they fit together."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import numpy as np
import pandas as pd

from survcore.cohort.init.file_sets import sample_sheet
from survcore.cohort.init.files import InitFiles
from survcore.cohort.init.guesses import (
    IdMatch,
    VisitColumns,
    dates_of_follow_up,
    id_columns,
    join_columns,
    link,
    outcome_columns,
    repeated,
)
from survcore.cohort.init.row_guesses import (
    MOST_COLUMNS,
    PARAMETER_NAME,
    VISIT_NAME,
    RecordLayout,
    choice_of_rows,
    date_columns,
    differing,
    long_assay,
    person_column,
    record_layouts,
)
from survcore.cohort.init.yaml_lines import path_lines, quoted, where_lines
from survcore.errors import InputError
from survcore.readers import Table, read_table
from survcore.study.patterns import is_pattern, matching_files
from survcore.study.sources import TableSource

Joins = dict[Path, tuple[str, str] | None]  # each table's ID column, and the samples' column that holds the same
Assays = dict[str, tuple[Path, IdMatch]]
Markers = dict[str, tuple[Path, VisitColumns | None]]
Records = dict[str, tuple[Path, RecordLayout]]


@dataclass(frozen=True)
class StudyLayout:
    base: Path  # the table with a row for each sample
    id_column: str
    tables: dict[Path, Table]  # the clinical ones, with only the rows that will be read
    joins: Joins
    selections: dict[Path, list[str]]  # the lines that choose or merge each table's rows
    records: Records
    assays: Assays
    markers: Markers


def guess_layout(files: InitFiles, sample_paths: Sequence[Path], marker_paths: Sequence[Path]) -> StudyLayout:
    assay_paths = [path for path in files.others if path not in marker_paths]
    candidates = {path: table for path, table in files.tables.items() if path not in marker_paths}
    records = record_layouts(candidates, sample_paths)
    dating = [layout.dated_by for layout in records.values() if layout.dated_by]
    deaths = [path for path in dating if _death_column(files.tables[path])]
    with_outcome = [path for path in assay_paths if _holds_the_outcome(files, path, sample_paths)]
    clinical = [path for path in (*sample_paths, *with_outcome) if path not in (*records, *dating)]
    assay_paths = [path for path in assay_paths if path not in (*records, *dating, *clinical)]

    base, column, matches = _best_ids(files, clinical, assay_paths)
    tables = {path: files.tables[path] for path in (*clinical, *deaths)}
    joins = {path: join_columns(tables[base], table) for path, table in tables.items() if path != base}
    selections = {}
    tables[base], selections[base] = _selected(tables[base], column, indent=2)
    for path, keys in joins.items():
        if keys:
            tables[path], selections[path] = _selected(tables[path], keys[0], indent=6)
    assays, markers = _assays_and_markers(files, [*assay_paths, *marker_paths], matches, base, column)
    named_records = dict(zip(_names(list(records)), records.items(), strict=True))
    return StudyLayout(base, column, tables, joins, selections, named_records, assays, markers)


def _best_ids(files: InitFiles, clinical: list[Path], assay_paths: list[Path]) -> tuple[Path, str, list[IdMatch]]:
    """The clinical table and its column that match the assays best, and how each assay matches them."""
    links = {}
    people: dict[Path, int] = {}
    for path in clinical:
        for column in id_columns(files.tables[path]):
            links[path, column] = [_link(files, assay, path, column) for assay in assay_paths]
            people.setdefault(path, files.tables[path].ids(column).nunique())
    if not links:
        raise InputError("No clinical table has a column that could hold IDs. Name one, with a row for each person.")

    def merit(key: tuple[Path, str]) -> tuple[int, int]:
        """Exact matches beat barcodes cut short, and with no assay a table of samples beats one of patients."""
        return sum(2 * match.matched - bool(match.pattern) for match in links[key]), people[key[0]]

    base, column = max(links, key=merit)
    return base, column, links[base, column]


def _assays_and_markers(
    files: InitFiles, paths: list[Path], matches: list[IdMatch], base: Path, column: str
) -> tuple[Assays, Markers]:
    """The paths that were given as markers come last, and have no match."""
    assays: Assays = {}
    markers: Markers = {}
    for name, path, found in zip_longest(_names(paths), paths, matches):
        visits = None
        if (found is None or found.problem) and path in files.tables:
            visits = repeated(files.tables[path], files.ids(base, column))
            visits = visits or repeated(files.tables[path], files.all_ids(base, column))
        if found is None or (visits and visits.time):
            markers[name] = path, visits
        else:
            assays[name] = path, (visits and _as_long_assay(files.tables[path], visits)) or found
    return assays, markers


def _link(files: InitFiles, assay: Path, table: Path, column: str) -> IdMatch:
    sheet = sample_sheet(assay) if is_pattern(assay) else None
    by_sheet = _by_sheet(files, assay, sheet, files.ids(table, column)) if sheet else None
    if by_sheet:
        return by_sheet
    found = link(files.matrix(assay), files.ids(table, column))
    # The beginnings of two large files may have no sample in common.
    if not found.matched and table in files.cut and column == id_columns(files.tables[table])[0]:
        return link(files.matrix(assay), files.all_ids(table, column))
    return found


def _by_sheet(files: InitFiles, assay: Path, sheet: Path, ids: pd.Series) -> IdMatch | None:
    """The GDC's files are named by IDs of their own."""
    rows = read_table(TableSource.model_validate({"path": sheet}))
    if not rows.has("File Name"):
        return None
    listed = rows.ids("File Name").isin([path.name for path in matching_files(assay)])
    matches = {name: ids.isin(rows.ids(name)[listed]).sum() for name in ("Sample ID", "Case ID") if rows.has(name)}
    if not any(matches.values()):
        return None
    best = max(matches, key=matches.__getitem__)
    keys = ["    id_map:", *path_lines(files, sheet, "      "), "      name: File Name", f"      id: {best}"]
    for name in filter(rows.has, ("Sample Type", "Tissue Type", "Tumor Descriptor")):
        kinds = rows.text(name)[listed].value_counts()
        if len(kinds) > 1:
            keys += where_lines(name, kinds.index.tolist(), 6)
            break
    return IdMatch(int(matches[best]), keys=tuple(keys))


def _holds_the_outcome(files: InitFiles, path: Path, sample_paths: Sequence[Path]) -> bool:
    """Whether a file that was given as an assay is a narrow table of deaths, or of the only times and statuses."""
    table = files.tables.get(path)
    if table is None or len(table.columns) > MOST_COLUMNS or not person_column(table):
        return False
    is_needed = not all(outcome_columns([files.tables[each] for each in sample_paths]))
    return bool(_death_column(table)) or (is_needed and all(outcome_columns([table])))


def _death_column(table: Table) -> str | None:
    _, _, death = dates_of_follow_up(date_columns(table))
    return death


def _selected(table: Table, id_column: str, indent: int) -> tuple[Table, list[str]]:
    """The keys that make one row of a person's several, and the rows that they leave."""
    if table.ids(id_column).is_unique:
        return table, []
    start = " " * indent
    times, statuses = outcome_columns([table])
    death = _death_column(table)
    changing = differing(table, id_column, list(statuses)[:1])
    varying = differing(table, id_column, [*times[:3], *filter(None, [death])])
    choice = choice_of_rows(table, [id_column]) if changing or varying else None
    # Rows are alternatives if they are named parameters, or have different outcomes and are not visits.
    is_parameter = choice and PARAMETER_NAME.fullmatch(choice[0])
    if is_parameter or (changing and not (varying and any(map(VISIT_NAME.search, table.columns)))):
        if choice:
            column, values = choice
            return table.take(np.flatnonzero(table.text(column) == values[0])), where_lines(column, values, indent)
        return table, [f"{start}where:  # TODO: the rows to read, since those of one ID have different outcomes"]
    if varying:
        summaries = {name: "min" if name == death else "max" for name in varying} | dict.fromkeys(changing, "last")
        ways = ", ".join(f"{quoted(name)}: {way}" for name, way in summaries.items())
        return table, [f"{start}summarise: {{{ways}}}  # these differ between the rows of one ID"]
    return table, [f"{start}# The rows of one ID are merged, as long as the columns in use agree."]


def _as_long_assay(table: Table, found: VisitColumns) -> IdMatch | None:
    columns = long_assay(table, found.id)
    if not columns:
        return None
    feature, value = columns
    names = {"sample_column": found.id, "feature_column": feature, "value_column": value}
    keys = [f"    {key}: {quoted(name)}" for key, name in names.items()]
    pairs = pd.DataFrame({"sample": table.ids(found.id), "feature": table.ids(feature)})
    choice = choice_of_rows(table, [found.id, feature]) if pairs.duplicated().any() else None
    if choice:
        keys += where_lines(*choice, 4)
    return IdMatch(found.matched, keys=tuple(keys))


def _names(paths: Sequence[Path]) -> list[str]:
    # A pattern is called after the last folder before its wildcard, unless its files have a name of their own.
    names = [re.sub(r"/\*.*", "", path.as_posix()).rpartition("/")[2] for path in paths]
    stems = [re.sub(r"[^a-z0-9]+", "_", name.lower().partition(".")[0])[:40].strip("_") for name in names]
    return [
        stem if stem not in ("", "logs", "model", "risk") and stems.count(stem) == 1 else f"assay{number}"
        for number, stem in enumerate(stems, 1)
    ]
