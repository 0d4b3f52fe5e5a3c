"""Arithmetic, and the functions of the language. A missing operand gives a missing result."""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from survcore.errors import InputError
from survcore.readers.expressions.columns import Values, kind_of
from survcore.study.endpoints import DAYS_IN
from survcore.study.expression import Arithmetic, Call, ColumnName, Constant, Node

if TYPE_CHECKING:
    from survcore.readers.expressions.evaluator import Evaluator

DAY = np.timedelta64(86_400_000_000, "us")
_LONGEST_SHIFT = 1_000_000  # days
_SIGNS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
_ELEMENTARY = ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "floor")  # NumPy has the same names


def arithmetic(evaluator: "Evaluator", node: Arithmetic, rows: np.ndarray) -> np.ndarray:
    def operand(part: Node) -> np.ndarray:
        if node.signs[0] not in "+-":
            return evaluator.numbers(part, rows)
        values = evaluator.values(part, rows)
        _refuse_dates_as_digits(part, values)
        return evaluator.converted(part, values, "date" if kind_of(values) == "date" else "number")

    left = operand(node.operands[0])
    for sign, part in zip(node.signs, node.operands[1:], strict=True):
        right = operand(part)
        if "date" in (kind_of(left), kind_of(right)):
            left = _with_dates(node, left, sign, right)
            continue
        with np.errstate(all="ignore"):
            result = _SIGNS[sign](left, right)
        # NumPy takes any power of 1, and the power 0 of anything, to be 1.
        result[np.isnan(left) | np.isnan(right)] = np.nan
        left = evaluator.defined(node, result, [left, right], rows)
    return left


def _refuse_dates_as_digits(node: Node, values: Values) -> None:
    """20200301 - 20200228 is not 2."""
    if isinstance(node, ColumnName) and kind_of(values) == "number":
        numbers = np.asarray(values)[~pd.isna(values)]
        month = numbers // 100 % 100
        fits = (numbers > 18e6) & (numbers < 22e6) & (numbers % 1 == 0) & (month <= 12) & (numbers % 100 <= 31)
        if len(numbers) and fits.all():
            raise InputError(f"{node.place} seems to hold dates such as 20201231. Write date({node.source}).")


def _with_dates(node: Arithmetic, left: np.ndarray, sign: str, right: np.ndarray) -> np.ndarray:
    kinds = kind_of(left), sign, kind_of(right)
    if kinds == ("date", "-", "date"):
        return (left - right) / DAY
    if kinds == ("number", "+", "date"):
        left, right = right, left
    elif kinds[2] == "date":
        if pd.isna(left).all():  # an empty column, which could have held dates
            return np.full(len(left), np.nan)
        raise InputError(f"{node.place}: a date can be taken from another date, or be moved by a number of days.")
    if (np.abs(right) > _LONGEST_SHIFT).any():
        raise InputError(f"{node.place} moves a date by over {_LONGEST_SHIFT:,} days.")
    return _SIGNS[sign](left, right * DAY)


def call(evaluator: "Evaluator", node: Call, rows: np.ndarray) -> Values:
    function = node.function
    first = node.arguments[0]
    if function in _ELEMENTARY:
        operand = evaluator.numbers(first, rows)
        with np.errstate(all="ignore"):
            return evaluator.defined(node, getattr(np, function)(operand), [operand], rows)
    if function in DAYS_IN:
        start, stop = (evaluator.dates(argument, rows) for argument in node.arguments)
        return (stop - start) / DAY / DAYS_IN[function]
    if function == "date":
        return evaluator.dates(first, rows)
    if function == "year":
        return pd.DatetimeIndex(evaluator.dates(first, rows)).year.to_numpy(float)
    return _OTHERS.get(function, _summary)(evaluator, node, rows)


def _extreme(evaluator: "Evaluator", node: Call, rows: np.ndarray) -> np.ndarray:
    options = [(argument, evaluator.values(argument, rows)) for argument in node.arguments]
    return reduce(np.minimum if node.function == "min" else np.maximum, _alike(evaluator, options))


def _alike(evaluator: "Evaluator", options: Sequence[tuple[Node, Values]]) -> list[np.ndarray]:
    dated = any(kind_of(values) == "date" for _, values in options)
    return [evaluator.converted(node, values, "date" if dated else "number") for node, values in options]


def _if(evaluator: "Evaluator", node: Call, rows: np.ndarray) -> Values:
    """The value after the first test that holds. If an earlier test is unknown, so is the choice."""
    undecided = evaluator.all_rows
    options = []
    chosen = []
    for test, value in zip(node.arguments[:-1:2], node.arguments[1::2], strict=True):
        results = evaluator.test(test, rows & undecided)
        chosen.append(undecided & (results == 1))
        options.append((value, evaluator.values(value, rows & chosen[-1])))
        undecided = undecided & (results == 0)
    options.append((node.arguments[-1], evaluator.values(node.arguments[-1], rows & undecided)))
    return _chosen(evaluator, options, [*chosen, undecided])


