"""Counts and summaries, made too coarse to single anyone out."""

import numpy as np
import pandas as pd

DIGITS = 2


def is_small(counts: pd.Series, min_count: int) -> pd.Series:
    return (counts.gt(0) & counts.lt(min_count)).fillna(False).astype(bool)


def rounded_up(counts: pd.Series, min_count: int) -> pd.Series:
    """Every count is rounded, since exact totals would give a hidden part away. Zero stays zero."""
    multiples = -(-counts // min_count)  # a division that rounds up, and keeps integers
    return multiples * min_count


def coarse(values: pd.Series) -> pd.Series:
    """To two significant digits."""
    numbers = values.to_numpy(float, na_value=np.nan)
    distinct, places = np.unique(numbers, return_inverse=True)
    rounded = np.array([float(f"{number:.{DIGITS}g}") for number in distinct])
    return pd.Series(rounded[places], values.index)
