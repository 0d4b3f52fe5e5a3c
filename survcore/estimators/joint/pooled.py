"""A marker's joint model, pooled over imputations of the covariates."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from survcore.estimators.imputation.tables import TableStack
from survcore.estimators.joint.contrasts import Stated
from survcore.estimators.joint.fit import JointFit, Times


class PooledJointFit(JointFit):
    """Parameters, contrasts and predictions are pooled. All else is the first imputation's."""

    def __init__(self, fits: Sequence[JointFit]) -> None:
        self._fits = fits

    def __getattr__(self, name: str) -> Any:
        return getattr(self._fits[0], name)

    @cached_property
    def parameters(self) -> pd.DataFrame:
        stack = TableStack([fit.parameters for fit in self._fits], ["part", "cause", "stratum", "term"])
        stack.estimate("estimate")
        return stack.table

    def _contrast(
        self, pair: tuple[Hashable | Stated, Hashable | Stated], times: Times, cause: Hashable | None, hold: bool
    ) -> tuple[pd.DataFrame, list[str]]:
        tables, differing = zip(*(fit._contrast(pair, times, cause, hold) for fit in self._fits), strict=True)
        stack = TableStack([table.reset_index() for table in tables], ["index"])
        stack.ratios()
        stack.average(*tables[0].filter(regex="^alpha_|_numerator$|_denominator$"))
        factors = {name: np.exp(np.log(stack[name]).mean(axis=0)) for name in ("marker_hr", "covariate_hr")}
        known = [each for each in differing[0] if all(each in other for other in differing)]
        known += ["imputed values"] if any(other != known for other in differing) else []
        return stack.table.drop(columns="index").assign(**factors, covariates_equal=not known), known

    def predict(self, *arguments: Any, **keywords: Any) -> pd.DataFrame:
        stack = TableStack([fit.predict(*arguments, **keywords) for fit in self._fits], ["sample", "horizon", "cause"])
        stack.average("risk", "event_free")
        return stack.table
