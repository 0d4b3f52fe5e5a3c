"""Which result tables have rows about single samples, and so stay in the results folder unless asked for."""

from collections.abc import Iterable

SAMPLE_COLUMNS = frozenset({"sample", "id"})


def has_sample_rows(columns: Iterable[str]) -> bool:
    """Every such table names its samples in one of these columns."""
    return not SAMPLE_COLUMNS.isdisjoint(columns)
