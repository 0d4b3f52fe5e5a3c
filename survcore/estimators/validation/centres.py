"""How a figure of performance varies between centres, by random effects as Debray and others (2017) advise."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit, stdtrit

from survcore.arrays import Floats
from survcore.errors import InputError
from survcore.estimators.design import group_codes
from survcore.estimators.meta import random_effects
from survcore.estimators.outcome import Outcome
from survcore.estimators.sample import aligned
from survcore.estimators.validation.validate import validate

SPREAD_COLUMNS = ["centres", "lowest", "highest", "estimate", "ci_low", "ci_high", "new_low", "new_high"]

# Each scale on which a figure is nearer to normal: the way there, its slope, and the way back.
Scale = tuple[Callable, Callable, Callable]
_LOGIT: Scale = (logit, lambda value: 1 / (value * (1 - value)), expit)
_SCALES: dict[str, Scale] = {
    "auc": _LOGIT,
    "c_index": _LOGIT,
    "brier": _LOGIT,
    "oe_ratio": (np.log, np.reciprocal, np.exp),
}
_AS_IT_IS: Scale = (np.positive, np.ones_like, np.positive)


def validate_centres(
    outcome: Outcome, risk: Any, centres: Any, *, horizon: float, cause: Hashable | None = None, **design: Any
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each centre's figures, and their spread by `metric`. A centre that cannot be judged has a row with a `note`.

    `risk` comes from `cross_validate` with `validate_by`. The other keywords are those of `validate`.
    """
    labels = aligned(outcome, centres, "centres").iloc[:, 0]
    codes = group_codes(labels, "centres")
    risks = aligned(outcome, risk, "risk").drop(columns="fold", errors="ignore")
    columns = {
        name: aligned(outcome, values, name)
        for name, values in design.items()
        if values is not None and np.size(values)
    }
    tables = []
    for rows in labels.groupby(codes).indices.values():
        own: dict[str, Any] = design | {name: values.iloc[rows] for name, values in columns.items()}
        try:
            judged = validate(outcome.take(rows), risks.iloc[rows], horizon=horizon, cause=cause, **own)
            table = judged.performance.assign(n=judged.n, events=judged.events, note=judged.note)
        except InputError as error:
            table = pd.DataFrame({"note": [str(error)]})
        tables.append(table.assign(centre=labels.iloc[rows[0]]))
    table = pd.concat(tables, ignore_index=True)
    if "metric" not in table:
        raise InputError(f"No centre can be judged. {table['note'].iloc[0]}")
    spreads = [
        {"metric": metric, **spread(own["estimate"].to_numpy(float), own["se"].to_numpy(float), str(metric))}
        for metric, own in table.groupby("metric", sort=False)
    ]
    return table[["centre", *table.columns.drop("centre")]], pd.DataFrame(spreads)


def spread(estimates: Floats, errors: Floats, metric: str = "") -> dict[str, float]:
    """The mean with its 95% interval, from two centres or more, and from three the interval for a new centre."""
    there, slope, back = _SCALES.get(metric, _AS_IT_IS)
    with np.errstate(divide="ignore", invalid="ignore"):
        values = there(estimates)
        weights = (errors * slope(estimates)) ** -2.0
    usable = np.isfinite(values) & np.isfinite(weights) & (weights > 0)
    count = int(usable.sum())
    row = dict.fromkeys(SPREAD_COLUMNS, np.nan) | {"centres": count}
    row["lowest"] = np.fmin.reduce(estimates, initial=np.nan)
    row["highest"] = np.fmax.reduce(estimates, initial=np.nan)
    if count < 2:
        return row
    mean, se, tau2 = np.ravel(random_effects(values[None, usable], weights[None, usable]))
    margin = stdtrit(count - 1, 0.975) * se
    new_margin = stdtrit(count - 2, 0.975) * np.sqrt(tau2 + se**2)
    limits = back(mean + np.array([0, -margin, margin, -new_margin, new_margin]))
    return row | dict(zip(SPREAD_COLUMNS[3:], limits.tolist(), strict=True))
