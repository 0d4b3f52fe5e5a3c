"""Comparisons and membership. A test of a missing value is unknown, as in SQL."""

import operator
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from survcore.errors import InputError
from survcore.readers.expressions.columns import Kind, Values, kind_of
from survcore.study.expression import ColumnName, Comparison, Constant, Node
from survcore.study.wording import spelling, suggestion

if TYPE_CHECKING:
    from survcore.readers.expressions.evaluator import Evaluator

TRUTHS = {"false": 0.0, "true": 1.0}
_SIGNS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def day_of(constant: Constant) -> np.datetime64 | None:
    if not constant.is_number and re.fullmatch(r"\d{4}-?\d\d-?\d\d", constant.text):
        with suppress(ValueError):
            return np.datetime64(pd.Timestamp(constant.text).date(), "D")
    return None


def compare(evaluator: "Evaluator", test: Comparison, rows: np.ndarray) -> np.ndarray:
    if not isinstance(test.right, Constant):
        left, right = _two_sides(evaluator, test, rows)
    elif test.sign in ("==", "!="):
        equal = among(evaluator, test.left, [test.right], rows)
        return equal if test.sign == "==" else 1 - equal
    else:
        left, right = _against_bound(evaluator, test.left, test.right, rows)
    return np.where(pd.isna(left) | pd.isna(right), np.nan, _SIGNS[test.sign](left, right))


def among(evaluator: "Evaluator", operand: Node, constants: Sequence[Constant], rows: np.ndarray) -> np.ndarray:
    texts = [constant.text for constant in constants]
    if texts == [""]:
        return evaluator.gaps(operand, rows).astype(float)
    days = [day_of(constant) for constant in constants]
    values: Values
    if isinstance(operand, ColumnName) and evaluator.columns.kind(operand.name) != "number":
        if evaluator.columns.kind(operand.name) == "date" and None not in days:
            values = evaluator.dates(operand, rows)
        else:
            values = evaluator.text(operand, rows, texts)
    else:
        values = evaluator.values(operand, rows)

    if isinstance(values, pd.Categorical):
        found = values.isin(_levels(operand, texts, values.categories.tolist()))
    elif kind_of(values) == "number":
        found = np.isin(values, [_number(operand, text) for text in texts])
    elif None in days:
        raise InputError(f"{_name(operand)} holds dates, so compare it with one such as '2020-12-31'.")
    else:
        found = np.isin(values.astype("datetime64[D]"), np.array(days, "datetime64[D]"))
    return np.where(pd.isna(values), np.nan, found)


def _name(operand: Node) -> str:
    return repr(operand.name) if isinstance(operand, ColumnName) else operand.place


def _levels(operand: Node, texts: list[str], known: list[str]) -> list[str]:
    """The levels that the texts mean. One that means none is a slip, which != would silently ignore."""
    alike = defaultdict(list)
    for level in known:
        alike[spelling(level)].append(level)
    found = []
    for text in texts:
        levels = alike.get(spelling(text))
        if not levels:
            raise InputError(f"{_name(operand)} never has the value {text!r}. {suggestion(text, known)}")
        found += [text] if text in levels else levels
    return found


def _number(operand: Node, text: str) -> float:
    try:
        return TRUTHS[text.lower()] if text.lower() in TRUTHS else float(text)
    except ValueError:
        raise InputError(f"{_name(operand)} holds numbers, so it cannot be compared with {text!r}.") from None


def _against_bound(evaluator: "Evaluator", operand: Node, bound: Constant, rows: np.ndarray) -> tuple[np.ndarray, Any]:
    ranked = evaluator.ranked(operand, rows)
    if ranked is not None:
        levels = ranked.categories.tolist()
        return np.where(ranked.isna(), np.nan, ranked.codes), levels.index(_levels(operand, [bound.text], levels)[0])
    day = day_of(bound)
    if day is not None:
        return evaluator.dates(operand, rows).astype("datetime64[D]"), day
    if not bound.is_number and kind_of(evaluator.values(operand, rows)) != "number":
        raise InputError(
            f"{_name(operand)} has no order to compare {bound.text!r} by. Declare it in samples.factors with "
            "ordered: true, use `in`, or write a date as '2020-12-31'."
        )
    return evaluator.numbers(operand, rows), _number(operand, bound.text)


def _two_sides(evaluator: "Evaluator", test: Comparison, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(test.right, ColumnName) and not evaluator.columns.has(test.right.name):
        raise InputError(
            f"There is no column {test.right.name!r}. If it is a value of {_name(test.left)}, put it in quotes."
        )
    sides = [(side, evaluator.values(side, rows)) for side in (test.left, test.right)]
    if test.sign in ("==", "!=") and all(isinstance(values, pd.Categorical) for _, values in sides):
        left, right = (pd.Series(values).map(spelling, na_action="ignore").to_numpy(object) for _, values in sides)
    else:
        kind: Kind = "date" if any(kind_of(values) == "date" for _, values in sides) else "number"
        left, right = (evaluator.converted(side, values, kind) for side, values in sides)
    return left, right
