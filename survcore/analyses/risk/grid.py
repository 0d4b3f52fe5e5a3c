"""The overview of a grid of risk models: their figures in samples that they were not trained on."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from survcore.analyses.grid_cells import GridCells
from survcore.estimators.prediction.model import WITH_SIGNATURE
from survcore.estimators.wald import two_sided
from survcore.study.risk import APPARENT


def run(cells: GridCells) -> dict[str, pd.DataFrame]:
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
    table = pd.concat(tables, ignore_index=True).astype({"n": "Int64", "events": "Int64"}).fillna({"note": ""})
    return table.assign(p_bonferroni=_corrected(table[table["predictors"].str.match(r"gain( of |$)", na=False)]))


def _corrected(gains: pd.DataFrame) -> pd.Series:
    """Each gain's p, times the number of the grid's gains in that cohort and metric."""
    deviate = gains["estimate"] / gains["se"].where(gains["se"] != 0, np.inf)
    tests = gains.groupby(["cohort", "metric"])["estimate"].transform("count")
    return (tests * two_sided(deviate.to_numpy(float))).clip(upper=1)
