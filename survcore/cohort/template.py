"""A commented study file, filled in from the user's own files. What status codes mean is left to them."""

import os
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from pathlib import Path

from survcore.cohort.guesses import (
    Link,
    Repeated,
    entry_columns,
    evident_causes,
    id_columns,
    join_columns,
    link,
    outcome_columns,
    repeated,
    time_columns,
)
from survcore.errors import InputError, Problems
from survcore.readers import Table, read_table
from survcore.study.endpoints import DAYS_IN
from survcore.study.sources import TableSource

SCHEMA_FILE = "study.schema.json"
_MOST_LISTED = 60


def study_template(
    sample_paths: Sequence[Path], assay_paths: Sequence[Path], marker_paths: Sequence[Path], folder: Path
) -> str:
    """The text of a study file that will be saved in `folder`. An assay with several times a sample becomes markers."""
    problems, tables = Problems(), {}
    for path in sample_paths:
        with problems.collect():
            tables[path] = read_table(TableSource.model_validate({"path": path}))
    for path in (*assay_paths, *marker_paths):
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
    ids, paths = tables[base].ids(column), [*assay_paths, *marker_paths]
    assays: dict[str, tuple[Path, Link]] = {}
    markers: dict[str, tuple[Path, Repeated | None]] = {}
    for name, path, found in zip_longest(_names(paths), paths, links[base, column]):
        visits = repeated(path, ids) if found is None or found.problem else None
        if found is None or (visits and visits.time):
            markers[name] = path, visits
        else:
            assays[name] = path, found
    endpoint, used, causes = _endpoint(list(tables.values()))
    lines = [
        f"# yaml-language-server: $schema={SCHEMA_FILE}",
        "# Columns were guessed from their names. Review them, complete each TODO, then run survcore check.",
        "study:",
        "  title: Survival study",
        "",
        *_samples(tables, base, column, folder),
        "",
        *endpoint,
        "",
        *_assays(assays, folder),
        *_markers(markers, folder),
        "analyses:",
        *_columns(list(tables.values()), [column, *used]),
        *_analyses(list(assays), list(markers), causes),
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
        stem if stem not in ("", "logs", "model", "risk") and stems.count(stem) == 1 else f"assay{number}"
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


def _endpoint(tables: list[Table]) -> tuple[list[str], list[str], list[str] | None]:
    """Its lines, the columns that it uses, and its causes if they are evident."""
    times, statuses = outcome_columns(tables)
    entry, near = entry_columns(tables, times[0]) if times else (None, [])
    lines = ["endpoints:", "  outcome:"]
    chosen = time_columns(tables, times, next(iter(statuses), None))
    if len(chosen) > 1:
        lines.append(f"    time: [{', '.join(map(_quoted, chosen))}]  # the first that is filled in")
    else:
        lines += _key("time", next(iter(chosen), None), "the column with the time; for dates, add origin_date")
    lines += _comment("Or", (_quoted(name) for name in times if name not in (*chosen, entry)), 4)
    if entry:
        lines.append(f"    entry: {_quoted(entry)}  # delayed entry: a sample is at risk only after this time")
    for name in near[:1]:
        lines.append(f"    # entry_age: {_quoted(name)}  # makes age the time scale; it must be in `unit`")
    lines += _key("status", next(iter(statuses), None), "the column that says how follow-up ended")
    for number, (name, counts) in enumerate(list(statuses.items())[:8]):
        values = (f"{_quoted(value)} ({count})" for value, count in sorted(counts.items()))
        lines += _comment(f"Or {_quoted(name)}" if number else "Its values, with their counts", values, 4)
    if evident := evident_causes(sorted(next(iter(statuses.values())).index) if statuses else []):
        lines += [f"    censored: [{_quoted(evident[0])}]", "    causes:  # each with its status values"]
        lines += [f"      {_quoted(cause)}: [{_quoted(cause)}]" for cause in evident[1]]
    else:
        lines += [
            "    censored: []  # TODO: the status values that mean no event",
            "    causes:",
            "      event: []  # TODO: name the cause and list its values; add a line for each competing cause",
        ]
    unit = next((unit for unit in DAYS_IN if times and unit in times[0].lower()), None)
    lines += [
        f"    unit: {unit}" if unit else "    unit: time units  # TODO: days, months or years",
        "    # recorded_in: days  # converts the columns' times to `unit`",
        "    origin: the time origin  # TODO: what time zero is, such as diagnosis, or birth if the times are ages",
        "    horizons: []  # TODO: the times, in `unit`, at which to report and check risks",
    ]
    return lines, [*chosen, *list(statuses)[:1], entry or ""], evident[1] if evident else None


def _key(key: str, value: str | None, wanted: str) -> list[str]:
    return [f"    {key}: {_quoted(value)}" if value else f"    {key}:  # TODO: {wanted}"]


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


def _markers(markers: dict[str, tuple[Path, Repeated | None]], folder: Path) -> Iterator[str]:
    if markers:
        yield "markers:  # repeated measurements"
    for name, (path, found) in markers.items():
        yield from (f"  {name}:", f"    # {found.matched if found else 'No'} samples match")
        yield f"    path: {_path(path, folder)}"
        yield from _key("id", found.id if found else None, "the column of sample IDs")
        yield from _key("time", found.time if found else None, "the column of times, recorded like the endpoint's")
        if found and found.long:
            yield from (f"    feature_column: {_quoted(found.long[0])}", f"    value_column: {_quoted(found.long[1])}")
        yield from ("    transform: none  # or log2, log2p1, rank_normal", "")


def _columns(tables: list[Table], used: list[str]) -> Iterator[str]:
    for numeric, label in ((True, "Numeric columns"), (False, "Text columns")):
        names = (name for table in tables for name in table.columns[:500] if table.is_numeric(name) == numeric)
        yield from _comment(label, (_quoted(name) for name in names if name not in used), 2)


def _analyses(assays: list[str], markers: list[str], causes: list[str] | None) -> Iterator[str]:
    """A scan of each file or, with none, one model. The other kinds follow as comments."""
    if causes is None:
        cause = ["cause:  # the cause of interest, if there are several"]
    else:
        cause = [f"cause:  # TODO: the cause of interest: {' or '.join(map(_quoted, causes))}"] * (len(causes) > 1)

    def analysis(name: str, kind: str, *keys: str) -> list[str]:
        return [f"{name}:", *(f"  {key}" for key in (f"kind: {kind}", "endpoint: outcome", *cause, *keys))]

    adjust, group = "adjust: []  # covariates, from the columns above", "group_by:  # a factor for the curves"
    features = f', or features such as "{assays[0]}:NAME"' if assays else ""
    terms = f"terms: []  # TODO: columns from above{features}"
    signature = [f"signature: {{assay: {name}}}  # also test what a penalised score adds" for name in assays[:1]]
    scans = [analysis(name, "scan", f"assay: {name}", adjust, group) for name in assays]
    scans += [analysis(name, "scan  # each marker's last value", f"markers: {name}", adjust, group) for name in markers]
    others = [
        analysis("model", "model  # one model in depth: a paper's tables and adjusted curves", terms, group),
        analysis("risk", "risk  # absolute risk, cross-validated", terms, *signature),
        *(
            analysis(f"{name}_joint", "joint  # each marker's trajectory", f"markers: {name}", adjust)
            for name in markers
        ),
    ]
    for lines in scans or [others.pop(0)]:
        yield from (f"  {line}" for line in lines)
    yield '  # To add one of these analyses, remove the "# " before its lines.'
    yield from (f"  # {line}" for lines in others for line in lines)
