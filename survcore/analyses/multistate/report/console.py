"""The lines that end a run."""

from collections.abc import Iterator
from pathlib import Path

from survcore.report.console import MOST_TERMS, Settings, doubted, interval, per_text, rows_of


def headline(name: str, folder: Path, settings: Settings) -> Iterator[str]:
    yield f"Transitions of {name}:"
    ratios = [row for row in rows_of(folder, "coefficients") if row["hr"] and row["spline"] != "true"]
    for move in rows_of(folder, "transitions"):
        yield f"  {move['from']} → {move['to']}: {move['events']} of {move['n']}"
        own = [row for row in ratios if (row["from"], row["to"]) == (move["from"], move["to"])]
        # Beside an interaction a ratio needs its explanation, which the report has.
        if not settings["analyses"][name]["interactions"]:
            for row in own[:MOST_TERMS]:
                ratio = f"hazard ratio {interval(row, 'hr')}{per_text(row)}"
                yield f"    {row['term']}: {doubted(row) or ratio}"
