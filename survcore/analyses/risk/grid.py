"""The overview of a grid of risk models: their figures in samples that they were not trained on."""

from collections.abc import Callable, Mapping

import pandas as pd

from survcore.analyses.cells import Cells
from survcore.estimators.prediction.model import WITH_SIGNATURE
from survcore.study.risk import APPARENT


def run(cells: Cells) -> dict[str, pd.DataFrame]:
    return {"overview": summarise_risks(cells.labels, cells.table)}


def summarise_risks(cells: Mapping[str, Mapping[str, str]], read: Callable[[str, str], pd.DataFrame]) -> pd.DataFrame:
    """`cells` holds each analysis's labels, and `read` gives its table of a name.

    The signature's gain has `gain` as its `predictors`, and a compared model's `gain of NAME`.
    """
    tables = []
    for name, labels in cells.items():
        place = {"analysis": name, **{f"grid_{key}": label for key, label in labels.items()}}
        rows = read(name, "performance")
        gain = read(name, "gain")
        if len(gain):
            gained = ("gain of " + gain["predictors"]).mask(gain["predictors"] == WITH_SIGNATURE, "gain")
            rows = pd.concat([rows, gain.assign(predictors=gained)])
        tables.append(rows[rows["cohort"] != APPARENT].assign(**place)[[*place, *rows]])
    return pd.concat(tables, ignore_index=True).astype({"n": "Int64", "events": "Int64"}).fillna({"note": ""})
