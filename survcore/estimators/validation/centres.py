"""How a figure of performance varies between centres, by random effects as Debray and others (2017) advise."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit, logit, stdtrit

from survcore.arrays import Floats
from survcore.estimators.meta import random_effects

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
