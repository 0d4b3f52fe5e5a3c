"""Expressions, evaluated over any table with named columns."""

import numpy as np

from survcore.readers.expressions.columns import AnyTable, ExpressionColumns
from survcore.readers.expressions.evaluator import Evaluator
from survcore.study.parser import parse


def rows_passing(test: str, table: AnyTable) -> np.ndarray:
    """Which rows pass the test. One whose result depends on a missing value does not.

    For a DataFrame, give `FrameTable(frame, name)`.
    """
    return Evaluator(ExpressionColumns(table)).passes(parse(test)) == 1
