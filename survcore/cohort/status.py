"""Decode status columns by the values that the study declares. Nothing is guessed."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from survcore.cohort.samples import Mask, SampleTable
from survcore.errors import InputError
from survcore.study.wording import examples, spelling
from survcore.text import STR

Code = tuple[str | None, ...]
CENSORED = "censored"
_UNDECLARED = object()
_ANY_ENDING = "*"


def decode(table: SampleTable, columns: list[str], meanings: Mapping[Code, str | None], rows: Mask) -> pd.Series:
    """Each sample's meaning, missing where it is not known. An undeclared value among `rows` is refused."""
    declared = {_spelt(code): meaning for code, meaning in meanings.items()}
    texts = [table.text(name, [value for code in declared if (value := code[i])]) for i, name in enumerate(columns)]
    position, distinct = pd.MultiIndex.from_arrays([text.fillna("") for text in texts]).factorize()
    found = [_meaning(_spelt(code), declared) for code in distinct]
    wrong = np.array([meaning is _UNDECLARED for meaning in found])[position] & rows
    if wrong.any():
        values = examples((" + ".join(distinct[i]) for i in pd.unique(position[wrong])), 10)
        known = examples((" + ".join(value or "" for value in code) for code in meanings), 20)
        raise InputError(
            f"{table.place(int(wrong.argmax()), columns[0])}: the status {values} of {' + '.join(columns)} is not "
            f"declared; {wrong.sum()} sample(s) have such a value. Declared are {known}. "
            "Say in the endpoint whether it means censored or an event, or correct the file."
        )
    return pd.Series([None if m is _UNDECLARED else m for m in found], dtype=STR).iloc[position].set_axis(table.ids)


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
    return declared is not None and declared.endswith(_ANY_ENDING) and value.startswith(declared[:-1])


def _is_narrower(first: Code, second: Code) -> bool:
    """I21* is narrower than I*, and so decides."""
    return first != second and all(a == b or (a and _fits(a, b)) for a, b in zip(first, second, strict=True))
