"""The marginal log-likelihood, with its exact score and observed information by Louis's identity.

Let l(θ; u) be a subject's log-likelihood if u were known, and E and Var be over the posterior of u. Then

    score       = E[l']
    information = E[-l''] - Var[l']

l is a sum of the marker's part and one part for each cause. Parameters stand in the order β, Λ, log σ, causes.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from survcore.arrays import Codes, Floats
from survcore.estimators.joint.model import (
    FACTOR_SIZE,
    INTERCEPT_SD,
    LOG_NOISE,
    OWN_SLOPE,
    SHARED_SLOPE,
    VARIANCE_SIZE,
    SampleBlock,
)
from survcore.estimators.joint.posterior import Grid, Posterior, combine

# Each entry of the Cholesky factor multiplies a column of the random design by one of (1, u0, u1).
_COLUMN = [0, 1, 1]
_EFFECT = [1, 1, 2]
_PAIR = np.array([[0, 1, 2], [1, 3, 4], [2, 4, 5]])  # the place of each product of two of (1, u0, u1)


@dataclass(frozen=True)
class LikelihoodPoint:
    theta: Floats
    loglik: float
    score: Floats
    information: Floats
    shares: list[tuple[Codes, Codes, Floats]]  # for each block: subjects, places, and their parts of the score


def evaluate(blocks: Sequence[SampleBlock], theta: Floats, grid: Grid) -> LikelihoodPoint:
    loglik = 0.0
    score = np.zeros(len(theta))
    information = np.zeros((len(theta), len(theta)))
    shares = []
    for block in blocks:
        posterior = Posterior(block, theta, grid)
        places, parts, own = _derivatives(posterior)
        loglik += block.weight @ posterior.loglik
        score[places] += parts.sum(axis=1)
        information[np.ix_(places, places)] += own
        shares.append((block.rows, places, parts))
    return LikelihoodPoint(theta, loglik, score, information, shares)


def _derivatives(posterior: Posterior) -> tuple[Codes, Floats, Floats]:
    """The places of a block's parameters in θ, each subject's score, and the block's information."""
    block = posterior.block
    mass = posterior.mass
    u0, u1 = posterior.u
    owned = [np.append(exposure.alpha, exposure.others) for exposure in block.exposures]
    places = np.concatenate([np.arange(posterior.fixed + VARIANCE_SIZE), *owned])
    scores = np.zeros((len(places), *mass.shape))  # l', for each subject and node
    information = np.zeros((len(places), len(places)))

    # -l'' is quadratic in u, apart from the hazard, so its mean needs the mass times (1, u0, u1, u0², u0 u1, u1²).
    weighted = mass * block.weight[:, None]
    first = weighted * u0
    second = weighted * u1
    moments = np.stack([weighted, first, second, first * u0, first * u1, second * u1], axis=1)
    totals = (moments @ np.ones(mass.shape[1])).T
    if block.count.any():
        _add_marker(posterior, weighted, totals, scores, information)
    start = posterior.fixed + VARIANCE_SIZE
    for index, own in enumerate(owned):
        _add_hazard(posterior, index, start, moments, totals, scores, information)
        start += len(own)

    # E[l'], and Var[l'] as a sum of squares.
    means = np.einsum("pnq,nq->pn", scores, mass)
    scores -= means[:, :, None]
    scores *= np.sqrt(np.abs(weighted))
    flat = scores.reshape(len(places), -1)
    return places, means * block.weight, information - np.sign(block.weight[0]) * (flat @ flat.T)


