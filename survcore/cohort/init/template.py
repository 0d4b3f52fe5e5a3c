"""A commented study file, filled in from the user's own files."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from survcore.cohort.init.endpoint import endpoint_of_columns, endpoint_of_records
from survcore.cohort.init.files import InitFiles
from survcore.cohort.init.layout import Assays, Joins, Markers, Records, StudyLayout, guess_layout
from survcore.cohort.init.yaml_lines import comment_lines, key_lines, path_lines, quoted
from survcore.cohort.missing_covariates import proposed_imputation
from survcore.readers import Table

SCHEMA_FILE = "study.schema.json"


def study_template(
    sample_paths: Sequence[Path],
    assay_paths: Sequence[Path],
    marker_paths: Sequence[Path],
    folder: Path,
    encoding: str | None = None,
) -> str:
    """The text of a study file that will be saved in `folder`. An assay with several times a sample becomes markers."""
    with TemporaryDirectory() as scratch:
        files = InitFiles(sample_paths, [*assay_paths, *marker_paths], encoding, Path(scratch), folder)
        return "\n".join(_lines(files, guess_layout(files, sample_paths, marker_paths))) + "\n"


def _lines(files: InitFiles, layout: StudyLayout) -> list[str]:
    if layout.records:
        endpoint = endpoint_of_records(layout.tables, layout.records)
    else:
        endpoint = endpoint_of_columns(layout.tables, layout.base, layout.joins)
    tables = list(layout.tables.values())
    used = [layout.id_column, *endpoint.columns]
    return [
        f"# yaml-language-server: $schema={SCHEMA_FILE}",
        "# Columns were guessed from their names. Review them, complete each TODO, then run survcore check.",
        *comment_lines("Only the first rows were read of", (quoted(path.name) for path in files.cut), 0),
        "study:",
        "  title: Survival study",
        "",
        "samples:",
        *path_lines(files, layout.base, "  "),
        f"  id: {quoted(layout.id_column)}",
        *layout.selections[layout.base],
        *_joins(files, layout.joins, layout.selections),
        "  # Text columns are factors anyway. Declare one to choose its reference, or if it is coded in numbers:",
        "  # factors: {grade: {levels: [1, 2, 3], ordered: true}}",
        "",
        *_records(files, layout.records),
        *endpoint.lines,
        "",
        *_assays(layout.assays, files),
        *_markers(layout.markers, files),
        "analyses:",
        *_columns(tables, used),
        *_analyses(list(layout.assays), list(layout.markers), endpoint.causes, proposed_imputation(tables, used)),
    ]


def _joins(files: InitFiles, joins: Joins, selections: dict[Path, list[str]]) -> Iterator[str]:
    if joins:
        yield "  join:"
    for path, keys in joins.items():
        yield from path_lines(files, path, "    - ")
        if not keys:
            yield "      id:  # TODO: this table's ID column; none matches the samples"
            continue
        yield from (f"      id: {quoted(keys[0])}", f"      by: {quoted(keys[1])}")
        yield from selections[path]


def _records(files: InitFiles, records: Records) -> Iterator[str]:
    if records:
        yield "records:  # a row for each code"
    for name, (path, layout) in records.items():
        yield f"  {name}:"
        yield from path_lines(files, path, "    ")
        yield from (f"    id: {quoted(layout.id)}", f"    code: {quoted(layout.codes[0])}")
        yield from comment_lines("Or", map(quoted, layout.codes[1:]), 4)
        codes = files.tables[path].text(layout.codes[0]).dropna()
        yield from comment_lines("Its commonest codes", map(quoted, codes.value_counts().index[:8]), 4)
        if codes.str.isdigit().mean() > 0.5:
            yield "    match:  # TODO: prefix if a code covers those that start with it (ICD-9), else exact"
        yield from key_lines("date", layout.date, "the column of dates; join the table that has it")
        if layout.dated_by:
            yield "    join:"
            yield from path_lines(files, layout.dated_by, "      - ")
            yield f"        id: [{', '.join(map(quoted, layout.keys))}]"
        yield ""


def _assays(assays: Assays, files: InitFiles) -> Iterator[str]:
    if assays:
        yield "assays:"
    for name, (path, found) in assays.items():
        yield f"  {name}:"
        if found.problem:
            yield from comment_lines("TODO", [quoted(found.problem)], 4)
        else:
            yield f"    # {found.matched} samples match"
        yield from path_lines(files, path, "    ")
        yield from found.keys
        if found.pattern:
            yield f"    id_pattern: '{found.pattern}'  # the ID is the start of the sample's name"
        yield from ("    transform: none  # or log2, log2p1, log_cpm, rank_normal", "    max_missing: 0.2", "")


def _markers(markers: Markers, files: InitFiles) -> Iterator[str]:
    if markers:
        yield "markers:  # repeated measurements"
    for name, (path, found) in markers.items():
        yield from (f"  {name}:", f"    # {found.matched if found else 'No'} samples match")
        yield from path_lines(files, path, "    ")
        yield from key_lines("id", found.id if found else None, "the column of sample IDs")
        yield from key_lines("time", found.time if found else None, "the column of times, recorded like the endpoint's")
        if found and found.long:
            yield from (f"    feature_column: {quoted(found.long[0])}", f"    value_column: {quoted(found.long[1])}")
        yield from ("    transform: none  # or log2, log2p1, rank_normal", "")


def _columns(tables: list[Table], used: list[str]) -> Iterator[str]:
    for numeric, label in ((True, "Numeric columns"), (False, "Text columns")):
        names = (name for table in tables for name in table.columns[:500] if table.is_numeric(name) == numeric)
        yield from comment_lines(label, (quoted(name) for name in names if name not in used), 2)


def _analyses(assays: list[str], markers: list[str], causes: list[str] | None, imputation: list[str]) -> Iterator[str]:
    """A scan of each file or, with none, one model. The other kinds follow as comments."""
    if causes is None:
        cause = ["cause:  # the cause of interest, if there are several"]
    elif len(causes) > 1:
        cause = [f"cause:  # TODO: the cause of interest: {' or '.join(map(quoted, causes))}"]
    else:
        cause = []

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
