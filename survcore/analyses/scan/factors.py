"""Scans of variables among which is a factor of over two levels. Its levels share one model."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from survcore.analyses.scan.refit import FEATURE, Refit
from survcore.analyses.task import Task
from survcore.cohort.assays.features import CleanedBlock
from survcore.estimators.comparisons import ChiSquared, attempted, nested_test
from survcore.estimators.fit import Fit
from survcore.estimators.imputation.tables import pool_p
from survcore.study.analyses import Scan

Fitter = Callable[[CleanedBlock], pd.DataFrame]


def fit_levels(
    task: Task[Scan], block: CleanedBlock, fitter: Callable[[str, str, int], Fitter], model: str, cause: str
) -> pd.DataFrame:
    """A row for each kept column. `p_overall` tests all the levels of its variable at once."""
    values = block.values
    assert values is not None
    factors = []  # the kept columns of each factor that has several
    for columns in task.cohort.scanned_factors.values():
        kept = [name for name in columns if name in values]
        if len(columns) > 1 and kept:
            factors.append(kept)
    alone = values.drop(columns=[column for columns in factors for column in columns])
    tables = [fitter(model, cause, 0)(replace(block, values=alone))]
    tables[0]["p_overall"] = tables[0]["p"]
    for columns in factors:
        # The k-th partner of each level is the k-th of the other levels.
        others = np.stack([task.cohort.other_levels(column).to_numpy() for column in columns], axis=2)
        partners = [pd.DataFrame(others[:, place], values.index, columns) for place in range(others.shape[1])]
        table = fitter(model, cause, len(partners))(replace(block, values=values[columns], adjust=partners))
        is_tested = table["p"].notna().any() and not task.analysis.interaction
        refit = Refit(task, block, columns[0], 1.0, {})
        tables.append(table.assign(p_overall=_overall_p(refit, model, cause) if is_tested else np.nan))
    tables = [table for table in tables if len(table)] or tables[:1]
    return pd.concat(tables).set_index("feature", drop=False).loc[values.columns].reset_index(drop=True)


def _overall_p(refit: Refit, model: str, cause: str) -> float:
    tests = [_overall_test(each, model, cause) for each in refit.imputed()]
    return pool_p(np.array([test.p for test in tests]), tests[0].df)


def _overall_test(refit: Refit, model: str, cause: str) -> ChiSquared:
    def test() -> ChiSquared:
        fit = Fit(refit.sample, cause, model, refit.task.analysis.ties)
        smaller = fit.design.without(FEATURE)
        for level in refit.other_levels:
            smaller = smaller.without(f"({level})")
        return nested_test(fit, smaller)

    return attempted(test)
