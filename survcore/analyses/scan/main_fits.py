"""Fits each leading feature's models once, and keeps what the diagnostics, sensitivity and calibration need of them.

Its tables stay in the hidden folder, since two of them have a value for each sample.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import fields

import pandas as pd

from survcore.analyses.scan.ranking import leading_rows, named_features, top_features
from survcore.analyses.scan.refit import Refit, leading_refits
from survcore.analyses.scan.residuals import FIT_COLUMNS, fit_tables
from survcore.analyses.tables import stacked
from survcore.analyses.task import Task
from survcore.errors import InputError
from survcore.estimators.risk import Hazard
from survcore.estimators.sensitivity import MainFit
from survcore.study.analyses import Scan

BASELINE = ["stratum", "time", "hazard"]
COLUMNS = {
    **{f"refit_{name}": columns for name, columns in FIT_COLUMNS.items()},
    "refit_failures": ["feature", "model", "message"],
    "refit_hazards": ["feature", "model", "linear_predictor", *BASELINE],
    "refit_influence": ["feature", "model", *(field.name for field in fields(MainFit))],
}


def run(task: Task[Scan]) -> dict[str, pd.DataFrame]:
    named = named_features(task)
    leading = leading_rows(task, named=named)
    # Without the named features' influence, a change of `examine` does not rerun the sensitivity.
    varied = top_features(leading, task.cause)
    found = defaultdict(list)
    for refit in leading_refits(task, leading, named=named):
        for name, table in _tables(refit):
            if name != "influence" or refit.feature in varied:
                found[f"refit_{name}"].append(table.assign(feature=refit.feature))
    return {name: stacked(found[name], columns) for name, columns in COLUMNS.items()}


def _tables(refit: Refit) -> Iterator[tuple[str, pd.DataFrame]]:
    for model in refit.models:
        try:
            yield from fit_tables(refit, model).items()
        except InputError as error:
            yield "failures", pd.DataFrame([{"model": model, "message": str(error)}])
            break
    for model, hazard in refit.hazards.items():
        baseline = {name: hazard.baseline[name].to_numpy() for name in BASELINE}
        yield "hazards", pd.DataFrame([{"model": model, "linear_predictor": hazard.linear_predictor, **baseline}])
    for model, main in refit.main_fits.items():
        yield "influence", pd.DataFrame([{"model": model, **vars(main)}])


def with_hazards(refit: Refit, stored: pd.DataFrame) -> Refit:
    for model, row in _rows(refit, stored).items():
        refit.hazards[model] = Hazard(row["linear_predictor"], pd.DataFrame({name: row[name] for name in BASELINE}))
    return refit


def with_main_fits(refit: Refit, stored: pd.DataFrame) -> Refit:
    for model, row in _rows(refit, stored).items():
        refit.main_fits[model] = MainFit(**row)
    return refit


def _rows(refit: Refit, stored: pd.DataFrame) -> dict[str, dict]:
    own = stored[stored["feature"] == refit.feature]
    return own.drop(columns="feature").set_index("model").to_dict("index")
