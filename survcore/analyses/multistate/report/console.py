"""The lines that end a run."""

from collections.abc import Iterator
from pathlib import Path

from survcore.report.console import MOST_TERMS, Settings, doubted, interval, rows_of


def headline(name: str, folder: Path, settings: Settings) -> Iterator[str]:
    yield f"Transitions of {name}:"
    ratios = [row for row in rows_of(folder, "coefficients") if row["hr"] and row["spline"] != "true"]
    for move in rows_of(folder, "transitions"):
        yield f"  {move['from']} → {move['to']}: {move['events']} of {move['n']}"
        own = [row for row in ratios if (row["from"], row["to"]) == (move["from"], move["to"])]
        # Beside an interaction a ratio needs its explanation, which the report has.
        for row in () if settings["analyses"][name]["interactions"] else own[:MOST_TERMS]:
            per = " per SD" if row["per_sd"] == "true" else f" per {row['per']}" if row["per"] not in ("", "1") else ""
            ratio = f"hazard ratio {interval(row, 'hr')}{per}"
            yield f"    {row['term']}: {doubted(row) or ratio}"
