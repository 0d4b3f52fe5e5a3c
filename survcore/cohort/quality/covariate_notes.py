"""What looks wrong with the way in which a sample's variables are coded."""

import re
from collections.abc import Iterator
from contextlib import suppress

import pandas as pd

from survcore.arrays import Mask
from survcore.cohort.clinical.missing_codes import code_note, codes_among
from survcore.cohort.clinical.samples import SampleTable
from survcore.errors import InputError
from survcore.estimators.levels import means_unknown
from survcore.study.wording import examples

_NAMES_GROUPS = re.compile(
    r"(?<![a-z])(?:batch|plate|chip|slide|run|lane|lot|cent(?:re|er)|site|hospital|clinic|institution|lab|cohort|study"
    r"|trial|wave|region|country|race|ethnic(?:ity)?|histology|subtype|arm)(?:id|no|nr|num|number|code)?(?![a-z])"
)
_MOST_GROUPS = 200


def coding_notes(variables: pd.DataFrame) -> Iterator[str]:
    for name, values in variables.items():
        is_factor = isinstance(values.dtype, pd.CategoricalDtype)
        notes = _factor_notes(str(name), values) if is_factor else _number_notes(str(name), values)
        yield from (f"{name}: {note}" for note in notes)


def source_notes(table: SampleTable, variables: list[str], rows: Mask) -> Iterator[str]:
    """Deriving a variable hides the codes of its columns: nodes of 99 would pass for nodes > 3."""
    for name in table.settings.variables_behind(variables):
        if name not in variables and table.has_recorded(name) and table.is_numeric(name):
            with suppress(InputError):  # it is read as dates or as text
                codes = codes_among(table.numbers(name)[rows])
                if codes:
                    yield f"{name}: {code_note(codes, 'samples')}"


def _number_notes(name: str, values: pd.Series) -> Iterator[str]:
    codes = codes_among(values)
    if codes:
        yield code_note(codes, "samples")
    if _codes_groups(name, values.dropna()):
        yield (
            f"Its {values.nunique()} values look like codes of groups, but are fitted as one number, with one slope. "
            "If they are codes, declare it in samples.factors."
        )


def _codes_groups(name: str, values: pd.Series) -> bool:
    """By its name or, as with centres 11001 to 11023, by a few large numbers that are no years and no doses."""
    distinct = values.drop_duplicates()
    if (distinct % 1 > 0).any() or not 2 < len(distinct) <= min(_MOST_GROUPS, len(values) / 2):
        return False
    words = re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()
    numbered = distinct.min() > 100 and not distinct.between(1900, 2100).all() and (distinct % 5 > 0).any()
    return bool(_NAMES_GROUPS.search(words) or (numbered and len(distinct) <= min(30, len(values) / 20)))


def _factor_notes(name: str, values: pd.Series) -> Iterator[str]:
    levels = values.cat.categories
    key = f"samples.factors.{name}"
    unknown = [level for level in levels if means_unknown(level, levels)]
    if unknown:
        yield (
            f"{examples(unknown)} ({values.isin(unknown).sum():,} sample(s)) is kept as a level. "
            f"To leave those samples out, list it under missing in {key}."
        )
    codes = codes_among(pd.to_numeric(values.astype(object), errors="coerce"))
    if codes:
        yield code_note(codes, key)
