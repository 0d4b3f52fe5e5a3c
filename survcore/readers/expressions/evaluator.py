"""Evaluate a parsed expression for every row of a table.

Each method takes the `rows` whose result matters. So log(x) is no fault where a test has already ruled the row out.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from survcore.errors import InputError, Problems
from survcore.readers.expressions.columns import ExpressionColumns, Fault, Kind, Values, kind_of
from survcore.readers.expressions.comparisons import TRUTHS, among, compare, day_of
from survcore.readers.expressions.functions import arithmetic, call
from survcore.study.expression import (
    Arithmetic,
    Call,
    ColumnName,
    Comparison,
    Constant,
    IsMissing,
    Logic,
    Membership,
    Node,
)
from survcore.study.wording import examples, spelling

_PLURAL = {"number": "numbers", "date": "dates", "text": "text"}


class Evaluator:
    def __init__(
        self, columns: ExpressionColumns, constants: dict[str, float] | None = None, training: np.ndarray | None = None
    ) -> None:
        """A summary such as median(age) is taken from `constants`, or else learned from the `training` rows."""
        self.columns = columns
        self.size = len(columns.table)
        self.all_rows = np.ones(self.size, bool)
        self.constants = dict(constants or {})
        self.training = self.all_rows if training is None else training
        self.faults: list[Fault] = []

    def passes(self, test: Node, rows: np.ndarray | None = None) -> np.ndarray:
        """1, 0 or NaN for each row. Among `rows`, a value outside a function's domain is refused."""
        rows = self.all_rows if rows is None else rows
        results = self.test(test, rows)
        refuse_faults(self.faults, self.columns, rows)
        return results

    def values(self, node: Node, rows: np.ndarray) -> Values:
        match node:
            case ColumnName(name):
                kind = self.columns.kind(name)
                return self.text(node, rows) if kind == "text" else self._column(node, kind, rows)
            case Constant():
                return self._constant(node)
            case Arithmetic():
                return arithmetic(self, node, rows)
            case Call():
                return call(self, node, rows)
            case Comparison():
                return compare(self, node, rows)
            case Membership(operand, constants):
                return among(self, operand, constants, rows)
            case IsMissing(operand):
                return self.gaps(operand, rows).astype(float)
            case Logic():
                return self._logic(node, rows)
        return np.full(self.size, np.nan)

    def numbers(self, node: Node, rows: np.ndarray) -> np.ndarray:
        return self._as(node, "number", rows)

    def dates(self, node: Node, rows: np.ndarray) -> np.ndarray:
        return self._as(node, "date", rows)

    def text(self, column: ColumnName, rows: np.ndarray, named: Sequence[str] = ()) -> pd.Categorical:
        values = self.columns.text(column.name, named)
        self._inherit_faults(column, rows)
        return values

    def ranked(self, node: Node, rows: np.ndarray) -> pd.Categorical | None:
        if isinstance(node, ColumnName):
            ranked = self.columns.ranked(node.name)
            self._inherit_faults(node, rows)
            return ranked
        may_be_ranked = isinstance(node, Call) and node.function in ("cut", "quantile_cut")
        return pd.Categorical(self.values(node, rows)) if may_be_ranked else None

    def gaps(self, node: Node, rows: np.ndarray) -> np.ndarray:
        if isinstance(node, ColumnName):
            gaps = self.columns.gaps(node.name)
            self._inherit_faults(node, rows)
            return gaps
        return pd.isna(self.values(node, rows))

    def test(self, node: Node, rows: np.ndarray) -> np.ndarray:
        """A column of 0 and 1, or of true and false, is a test too."""
        values = self.values(node, rows)
        if isinstance(values, pd.Categorical):
            truths = [TRUTHS.get(spelling(level), -1) for level in values.categories]
            values = np.array([*truths, np.nan])[values.codes]
        if kind_of(values) == "date" or not (np.isnan(values) | (values == 0) | (values == 1)).all():
            raise InputError(f"{node.place} is not a test. Compare it with something, as in age >= 50.")
        return values

    def converted(self, node: Node, values: Values, kind: Kind) -> np.ndarray:
        """A node's values as numbers or dates. A column is read again, so that a cell that does not fit is named."""
        if kind_of(values) == kind:
            return np.asarray(values)
        if isinstance(node, ColumnName):
            return self._column(node, kind, ~self.all_rows)
        if pd.isna(values).all():
            return np.full(self.size, None, float if kind == "number" else "datetime64[us]")
        raise InputError(f"{node.place} gives {_PLURAL[kind_of(values)]}, where {_PLURAL[kind]} are needed.")

    def defined(self, node: Node, result: np.ndarray, operands: Sequence[np.ndarray], rows: np.ndarray) -> np.ndarray:
        """The result, with a gap and a fault wherever operands that all have a value gave none."""
        undefined = ~np.isfinite(result) & ~np.any([pd.isna(operand) for operand in operands], axis=0)
        if (undefined & rows).any():
            remedy = "Correct the value, declare it missing, leave it out, or choose with if()."
            problem = f"{node.place} is undefined for {{}}"
            self.faults.append(Fault(undefined & rows, f"{problem}. {remedy}", np.column_stack(operands)))
        return np.where(undefined, np.nan, result)

    def _as(self, node: Node, kind: Kind, rows: np.ndarray) -> np.ndarray:
        if isinstance(node, ColumnName):
            return self._column(node, kind, rows)
        return self.converted(node, self.values(node, rows), kind)

    def _column(self, column: ColumnName, kind: Kind, rows: np.ndarray) -> np.ndarray:
        values = self.columns.numbers(column.name) if kind == "number" else self.columns.dates(column.name)
        self._inherit_faults(column, rows)
        return values

    def _inherit_faults(self, column: ColumnName, rows: np.ndarray) -> None:
        for fault in self.columns.faults(column.name):
            known = next((at for at, own in enumerate(self.faults) if own.operand is fault.operand), None)
            if known is None:
                self.faults.append(replace(fault, rows=fault.rows & rows))
            else:
                self.faults[known] = replace(fault, rows=self.faults[known].rows | (fault.rows & rows))

    def _constant(self, constant: Constant) -> Values:
        if constant.is_number:
            return np.full(self.size, float(constant.text))
        if constant.source.lower() in TRUTHS:
            return np.full(self.size, TRUTHS[constant.source.lower()])
        day = day_of(constant)
        if day is not None:
            return np.full(self.size, day, "datetime64[us]")
        if not constant.text.strip():
            return np.full(self.size, np.nan)
        return pd.Categorical.from_codes(np.zeros(self.size, int), [constant.text.strip()])

    def _logic(self, logic: Logic, rows: np.ndarray) -> np.ndarray:
        if logic.word == "not":
            return 1 - self.test(logic.tests[0], rows)
        deciding = float(logic.word == "or")  # one test with this result settles the whole
        decided = np.zeros(self.size, bool)
        unknown = np.zeros(self.size, bool)
        problems = Problems()
        for test in logic.tests:
            with problems.collect():
                results = self.test(test, rows & ~decided)
                decided |= results == deciding
                unknown |= np.isnan(results)
        problems.raise_if_any()
        return np.select([decided, unknown], [deciding, np.nan], 1 - deciding)


def refuse_faults(faults: Sequence[Fault], columns: ExpressionColumns, rows: np.ndarray) -> None:
    for fault in faults:
        wrong = np.flatnonzero(fault.rows & rows)
        if len(wrong):
            operand = fault.operand[wrong[0]]
            shown = examples([operand]) if isinstance(operand, str) else " and ".join(f"{x:g}" for x in operand)
            others = f" (and {len(wrong) - 1:,} more)" if len(wrong) > 1 else ""
            before, _, after = fault.problem.rpartition("{}")
            raise InputError(f"{columns.table.place(int(wrong[0]))}{others}: {before}{shown}{after}")
