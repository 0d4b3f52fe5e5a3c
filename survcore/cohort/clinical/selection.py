"""Evaluate a filter on the samples."""

import pandas as pd

from survcore.arrays import Mask
from survcore.cohort.clinical.derived import SampleColumns
from survcore.cohort.clinical.samples import SampleTable
from survcore.readers.expressions.evaluator import Evaluator
from survcore.study.parser import parse


def passing(test: str | None, table: SampleTable, rows: Mask | None = None) -> pd.Series:
    """True, false or missing for each sample. Only among `rows` is a value outside a function's domain refused."""
    if test is None:
        return pd.Series(True, table.ids, "boolean")
    return pd.Series(Evaluator(SampleColumns(table)).passes(parse(test), rows), table.ids).astype("boolean")
