"""The infinitesimal-jackknife variance of an Aalen-Johansen curve, without a samples x times matrix.

After j event times a cluster's influence on the incidence F is b - F a + y (F alpha - beta). Alpha and beta
are running sums shared by everyone, and (b, a, y) changes only when a member enters or leaves. So the variance
is a quadratic form in the sum over clusters of that vector's outer product, which those changes update.
"""

from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from survcore.estimators.product_limit import Ticks, product_limit
from survcore.estimators.subcohort import Subcohort

ROUNDING = 1e-14


def running_sum(steps: NDArray[np.float64]) -> NDArray[np.float64]:
    """The totals after 0, 1, 2, ... steps along the first axis."""
    return np.concatenate([np.zeros((1, *steps.shape[1:])), np.cumsum(steps, axis=0)])


class EventCounts:
    """Weighted counts at each event time. Sample i is at risk at the event times numbered first[i] to stop[i] - 1."""

    def __init__(
        self,
        entry: NDArray[np.float64],
        time: NDArray[np.float64],
        codes: NDArray[np.int64],
        weights: NDArray[np.float64],
        n_causes: int,
    ) -> None:
        self.codes = codes
        self.weights = weights
        self.times = np.unique(time[codes > 0])
        ticks = Ticks.at(self.times, entry, time)
        self.first = ticks.first
        self.stop = ticks.stop
        events = np.column_stack([ticks.by_last_tick(weights * (codes == code))[0] for code in range(1, n_causes + 1)])
        self.at_risk = ticks.present(weights)[0]
        self.hazards = events / self.at_risk[:, None]
        self.surviving = ticks.staying(weights, codes > 0)[0]
        self.event_free = product_limit(self.surviving)
        self.cif = running_sum(self.event_free[:-1, None] * self.hazards).clip(max=1)


def standard_errors(
    counts: EventCounts, cause: int, cluster: NDArray[np.integer] | None, subcohort: Subcohort | None = None
) -> NDArray[np.float64]:
    """The standard errors of one column of `counts.cif`."""
    changes, form = _influence(counts, cause)
    step = np.concatenate([counts.first, counts.stop])
    size = len(counts.codes)
    variance = np.zeros(len(form))
    magnitude = np.zeros(len(form))  # of the terms that were summed, to tell a variance from rounding error
    if subcohort:
        for rows, rebate in subcohort.members():
            own = np.concatenate([rows, rows + size])
            totals = np.column_stack([np.bincount(step[own], change, len(form)) for change in changes[own].T])
            variance -= rebate * (totals.cumsum(axis=0) * form).sum(axis=1) ** 2
    # Each cluster's (b, a, y) after and before every change.
    if cluster is None:
        after = np.concatenate([changes[:size], changes[:size] + changes[size:]])
    else:
        order = np.argsort(step, kind="stable")
        step = step[order]
        changes = changes[order]
        after = pd.DataFrame(changes).groupby(np.tile(cluster, 2)[order], sort=False).cumsum().to_numpy()
    before = np.asfortranarray(after - changes)
    after = np.asfortranarray(after)
    # variance = Σ_ij form_i form_j Σ_clusters v_i v_j, for v = (b, a, y)
    for i, j in combinations_with_replacement(range(3), 2):
        growth = np.bincount(step, after[:, i] * after[:, j] - before[:, i] * before[:, j], len(form))
        factor = (1 if i == j else 2) * form[:, i] * form[:, j]
        variance += factor * np.cumsum(growth)
        magnitude += np.abs(factor) * np.cumsum(np.abs(growth))
    return np.sqrt(np.where(variance > ROUNDING * magnitude, variance, 0))


def area_under(counts: EventCounts, cause: int, horizon: float) -> tuple[float, NDArray[np.float64]]:
    """The area under one column of `counts.cif` up to the horizon, and each sample's influence on it."""
    # How long the curve rests at each of its values. The first, 0, has neither area nor error.
    widths = np.append(0, np.diff(np.append(counts.times, np.inf).clip(max=horizon)))
    changes, form = _influence(counts, cause)
    # A change in (b, a, y) at step j acts on every later step: its factor is the sum over k >= j of width_k form_k.
    remaining = np.cumsum((widths[:, None] * form)[::-1], axis=0)[::-1]
    steps = np.concatenate([counts.first, counts.stop])
    on_entry, on_exit = np.split((changes * remaining[steps]).sum(axis=1), 2)
    return float(widths @ counts.cif[:, cause]), on_entry + on_exit


def _influence(counts: EventCounts, cause: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The change in (b, a, y) at every entry and then every exit, and the factors of (b, a, y) at each time."""
    cif = counts.cif[:, cause]
    survivors = counts.at_risk * counts.surviving
    per_survivor = np.divide(1, survivors, out=np.zeros_like(survivors), where=survivors > 0)
    per_event = counts.event_free[:-1] / counts.at_risk
    alpha_steps = (1 - counts.surviving) * per_survivor
    alpha = running_sum(alpha_steps)
    beta = running_sum(per_event * counts.hazards[:, cause] + cif[1:] * alpha_steps)

    shared = np.column_stack([beta, alpha, np.ones(len(cif))])
    entering = shared[counts.first]
    leaving = -shared[counts.stop]
    failed = counts.codes > 0
    last = counts.stop[failed] - 1
    leaving[failed, 0] += per_event[last] * (counts.codes[failed] == cause + 1) + cif[last + 1] * per_survivor[last]
    leaving[failed, 1] += per_survivor[last]
    changes = np.concatenate([entering, leaving]) * np.tile(counts.weights, 2)[:, None]
    return changes, np.column_stack([np.ones(len(cif)), -cif, cif * alpha - beta])
