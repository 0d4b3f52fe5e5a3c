"""Where each job's files lie in a results folder. Names in braces are a job's wildcards."""

from survcore.analyses.steps import Step
from survcore.cohort import TABLES
from survcore.pipeline.plan import WORK

STORE = f"{WORK}/assays/{{assay}}.parquet"
FRAGMENTS = f"{WORK}/analyses/{{subject}}/fragments.json"
# The cohort's other tables have a row for each sample, or enter a step's table.
COHORT_RESULTS = ("notes", "shared_notes", "cleared_settings", "cohort_checks", "qc", "variables")


def rule_name(kind: str, step: Step) -> str:
    return f"{kind}_{step.name}"


def cohort_files(table: str) -> list[str]:
    return _result(table) if table in COHORT_RESULTS else [f"{WORK}/analyses/{{analysis}}/cohort/{table}.parquet"]


def clean_outputs() -> list[str]:
    return [file for table in TABLES for file in cohort_files(table)]


def step_files(step: Step, table: str) -> list[str]:
    if "." in table:
        return [f"{{analysis}}/{table}"]
    return [f"{WORK}/analyses/{{analysis}}/{table}/{{shard}}.parquet"] if step.sharded else _result(table)


def step_outputs(step: Step) -> list[str]:
    return [file for table in step.tables for file in step_files(step, table)]


def grid_source(kind: str) -> str:
    """The table of each analysis that a grid puts together."""
    return {"risk": "performance", "model": "coefficients"}.get(kind, "associations")


def grid_tables(kind: str) -> tuple[str, ...]:
    return ("overview",) if kind == "risk" else ("overview", "hits", "leading")


def grid_files(table: str) -> list[str]:
    return _result(table, "grid")


def _result(table: str, folder: str = "analysis") -> list[str]:
    """The Parquet file, and then its twin."""
    return [f"{{{folder}}}/{table}.parquet", f"{{{folder}}}/{table}.tsv"]
