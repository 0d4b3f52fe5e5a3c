"""What a finished run says. It reads the TSV twins, since importing a Parquet reader would outlast an idle run."""

import csv
import pkgutil
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from survcore.analyses import KINDS, grid_of
from survcore.errors import printable
from survcore.report import PAGE
from survcore.report.claims import no_claim, objections, stands_alone
from survcore.significance import FALSE_DISCOVERY_RATE, HIT_TEXT
from survcore.study.wording import spelling, suggestion

Row = dict[str, str]
Settings = dict[str, Any]
TOP_HITS = 3
MOST_TERMS = 8
MOST_REMARKS = 20
REMARKS = ("Failed check", "Caution", "Note")
LINKS = {"slope": " of its slope", "area": " of the area under it"}


def closing_lines(results: Path, settings: Settings) -> Iterator[str]:
    parts = (part(results, settings) for part in (_remarks, _unused_labels, _headlines))
    return map(printable, chain(*parts, [f"Report: {_short(results / PAGE)}"]))


def _unused_labels(results: Path, settings: Settings) -> Iterator[str]:
    """A note on each label of a level that no analysis has. Labels rerun no step, so no step's notes can say this."""
    labels = {name: label["levels"] for name, label in settings["labels"]["variables"].items() if label["levels"]}
    rows = [row for name in settings["analyses"] for row in rows_of(results / name, "variables")] if labels else []
    for name, levels in labels.items():
        own = (row["level"] for row in rows if spelling(row["variable"]) == spelling(name))
        known = [level.removeprefix("'") for level in own if level]
        if not known:
            continue
        for level in levels:
            if spelling(level) not in map(spelling, known):
                unused = f"No analysis has {name} {level!r}, so that label is not used."
                yield f"Note on labels: {unused} {suggestion(level, known)}"


def _remarks(results: Path, settings: Settings) -> Iterator[str]:
    remarks: dict[tuple[str, str], list[str]] = defaultdict(list)
    for name, analysis in settings["analyses"].items():
        for row in rows_of(results / name, "notes"):
            remarks["Note", row["message"]].append(name)
        for table in KINDS[analysis["kind"]].check_tables:
            for row in rows_of(results / name, table):
                if row["verdict"] != "pass":
                    kind = "Failed check" if row["verdict"] == "fail" else "Caution"
                    remarks[kind, f"{row['check']}. {row['message']}"].append(name)
    gravest_first = [(kind, message) for grade in REMARKS for kind, message in remarks if kind == grade]
    for kind, message in gravest_first[:MOST_REMARKS]:
        first, *others = remarks[kind, message]
        more = f" and {len(others)} more" if others else ""
        yield f"{kind} on {first}{more}: {message}"
    if len(remarks) > MOST_REMARKS:
        yield f"{len(remarks) - MOST_REMARKS} more remarks are in the tables `checks` and `notes`."


def _headlines(results: Path, settings: Settings) -> Iterator[str]:
    in_grids = {cell for cells in settings["grids"].values() for cell in cells}
    functions = {
        name: KINDS[each["kind"]].headline for name, each in settings["analyses"].items() if name not in in_grids
    }
    functions |= {name: grid_of(settings, name).headline for name in settings["grids"]}
    for name, function in functions.items():
        failed = [] if name in settings["grids"] else _objections(results / name, settings)
        if failed:
            yield f"{name}: {no_claim(failed)}"
        elif function:
            yield from pkgutil.resolve_name(function)(name, results / name, settings)


def _objections(folder: Path, settings: Settings) -> list[str]:
    kind = settings["analyses"][folder.name]["kind"]
    rows = (row for table in KINDS[kind].check_tables for row in rows_of(folder, table))
    return objections(kind, ((row["check"], row["verdict"]) for row in rows))


def _of_cause(rows: list[Row], analysis: Settings) -> list[Row]:
    return [row for row in rows if row["cause"].removeprefix("'") == analysis["cause"]]


def _of_main_model(rows: list[Row], analysis: Settings) -> list[Row]:
    """For the cause of interest, and like the report by the cause-specific model, if there is one."""
    passed_over = "fine_gray" if "cause_specific" in analysis["models"] else None
    return [row for row in _of_cause(rows, analysis) if row["model"] != passed_over]


def top_hits(name: str, folder: Path, settings: Settings) -> Iterator[str]:
    """In the order of the table `leading`, as in the report. Those that only Fine-Gray finds come last."""
    in_grid = name not in settings["analyses"]
    rows = [row for row in rows_of(folder, "leading") if row["hr"] and row["p"]]
    if in_grid:
        failed = [cell for cell in settings["grids"][name] if _objections(folder.parent / cell, settings)]
        if any(row["analysis"] in failed and _is_hit(row) for row in rows):
            tests = Counter[str]()
            for row in rows_of(folder, "overview"):
                tests[row["model"]] += int(row["tested"])
            rows = [row for row in rows if stands_alone(float(row["p"]), tests[row["model"]])]
        rows = [row for row in rows if row["analysis"] not in failed]
        if failed:
            yield f"{name}: No finding is claimed from {len(failed)} of its analyses, since a check failed."
    else:
        rows = _of_cause(rows, settings["analyses"][name])
    rows.sort(key=lambda row: (not _is_hit(row), row["model"] == "fine_gray"))
    best: dict[str, Row] = {}
    for row in rows:
        best.setdefault(_label(row), row)
    hits = [row for row in best.values() if _is_hit(row)]
    about = "with q across the grid" if in_grid else f"for {settings['analyses'][name]['cause']}"
    if hits:
        yield f"Top hits in {name}, {about}:"
    elif best:
        yield f"Nothing in {name} has {HIT_TEXT} {'across the grid' if in_grid else about}. The nearest:"
    for row in hits[:TOP_HITS] or rows[:1]:
        yield _hit_line(row, settings["analyses"][row["analysis"] if in_grid else name])