def _coalesce(evaluator: "Evaluator", node: Call, rows: np.ndarray) -> Values:
    empty = evaluator.all_rows
    options = []
    chosen = []
    for argument in node.arguments:
        values = evaluator.values(argument, rows & empty)
        options.append((argument, values))
        chosen.append(empty & ~pd.isna(values))
        empty = empty & pd.isna(values)
    return _chosen(evaluator, options, chosen)


def _chosen(evaluator: "Evaluator", options: list[tuple[Node, Values]], chosen: list[np.ndarray]) -> Values:
    """Each row's value from the option that it chose. Levels stand in the order in which they are written."""
    kinds = {kind_of(values) for _, values in options if not pd.isna(values).all()}
    if kinds != {"text"}:
        columns = _alike(evaluator, options)
        return np.select(chosen, columns, np.array(None, columns[0].dtype))
    factors = [pd.Categorical(values) for _, values in options]
    levels = pd.Index(list(dict.fromkeys(level for factor in factors for level in factor.categories)))
    codes = [np.append(levels.get_indexer(factor.categories), -1)[factor.codes] for factor in factors]
    return pd.Categorical.from_codes(np.select(chosen, codes, -1), levels)


def _cut(evaluator: "Evaluator", node: Call, rows: np.ndarray) -> pd.Categorical:
    """A value on a cut-point belongs to the group above it."""
    values = evaluator.numbers(node.arguments[0], rows)
    points = node.arguments[1].parts
    cuts = np.array([evaluator.numbers(point, rows) for point in points])
    if (cuts[1:] < cuts[:-1]).any():
        raise InputError(f"{node.place} needs its cut-points in rising order.")
    written = [point.source for point in points]
    labels = [f"<{written[0]}", *(f"{low} to <{high}" for low, high in pairwise(written)), f">={written[-1]}"]
    if len(node.arguments) == 3:
        labels = [label.text for label in node.arguments[2].parts if isinstance(label, Constant)]
    codes = np.where(np.isnan(values + cuts.sum(axis=0)), -1, (values >= cuts).sum(axis=0))
    return pd.Categorical.from_codes(codes, labels, ordered=True)


def _quantile_cut(evaluator: "Evaluator", node: Call, rows: np.ndarray) -> pd.Categorical:
    """A value on a quantile belongs to the group below it, so that a heap of zeros is the first group."""
    operand = node.arguments[0]
    values = evaluator.numbers(operand, rows)
    groups = int(evaluator.numbers(node.arguments[1], rows)[0])
    cuts = [_quantile(evaluator, operand, values, step / groups) for step in range(1, groups)]
    codes = np.where(np.isnan(values), -1, np.searchsorted(cuts, values, "left"))
    return pd.Categorical.from_codes(codes, [f"Q{group + 1}" for group in range(groups)], ordered=True)


def _summary(evaluator: "Evaluator", node: Call, rows: np.ndarray) -> np.ndarray:
    operand = node.arguments[0]
    values = evaluator.numbers(operand, rows)
    if node.function == "quantile":
        value = _quantile(evaluator, operand, values, evaluator.numbers(node.arguments[1], rows)[0])
    else:
        method = "std" if node.function == "sd" else node.function
        value = _learned(evaluator, f"{node.function}({operand.source})", values, getattr(pd.Series, method))
    return np.full(evaluator.size, value)


def _quantile(evaluator: "Evaluator", operand: Node, values: np.ndarray, share: float) -> float:
    return _learned(evaluator, f"quantile({operand.source}, {share:g})", values, lambda known: known.quantile(share))


def _learned(evaluator: "Evaluator", name: str, values: np.ndarray, summarise: Callable[[pd.Series], float]) -> float:
    if name not in evaluator.constants:
        known = pd.Series(values[evaluator.training]).dropna()
        with np.errstate(all="ignore"):
            value = float(summarise(known)) if len(known) else np.nan
        if not np.isfinite(value):
            raise InputError(f"{name} cannot be taken from {len(known)} value(s).")
        evaluator.constants[name] = value
    return evaluator.constants[name]


_OTHERS: dict[str, Callable[["Evaluator", Call, np.ndarray], Values]] = {
    "min": _extreme,
    "max": _extreme,
    "if": _if,
    "coalesce": _coalesce,
    "cut": _cut,
    "quantile_cut": _quantile_cut,
}
