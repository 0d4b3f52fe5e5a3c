"""Tests of whether groups differ: the log-rank test of a cause's hazard, and Gray's test of its incidence."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from survcore.errors import InputError
from survcore.estimators.comparisons import Verdict, chi_squared
from survcore.estimators.fit import Fit
from survcore.estimators.outcome import Outcome
from survcore.estimators.sample import Sample, aligned
from survcore.estimators.wald import Floats

MOST_GROUPS = 100


def logrank_test(
    outcome: Outcome, groups: Any, *, cause: Hashable | None = None, weights: Any = None, cluster: Any = None
) -> Verdict:
    """With weights or clusters, the score test with a sandwich variance. Samples without a group are left out."""
    sample = _grouped(outcome, groups, weights, cluster)
    if sample.sampled:
        return _score_test(sample, cause, "cause_specific")
    at_risk, events, _ = _counts(sample, cause)
    total, seen = at_risk.sum(axis=1), events.sum(axis=1)
    share = at_risk / total[:, None]
    spread = seen * (total - seen) / np.maximum(total - 1, 1)
    return _quadratic(events.sum(axis=0) - seen @ share, np.diag(spread @ share) - (share.T * spread) @ share)


def gray_test(
    outcome: Outcome, groups: Any, *, cause: Hashable | None = None, weights: Any = None, cluster: Any = None
) -> Verdict:
    """Gray (1988). With delayed entry, weights or clusters: Fine-Gray's score test, weighted within each group."""
    sample = _grouped(outcome, groups, weights, cluster)
    if sample.sampled or (sample.outcome.entry is not None and np.ptp(sample.outcome.entry) > 0):
        codes = sample.covariates["group"].cat.codes.to_numpy(np.int64)
        return _score_test(replace(sample, censoring_groups=codes, censored_by=("group",)), cause, "fine_gray")
    at_risk, events, rivals = _counts(sample, cause)
    free = np.cumprod(1 - _ratio(events + rivals, at_risk), axis=0)
    free_before = np.vstack([np.ones(free.shape[1]), free[:-1]])
    size = _ratio(at_risk, free_before)  # how many each group would have under observation, had none failed
    gain, total, seen = _ratio(events, size), size.sum(axis=1), events.sum(axis=1)
    retained = size * (1 - gain.cumsum(axis=0) + gain)
    score = events.sum(axis=0) - seen @ (retained / retained.sum(axis=1, keepdims=True))

    pooled_gain = seen / total
    spared = 1 - pooled_gain.cumsum()
    pooled_hazard, variance = _ratio(pooled_gain, spared + pooled_gain), np.zeros((len(score), len(score)))
    for group, unit in enumerate(np.eye(len(score))):
        own = size[:, group, None] * (unit - size / total[:, None])
        passed = (own * pooled_hazard[:, None]).cumsum(axis=0)
        later, odds = passed[-1] - passed, _ratio(spared, free[:, group])
        by_event, by_rival = own + (1 - odds)[:, None] * later, odds[:, None] * later
        untied = 1 - _ratio(np.maximum(seen - 1, 0), total * free_before[:, group] - 1)
        variance += (by_event.T * untied * _ratio(pooled_gain, size[:, group])) @ by_event
        untied = 1 - _ratio(np.maximum(rivals[:, group] - 1, 0), at_risk[:, group] - 1)
        variance += (by_rival.T * untied * _ratio(rivals[:, group], size[:, group] ** 2)) @ by_rival
    return _quadratic(score, variance)


def _grouped(outcome: Outcome, groups: Any, weights: Any, cluster: Any) -> Sample:
    sample = Sample.of(outcome, weights=weights, cluster=cluster)
    labels = aligned(outcome, groups, "groups").iloc[sample.subject, 0].astype("category")
    sample = replace(sample, covariates=labels.cat.remove_unused_categories().to_frame("group"))
    if not 2 <= labels.nunique() <= MOST_GROUPS:
        raise InputError(f"The samples are in {labels.nunique()} group(s). A test compares 2 to {MOST_GROUPS}.")
    return sample.take(np.flatnonzero(labels.notna()))


def _score_test(sample: Sample, cause: Hashable | None, model: str) -> Verdict:
    fit = Fit(sample, cause, model, "breslow")
    return chi_squared(fit.score_statistic(), len(fit.beta), "sandwich_score")


def _counts(sample: Sample, cause: Hashable | None) -> tuple[Floats, Floats, Floats]:
    """Times of any event x groups: how many are at risk, have the cause, and have another."""
    outcome, group = sample.outcome, sample.covariates["group"].cat.codes.to_numpy(np.int64)
    times, width, own = (
        np.unique(outcome.time[outcome.codes > 0]),
        group.max() + 1,
        outcome.codes == outcome.code(cause),
    )

    def tally(when: Floats, counted: Any = True) -> Floats:
        cells = np.searchsorted(times, when, "right") * width + group
        return (
            np.bincount(cells, np.ones(len(cells)) * counted, (len(times) + 1) * width)
            .reshape(-1, width)[1:]
            .astype(float)
        )

    net = tally(outcome.time) - (0 if outcome.entry is None else tally(outcome.entry))
    return (
        net[::-1].cumsum(axis=0, dtype=float)[::-1],
        tally(outcome.time, own),
        tally(outcome.time, ~own & (outcome.codes > 0)),
    )


def _ratio(above: Floats, below: np.ndarray) -> Floats:
    return np.divide(above, below, out=np.zeros(np.shape(above)), where=below > 0)


def _quadratic(score: Floats, variance: Floats) -> Verdict:
    """A group that is never at risk beside another takes away a degree of freedom."""
    values, vectors = np.linalg.eigh(variance)
    kept = values > 1e-10 * max(values[-1], 1)
    if not kept.any():
        raise InputError("No event of this cause happens while two groups are at risk, so they cannot be compared.")
    return chi_squared(float(((score @ vectors[:, kept]) ** 2 / values[kept]).sum()), int(kept.sum()), "rank")
