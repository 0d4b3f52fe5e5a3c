"""Harrell's concordance and its infinitesimal-jackknife standard error, in O(n log n)."""

import numpy as np

from survcore.arrays import Floats
from survcore.engine.ranks import Integers, weight_before
from survcore.estimators.fit import Fit
from survcore.estimators.wald import Z_95


def concordance(fit: Fit) -> dict[str, float]:
    """Among pairs of one stratum whose order is known, the share in which the earlier event has the higher predictor.

    A competing event ends follow-up for a cause-specific model; for Fine-Gray it comes after every event of the cause.
    """
    sample = fit.sample
    outcome = fit.sample.outcome
    size = len(outcome)
    event = outcome.codes == outcome.code(fit.cause)
    time = np.where((outcome.codes > 0) & ~event & (fit.model == "fine_gray"), np.inf, outcome.time)
    entry = np.full(size, -np.inf) if outcome.entry is None else outcome.entry
    weights = np.ones(size) if sample.weights is None else sample.weights
    # Rounding keeps samples with the same covariates tied.
    score = np.unique(fit.linear_predictor(sample.covariates).round(12), return_inverse=True)[1]

    # One axis holds the strata end to end. At one time, events come before censoring and entry.
    span = 4 * size
    origin = span * (np.zeros(size, int) if sample.strata is None else sample.strata)
    exit_rank, entry_rank = np.unique(np.concatenate([time, entry]), return_inverse=True)[1].reshape(2, -1)
    exits = origin + 2 * exit_rank + ~event
    entries = origin + 2 * entry_rank + 1

    # A sample's `balance` is its concordant less its discordant pairs. First come the events while it is at risk.
    lead, pairs = _balance(exits[event], score[event], weights[event], entries, exits, score)
    balance = -lead
    # Then, for an event, those at risk at it: all who leave later, less those who also enter later.
    later = (exits[event] + 1, origin[event] + span, score[event])
    boundaries = [(exits, 1)] if outcome.entry is None else [(exits, 1), (entries, -1)]
    for keys, sign in boundaries:
        lead, total = _balance(keys, score, weights, *later)
        balance[event] += sign * lead
        pairs[event] += sign * total

    # Somers' D = Σ w balance / Σ w pairs, and C = (D + 1) / 2
    count = weights @ pairs
    if count <= 0:
        return dict.fromkeys(("c_index", "se", "ci_low", "ci_high"), np.nan)
    somers = weights @ balance / count
    influence = weights * (balance - somers * pairs) / count
    se = float(np.linalg.norm(sample.independent(influence)))
    index = float(somers + 1) / 2
    return {"c_index": index, "se": se, "ci_low": max(index - Z_95 * se, 0), "ci_high": min(index + Z_95 * se, 1)}


def _balance(
    keys: Integers, ranks: Integers, weights: Floats, first: Integers, stop: Integers, rank: Integers
) -> Floats:
    """For each query, of the points with a key in [first, stop): the weight ranked lower less higher, and in all."""
    sums = weight_before(keys, ranks, weights, np.append(first, stop), np.tile(rank, 2))
    lower, total = (sums[len(rank) :] - sums[: len(rank)]).T
    return np.array([2 * lower - total, total])
