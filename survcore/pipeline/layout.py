"""Where each job's files lie in a results folder. Names in braces are a job's wildcards."""

from survcore.analyses.common_tables import OF_COHORT
from survcore.cohort import TABLES
from survcore.results.files import WORK

STORE = f"{WORK}/assays/{{assay}}.parquet"
RECORDS = f"{WORK}/records/first_records.parquet"
FRAGMENTS = f"{WORK}/analyses/{{subject}}/fragments.json"
COHORT_RESULTS = {table.name: table for table in OF_COHORT}
# The samples' columns for these keys are stored apart, and hidden from a step that ignores the key.
APART = ("group_by", "sensitivity", "describe")
COHORT_TABLES = (*TABLES, *APART, "assays")  # the last has a hash of what the analysis takes from each


def result_files(table: str, folder: str = "{analysis}") -> list[str]:
    """The Parquet file, and then its twin. A name with an ending of its own is one file of text."""
    return [f"{folder}/{table}"] if "." in table else [f"{folder}/{table}.parquet", f"{folder}/{table}.tsv"]


def cohort_files(table: str) -> list[str]:
    return result_files(table) if table in COHORT_RESULTS else [f"{WORK}/analyses/{{analysis}}/cohort/{table}.parquet"]


def part_files(table: str) -> list[str]:
    return [f"{WORK}/analyses/{{analysis}}/{table}/{{part}}.parquet"]
