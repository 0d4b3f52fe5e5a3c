"""Decode status columns by the values that the study declares. Nothing is guessed."""

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from survcore.arrays import Mask
from survcore.cohort.clinical.samples import SampleTable
from survcore.errors import InputError
from survcore.study.wording import examples, spelling
from survcore.text import STR

Code = tuple[str | None, ...]
_UNDECLARED = object()
_ANY_ENDING = "*"
_AFTER_ANY_ENDING = "\U0010ffff"
_ICD = r"[a-z]\d\d(?:\.?\d+)?"
_ICD_RANGE = re.compile(rf"({_ICD}) ?[-–] ?({_ICD}|\d\d)")


def decode(table: SampleTable, columns: list[str], meanings: Mapping[Code, str | None], rows: Mask) -> pd.Series:
    """Each sample's meaning, missing where it is not known. An undeclared value among `rows` is refused."""
    declared = {_spelt(code): meaning for code, meaning in meanings.items()}
    texts = []
    for place, name in enumerate(columns):
        of_column = (code[place] for code in declared)
        texts.append(table.text(name, list(filter(None, of_column))))
    position, distinct = pd.MultiIndex.from_arrays([text.fillna("") for text in texts]).factorize()
    found = [_meaning(_spelt(code), declared) for code in distinct]
    _refuse_subcodes(columns, distinct[pd.unique(position[rows])], declared)
    wrong = np.array([meaning is _UNDECLARED for meaning in found])[position] & rows
    if wrong.any():
        values = examples((" + ".join(distinct[i]) for i in pd.unique(position[wrong])), 10)
        known = examples((" + ".join(value or "" for value in code) for code in meanings), 20)
        raise InputError(
            f"{table.place(int(wrong.argmax()), columns[0])}: the status {values} of {' + '.join(columns)} is not "
            f"declared; {wrong.sum()} sample(s) have such a value. Declared are {known}. "
            "Say in the endpoint whether it means censored or an event, or correct the file."
        )
    of_distinct = pd.Series([None if meaning is _UNDECLARED else meaning for meaning in found], dtype=STR)
    return of_distinct.iloc[position].set_axis(table.ids)


def _spelt(code: Sequence[str | None]) -> Code:
    return tuple(spelling(value) if value else None for value in code)


def _meaning(code: Code, declared: Mapping[Code, str | None]) -> object:
    """A code with gaps has a meaning only if every declared way to fill them has that same meaning."""
    if code in declared:
        return declared[code]
    if not any(code):
        return None
    fitting = [full for full in declared if all(map(_fits, code, full))]
    exact = [full for full in fitting if all(value or not other for value, other in zip(code, full, strict=True))]
    if exact:
        fitting = [full for full in exact if not any(_is_narrower(other, full) for other in exact)]
    possible = {declared[full] for full in fitting}
    if len(possible) == 1:
        return possible.pop()
    return None if possible and not all(code) else _UNDECLARED


def _fits(value: str | None, declared: str | None) -> bool:
    if value is None or value == declared:
        return True
    span = None if declared is None else _span(declared)
    if span is None:
        return False
    low, high = _span(value) or (_bare(value), _bare(value))
    return span[0] <= low and high <= span[1]


def _span(declared: str) -> tuple[str, str] | None:
    """The first and the last value, in sorted order, of a pattern such as I2* or a range such as I20-I25."""
    found = _ICD_RANGE.fullmatch(declared)
    if declared.endswith(_ANY_ENDING):
        low = high = _bare(declared[:-1])
    elif found:
        low = _bare(found[1])
        high = _bare(found[2] if found[2][0].isalpha() else low[0] + found[2])
    else:
        return None
    return low, high + _AFTER_ANY_ENDING


def _bare(value: str) -> str:
    """Registries write I21.9 with or without its point."""
    return value.replace(".", "") if re.match(_ICD, value) else value


def _is_narrower(first: Code, second: Code) -> bool:
    """I21* is narrower than I*, and so decides."""
    return first != second and all(a == b or (a and _fits(a, b)) for a, b in zip(first, second, strict=True))


def _refuse_subcodes(columns: list[str], present: Iterable[Sequence[str]], declared: Mapping[Code, str | None]) -> None:
    """Beside a declared I21, the value I21.9 would fall silently to another cause's wider pattern."""
    patterns = {code: tuple(f"{v}*" if v and re.fullmatch(_ICD, v) else v for v in code) for code in declared}
    widened = {patterns[code]: meaning for code, meaning in declared.items()} | dict(declared)
    if len(widened) == len(declared):
        return
    for cells in present:
        code = _spelt(cells)
        meaning = _meaning(code, declared)
        if all(code) and meaning is not _UNDECLARED and meaning != _meaning(code, widened):
            raise InputError(
                f"The status {' + '.join(cells)!r} of {' + '.join(columns)} starts with a declared code, yet a wider "
                f"pattern makes it {meaning}. End that code with * to include it, or declare it by itself."
            )
