"""Cross-validated intervals follow how much the folds' models differ."""

import numpy as np
import pandas as pd
import pytest

import survcore as sc
from survcore.estimators.validation.stability import shift_weights

RANDOM = np.random.default_rng(3)
X = pd.DataFrame(RANDOM.standard_normal((300, 9))).add_prefix("x")
OUTCOME = sc.Outcome(RANDOM.exponential(3 * np.exp(-X["x0"])), RANDOM.integers(0, 5, 300).clip(max=1), 0)


def judged(table):
    return sc.validate(OUTCOME, table, horizon=2)


def held_out(columns):
    return sc.cross_validate(OUTCOME, X[columns], horizons=[2], folds=5)


def inflation(table):
    """Against the same risks from models that do not differ."""
    errors = [judged(each).performance.set_index("metric").se for each in (table, table.assign(shift_2=0.0))]
    return (errors[0] / errors[1]) ** 2


@pytest.mark.parametrize("folds", [2, 3, 10])
def test_a_shift_varies_as_a_training_sets_mean_does(folds):
    by_fold = (1 - np.eye(folds)) / (folds - 1)  # each model is the mean of the other folds' independent values
    shifts = sum(np.outer(shift_weights(np.arange(folds), k, folds), by_fold[k]) for k in range(folds))
    np.testing.assert_allclose((shifts**2).sum(axis=1), 1 / (folds - 1))


def test_a_shift_is_the_difference_of_two_other_folds_models():
    table = held_out(["x0", "x1"])
    risks = []
    for fold in (2, 3):
        rows = np.flatnonzero(table.fold != fold)
        risks.append(sc.risk_model(OUTCOME.take(rows), X[["x0", "x1"]].iloc[rows]).predict(X[table.fold == 1], [2]))
    np.testing.assert_allclose(table.shift_2[table.fold == 1], np.sqrt(2) * (risks[0] - risks[1])[2.0], atol=1e-8)


def test_noise_is_widened_and_a_strong_score_is_not():
    assert inflation(held_out(["x0"])).max() < 1.05
    noise = inflation(held_out(X.columns[1:]))
    assert noise[["auc", "c_index"]].between(1.4, 2).all() and noise["oe_ratio"] == 1


def test_unknown_shifts_count_as_those_of_noise():
    table = held_out(["x0"])
    assert inflation(table[[2.0, "fold"]])["auc"] == pytest.approx(1.5)


def test_a_gain_follows_only_what_differs_between_the_models():
    def error(*tables):
        return judged(tables[0]).gain_over(judged(tables[1])).set_index("metric").se["auc"]

    both = [held_out(X.columns), held_out(["x0"])]
    fixed = [table.assign(shift_2=0.0) for table in both]
    assert inflation(both[0])["auc"] < 1.2 and (error(*both) / error(*fixed)) ** 2 > 1.4
