"""Predicted against observed incidence, in groups of similar predicted risk."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from survcore.estimators.curve import Curve
from survcore.estimators.grouping import quantile_codes
from survcore.estimators.outcome import Outcome

COLUMNS = ["cause", "horizon", "group", "n", "predicted", "observed", "ci_low", "ci_high", "note"]
EVENTS_PER_GROUP = 10


def calibrate(
    outcome: Outcome,
    risk: NDArray[np.float64],
    *,
    cause: Hashable,
    horizon: float,
    weights: NDArray[np.float64] | None = None,
    cluster: NDArray[np.integer] | None = None,
    represents: NDArray[np.float64] | None = None,
    most_groups: int = 5,
) -> pd.DataFrame:
    """The mean of `risk` beside Aalen-Johansen at the horizon, in risk groups numbered from the lowest.

    Samples with no risk, and those that enter after the horizon, take no part. With delayed entry, Aalen-Johansen
    describes everyone who was event-free at the origin, but the frail among them enter less often. So the mean
    weights each sample by how many it `represents`, such as one over its chance of having lasted until its entry.
    """
    used = outcome.at_risk & np.isfinite(risk)
    if outcome.entry is not None:
        used &= outcome.entry < horizon
    if not used.any():
        nobody = {"cause": cause, "horizon": horizon, "group": 1, "n": 0, "note": "Nobody is followed to this horizon."}
        return pd.DataFrame([nobody]).reindex(columns=COLUMNS)
    sizes = np.ones(len(outcome)) if weights is None else weights
    represents = sizes if represents is None else represents
    events = np.count_nonzero(used & (outcome.codes == outcome.code(cause)) & (outcome.time <= horizon))
    # Rounding keeps samples with the same covariates in one group.
    groups = quantile_codes(risk[used].round(12), int(np.clip(events // EVENTS_PER_GROUP, 2, most_groups)))
    table = []
    for group in range(groups.max() + 1):
        rows = np.flatnonzero(used)[groups == group]
        curve = Curve(outcome.take(rows), sizes[rows], None if cluster is None else cluster[rows])
        seen = curve.at(np.array([horizon], float), [cause]).iloc[0]
        predicted = np.average(risk[rows], weights=represents[rows] if represents[rows].any() else None)
        table.append((cause, horizon, group + 1, len(rows), predicted, seen.cif, seen.ci_low, seen.ci_high, seen.note))
    return pd.DataFrame(table, columns=COLUMNS)
