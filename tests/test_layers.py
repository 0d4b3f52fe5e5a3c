import ast
import subprocess
import sys

import pytest

from survcore.pipeline import PACKAGE

ESTIMATING = {"arrays", "errors", "significance", "text", "engine", "estimators"}
READING = {"arrays", "errors", "significance", "text", "study", "readers"}
CLEANING = READING | {
    "cohort",
    "results",
    *(f"estimators.{name}" for name in ("outcome", "design", "grouping", "jackknife", "levels", "alleles")),
    *(f"estimators.{name}" for name in ("carriers", "members", "matched", "subcohort", "genotypes")),
    *(f"estimators.{name}" for name in ("intervals", "multistate.paths")),
}
ANALYSING = CLEANING | ESTIMATING | {"analyses"}
RUNNING = ANALYSING | {"disclosure", "report", "pipeline", "simulation", "biobank"}
CONSTANTS = {
    "estimators.grouping.EVERYONE",
    "estimators.grouping.NOT_ADJUSTED",
    "estimators.carriers.MIN_CARRIERS",
    "estimators.matched.MATCHED",
    "estimators.outcome.CENSORED",
}
MAY_IMPORT = {
    "__init__": set(),
    "errors": set(),
    "text": set(),
    "arrays": set(),
    "significance": set(),
    "results": {"errors", "text", "results"},
    "simulation": {"errors"},
    "biobank": {"biobank"},
    "engine": {"errors", "engine"},
    "estimators": ESTIMATING,
    "study": {"errors", "study"},
    "readers": READING | {"estimators.levels"},
    "cohort": CLEANING,
    "analyses": ANALYSING,
    "disclosure": {"arrays", "text", "study", "results", "analyses", "disclosure"} | CONSTANTS,
    "report": READING | {"results", "analyses", "disclosure", "report"} | CONSTANTS,  # it computes nothing
    "library": ESTIMATING | CLEANING | {"report", "library"},
    "pipeline": RUNNING,
    "audit": RUNNING | {"audit"},
    "jobs": RUNNING | {"jobs"},
    "commands": RUNNING | {"jobs", "commands"},
    "cli": RUNNING | {"audit", "commands"},
    "__main__": {"cli"},
}


def imports_of(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_backwards():
    wrong = []
    for file in PACKAGE.rglob("*.py"):
        parts = file.relative_to(PACKAGE).parts
        layer = "report" if "report" in parts else parts[0].removesuffix(".py")  # a kind may hold its own
        allowed = tuple(f"survcore.{name}." for name in MAY_IMPORT[layer])
        ours = (name for name in imports_of(file) if name.split(".")[0] == "survcore")
        wrong += [f"{file.relative_to(PACKAGE)} imports {name}" for name in ours if not f"{name}.".startswith(allowed)]
    assert wrong == []


@pytest.mark.parametrize(
    ("statement", "unwanted"),
    [
        ("import survcore.cli", {"numpy", "pydantic", "snakemake"}),
        ("import survcore.pipeline.rules", {"pandas", "pyarrow", "numba"}),
        ("import survcore.pipeline.worker, survcore.jobs.manifest", {"numpy", "snakemake"}),
        ("import survcore.cohort.check", {"numba", "matplotlib"}),
        ("import survcore; survcore.scan, survcore.cox, survcore.aalen_johansen", {"snakemake", "matplotlib"}),
    ],
)
def test_start_up_imports_only_what_it_needs(statement, unwanted):
    code = f"{statement}; import sys; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert unwanted.isdisjoint(loaded)


def test_text_has_the_type_that_keeps_its_gaps_under_pandas_2():
    files = [file for file in PACKAGE.rglob("*.py") if file != PACKAGE / "text.py"]
    assert [file.name for file in files if '"str"' in file.read_text(encoding="utf-8")] == []
