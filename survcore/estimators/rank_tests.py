"""Tests of whether groups differ: the log-rank test of a cause's hazard, and Gray's test of its incidence."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from survcore.arrays import Floats
from survcore.errors import InputError
from survcore.estimators.comparisons import ChiSquared, chi_squared
from survcore.estimators.counting_process import stretched
from survcore.estimators.fit import Fit
from survcore.estimators.outcome import Outcome
from survcore.estimators.product_limit import Ticks, product_limit, ratio_or_zero
from survcore.estimators.sample import Sample, aligned

MOST_GROUPS = 100


def logrank_test(
    outcome: Outcome, groups: Any, *, cause: Hashable | None = None, weights: Any = None, cluster: Any = None
) -> ChiSquared:
    """With weights or clusters, the score test with a sandwich variance. Samples without a group are left out."""
    return logrank_of(_grouped(outcome, groups, weights, cluster), cause)


def logrank_of(sample: Sample, cause: Hashable | None) -> ChiSquared:
    """Of the sample's one covariate, the factor `group`. Where that changes in time, this is Mantel and Byar's test."""
    if sample.sampled:
        return _score_test(sample, cause, "cause_specific")
    at_risk, events, _ = _counts(sample, cause)
    total = at_risk.sum(axis=1)
    seen = events.sum(axis=1)
    share = at_risk / total[:, None]
    # With d events among n at risk, and p the groups' shares of n: V = Σ d (n - d) / (n - 1) (diag(p) - p p′)
    spread = seen * (total - seen) / np.maximum(total - 1, 1)
    observed_less_expected = events.sum(axis=0) - seen @ share
    variance = np.diag(spread @ share) - (share.T * spread) @ share
    return _quadratic(observed_less_expected, variance)


def gray_test(
    outcome: Outcome, groups: Any, *, cause: Hashable | None = None, weights: Any = None, cluster: Any = None
) -> ChiSquared:
    """Gray (1988). With delayed entry, weights or clusters: Fine-Gray's score test, weighted within each group."""
    sample = _grouped(outcome, groups, weights, cluster)
    has_delayed_entry = sample.outcome.entry is not None and np.ptp(sample.outcome.entry) > 0
    if sample.sampled or sample.interrupted or has_delayed_entry:
        codes = sample.covariates["group"].cat.codes.to_numpy(np.int64)
        return _score_test(replace(sample, censoring_groups=codes, censored_by=("group",)), cause, "fine_gray")
    return _quadratic(*_gray_score(*_counts(sample, cause)))


def _gray_score(at_risk: Floats, events: Floats, rivals: Floats) -> tuple[Floats, Floats]:
    """Each group's observed less expected events, and their covariance, from the tables of `_counts`.

    Events are expected in proportion to the subdistribution risk sets, Y(t) (1 - F(t-)) / S(t-). The covariance adds
    up what each group's events of the cause, and its competing events, do to the score then and later.
    """
    event_free = product_limit(1 - ratio_or_zero(events + rivals, at_risk).T).T
    free_before = event_free[:-1]
    free = event_free[1:]
    size = ratio_or_zero(at_risk, free_before)  # how many each group would have under observation, had none failed
    gain = ratio_or_zero(events, size)
    total = size.sum(axis=1)
    seen = events.sum(axis=1)
    retained = size * (1 - gain.cumsum(axis=0) + gain)
    score = events.sum(axis=0) - seen @ (retained / retained.sum(axis=1, keepdims=True))

    pooled_gain = seen / total
    spared = 1 - pooled_gain.cumsum()
    pooled_hazard = ratio_or_zero(pooled_gain, spared + pooled_gain)
    variance = np.zeros((len(score), len(score)))
    for group, unit in enumerate(np.eye(len(score))):
        own = size[:, group, None] * (unit - size / total[:, None])
        passed = (own * pooled_hazard[:, None]).cumsum(axis=0)
        later = passed[-1] - passed
        odds = ratio_or_zero(spared, free[:, group])
        by_event = own + (1 - odds)[:, None] * later
        by_rival = odds[:, None] * later
        untied = 1 - ratio_or_zero(np.maximum(seen - 1, 0), total * free_before[:, group] - 1)
        variance += (by_event.T * untied * ratio_or_zero(pooled_gain, size[:, group])) @ by_event
        untied = 1 - ratio_or_zero(np.maximum(rivals[:, group] - 1, 0), at_risk[:, group] - 1)
        variance += (by_rival.T * untied * ratio_or_zero(rivals[:, group], size[:, group] ** 2)) @ by_rival
    return score, variance


def _grouped(outcome: Outcome, groups: Any, weights: Any, cluster: Any) -> Sample:
    sample = stretched(Sample.of(outcome, weights=weights, cluster=cluster, allow_gaps=True))
    labels = aligned(outcome, groups, "groups").iloc[sample.subject, 0].astype("category")
    sample = replace(sample, covariates=labels.cat.remove_unused_categories().to_frame("group"))
    if not 2 <= labels.nunique() <= MOST_GROUPS:
        raise InputError(f"The samples are in {labels.nunique()} group(s). A test compares 2 to {MOST_GROUPS}.")
    return sample.take(np.flatnonzero(labels.notna()))


def _score_test(sample: Sample, cause: Hashable | None, model: str) -> ChiSquared:
    fit = Fit(sample, cause, model, "breslow")
    return chi_squared(fit.score_statistic(), len(fit.beta), "sandwich_score")


def _counts(sample: Sample, cause: Hashable | None) -> tuple[Floats, Floats, Floats]:
    """Times of any event x groups: how many are at risk, have the cause, and have another."""
    outcome = sample.outcome
    group = sample.covariates["group"].cat.codes.to_numpy(np.int64)
    ticks = Ticks.at(np.unique(outcome.time[outcome.codes > 0]), outcome.entry, outcome.time, group)
    own = outcome.codes == outcome.code(cause)
    rival = ~own & (outcome.codes > 0)
    return ticks.present(np.ones(len(group))).T, ticks.by_last_tick(own).T, ticks.by_last_tick(rival).T


def _quadratic(score: Floats, variance: Floats) -> ChiSquared:
    """The test U′ V⁻ U. A group that is never at risk beside another takes away a degree of freedom."""
    values, vectors = np.linalg.eigh(variance)
    kept = values > 1e-10 * max(values[-1], 1)
    if not kept.any():
        raise InputError("No event of this cause happens while two groups are at risk, so they cannot be compared.")
    return chi_squared(float(((score @ vectors[:, kept]) ** 2 / values[kept]).sum()), int(kept.sum()), "rank")
