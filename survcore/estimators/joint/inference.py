"""The covariance of a joint model's estimates, and tests of each α."""

import numpy as np

from survcore.arrays import Codes, Floats, Mask
from survcore.estimators.joint.estimation import UNBOUNDED, Estimation
from survcore.estimators.joint.likelihood import LikelihoodPoint, evaluate
from survcore.estimators.joint.model import JointDesign
from survcore.estimators.joint.newton import climb_on, grids, inverse
from survcore.estimators.product_limit import Ticks, product_limit

_NEAR = 3.0  # a Wald deviate under which the quadratic approximation is a good start for the model without α
_SMALL = 0.1  # and one under which the Wald and likelihood ratio tests differ by less than their error
_TOLERANCE = 1e-3
_TRANSFORM_POINTS = 9


def covariance(fit: Estimation) -> Floats:
    """The inverse of the observed information or, with weights or clusters, the sandwich.

    With V that inverse, and s the score of each of G clusters, the sandwich is V (Σ ss') V × G / (G - 1).
    """
    if not fit.setting.sample.sampled:
        return fit.maximum.covariance
    influence = _cluster_scores(fit, fit.maximum.point) @ fit.maximum.covariance
    sandwich = influence.T @ influence * len(influence) / (len(influence) - 1)
    # The sandwich of a coefficient that goes to infinity stays small, however little the data say.
    variances = fit.maximum.covariance.diagonal()
    return sandwich + np.diag(np.where(variances > UNBOUNDED**2, variances, 0))


def freedom(fit: Estimation, places: Codes | int) -> float:
    """For the t quantile of an interval: a sandwich variance that rests on few clusters or heavy weights is noisy.

    With d each cluster's influence, it is 3 (Σ d²)² / Σ d⁴ for the worst of the parameters, and at most G.
    """
    if not fit.setting.sample.sampled:
        return np.inf
    places = np.ravel(places)[fit.free[np.ravel(places)]]
    influence = _cluster_scores(fit, fit.maximum.point) @ fit.maximum.covariance[:, places]
    fourth_powers = ((influence / np.linalg.norm(influence, axis=0)) ** 4).sum(axis=0)
    return float(3 / fourth_powers.max(initial=3 / len(influence)))


def _cluster_scores(fit: Estimation, point: LikelihoodPoint) -> Floats:
    scores = np.zeros((fit.clusters.max() + 1, len(point.theta)))
    for rows, places, parts in point.shares:
        np.add.at(scores, (fit.clusters[rows, None], places), parts.T)
    subcohort = fit.setting.sample.subcohort
    return subcohort.take(fit.subjects.position).centred(scores) if subcohort else scores


def association_deviate(fit: Estimation, place: int) -> float:
    """From the likelihood ratio for α = 0, or the sandwich score test. NaN if the model without α cannot be fitted."""
    variance = fit.maximum.covariance[place]
    free = fit.free.copy()
    grid = fit.maximum.grid
    wald = abs(fit.theta[place]) / np.sqrt(variance[place])
    sampled = fit.setting.sample.sampled
    if wald < _SMALL and not sampled:
        return wald
    free[place] = False
    with np.errstate(all="ignore"):
        # The top of the quadratic approximation where α = 0: θ - V[:, α] α / V[α, α].
        theta = (fit.theta - variance * fit.theta[place] / variance[place]) * free
        null = climb_on(fit.blocks, theta, free, grid, _TOLERANCE) if wald < _NEAR else None
        if null is None or not null.last_step < _TOLERANCE:
            rough = climb_on(fit.blocks, fit.start(free), free, grids(fit.blocks, free)[0], 0.1)
            null = climb_on(fit.blocks, rough.point.theta, free, grid, _TOLERANCE)
    statistic = 2 * (fit.maximum.point.loglik - null.point.loglik)
    if not (null.last_step < _TOLERANCE and statistic > -0.01):
        return np.nan
    return _score_deviate(fit, null.point, free, place) if sampled else np.sqrt(max(statistic, 0))


def trend_deviates(fit: Estimation) -> dict[int, float]:
    """For each α, by its place: the score test of its product with the Kaplan-Meier transform of time."""
    transforms = {code: _transform(fit, code) for code in fit.model.hazards}
    model = JointDesign(fit.setting, fit.subjects, fit.marker, lambda code, times: np.interp(times, *transforms[code]))
    added = 0, model.size - len(fit.theta)
    point = evaluate(model.likelihood_blocks(fit.subjects, fit.marker), np.pad(fit.theta, added), fit.maximum.grid)
    deviates = {}
    for hazard in model.hazards.values():
        for place, product in hazard.alpha.reshape(2, -1).T:
            free = np.pad(fit.free, added)
            free[hazard.gamma[-1]] = True  # so that a baseline of the wrong shape is not blamed on the marker
            deviates[place] = _score_deviate(fit, point, free, product)
    return deviates


def _score_deviate(fit: Estimation, point: LikelihoodPoint, nuisance: Mask, place: int) -> float:
    """|d's| / √(d'Id), for the score s and information I. d is 1 at `place`, and -I_nn⁻¹ I_np for the nuisance n."""
    direction = np.zeros(len(nuisance))
    direction[nuisance] = -inverse(point.information[nuisance][:, nuisance])[0] @ point.information[nuisance, place]
    direction[place] = 1
    if fit.setting.sample.sampled:
        variance = np.square(_cluster_scores(fit, point) @ direction).sum()
    else:
        variance = direction @ point.information @ direction
    return abs(direction @ point.score) / np.sqrt(variance) if variance > 0 else np.nan


def _transform(fit: Estimation, code: int) -> tuple[Floats, Floats]:
    """A few points of one minus Kaplan-Meier. Lines between them can be integrated accurately, unlike steps."""
    subjects = fit.subjects
    own = subjects.code == code
    times = np.unique(subjects.exit[own])
    staying = Ticks.at(times, subjects.entry, subjects.exit).staying(subjects.weight, own)[0]
    chosen = np.unique(np.linspace(0, len(times) - 1, _TRANSFORM_POINTS).round().astype(int))
    return times[chosen], 1 - product_limit(staying)[chosen + 1]
