import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from survcore.estimators.product_limit import Ticks, product_limit


def test_the_recurrence_by_hand():
    assert_allclose(product_limit(np.array([0.5, 0.0, 0.5]), np.array([0.1, 0.2, 0.0]), 1), [1, 0.6, 0.2, 0.1])


def test_without_arrivals_each_curve_is_its_own_product():
    staying = np.random.default_rng(0).uniform(size=(3, 50))
    assert_allclose(product_limit(staying)[:, 1:], staying.cumprod(axis=1), rtol=1e-14)
    assert product_limit(np.zeros((2, 0))).tolist() == [[1], [1]]


def test_a_row_is_at_risk_after_its_entry_and_at_its_exit():
    ticks = Ticks.at(np.array([1.0, 2, 4]), np.array([0.0, 1, 0, 3]), np.array([1.0, 2, 2, 4]), np.array([0, 0, 0, 1]))
    assert_array_equal(ticks.present(np.ones(4)), [[2, 2, 0], [0, 0, 1]])
    staying = ticks.staying(np.array([0.1, 0.7, 0.3, 0.3]), np.array([True, True, True, False]))
    assert_allclose(staying, [[0.75, 0, 1], [1, 1, 1]], rtol=1e-14)