def _add_marker(posterior: Posterior, weighted: Floats, totals: Floats, scores: Floats, information: Floats) -> None:
    """With e = y - Xβ - ZΛu, the marker's part is l = -n log σ - e'e / 2σ².

    Let D be the derivative of Xβ + ZΛu by (β, Λ): the columns of X, then Z_0 u0, Z_1 u0 and Z_1 u1.

        by (β, Λ):  l' = D'e / σ²        -l'' = D'D / σ²
        by log σ:   l' = e'e / σ² - n    -l'' = 2 e'e / σ²
        by both:                         -l'' = 2 D'e / σ²
    """
    block = posterior.block
    p = posterior.fixed
    precision = posterior.precision
    u = posterior.u
    trajectory = slice(p + FACTOR_SIZE)  # the places of (β, Λ)
    noise = p + LOG_NOISE
    b = combine(posterior.factor, u)
    before = posterior.residual_products[:-1, :, None]  # [X Z]'(y - Xβ)
    explained = block.products[:, :-1, p:-1] @ b.transpose(1, 0, 2)  # [X Z]'Zb, by subject
    after = before - explained.transpose(1, 0, 2)  # [X Z]'e
    squares = precision * (posterior.squares[:, None] - (b * (before[p:] + after[p:])).sum(axis=0))  # e'e / σ²

    scores[:p] = precision * after[:p]
    scores[p : p + FACTOR_SIZE] = precision * after[p:][_COLUMN] * u[[effect - 1 for effect in _EFFECT]]
    scores[noise] = squares - block.count[:, None]

    # Each column of D is a column of [X Z] times one of (1, u0, u1), so E[D'D] is their products times a moment.
    columns = [*range(p), *(p + column for column in _COLUMN)]
    effects = [0] * p + _EFFECT
    products = block.products[:, columns][:, :, columns]
    moments = totals[_PAIR[effects][:, effects]]
    information[trajectory, trajectory] = precision * np.einsum("nab,abn->ab", products, moments)
    by_both = 2 * scores[trajectory].reshape(len(columns), -1) @ weighted.ravel()
    information[noise, trajectory] = by_both
    information[trajectory, noise] = by_both
    information[noise, noise] = 2 * squares.ravel() @ weighted.ravel()


def _add_hazard(
    posterior: Posterior, index: int, start: int, moments: Floats, totals: Floats, scores: Floats, information: Floats
) -> None:
    """With η = log h, one cause's part is l = δ η(T) - ∫ h.

         l'  = δ η'(T) - ∫ η' h
        -l'' = ∫ η' η'ᵀ h + (∫ η'' h - δ η''(T))

    η'' is zero except between an α and (β, Λ), which η multiplies together.
    """
    exposure = posterior.block.exposures[index]
    part = posterior.predictors[index]
    hazard = posterior.hazards[index]
    p = posterior.fixed
    alpha = posterior.theta[exposure.alpha]
    links = start + np.arange(len(exposure.alpha))
    random = combine(alpha, exposure.random)
    # The gradient of the log hazard is linear in u: these are its columns for 1, u0 and u1, and their parameters.
    gradients = [
        np.concatenate([combine(alpha, exposure.fixed), part.latent, exposure.design]),
        np.concatenate([random, part.latent_loading[:, 0]]),
        np.concatenate([random[1:], part.latent_loading[:, 1]]),
    ]
    own = start + np.arange(len(links) + len(exposure.others))
    targets = [
        np.append(np.arange(p), own),
        np.append([p + INTERCEPT_SD, p + SHARED_SLOPE], links),
        np.append([p + OWN_SLOPE], links),
    ]
    expected = np.ascontiguousarray((moments @ hazard).transpose(1, 0, 2))  # E[h × each moment], at each time node

    # l', and the first term of -l''.
    for effect, (gradient, target) in enumerate(zip(gradients, targets, strict=True)):
        integral = (gradient.transpose(1, 0, 2) @ hazard.transpose(0, 2, 1)).transpose(1, 0, 2)
        score = (exposure.event * gradient[:, :, -1])[:, :, None] - integral
        if effect:
            score = score * posterior.u[effect - 1]
        for place, row in zip(target, score, strict=True):
            scores[place] += row
        for other in range(effect + 1):
            scaled = (gradient * expected[_PAIR[effect, other]]).reshape(len(target), -1)
            product = scaled @ gradients[other].reshape(len(targets[other]), -1).T
            information[target[:, None], targets[other]] += product
            if other < effect:
                information[targets[other][:, None], target] += product.T

    # The second term of -l''.
    excess = expected[:3]  # E[(h - δ) × each of (1, u0, u1)]
    excess[:, :, -1] -= exposure.event * totals[:3]
    for link, fixed, loadings in zip(links, exposure.fixed, exposure.random, strict=True):
        by_factor = [np.vdot(loadings[column], excess[effect]) for column, effect in zip(_COLUMN, _EFFECT, strict=True)]
        mixed = np.append(fixed.reshape(p, -1) @ excess[0].ravel(), by_factor)
        information[link, : p + FACTOR_SIZE] += mixed
        information[: p + FACTOR_SIZE, link] += mixed
