import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from scipy import stats

import survcore as sc
from survcore.estimators.diagnostics import binned_means, qq_points, status_counts
from survcore.estimators.grouping import predictor_groups


def test_counts_leave_out_those_never_at_risk():
    outcome = sc.Outcome([1, 2, 3, 4], ["a", "censored", "b", "a"], entry=[0, 0, 0, 4])
    found = status_counts(outcome, predictor_groups(pd.Series(["x", "x", "y", "y"])))
    assert found["count"].tolist() == [1, 1, 0, 0, 0, 1]
    assert found.share.tolist() == [0.5, 0.5, 0, 0, 0, 1]


def test_a_mostly_zero_predictor_keeps_its_zeros_together():
    groups = predictor_groups(pd.Series([0.0] * 80 + list(range(1, 21)) + [np.nan]))
    assert groups.value_counts().to_dict() == {"Q1": 80, "Q2": 20}


def test_binned_means_have_t_intervals():
    values = np.random.default_rng(0).normal(size=30)
    found = binned_means(np.arange(30.0), values)
    expected = [stats.ttest_1samp(part, 0).confidence_interval() for part in values.reshape(3, 10)]
    assert_allclose(found[["ci_low", "ci_high"]], expected)


def test_qq_points_keep_the_tail_and_stay_few():
    size = 100_000
    found = qq_points(np.r_[np.nan, -np.log10((np.arange(1, size + 1) - 1 / 3) / (size + 1 / 3))])
    assert len(found) <= 400
    assert found["rank"].tolist()[:20] == list(range(1, 21))
    assert_allclose(found.observed, found.expected, atol=0.02)
    assert_allclose(found.band_high[0], -np.log10(1 - 0.975 ** (1 / size)))


def test_copies_within_a_cluster_do_not_narrow_a_bins_interval():
    position, values = np.random.default_rng(0).normal(size=(2, 200))
    copied = binned_means(position.repeat(3), values.repeat(3), cluster=np.arange(200).repeat(3))
    np.testing.assert_allclose(copied.drop(columns="n"), binned_means(position, values).drop(columns="n"))
