"""What a finished run says."""

import csv
from collections.abc import Iterator
from pathlib import Path

from survcore.pipeline.folder import leftover_results
from survcore.pipeline.plan import REPORT, Plan


def closing_lines(plan: Plan) -> Iterator[str]:
    for name in (Path(name) for job in plan.jobs.values() for name in job.outputs):
        if name.name == "notes.tsv":
            yield from (f"Note on {name.parent}: {row['message']}" for row in _rows(plan.results / name))
        elif name.name.endswith("checks.tsv"):
            cautions = (row for row in _rows(plan.results / name) if row["verdict"] == "caution")
            yield from (f"Caution on {name.parent}: {row['message']}" for row in cautions)
    for path in leftover_results(plan):
        yield f"{path} is left from an analysis that the study no longer has."
    yield f"Report: {plan.results / REPORT}"


def _rows(twin: Path) -> list[dict[str, str]]:
    """From the twin, since importing a Parquet reader would take longer than some jobs."""
    with twin.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))
