"""A column of the samples as a number or a factor."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from survcore.cohort.clinical.missing_codes import codes_among
from survcore.errors import InputError
from survcore.estimators.levels import means_unknown
from survcore.study.samples import Factor
from survcore.study.wording import examples, spelling

if TYPE_CHECKING:
    from survcore.cohort.clinical.samples import Mask, SampleTable

_ALLELES = re.compile(r"(([a-z])\W?\2)+")  # AA, Aa and aa differ only in case, yet are three genotypes


def declaration(table: SampleTable, name: str) -> Factor | None:
    return table.settings.factor(name)


def column_behind(table: SampleTable, name: str) -> str:
    return table.settings.column_of(name)


def is_number(table: SampleTable, name: str) -> bool:
    return declaration(table, name) is None and table.is_numeric(name)


def variable(table: SampleTable, name: str, rows: Mask | None = None) -> pd.Series:
    """Floats, or a Categorical with the reference first. Only among `rows` is an undeclared level refused."""
    return table.numbers(name).rename(name) if is_number(table, name) else factor(table, name, rows)


def factor(table: SampleTable, name: str, rows: Mask | None = None, spared: Sequence[str] = ()) -> pd.Series:
    """A Categorical. The `spared` values, like declared levels, are never read as missing."""
    settings = declaration(table, name) or Factor()
    column = settings.column or name
    merged = {value: level for level, values in settings.merge.items() for value in values}
    stated = {level: level for level in (*settings.levels, *settings.merge)} | merged
    meanings: dict[str, str | None] = {**stated, **dict.fromkeys(settings.missing)}
    if not meanings and table.is_numeric(column):
        codes, numbers = pd.factorize(table.numbers(column), sort=True)
        labels = [np.format_float_positional(number, trim="-") for number in numbers]
        values = pd.Series(pd.Categorical.from_codes(codes, labels, settings.ordered), table.ids, name=name)
        return values if settings.ordered else values.cat.reorder_categories(_sorted(set(labels)))

    text = table.text(column, [*stated, *spared])
    counts = text.value_counts()
    level_of = _declared_levels(counts.index.tolist(), meanings)
    others = counts.drop(list(level_of))
    if settings.levels:
        wrong = text.isin(others.index).to_numpy()
        wrong = wrong if rows is None else wrong & rows
        remedy = f"In samples.factors.{name}, add {examples(text[wrong].unique(), 10)} to levels, merge or missing."
        table.refuse(wrong, column, f"is not one of the levels {examples(settings.levels, 20)}", remedy)
    else:
        level_of |= _commonest_spellings(others, name)
    found = {level for level in level_of.values() if level is not None}
    own_order = table.categories(column)
    levels = settings.levels or (_sorted(found) if own_order is None else _in_order(found, own_order, meanings))
    return text.map(level_of).astype(object).astype(pd.CategoricalDtype(levels, settings.ordered)).rename(name)


def _declared_levels(values: list[str], meanings: dict[str, str | None]) -> dict[str, str | None]:
    """Match each value exactly or, where that is not ambiguous, in another spelling."""
    alike = defaultdict(set)
    for value, level in meanings.items():
        alike[spelling(value)].add(level)
    loose = {}
    for value in values:
        levels = alike.get(spelling(value), set())
        if len(levels) == 1:
            loose[value] = next(iter(levels))
    return loose | {value: meanings[value] for value in values if value in meanings}


def _commonest_spellings(counts: pd.Series, name: str) -> dict[str, str]:
    variants = defaultdict(list)
    for value in counts.sort_index().sort_values(ascending=False, kind="stable").index:
        variants[spelling(value)].append(value)
    for key, values in variants.items():
        if len(values) > 1 and _ALLELES.fullmatch(key):
            raise InputError(
                f"{name!r} has the values {examples(values)}, which differ only in case. "
                f"List its levels in samples.factors.{name}, to say whether they are the same."
            )
    return {value: values[0] for values in variants.values() for value in values}


def _in_order(found: set[str], order: pd.CategoricalDtype, meanings: dict[str, str | None]) -> list[str]:
    """As the file's labels or an expression list them, even those that nobody has, but again the unknown last."""
    same = {spelling(level): level for level in found}
    listed = []
    for level in order.categories:
        as_found = level if level in found else same.get(spelling(level), level)
        listed.append(meanings.get(level, as_found))
    levels = list(dict.fromkeys([*filter(None, listed), *_sorted(found)]))
    return sorted(levels, key=lambda level: means_unknown(level, levels))


def _sorted(levels: set[str]) -> list[str]:
    """The first is the reference, so the levels that say "not known", in words or by a code, come last."""
    unknown = sorted(level for level in levels if means_unknown(level, levels))
    known = sorted(levels.difference(unknown), key=lambda level: (level.casefold(), level))
    try:
        known = sorted(known, key=float)
    except ValueError:
        return known + unknown
    codes = (codes_among(pd.Series(known, dtype=float)) or "").split(", ")
    return sorted(known, key=lambda level: level in codes) + unknown