def _q(row: Row) -> float:
    return float(row["q_grid" if "q_grid" in row else "q"] or "inf")


def _is_hit(row: Row) -> bool:
    return _q(row) < FALSE_DISCOVERY_RATE


def _label(row: Row) -> str:
    label = row["feature"]
    symbol = row.get("symbol")
    if symbol and symbol != label:
        label = f"{symbol} ({label})"
    return f"{label} in {row['analysis']}" if "q_grid" in row else label


def _hit_line(row: Row, analysis: Settings) -> str:
    modifier = analysis.get("interaction")
    label = f"{_label(row)} by {modifier}" if modifier else _label(row)
    ratio = _ratio(row, analysis, product=bool(modifier) or _is_product(row["feature"], analysis))
    link = LINKS.get(row.get("link", ""), "")
    if row.get("per") == "sd":
        ratio += " per SD"
    elif row.get("per") == "unit" and link:
        ratio += " per unit"
    return f"  {label}: {ratio}{link}, q = {_q(row):.2g}"


def atlas_hits(name: str, folder: Path, settings: Settings) -> Iterator[str]:
    endpoints = [row for row in rows_of(folder, "endpoints") if row["status"] == "fitted"]
    hits = [int(row["significant_grid"]) for row in endpoints]
    yield f"{name}: {sum(hits):,} pair(s) have {HIT_TEXT} across the {len(endpoints):,} endpoint(s) fitted."
    atlas = settings["analyses"][name]
    rows = _of_main_model(rows_of(folder, "leading"), atlas)
    for row in [row for row in rows if row["hr"] and _is_hit(row)][:TOP_HITS]:
        ratio = _ratio(row, atlas, product=bool(atlas["interaction"]))
        if row["per"] == "sd":
            ratio += " per SD"
        yield f"  {row.get('symbol') or row['feature']} with {row['endpoint']}: {ratio}, q = {_q(row):.2g}"


def terms(name: str, folder: Path, settings: Settings) -> Iterator[str]:
    analysis = settings["analyses"][name]
    rows = _of_main_model(rows_of(folder, "coefficients"), analysis)
    rows = [row for row in rows if row["fit"] == "multivariable" and row["hr"]]
    adjusted = ", each adjusted for the others" if len({row["variable"] for row in rows}) > 1 else ""
    splines = dict.fromkeys(row["variable"] for row in rows if row["spline"] == "true")
    rows = [row for row in rows if row["spline"] != "true"]
    references = {row["variable"]: row["reference"] for row in rows}
    if rows:
        yield f"Terms of {name}, for {analysis['cause']}{adjusted}:"
    for row in rows[:MOST_TERMS]:
        pairs = [pair for pair in analysis["interactions"] if row["variable"] in pair]
        partners = [other for pair in pairs for other in pair if other != row["variable"]]
        where = " and ".join(f"{other} is {references.get(other) or 0}" for other in partners)
        ratio = _ratio(row, analysis, product=_is_product(row["term"], analysis))
        ratio += per_text(row) + (f", where {where}" if where else "")
        yield f"  {row['term']}: {doubted(row) or ratio}"
    if len(rows) > MOST_TERMS:
        yield f"  and {len(rows) - MOST_TERMS} more"
    if rows and splines:
        yield f"  {', '.join(splines)}: no single ratio, because of a spline"


def doubted(term: Row) -> str:
    return f"no finding. {term['note']}" if term["note"] else ""


def per_text(term: Row) -> str:
    if term["per_sd"] == "true":
        return " per SD"
    return "" if term["per"] in ("", "1") else f" per {term['per']}"


def _is_product(term: str, analysis: Settings) -> bool:
    """A model's product is named `a*b`, with any level after each name."""
    return any(term.startswith(first) and f"*{second}" in term for first, second in analysis.get("interactions", ()))


def performance(name: str, folder: Path, settings: Settings) -> Iterator[str]:
    analysis = settings["analyses"][name]
    rows = _of_main_model(rows_of(folder, "performance"), analysis)
    rows = [row for row in rows if row["metric"] == "auc" and row["cohort"] != "apparent" and row["estimate"]]
    last = {(row["cohort"], row["predictors"]): row for row in sorted(rows, key=lambda row: float(row["horizon"]))}
    unit = settings["endpoints"][analysis["endpoint"]]["unit"]
    if last:
        yield f"Validation of {name}, for {analysis['cause']}:"
    for (cohort, predictors), row in last.items():
        when = f"{row['horizon']} {unit.removesuffix('s') if row['horizon'] == '1' else unit}"
        yield f"  {cohort}, {predictors}: AUC {interval(row, 'estimate')} at {when}"


def _ratio(row: Row, analysis: Settings, *, product: bool) -> str:
    measure = "subdistribution hazard ratio" if row["model"] == "fine_gray" else "hazard ratio"
    measure = "odds ratio" if analysis["design"]["matched"] else measure
    penalty = " with Firth's penalty" if row.get("status") == "firth" else ""
    if product:
        measure = f"ratio of {measure}s"
    return f"{measure} {interval(row, 'hr')}{penalty}"


def interval(row: Row, column: str) -> str:
    return "{:#.3g} ({:#.3g} to {:#.3g})".format(*(float(row[key] or "nan") for key in (column, "ci_low", "ci_high")))


def _short(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def rows_of(folder: Path, table: str) -> list[Row]:
    with (folder / f"{table}.tsv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))
