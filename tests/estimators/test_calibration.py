import numpy as np
import pytest
from numpy.testing import assert_allclose

import survcore as sc
from survcore.estimators.calibration import calibrate


def test_groups_run_from_low_to_high_risk_with_weighted_means():
    outcome = sc.Outcome([1, 9, 9, 1, 1, 9], ["a", "censored", "censored", "a", "b", "censored"])
    risk, weights = np.array([0.1, 0.2, 0.3, 0.9, 0.8, 0.7]), np.array([2.0, 1, 1, 1, 1, 1])
    found = calibrate(outcome, risk, cause="a", horizon=5, weights=weights)
    assert_allclose(found[["group", "n", "predicted", "observed"]], [[1, 3, 0.175, 0.5], [2, 3, 0.8, 1 / 3]])


def test_equal_risks_share_a_group_and_missing_ones_are_counted_out():
    outcome = sc.Outcome([1, 2, 3, 4], ["a", "a", "censored", "censored"])
    assert calibrate(outcome, np.array([0.3, 0.3, 0.3, np.nan]), cause="a", horizon=2).n.tolist() == [3]
    assert calibrate(outcome, np.full(4, np.nan), cause="a", horizon=2).n.tolist() == [0]


@pytest.mark.parametrize("late", [False, True])
def test_true_risks_look_calibrated_and_risks_that_ignore_the_competing_cause_do_not(late):
    random, size = np.random.default_rng(3), 150_000
    rate, other = 0.2 * np.exp(random.normal(size=size)), 0.2 * np.exp(random.normal(size=size))
    times = random.exponential(1 / np.array([np.full(size, 0.3), rate, other]))
    entry = random.uniform(-0.3, 3, size).clip(0) * late
    times[0] += entry
    outcome = sc.Outcome(times.min(axis=0), times.argmin(axis=0), 0, np.minimum(entry, times.min(axis=0)))

    def errors(risk):
        found = calibrate(outcome, risk, cause=1, horizon=3, represents=np.exp((rate + other) * entry))
        return (found.predicted - found.observed).abs() / (found.ci_high - found.ci_low) * 3.92

    assert errors(rate / (rate + other) * -np.expm1(-3 * (rate + other))).max() < 3
    assert errors(-np.expm1(-3 * rate)).min() > 5
