"""The times of a curve's axis, and the numbers at risk there."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from survcore.analyses.round_steps import round_step
from survcore.estimators.curve import Curve
from survcore.estimators.grouping import EVERYONE
from survcore.study.endpoints import Endpoint

MOST_TICKS = 6
WELL_FOLLOWED = 0.1  # the share of the most at risk that a plot should end with (Pocock, Clayton and Altman, 2002)
SPARE = 0.2  # an axis leaves off up to this share of a step, rather than take a whole one more


def numbers_at_risk(curves: dict[str, Curve], endpoint: Endpoint) -> pd.DataFrame:
    """The first time counts those at risk just after follow-up begins, and the last ends the axis."""
    everyone = curves[EVERYONE]
    begin = everyone.entries[0] if np.isfinite(everyone.entries[0]) else 0.0
    times = np.unique([time for time in endpoint.time_axis if time > begin])
    if not len(times):
        times = _round_times(everyone, begin, endpoint)
    tables = []
    for group, curve in curves.items():
        at_risk = [np.count_nonzero(curve.entries <= begin), *curve.at_risk(times)]
        tables.append(pd.DataFrame({"group": group, "time": [begin, *times], "at_risk": at_risk}))
    return pd.concat(tables, ignore_index=True)


def _round_times(curve: Curve, begin: float, endpoint: Endpoint) -> NDArray[np.float64]:
    at_risk = curve.at_risk(curve.exits)
    followed = curve.exits[at_risk >= WELL_FOLLOWED * at_risk.max()][-1]
    horizon = max((time for time in endpoint.horizons if time <= curve.exits[-1]), default=begin)
    least = (max(followed, horizon) - begin) / MOST_TICKS or 1.0
    whole = 12 if endpoint.unit.lower().startswith("month") and least > 6 else 1  # long spans go in whole years
    step = round_step(least, whole=whole, slack=1e-9)
    first = np.ceil(begin / step + 0.5)  # at least half a step from the beginning
    last = max(np.ceil(followed / step - SPARE), np.ceil(horizon / step - 1e-9), first)
    return np.round(step * np.arange(first, last + 1), 12)
