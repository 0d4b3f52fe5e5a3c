"""A commented study file, filled in from the user's own files. What the status codes mean is left to them."""

import os
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from survcore.cohort.guesses import Link, id_columns, join_columns, link, outcome_columns
from survcore.errors import InputError, Problems
from survcore.readers import Table, read_table
from survcore.study.endpoints import DAYS_IN
from survcore.study.sources import TableSource

SCHEMA_FILE = "study.schema.json"
_MOST_LISTED = 60


def study_template(sample_paths: Sequence[Path], assay_paths: Sequence[Path], folder: Path) -> str:
    """The text of a study file that will be saved in `folder`."""
    problems, tables = Problems(), {}
    for path in sample_paths:
        with problems.collect():
            tables[path] = read_table(TableSource.model_validate({"path": path}))
    for path in assay_paths:
        if not path.exists():
            problems.add(f"{path} does not exist.")
    problems.raise_if_any()
    links = {
        (path, column): [link(assay, table.ids(column)) for assay in assay_paths]
        for path, table in tables.items()
        for column in id_columns(table)
    }
    if not links:
        raise InputError("No clinical table has a column that could hold IDs: filled in, and different in every row.")
    # Exact matches beat barcodes cut short, and with no assay a table of samples beats one of patients.
    base, column = max(
        links, key=lambda key: (sum(2 * x.matched - bool(x.pattern) for x in links[key]), len(tables[key[0]]))
    )
    assays = dict(zip(_names(assay_paths), zip(assay_paths, links[base, column], strict=True), strict=True))
    lines = [
        f"# yaml-language-server: $schema={SCHEMA_FILE}",
        "# Columns were guessed from their names. Review them, complete each TODO, then run survcore check.",
        "study:",
        "  title: Survival study",
        "",
        *_samples(tables, base, column, folder),
        "",
        *_endpoint(list(tables.values())),
        "",
        *_assays(assays, folder),
        *_analyses(list(assays), list(tables.values())),
    ]
    return "\n".join(lines) + "\n"


def _quoted(text: str) -> str:
    """Text as one YAML scalar on one line, whatever it holds."""
    if re.fullmatch(r"[A-Za-z0-9_.][A-Za-z0-9_./-]*", text) and text.lower() != "null":
        return text
    escaped = (c if c.isprintable() and c not in '"\\' else f"\\U{ord(c):08x}" for c in text)
    return '"' + "".join(escaped) + '"'


def _path(path: Path, folder: Path) -> str:
    return _quoted(Path(os.path.relpath(path.parent.resolve() / path.name, folder.resolve())).as_posix())


def _comment(label: str, names: Iterable[str], indent: int) -> list[str]:
    listed = list(dict.fromkeys(names))
    text = f"{label}: {', '.join(listed[:_MOST_LISTED])}{', ...' * (len(listed) > _MOST_LISTED)}"
    start = " " * indent + "# "
    return textwrap.wrap(text, 118, initial_indent=start, subsequent_indent=start + "  ") if listed else []


def _names(paths: Sequence[Path]) -> list[str]:
    stems = [re.sub(r"[^a-z0-9]+", "_", path.name.lower().partition(".")[0])[:40].strip("_") for path in paths]
    return [
        stem if stem not in ("", "logs") and stems.count(stem) == 1 else f"assay{number}"
        for number, stem in enumerate(stems, 1)
    ]


def _samples(tables: dict[Path, Table], base: Path, column: str, folder: Path) -> Iterator[str]:
    yield from ("samples:", f"  path: {_path(base, folder)}", f"  id: {_quoted(column)}")
    if others := {path: table for path, table in tables.items() if path != base}:
        yield "  join:"
    for path, table in others.items():
        yield f"    - path: {_path(path, folder)}"
        if keys := join_columns(tables[base], table):
            yield from (f"      id: {_quoted(keys[0])}", f"      by: {_quoted(keys[1])}")
        else:
            yield "      id:  # TODO: this table's ID column; none matches the samples"
    yield "  # Text columns are factors anyway. Declare one to choose its reference, or if it is coded in numbers:"
    yield "  # factors: {grade: {levels: [1, 2, 3], ordered: true}}"


def _endpoint(tables: list[Table]) -> Iterator[str]:
    times, statuses = outcome_columns(tables)
    yield from ("endpoints:", "  outcome:")
    yield (
        f"    time: {_quoted(times[0])}"
        if times
        else "    time:  # TODO: the column with the time; for dates, add origin_date"
    )
    yield from _comment("Or", map(_quoted, times[1:]), 4)
    if not statuses:
        yield "    status:  # TODO: the column that says how follow-up ended"
    for number, (name, counts) in enumerate(list(statuses.items())[:8]):
        values = (f"{_quoted(value)} ({count})" for value, count in sorted(counts.items()))
        if not number:
            yield f"    status: {_quoted(name)}"
        yield from _comment(f"Or {_quoted(name)}" if number else "Its values, with their counts", values, 4)
    unit = next((unit for unit in DAYS_IN if times and unit in times[0].lower()), None)
    yield from (
        "    censored: []  # TODO: the status values that mean no event",
        "    causes:",
        "      event: []  # TODO: name the cause and list its values; add a line for each competing cause",
        f"    unit: {unit}" if unit else "    unit: time units  # TODO: days, months or years",
        "    origin: study entry  # what time zero is",
        "    horizons: []  # the times at which to report and check risks",
    )


def _assays(assays: dict[str, tuple[Path, Link]], folder: Path) -> Iterator[str]:
    if assays:
        yield "assays:"
    for name, (path, found) in assays.items():
        yield f"  {name}:"
        yield from (
            _comment("TODO", [_quoted(found.problem)], 4) if found.problem else [f"    # {found.matched} samples match"]
        )
        yield f"    path: {_path(path, folder)}"
        if found.pattern:
            yield f"    id_pattern: '{found.pattern}'  # the ID is the start of the sample's name"
        yield from ("    transform: none  # or log2, log2p1, log_cpm, rank_normal", "    max_missing: 0.2", "")


def _analyses(assays: list[str], tables: list[Table]) -> Iterator[str]:
    yield "analyses:"
    for numeric, label in ((True, "Numeric columns"), (False, "Text columns")):
        names = (name for table in tables for name in table.columns[:500] if table.is_numeric(name) == numeric)
        yield from _comment(label, map(_quoted, names), 2)
    for name in assays or ["clinical"]:
        yield from (
            f"  {name}:",
            "    kind: scan",
            f"    assay: {name}" if assays else "    variables: []  # TODO: the columns to test, one at a time",
            "    endpoint: outcome",
            "    cause:  # the cause of interest, if there are several",
            "    adjust: []  # covariates, from the columns above",
            "    # include: age >= 18",
        )
