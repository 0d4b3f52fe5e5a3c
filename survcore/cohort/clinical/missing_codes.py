"""Recognise numbers that stand for an answer such as "do not know"."""

import numpy as np
import pandas as pd

from survcore.arrays import Floats

_NEGATIVE = [
    *range(-1, -10, -1),
    *(-10, -11, -13, -17, -21, -23, -27, -121, -313, -818),  # UK Biobank's
    *(-66, -77, -88, -97, -98, -99, -100, -666, -777, -888, -997, -998, -999, -1000, -7777, -8888, -9999, -99999),
]
_HIGH = [
    *(7, 8, 9, 77, 88, 90, *range(95, 100)),
    *(99.9, 99.99, 888.8, 999.9, 999.99, 9999.9),
    *(777, 888, *range(988, 1000), 7777, 8888, *range(9995, 10000), 77777, 88888, 99998, 99999, 999999),
]
_HIGHEST = [code for code in _HIGH if code not in (7, 8, 90)]  # those three are codes only beside a higher one


def missing_codes(values: Floats, lowest: Floats, highest: Floats) -> list[str | None]:
    """For each row, the customary codes that stand apart from its other values, as in `-3, -1`."""
    copy_numbers = (lowest >= -2) & (highest <= 2)
    found: list[str | None] = [None] * len(values)
    for row in np.flatnonzero((np.isin(lowest, _NEGATIVE) & ~copy_numbers) | np.isin(highest, _HIGHEST)):
        distinct, counts = np.unique(values[row][~np.isnan(values[row])], return_counts=True)
        low = _negative_codes(distinct)
        high = _high_codes(distinct[len(low) :], counts[len(low) :])
        found[row] = ", ".join(f"{code:g}" for code in (*low, *high)) or None
    return found


def _negative_codes(distinct: Floats) -> Floats:
    """The codes at the bottom of the rising `distinct` values: all the negative ones, or a run far below the rest."""
    negative = distinct[distinct < 0]
    if len(negative) and np.isin(negative, _NEGATIVE).all():
        # A scale such as -2 to 2 steps down from zero, about as far as it goes up.
        steps_down = negative[0] == -len(negative)
        is_scale = steps_down and (distinct[-1] <= 2 * len(negative) or (len(negative) > 3 and 0 in distinct))
        return negative[:0] if is_scale else negative
    for count in range(_leading(np.isin(distinct[:-1], _NEGATIVE)), 0, -1):
        gap = distinct[count] - distinct[count - 1]
        range_of_rest = distinct[-1] - distinct[count]
        if gap > range_of_rest and distinct[count - 1] < -6:
            return distinct[:count]
    return distinct[:0]


def _high_codes(distinct: Floats, counts: np.ndarray) -> Floats:
    """The longest run of codes at the top that lies far from the rest, or is a heap above a gap."""
    if not len(distinct) or distinct[-1] not in _HIGHEST:
        return distinct[:0]
    codes_at_top = _leading(np.isin(distinct[1:][::-1], _HIGH))  # the lowest value is never one
    for first in range(len(distinct) - codes_at_top, len(distinct)):
        rest = distinct[:first]
        code = distinct[first]
        gap = code - rest[-1]
        far = gap > 3 * (rest[-1] - rest[0])
        just_below = counts[:first][rest >= 0.8 * code].sum()
        heap = counts[first:].sum() > max(2, just_below) and gap >= 0.05 * code
        if gap >= 3 and (far or heap):
            return distinct[first:]
    return distinct[:0]


def _leading(mask: np.ndarray) -> int:
    """How many are true before the first that is false."""
    return int(np.logical_and.accumulate(mask).sum())


def codes_among(values: pd.Series) -> str | None:
    return missing_codes(values.to_numpy(float)[None], np.array([values.min()]), np.array([values.max()]))[0]


def code_note(codes: str, key: str) -> str:
    doubt = "look like codes for missing; if they are" if "," in codes else "looks like a code for missing; if it is"
    return f"{codes} {doubt}, set missing: [{codes}] in {key}."


def code_notes(columns: pd.DataFrame, key: str) -> list[str | None]:
    """For each numeric column, the note on its suspected codes, if it has any."""
    found = missing_codes(columns.to_numpy(float).T, columns.min().to_numpy(float), columns.max().to_numpy(float))
    return [codes and code_note(codes, key) for codes in found]
