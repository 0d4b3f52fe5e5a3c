"""Starting values: the mixed model alone, then each hazard with the trajectories held at their predictions."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from survcore.arrays import Codes, Floats, Mask
from survcore.estimators.joint.likelihood import LikelihoodPoint
from survcore.estimators.joint.model import FACTOR_SIZE, LOG_NOISE, VARIANCE_SIZE, JointDesign, SampleBlock
from survcore.estimators.joint.newton import Maximum, climb, climb_on
from survcore.estimators.joint.posterior import Posterior, combine, predictor

_EXACT_GRID = 3, 3  # without hazards, every integrand is a polynomial of degree 4 times a normal density
_FIRST_VARIANCES = np.array([0.7, 0, 0.3, np.log(0.5)])  # Λ and log σ, for a marker whose SD is 1
_EM_STEPS = 4
_TOLERANCE = 1e-2


def mixed_model(model: JointDesign, blocks: Sequence[SampleBlock], free: Mask) -> Maximum:
    p = model.fixed
    whole = _merged(blocks)
    free = free & (np.arange(len(free)) < p + VARIANCE_SIZE)
    theta = np.zeros(len(free))
    kept = np.flatnonzero(free[:p])
    total = combine(whole.weight, whole.products)
    theta[kept] = np.linalg.solve(total[np.ix_(kept, kept)], total[kept, -1])
    variances = slice(p, p + VARIANCE_SIZE)
    theta[variances] = _FIRST_VARIANCES * free[variances]
    for _ in range(_EM_STEPS):
        theta = _em_step(whole, theta, free)
    return climb_on([whole], theta, free, _EXACT_GRID, 1e-4)


def _merged(blocks: Sequence[SampleBlock]) -> SampleBlock:
    """The measurements alone."""
    own = [block for block in blocks if block.weight[0] > 0]
    return SampleBlock(
        rows=np.concatenate([block.rows for block in own]),
        weight=np.concatenate([block.weight for block in own]),
        count=np.concatenate([block.count for block in own]),
        products=np.concatenate([block.products for block in own]),
        exposures=[],
    )


def _em_step(block: SampleBlock, theta: Floats, free: Mask) -> Floats:
    """The variances' update, which brings them near enough for Newton's method from any start.

    ΛΛ' becomes the mean of E[bb'], and σ² that of E[(y - Xβ - Zb)²].
    """
    posterior = Posterior(block, theta, (2, 2))
    p = posterior.fixed
    weights = block.weight[:, None]
    mean, covariance = posterior.random_effects()
    second = weights[:, None] * (covariance + mean[:, :, None] * mean[:, None])
    cross = np.vdot(weights * mean, posterior.residual_products[p:-1].T)
    squares = block.weight @ posterior.squares - 2 * cross + np.vdot(second, block.products[:, p:-1, p:-1])
    root = np.linalg.cholesky(second.sum(axis=0) / block.weight.sum() + 1e-10 * np.eye(2))
    theta = theta.copy()
    entries = slice(p, p + FACTOR_SIZE)
    theta[entries] = root[np.tril_indices(2)] * free[entries]
    theta[p + LOG_NOISE] = np.log(max(squares / (block.weight @ block.count), 1e-20)) / 2
    return theta


def two_stage(model: JointDesign, blocks: Sequence[SampleBlock], theta: Floats, free: Mask) -> Floats:
    """`blocks` cover each subject's time at risk alone."""
    theta = theta.copy()
    parts = []
    events = np.zeros(len(theta))
    exposed = np.zeros(len(theta))
    for block in blocks:
        u = Posterior(replace(block, exposures=[]), theta, (1, 1)).u
        for exposure in block.exposures:
            part = predictor(exposure, theta)
            places = np.append(exposure.alpha, exposure.others)
            design = np.concatenate([part.latent + (part.latent_loading * u).sum(axis=1), exposure.design])
            weights = exposure.weights * block.weight[:, None]
            event = exposure.event * block.weight
            parts.append((places, design.reshape(len(places), -1), weights.ravel(), design[:, :, -1] @ event))
            events[places] += event.sum()
            exposed[places] += weights.sum()
    for hazard in model.hazards.values():
        for baseline, places in hazard.baselines.values():
            level = places[: baseline.levels]
            theta[level] = np.log(events[level] / exposed[level])
    return climb(partial(_poisson, parts), theta, free & (events > 0), _TOLERANCE).point.theta


def _poisson(parts: Sequence[tuple[Codes, Floats, Floats, Floats]], theta: Floats) -> LikelihoodPoint:
    """With the trajectories held, log h = θ'd is linear, and the log-likelihood is Σ δ θ'd(T) - ∫ exp(θ'd)."""
    loglik = 0.0
    score = np.zeros(len(theta))
    information = np.zeros((len(theta), len(theta)))
    for places, design, weights, observed in parts:
        expected = weights * np.exp(theta[places] @ design)
        loglik += float(theta[places] @ observed - expected.sum())
        score[places] += observed - design @ expected
        information[places[:, None], places] += (design * expected) @ design.T
    return LikelihoodPoint(theta, loglik, score, information, [])
