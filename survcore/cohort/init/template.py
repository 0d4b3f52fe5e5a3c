"""A commented study file, filled in from the user's own files. What status codes mean is left to them."""

import os
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from survcore.cohort.gaps import proposed_imputation
from survcore.cohort.init.file_sets import sample_sheet
from survcore.cohort.init.files import Files
from survcore.cohort.init.guesses import (
    IdMatch,
    Repeated,
    dates_of_follow_up,
    entry_columns,
    evident_causes,
    id_columns,
    join_columns,
    link,
    outcome_columns,
    repeated,
    time_columns,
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
from survcore.errors import InputError
from survcore.readers import Table, read_table
from survcore.study.endpoints import DAYS_IN
from survcore.study.patterns import is_pattern, matching_files
from survcore.study.sources import TableSource

SCHEMA_FILE = "study.schema.json"
_MOST_LISTED = 60


def study_template(
    sample_paths: Sequence[Path],
    assay_paths: Sequence[Path],
    marker_paths: Sequence[Path],
    folder: Path,
    encoding: str | None = None,
) -> str:
    """The text of a study file that will be saved in `folder`. An assay with several times a sample becomes markers."""
    with TemporaryDirectory() as scratch:
        files = Files(sample_paths, [*assay_paths, *marker_paths], encoding, Path(scratch), folder)
        assay_paths = [path for path in files.others if path not in marker_paths]
        return "\n".join(_lines(files, sample_paths, assay_paths, marker_paths)) + "\n"


def _lines(
    files: Files, sample_paths: Sequence[Path], assay_paths: Sequence[Path], marker_paths: Sequence[Path]
) -> list[str]:
    records = record_layouts({p: t for p, t in files.tables.items() if p not in marker_paths}, sample_paths)
    dating = [layout.dated_by for layout in records.values() if layout.dated_by]
    deaths = [path for path in dating if dates_of_follow_up(date_columns(files.tables[path]))[2]]
    with_outcome = [path for path in assay_paths if _holds_the_outcome(files, path, sample_paths)]
    clinical = [path for path in (*sample_paths, *with_outcome) if path not in (*records, *dating)]
    assay_paths = [path for path in assay_paths if path not in (*records, *dating, *clinical)]
    links = {
        (path, column): [_link(files, assay, path, column) for assay in assay_paths]
        for path in clinical
        for column in id_columns(files.tables[path])
    }
    if not links:
        raise InputError("No clinical table has a column that could hold IDs. Name one, with a row for each person.")
    # Exact matches beat barcodes cut short, and with no assay a table of samples beats one of patients.
    people = {path: files.tables[path].ids(column).nunique() for path, column in reversed(links)}
    base, column = max(
        links, key=lambda key: (sum(2 * x.matched - bool(x.pattern) for x in links[key]), people[key[0]])
    )
    tables = {path: files.tables[path] for path in (*clinical, *deaths)}
    joins = {path: join_columns(tables[base], table) for path, table in tables.items() if path != base}
    selections = {}
    for path, keys in {base: (column,), **joins}.items():
        if keys:
            tables[path], selections[path] = _selected(tables[path], keys[0], 2 if path == base else 6)
    paths = [*assay_paths, *marker_paths]
    assays: dict[str, tuple[Path, IdMatch]] = {}
    markers: dict[str, tuple[Path, Repeated | None]] = {}
    for name, path, found in zip_longest(_names(paths), paths, links[base, column]):
        visits = None
        if (found is None or found.problem) and path in files.tables:
            visits = repeated(files.tables[path], files.ids(base, column))
            visits = visits or repeated(files.tables[path], files.all_ids(base, column))
        if found is None or (visits and visits.time):
            markers[name] = path, visits
        else:
            assays[name] = path, (visits and _as_long_assay(files.tables[path], visits)) or found
    named_records = dict(zip(_names(list(records)), records.items(), strict=True))
    if records:
        endpoint, used, causes = _endpoint_of_records(tables, named_records)
    else:
        endpoint, used, causes = _endpoint(tables, base, joins)
    return [
        f"# yaml-language-server: $schema={SCHEMA_FILE}",
        "# Columns were guessed from their names. Review them, complete each TODO, then run survcore check.",
        *_comment("Only the first rows were read of", (_quoted(path.name) for path in files.cut), 0),
        "study:",
        "  title: Survival study",
        "",
        "samples:",
        *_file(files, base, "  "),
        f"  id: {_quoted(column)}",
        *selections[base],
        *_joins(files, joins, selections),
        "  # Text columns are factors anyway. Declare one to choose its reference, or if it is coded in numbers:",
        "  # factors: {grade: {levels: [1, 2, 3], ordered: true}}",
        "",
        *_records(files, named_records),
        *endpoint,
        "",
        *_assays(assays, files),
        *_markers(markers, files),
        "analyses:",
        *_columns(list(tables.values()), [column, *used]),
        *_analyses(list(assays), list(markers), causes, proposed_imputation(list(tables.values()), [column, *used])),
    ]


def _link(files: Files, assay: Path, table: Path, column: str) -> IdMatch:
    sheet = sample_sheet(assay) if is_pattern(assay) else None
    if sheet and (by_sheet := _by_sheet(files, assay, sheet, files.ids(table, column))):
        return by_sheet
    found = link(files.matrix(assay), files.ids(table, column))
    # The beginnings of two large files may have no sample in common.
    if not found.matched and table in files.cut and column == id_columns(files.tables[table])[0]:
        return link(files.matrix(assay), files.all_ids(table, column))
    return found


def _by_sheet(files: Files, assay: Path, sheet: Path, ids: pd.Series) -> IdMatch | None:
    """The GDC's files are named by IDs of their own."""
    rows = read_table(TableSource.model_validate({"path": sheet}))
    if not rows.has("File Name"):
        return None
    listed = rows.ids("File Name").isin([path.name for path in matching_files(assay)])
    matches = {name: ids.isin(rows.ids(name)[listed]).sum() for name in ("Sample ID", "Case ID") if rows.has(name)}
    if not any(matches.values()):
        return None
    best = max(matches, key=matches.__getitem__)
    keys = ["    id_map:", *_file(files, sheet, "      "), "      name: File Name", f"      id: {best}"]
    for name in ("Sample Type", "Tissue Type", "Tumor Descriptor"):
        if rows.has(name) and len(kinds := rows.text(name)[listed].value_counts()) > 1:
            keys += _where(name, kinds.index.tolist(), 6)
            break
    return IdMatch(int(matches[best]), keys=tuple(keys))


def _holds_the_outcome(files: Files, path: Path, sample_paths: Sequence[Path]) -> bool:
    """Whether a file that was given as an assay is a narrow table of deaths, or of the only times and statuses."""
    table = files.tables.get(path)
    if table is None or len(table.columns) > MOST_COLUMNS or not person_column(table):
        return False
    is_needed = not all(outcome_columns([files.tables[each] for each in sample_paths]))
    return bool(dates_of_follow_up(date_columns(table))[2]) or (is_needed and all(outcome_columns([table])))


def _selected(table: Table, id_column: str, indent: int) -> tuple[Table, list[str]]:
    """The keys that make one row of a person's several, and the rows that they leave."""
    if table.ids(id_column).is_unique:
        return table, []
    start = " " * indent
    times, statuses = outcome_columns([table])
    death = dates_of_follow_up(date_columns(table))[2]
    changing = differing(table, id_column, list(statuses)[:1])
    varying = differing(table, id_column, [*times[:3], *filter(None, [death])])
    choice = choice_of_rows(table, [id_column]) if changing or varying else None
    # Rows are alternatives if they are named parameters, or have different outcomes and are not visits.
    is_parameter = choice and PARAMETER_NAME.fullmatch(choice[0])
    if is_parameter or (changing and not (varying and any(map(VISIT_NAME.search, table.columns)))):
        if choice:
            return table.take(np.flatnonzero(table.text(choice[0]) == choice[1][0])), _where(*choice, indent)
        return table, [f"{start}where:  # TODO: the rows to read, since those of one ID have different outcomes"]
    if varying:
        summaries = {name: "min" if name == death else "max" for name in varying} | dict.fromkeys(changing, "last")
        ways = ", ".join(f"{_quoted(name)}: {way}" for name, way in summaries.items())
        return table, [f"{start}summarise: {{{ways}}}  # these differ between the rows of one ID"]
    return table, [f"{start}# The rows of one ID are merged, as long as the columns in use agree."]


def _where(column: str, values: list[str], indent: int) -> list[str]:
    name = column if re.fullmatch(r"[A-Za-z_]\w*", column) else f"`{column}`"
    value = values[0] if values[0].isdigit() else f'"{values[0]}"' if "'" in values[0] else f"'{values[0]}'"
    return [
        f"{' ' * indent}where: {_quoted(f'{name} == {value}')}  # TODO: the rows to read",
        *_comment("Or", map(_quoted, values[1:]), indent),
    ]


def _as_long_assay(table: Table, found: Repeated) -> IdMatch | None:
    columns = long_assay(table, found.id)
    if not columns:
        return None
    names = zip(("sample_column", "feature_column", "value_column"), (found.id, *columns), strict=True)
    keys = [f"    {key}: {_quoted(name)}" for key, name in names]
    pairs = pd.DataFrame({"sample": table.ids(found.id), "feature": table.ids(columns[0])})
    if pairs.duplicated().any() and (choice := choice_of_rows(table, [found.id, columns[0]])):
        keys += _where(*choice, 4)
    return IdMatch(found.matched, keys=tuple(keys))


def _quoted(text: str) -> str:
    """Text as one YAML scalar on one line, whatever it holds."""
    if re.fullmatch(r"[A-Za-z0-9_.][A-Za-z0-9_./-]*", text) and text.lower() != "null":
        return text
    escaped = (c if c.isprintable() and c not in '"\\' else f"\\U{ord(c):08x}" for c in text)
    return '"' + "".join(escaped) + '"'


def _file(files: Files, path: Path, start: str) -> Iterator[str]:
    relative = Path(os.path.relpath(path.parent.resolve() / path.name, files.study_folder.resolve()))
    yield f"{start}path: {_quoted(relative.as_posix())}"
    encoding = files.encoding_of(path)
    if encoding:
        yield f"{' ' * len(start)}encoding: {_quoted(encoding)}"


def _comment(label: str, names: Iterable[str], indent: int) -> list[str]:
    listed = list(dict.fromkeys(names))
    text = f"{label}: {', '.join(listed[:_MOST_LISTED])}{', ...' * (len(listed) > _MOST_LISTED)}"
    start = " " * indent + "# "
    return textwrap.wrap(text, 118, initial_indent=start, subsequent_indent=start + "  ") if listed else []


def _names(paths: Sequence[Path]) -> list[str]:
    # A pattern is called after the last folder before its wildcard, unless its files have a name of their own.
    names = [re.sub(r"/\*.*", "", path.as_posix()).rpartition("/")[2] for path in paths]
    stems = [re.sub(r"[^a-z0-9]+", "_", name.lower().partition(".")[0])[:40].strip("_") for name in names]
    return [
        stem if stem not in ("", "logs", "model", "risk") and stems.count(stem) == 1 else f"assay{number}"
        for number, stem in enumerate(stems, 1)
    ]


Joins = dict[Path, tuple[str, str] | None]  # each table's ID column, and the samples' column that holds the same
Outcome = tuple[list[str], list[str], list[str] | None]  # an endpoint's lines, its columns, and its evident causes


def _joins(files: Files, joins: Joins, selections: dict[Path, list[str]]) -> Iterator[str]:
    if joins:
        yield "  join:"
    for path, keys in joins.items():
        yield from _file(files, path, "    - ")
        if not keys:
            yield "      id:  # TODO: this table's ID column; none matches the samples"
            continue
        yield from (f"      id: {_quoted(keys[0])}", f"      by: {_quoted(keys[1])}")
        yield from selections[path]


def _records(files: Files, records: dict[str, tuple[Path, RecordLayout]]) -> Iterator[str]:
    if records:
        yield "records:  # a row for each code"
    for name, (path, layout) in records.items():
        yield f"  {name}:"
        yield from _file(files, path, "    ")
        yield from (f"    id: {_quoted(layout.id)}", f"    code: {_quoted(layout.codes[0])}")
        yield from _comment("Or", map(_quoted, layout.codes[1:]), 4)
        codes = files.tables[path].text(layout.codes[0]).dropna()
        yield from _comment("Its commonest codes", map(_quoted, codes.value_counts().index[:8]), 4)
        if codes.str.isdigit().mean() > 0.5:
            yield "    match:  # TODO: prefix if a code covers those that start with it (ICD-9), else exact"
        yield from _key("date", layout.date, "the column of dates; join the table that has it")
        if layout.dated_by:
            yield "    join:"
            yield from _file(files, layout.dated_by, "      - ")
            yield f"        id: [{', '.join(map(_quoted, layout.keys))}]"
        yield ""


def _endpoint_of_records(tables: dict[Path, Table], records: Iterable[str]) -> Outcome:
    dates = [name for table in tables.values() for name in date_columns(table)]
    origin, end, death = dates_of_follow_up(dates)
    lines = [
        "endpoints:",
        "  outcome:",
        *_key("origin_date", origin, "the column with the date of time zero"),
        *_key("time", end, "the column with the date on which the records end; samples.derive can make one"),
        *_comment("Columns of dates", map(_quoted, dates), 4),
        "    after_gap: censor  # an event after the records' end does not count",
        "    exclude_prevalent: true",
        "    first_of:",
        f"      disease: {{records: [{', '.join(records)}], codes: []}}  # TODO: such as [I60-I64, G45]",
        f"      death: {{time: {_quoted(death)}}}" if death else "      death: {time: }  # TODO: the date of death",
        "    tie_order: [disease, death]",
        "    unit: years",
        "    origin: the time origin  # TODO: what time zero is, such as recruitment",
        "    horizons: []  # TODO: the times, in `unit`, at which to report and check risks",
    ]
    return lines, list(filter(None, [origin, end, death])), ["disease", "death"]


def _side_by_side(tables: dict[Path, Table], base: Path, joins: Joins, names: list[str]) -> pd.DataFrame:
    """The first value of each of these columns for each row of the base, from the first table that has any."""
    columns = {}
    for path, keys in (*reversed(joins.items()), (base, None)):
        for name in filter(tables[path].has, names) if keys or path == base else ():
            values = tables[path].text(name)
            if keys:
                values = tables[base].ids(keys[1]).map(values.groupby(tables[path].ids(keys[0])).first())
            columns[name] = values
    return pd.DataFrame(columns)


def _endpoint(by_path: dict[Path, Table], base: Path, joins: Joins) -> Outcome:
    tables = list(by_path.values())
    times, statuses = outcome_columns(tables)
    entry, near = entry_columns(tables, times[0]) if times else (None, [])
    lines = ["endpoints:", "  outcome:"]
    chosen = time_columns(_side_by_side(by_path, base, joins, [*times, *statuses]), times, next(iter(statuses), None))
    origin, end, _ = dates_of_follow_up([name for table in tables for name in date_columns(table)])
    is_dated = bool(not chosen and origin and end)
    if is_dated:
        chosen = [str(end)]
        lines += _key("origin_date", origin, "")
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
    evident = evident_causes(sorted(next(iter(statuses.values())).index) if statuses else [])
    if evident:
        lines += [f"    censored: [{_quoted(evident[0])}]", "    causes:  # each with its status values"]
        lines += [f"      {_quoted(cause)}: [{_quoted(cause)}]" for cause in evident[1]]
    else:
        lines += [
            "    censored: []  # TODO: the status values that mean no event",
            "    causes:",
            "      event: []  # TODO: name the cause and list its values; add a line for each competing cause",
        ]
    unit = next((unit for unit in DAYS_IN if times and unit in times[0].lower()), "years" if is_dated else None)
    lines += [
        f"    unit: {unit}" if unit else "    unit: time units  # TODO: days, months or years",
        "    # recorded_in: days  # converts the columns' times to `unit`",
        "    origin: the time origin  # TODO: what time zero is, such as diagnosis, or birth if the times are ages",
        "    horizons: []  # TODO: the times, in `unit`, at which to report and check risks",
    ]
    return lines, [*chosen, *list(statuses)[:1], entry or ""], evident[1] if evident else None


def _key(key: str, value: str | None, wanted: str) -> list[str]:
    return [f"    {key}: {_quoted(value)}" if value else f"    {key}:  # TODO: {wanted}"]


def _assays(assays: dict[str, tuple[Path, IdMatch]], files: Files) -> Iterator[str]:
    if assays:
        yield "assays:"
    for name, (path, found) in assays.items():
        yield f"  {name}:"
        yield from (
            _comment("TODO", [_quoted(found.problem)], 4) if found.problem else [f"    # {found.matched} samples match"]
        )
        yield from _file(files, path, "    ")
        yield from found.keys
        if found.pattern:
            yield f"    id_pattern: '{found.pattern}'  # the ID is the start of the sample's name"
        yield from ("    transform: none  # or log2, log2p1, log_cpm, rank_normal", "    max_missing: 0.2", "")


def _markers(markers: dict[str, tuple[Path, Repeated | None]], files: Files) -> Iterator[str]:
    if markers:
        yield "markers:  # repeated measurements"
    for name, (path, found) in markers.items():
        yield from (f"  {name}:", f"    # {found.matched if found else 'No'} samples match")
        yield from _file(files, path, "    ")
        yield from _key("id", found.id if found else None, "the column of sample IDs")
        yield from _key("time", found.time if found else None, "the column of times, recorded like the endpoint's")
        if found and found.long:
            yield from (f"    feature_column: {_quoted(found.long[0])}", f"    value_column: {_quoted(found.long[1])}")
        yield from ("    transform: none  # or log2, log2p1, rank_normal", "")


def _columns(tables: list[Table], used: list[str]) -> Iterator[str]:
    for numeric, label in ((True, "Numeric columns"), (False, "Text columns")):
        names = (name for table in tables for name in table.columns[:500] if table.is_numeric(name) == numeric)
        yield from _comment(label, (_quoted(name) for name in names if name not in used), 2)


def _analyses(assays: list[str], markers: list[str], causes: list[str] | None, imputation: list[str]) -> Iterator[str]:
    """A scan of each file or, with none, one model. The other kinds follow as comments."""
    if causes is None:
        cause = ["cause:  # the cause of interest, if there are several"]
    else:
        cause = [f"cause:  # TODO: the cause of interest: {' or '.join(map(_quoted, causes))}"] * (len(causes) > 1)

    def analysis(name: str, kind: str, *keys: str) -> list[str]:
        return [f"{name}:", *(f"  {key}" for key in (f"kind: {kind}", "endpoint: outcome", *cause, *keys, *imputation))]

    adjust = "adjust: []  # covariates, from the columns above"
    group = "group_by:  # a factor for the curves"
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
