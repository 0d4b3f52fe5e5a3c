"""Standard errors of every fitted sample's own risk, in time linear in the samples.

A risk depends on the coefficients, and on how much each baseline rises in each of a few steps of time. The
covariance of those numbers is found once, and serves all the samples of a stratum.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import block_diag
from scipy.special import exprel

from survcore.arrays import Floats
from survcore.estimators.curve import just_after
from survcore.estimators.fit import Fit
from survcore.estimators.standardisation import LARGEST_LOG_HAZARD, thinned

STEPS = 8
STRATA_AT_ONCE = 8


def risk_errors(fits: Sequence[Fit], horizon: float) -> Floats:
    """Fits x samples: the standard error of the risk of each fit's cause."""
    sample = fits[0].sample
    time = sample.outcome.time
    size = len(sample.outcome)
    strata = np.zeros(size, int) if sample.strata is None else sample.strata
    event_times = np.unique(time[np.concatenate([fit.event_rows for fit in fits])])
    ends = thinned(event_times[event_times <= just_after(horizon)], STEPS)
    columns = [fit.design.matrix(sample.covariates) - fit.centre for fit in fits]
    relative = np.exp([(x @ fit.risk_beta).clip(max=LARGEST_LOG_HAZARD) for x, fit in zip(columns, fits, strict=True)])
    rises = np.zeros((strata.max() + 1, len(ends) + 1, len(fits)))
    for number, jumps in enumerate(fit.baseline() for fit in fits):
        np.add.at(rises[..., number], (jumps["stratum"], np.searchsorted(ends, jumps["time"])), jumps["hazard"])

    variances = np.zeros((len(fits), size))
    for first in range(0, len(rises) if len(ends) else 0, STRATA_AT_ONCE):
        count = min(STRATA_AT_ONCE, len(rises) - first)
        step = np.searchsorted(ends, time)
        cell = np.where(step < len(ends), (strata - first) * len(ends) + step, -1)
        member = cell[:, None] == np.arange(count * len(ends))
        covariance = _covariance(fits, member)
        rows = np.flatnonzero((strata >= first) & (strata < first + count))
        own = (strata[rows, None] - first == np.arange(count))[:, :, None]
        hazards = rises[strata[rows], :-1] * relative.T[rows, None]
        for cause in range(len(fits)):
            slopes = _slopes(hazards, cause)
            parts = []
            for number, x in enumerate(columns):
                by_coefficient = x[rows] * (slopes * hazards)[..., number].sum(axis=1, keepdims=True)
                by_step = slopes[..., number] * relative[number, rows, None]
                by_rise = (own * by_step[:, None]).reshape(len(rows), -1)  # 0 in the other strata's cells
                parts += [by_coefficient, by_rise]
            gradient = np.hstack(parts)
            variances[cause, rows] = ((gradient @ covariance) * gradient).sum(axis=1)
    return np.sqrt(variances.clip(0))


def _covariance(fits: Sequence[Fit], member: np.ndarray) -> Floats:
    """Of each fit's coefficients and rises in turn. `member` is samples x cells: where each one's time falls."""
    parts = []
    for fit in fits:
        terms = len(fit.beta)
        by_jump = np.hstack([np.zeros((fit.events, terms)), member[fit.event_rows]])
        parts.append(fit.influence_on(np.eye(terms, by_jump.shape[1]), by_jump))
    influence = fits[0].sample.independent(np.hstack([by_row for by_row, _ in parts]))
    return influence.T @ influence + block_diag(*(further.T @ further for _, further in parts))


def _slopes(hazards: Floats, cause: int) -> Floats:
    """The derivative of a cause's risk in each of `hazards`, which are samples x steps x causes.

    The risk is Σ S h_k φ(H) over the steps, for S the survival to a step, H its total hazard and φ = (1 - exp(-H)) / H.
    Any hazard lowers its own step's φ (φ′ is `bend`) and all later gains. The cause's own also adds S φ.
    """
    total = hazards.sum(axis=2)
    free = np.exp(total - total.cumsum(axis=1))
    mean_free = exprel(-total)
    bend = np.where(total > 1e-6, (np.exp(-total) - mean_free) / np.maximum(total, 1e-6), -0.5)
    gain = free * mean_free * hazards[..., cause]
    shared = free * hazards[..., cause] * bend - (gain.sum(axis=1, keepdims=True) - gain.cumsum(axis=1))
    return shared[..., None] + (free * mean_free)[..., None] * (np.arange(hazards.shape[2]) == cause)
