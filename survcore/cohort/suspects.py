"""Recognise values that are probably not measurements on the scale that they seem to be."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.float64]
_LOW_CODES = [-1, -7, -8, -9, -77, -88, -99, -100, -888, -999, -1000, -9999, -99999]
_HIGH_CODES = [99, 888, 999, 9999, 99999, 999999]


def missing_codes(values: Floats, lowest: Floats, highest: Floats) -> Floats:
    """For each row, a customary missing-value code that lies far from its other values, or NaN."""
    codes = np.full(len(values), np.nan)
    for extremes, customary in ((highest, _HIGH_CODES), (lowest, _LOW_CODES)):
        rows = np.flatnonzero(np.isin(extremes, customary))
        code, chosen = extremes[rows], values[rows]
        others = np.where(chosen == code[:, None], np.nan, chosen)
        low, high = np.fmin.reduce(others, axis=1), np.fmax.reduce(others, axis=1)
        far = np.where(code < 0, low - code > high - low, code - high > 3 * (high - low))
        # -1 beside 0, 1 and 2 is an ordinary copy-number call.
        suspect = np.where(code == -1, (low >= 0) & (high > 2), far | ((code < 0) & ~(low < 0)))
        codes[rows[suspect]] = code[suspect]
    return codes


def code_note(code: float, key: str) -> str:
    return f"{code:g} looks like a code for missing; if it is, set missing: [{code:g}] in {key}."


def code_notes(columns: pd.DataFrame, key: str) -> list[str | None]:
    """For each numeric column, the note on its suspected code, if it has one."""
    codes = missing_codes(columns.to_numpy(float).T, columns.min().to_numpy(float), columns.max().to_numpy(float))
    return [None if np.isnan(code) else code_note(code, key) for code in codes]


def look_like_counts(lowest: Floats, highest: Floats, whole: NDArray[np.bool_]) -> bool:
    """Whether features with these ranges are counts, or abundances that were never logged."""
    observed = ~np.isnan(lowest)
    if not observed.any() or (lowest[observed] < 0).mean() > 0.1:
        return False
    top = highest[observed].max()
    return bool(top >= 100 and whole[observed].mean() >= 0.9) or bool(top >= 1000 and observed.sum() >= 100)


def counts_note(key: str) -> str:
    return f"The values look like raw counts; if they are, set transform: log_cpm or log2p1 in {key}."
