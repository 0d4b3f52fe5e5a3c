"""What a finished run says. It reads the TSV twins, since importing a Parquet reader would outlast an idle run."""

import csv
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from survcore.pipeline.plan import REPORT, Plan

TOP_HITS, MOST_REMARKS = 3, 20
REMARKS = ("Failed check", "Caution", "Note")


def closing_lines(plan: Plan) -> Iterator[str]:
    written = [Path(name) for job in plan.jobs.values() for name in job.outputs if name.endswith(".tsv")]
    in_grids = {cell for cells in plan.settings.get("grids", {}).values() for cell in cells}
    remarks: dict[tuple[str, str], list[str]] = defaultdict(list)
    for name in written:
        if name.stem == "notes":
            for row in _rows(plan.results / name):
                remarks["Note", row["message"]].append(name.parent.name)
        elif name.stem.endswith("checks"):
            for row in (row for row in _rows(plan.results / name) if row["verdict"] != "pass"):
                kind = "Failed check" if row["verdict"] == "fail" else "Caution"
                remarks[kind, row["message"]].append(name.parent.name)
    gravest_first = sorted(remarks.items(), key=lambda remark: REMARKS.index(remark[0][0]))
    for (kind, message), names in islice(gravest_first, MOST_REMARKS):
        yield f"{kind} on {names[0]}{f' and {len(names) - 1} more' if names[1:] else ''}: {message}"
    if len(remarks) > MOST_REMARKS:
        yield f"{len(remarks) - MOST_REMARKS} more remarks are in the tables `checks` and `notes`."
    for name in written:
        if name.stem == "leading" and name.parent.name not in in_grids:
            yield from _top_hits(plan, name)
    yield f"Report: {_short(plan.results / REPORT)}"


def _top_hits(plan: Plan, table: Path) -> Iterator[str]:
    analysis = plan.settings["analyses"].get(table.parent.name)  # or else a grid
    rows = [row for row in _rows(plan.results / table) if row["hr"] and row["p"]]
    best: dict[str, dict[str, str]] = {}
    for row in sorted(rows, key=lambda row: float(row["p"])):
        if not analysis or row["cause"].removeprefix("'") == analysis["cause"]:
            best.setdefault(row["feature"] if analysis else f"{row['feature']} in {row['analysis']}", row)
    if best:
        yield f"Top hits in {table.parent}:"
    for name, row in islice(best.items(), TOP_HITS):
        hr, low, high, q = (
            float(row[key] or "nan") for key in ("hr", "ci_low", "ci_high", "q" if analysis else "q_grid")
        )
        shown = "".join(letter if letter.isprintable() else "?" for letter in name)
        yield f"  {shown}: hazard ratio {hr:.3g} ({low:.3g} to {high:.3g}), q = {q:.2g}, {row['model']}"


def _short(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _rows(twin: Path) -> list[dict[str, str]]:
    with twin.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))
