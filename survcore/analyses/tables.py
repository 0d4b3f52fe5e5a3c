"""Joins the pieces of a step's table."""

import pandas as pd


def stacked(tables: list[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    """One table with these columns, even from none."""
    filled = [table for table in tables if len(table)]
    return pd.concat(filled or [pd.DataFrame()], ignore_index=True).reindex(columns=columns)
