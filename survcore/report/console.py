"""What a finished run says. It reads the TSV twins, since importing a Parquet reader would outlast an idle run."""

import csv
import pkgutil
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from survcore.analyses import KINDS, grid_of
from survcore.errors import printable
from survcore.report import PAGE

Row = dict[str, str]
Settings = dict[str, Any]
TOP_HITS = 3
MOST_TERMS = 8
MOST_REMARKS = 20
LEVEL = 0.05
REMARKS = ("Failed check", "Caution", "Note")
LINKS = {"slope": " of its slope", "area": " of the area under it"}


def closing_lines(results: Path, settings: Settings) -> Iterator[str]:
    lines = *_remarks(results, settings), *_headlines(results, settings), f"Report: {_short(results / PAGE)}"
    return map(printable, lines)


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
    gravest_first = sorted(remarks.items(), key=lambda remark: REMARKS.index(remark[0][0]))
    for (kind, message), names in islice(gravest_first, MOST_REMARKS):
        yield f"{kind} on {names[0]}{f' and {len(names) - 1} more' if names[1:] else ''}: {message}"
    if len(remarks) > MOST_REMARKS:
        yield f"{len(remarks) - MOST_REMARKS} more remarks are in the tables `checks` and `notes`."


def _headlines(results: Path, settings: Settings) -> Iterator[str]:
    in_grids = {cell for cells in settings["grids"].values() for cell in cells}
    functions = {
        name: KINDS[each["kind"]].headline for name, each in settings["analyses"].items() if name not in in_grids
    }
    functions |= {name: grid_of(settings, name).headline for name in settings["grids"]}
    for name, function in functions.items():
        if function:
            yield from pkgutil.resolve_name(function)(name, results / name, settings)


def _of_cause(rows: list[Row], analysis: Settings) -> list[Row]:
    return [row for row in rows if row["cause"].removeprefix("'") == analysis["cause"]]


def _of_main_model(rows: list[Row], analysis: Settings) -> list[Row]:
    """For the cause of interest, and like the report by the cause-specific model, if there is one."""
    passed_over = "fine_gray" if "cause_specific" in analysis["models"] else None
    return [row for row in _of_cause(rows, analysis) if row["model"] != passed_over]


def top_hits(name: str, folder: Path, settings: Settings) -> Iterator[str]:
    """Those that only Fine-Gray finds come last."""

    def q(row: Row) -> float:
        return float(row["q_grid" if "q_grid" in row else "q"] or "inf")

    def rank(row: Row) -> tuple[bool, bool, float]:
        return q(row) >= LEVEL, row["model"] == "fine_gray", float(row["p"])

    in_grid = name not in settings["analyses"]
    rows = rows_of(folder, "leading") if in_grid else _of_cause(rows_of(folder, "leading"), settings["analyses"][name])
    best: dict[str, Row] = {}
    for row in sorted((row for row in rows if row["hr"] and row["p"]), key=rank):
        symbol = row.get("symbol")
        feature = f"{symbol} ({row['feature']})" if symbol and symbol != row["feature"] else row["feature"]
        best.setdefault(f"{feature} in {row['analysis']}" if "q_grid" in row else feature, row)
    hits = [label for label in best if q(best[label]) < LEVEL]
    about = "with q across the grid" if in_grid else f"for {settings['analyses'][name]['cause']}"
    if hits:
        yield f"Top hits in {name}, {about}:"
    elif best:
        yield f"Nothing in {name} has q < {LEVEL} {'across the grid' if in_grid else about}. The nearest:"
    for label in hits[:TOP_HITS] or list(best)[:1]:
        row = best[label]
        analysis = settings["analyses"][row["analysis"] if in_grid else name]
        modifier = analysis.get("interaction")
        product = bool(modifier) or _is_product(row["feature"], analysis)
        per = {"sd": " per SD", "unit": " per unit" * (row.get("link") in LINKS)}.get(row.get("per", ""), "")
        yield (
            f"  {label}{f' by {modifier}' if modifier else ''}: {_ratio(row, analysis, product=product)}"
            f"{per}{LINKS.get(row.get('link', ''), '')}, q = {q(row):.2g}"
        )


def atlas_hits(name: str, folder: Path, settings: Settings) -> Iterator[str]:
    endpoints = [row for row in rows_of(folder, "endpoints") if row["status"] == "fitted"]
    hits = [int(row["significant_grid"]) for row in endpoints]
    yield f"{name}: {sum(hits):,} pair(s) have q < {LEVEL} across the {len(endpoints):,} endpoint(s) fitted."
    atlas = settings["analyses"][name]
    rows = _of_main_model(rows_of(folder, "leading"), atlas)
    for row in [row for row in rows if row["hr"] and float(row["q_grid"] or "inf") < LEVEL][:TOP_HITS]:
        ratio = _ratio(row, atlas, product=bool(atlas["interaction"])) + " per SD" * (row["per"] == "sd")
        yield f"  {row.get('symbol') or row['feature']} with {row['endpoint']}: {ratio}, q = {float(row['q_grid']):.2g}"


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
        per = " per SD" if row["per_sd"] == "true" else f" per {row['per']}" if row["per"] not in ("", "1") else ""
        pairs = [pair for pair in analysis["interactions"] if row["variable"] in pair]
        partners = [other for pair in pairs for other in pair if other != row["variable"]]
        where = " and ".join(f"{other} is {references.get(other) or 0}" for other in partners)
        ratio = _ratio(row, analysis, product=_is_product(row["term"], analysis))
        yield f"  {row['term']}: {ratio}{per}{f', where {where}' if where else ''}"
    if len(rows) > MOST_TERMS:
        yield f"  and {len(rows) - MOST_TERMS} more"
    if rows and splines:
        yield f"  {', '.join(splines)}: no single ratio, because of a spline"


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
    return f"{f'ratio of {measure}s' if product else measure} {interval(row, 'hr')}{penalty}"


def interval(row: Row, column: str) -> str:
    return "{:#.3g} ({:#.3g} to {:#.3g})".format(*(float(row[key] or "nan") for key in (column, "ci_low", "ci_high")))


def _short(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def rows_of(folder: Path, table: str) -> list[Row]:
    with (folder / f"{table}.tsv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))
