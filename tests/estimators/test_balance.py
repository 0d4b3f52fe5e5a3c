"""Table 1's missing counts and standardised differences, against their closed forms."""

import numpy as np
import pandas as pd
import pytest

import survcore as sc


def smd(values, groups, **options):
    return sc.table_one(pd.DataFrame({"x": values}), pd.Series(groups), **options)["smd"].iloc[0]


def test_a_number_and_a_share():
    assert smd([1.0, 2, 3, 4, 6, 8], list("aaabbb")) == pytest.approx(4 / np.sqrt((1 + 4) / 2))
    expected = (0.75 - 0.5) / np.sqrt((0.75 * 0.25 + 0.5 * 0.5) / 2)
    assert smd([1, 1, 1, 0, 1, 0], list("aaaabb")) == pytest.approx(expected)


def test_a_factor_leaves_out_any_one_level():
    first, second = np.array([0.5, 0.25]), np.array([0.2, 0.2])
    spread = sum(np.diag(shares) - np.outer(shares, shares) for shares in (first, second)) / 2
    expected = np.sqrt((first - second) @ np.linalg.inv(spread) @ (first - second))
    assert smd(list("xxyz" + "xyzzz"), list("aaaa" + "bbbbb")) == pytest.approx(expected)


def test_the_largest_pair_counts_and_gaps_are_counted():
    values, groups = [1.0, 2, 3, np.nan, 2, 3, 4, 6, 7, 8, np.nan], list("aaaabbbcccd")
    table = sc.table_one(pd.DataFrame({"x": values}), pd.Series(groups))
    assert table["missing"].tolist() == [2, 1, 0, 0, 1]
    assert table["smd"].iloc[0] == pytest.approx(5)


def test_weights_stand_for_copies_of_a_level():
    weighted = smd(list("xyxy"), list("aabb"), weights=[3, 1, 1, 2])
    assert weighted == pytest.approx(smd(list("xxxyxyy"), list("aaaabbb")))


def test_groups_that_are_alike_apart_or_alone():
    assert smd(list("xxxx"), list("aabb")) == 0
    assert smd(list("xxyy"), list("aabb")) == np.inf
    assert np.isnan(smd([1.0, 2, 3], list("aaa")))
    assert np.isnan(smd(pd.Categorical([None] * 4), list("aabb")))
