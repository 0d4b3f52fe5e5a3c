"""Evaluate a parsed `include` filter. A test of a missing value is unknown, as in SQL."""

import operator
from datetime import date
from functools import reduce

import pandas as pd

from survcore.cohort.samples import SampleTable
from survcore.cohort.variables import declaration, factor, is_number, variable
from survcore.errors import InputError, Problems
from survcore.estimators.levels import means_unknown
from survcore.study.row_filter import Column, Comparison, Condition, Constant, Logic, Membership, Missing
from survcore.study.wording import spelling, suggestion

_OPERATORS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def evaluate(condition: Condition, table: SampleTable) -> pd.Series:
    """True, false or missing for each sample."""
    match condition:
        case Logic(word, parts):
            problems, results = Problems(), []
            for part in parts:
                with problems.collect():
                    results.append(evaluate(part, table))
            problems.raise_if_any()
            return ~results[0] if word == "not" else reduce(operator.and_ if word == "and" else operator.or_, results)
        case Missing(Column(name)):
            values = variable(table, name) if declaration(table, name) else table.text(name)
            return values.isna().astype("boolean")
        case Membership(Column(name), constants):
            return _among(table, name, constants)
        case Comparison(Column(name), "==" | "!=" as sign, Constant() as constant):
            equal = _among(table, name, (constant,))
            return equal if sign == "==" else ~equal
        case Comparison(Column(name), sign, other):
            if isinstance(other, Column):
                left, right = _two_columns(table, name, sign, other.name)
            else:
                left, right = _ordered(table, name, other)
            return _OPERATORS[sign](left, right).astype("boolean").mask(left.isna() | pd.isna(right))


def _among(table: SampleTable, name: str, constants: tuple[Constant, ...]) -> pd.Series:
    texts = [constant.text for constant in constants]
    wanted: list[float] | list[str]
    if spelling(name) == spelling(table.settings.id):
        values = table.ids.to_series()
        wanted = _levels(name, texts, table.ids.tolist())
    elif is_number(table, name):
        values, wanted = table.numbers(name), [_number(name, text) for text in texts]
    else:
        values = factor(table, name, spared=texts)
        wanted = _levels(name, texts, values.cat.categories.tolist())
    return values.isin(wanted).astype("boolean").mask(values.isna())


def _levels(name: str, texts: list[str], known: list[str]) -> list[str]:
    """The levels that the texts mean. One that means none is a slip, which != would silently ignore."""
    alike: dict[str, list[str]] = {}
    for level in known:
        alike.setdefault(spelling(level), []).append(level)
    found = []
    for text in texts:
        if not (levels := alike.get(spelling(text))):
            raise InputError(f"{name!r} never has the value {text!r}. {suggestion(text, known)}")
        found += [text] if text in levels else levels
    return found


def _number(name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{name!r} holds numbers, so it cannot be compared with {text!r}.") from None


def _ordered(table: SampleTable, name: str, constant: Constant) -> tuple[pd.Series, object]:
    settings = declaration(table, name)
    if settings and settings.ordered:
        values = factor(table, name)
        levels = values.cat.categories.tolist()
        unordered = [] if settings.levels else [level for level in levels if means_unknown(level, levels)]
        places = values.cat.codes.mask(values.isna() | values.isin(unordered))
        return places, levels.index(_levels(name, [constant.text], levels)[0])
    column = settings.column or name if settings else name
    if constant.is_number:
        return table.numbers(column), float(constant.text)
    try:
        day = pd.Timestamp(date.fromisoformat(constant.text))
    except ValueError:
        if is_number(table, name):
            return table.numbers(name), _number(name, constant.text)
        raise InputError(
            f"{name!r} has no order to compare {constant.text!r} by. Declare it in samples.factors with "
            "ordered: true, use `in`, or write a date as '2020-12-31'."
        ) from None
    return table.dates(column).dt.normalize(), day


def _two_columns(table: SampleTable, name: str, sign: str, other: str) -> tuple[pd.Series, pd.Series]:
    if not table.has(other):
        raise InputError(f"There is no column {other!r}. If it is a value of {name!r}, put it in quotes.")
    if table.is_numeric(name) or table.is_numeric(other):
        return table.numbers(name), table.numbers(other)
    if sign in ("==", "!="):
        return table.text(name).map(spelling, na_action="ignore"), table.text(other).map(spelling, na_action="ignore")
    return table.dates(name), table.dates(other)
