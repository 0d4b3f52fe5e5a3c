"""In tiny studies the covariates often separate the events too. Linear programming says which limit is the true one."""

import numpy as np
import pytest
from scipy.optimize import linprog

import survcore as sc
from tests.brute_force import Data, Model


def true_status(model):
    """A direction separates if it puts no row at risk above the event. The feature is the last column."""
    pairs = np.vstack([model.x[model.matrix[e] > 0] - model.x[row] for e, row in enumerate(model.events)])
    count, covariates = len(pairs), pairs.shape[1] - 1
    bounds = [(None, None)] * covariates + [(0, 1)] * count
    cost, limits = np.r_[np.zeros(covariates), -np.ones(count)], np.c_[pairs[:, :-1], np.eye(count)]
    pairs = pairs[linprog(cost, limits, np.zeros(count), bounds=bounds).x[covariates:] < 0.5]
    if np.linalg.matrix_rank(pairs, 1e-8) == np.linalg.matrix_rank(pairs[:, :-1], 1e-8):
        return "collinear"
    feature = np.eye(covariates + 1)[-1]
    reach = [-linprog(sign * feature, pairs, np.zeros(len(pairs)), bounds=(-1, 1)).fun for sign in (1, -1)]
    return "firth" if max(reach) > 1e-7 else "ok"


@pytest.mark.parametrize("fine_gray", [False, True])
def test_statuses_in_tiny_studies(fine_gray):
    seen = set()
    for seed in range(30):
        rng, n = np.random.default_rng(seed), 8 + seed % 6
        time, status = rng.integers(1, 30, n), rng.permutation(np.resize([1, 0, 2, 0], n))
        z = np.column_stack([rng.permutation(n) < 3, rng.normal(size=n)])
        x = np.column_stack([rng.permutation(n) < 3, rng.normal(size=n)])
        model = "fine_gray" if fine_gray else "cause_specific"
        table = sc.scan(sc.Outcome(time, status, censored=0), x, cause=1, model=model, adjust=z, min_events=1)
        data = Data(time, status, np.full(n, -1), np.zeros(n), np.ones(n), np.arange(n), np.zeros(n))
        assert table.status.tolist() == [true_status(Model(data, np.c_[z, column], fine_gray)) for column in x.T], seed
        seen |= set(table.status)
    assert seen == {"ok", "firth", "collinear"}


def test_gaps_that_let_the_covariates_order_every_event_leave_no_estimate():
    rng = np.random.default_rng(0)
    time, status, z = rng.exponential(size=60), np.arange(60) % 2, rng.normal(size=(60, 2))
    z[:12, 0] = -np.argsort(np.argsort(time[:12])) - z[:12, 1]
    features = np.where(np.arange(60)[:, None] < 12, rng.normal(size=(60, 8)), np.nan)
    table = sc.scan(sc.Outcome(time, status, censored=0), features, adjust=z, max_missing=1)
    assert set(table.status) == {"collinear"}
