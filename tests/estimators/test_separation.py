"""In tiny studies the covariates often separate the events too. Linear programming says which limit is the true one."""

import numpy as np
import pandas as pd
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
        options = {"model": model, "min_events": 1, "min_carriers": 1, "censoring_groups": []}
        table = sc.scan(sc.Outcome(time, status, censored=0), x, cause=1, adjust=z, **options)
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


def graded(seed, reference_size):
    """Nobody of the first grade has an event, and several other terms blur the direction in which that shows."""
    rng, n = np.random.default_rng(seed), 300
    frame = pd.DataFrame(rng.normal(size=(n, 3)), columns=["age", "size", "nodes"])
    frame["grade"] = np.where(np.arange(n) < reference_size, "G1", rng.choice(["G2", "G3", "G4"], n))
    status = np.where(frame.grade == "G1", 0, rng.integers(3, size=n))
    return sc.Outcome(rng.exponential(size=n), status, censored=0), frame


@pytest.mark.parametrize("fitter", [sc.cox, sc.fine_gray])
def test_a_reference_level_without_events_is_penalised_and_named(fitter):
    for seed in range(12):
        fit = fitter(*graded(seed, 15), cause=1)
        assert fit.status == "firth"
        assert fit.separation == "No sample with grade=G1 has the event."
        assert fit.coefficients.hr.max() < 100
        assert fit.coefficients.p_wald.min() > 1e-4


def test_a_scan_takes_a_reference_level_without_events_at_its_limit():
    outcome, frame = graded(0, 15)
    features = np.random.default_rng(1).normal(size=(300, 8))
    found = sc.scan(outcome, features, cause=1, adjust=frame, per="unit")
    without = sc.scan(outcome.take(np.arange(15, 300)), features[15:], cause=1, adjust=frame[15:], per="unit")
    np.testing.assert_allclose(found[["beta", "se", "p"]], without[["beta", "se", "p"]], rtol=1e-5)


def test_a_combination_of_numbers_that_orders_the_events_is_named():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(30, 3)), columns=["a", "b", "noise"])
    spared = np.arange(30) < 10
    frame["b"] = frame.a - spared * rng.uniform(1, 2, 30)
    fit = sc.cox(sc.Outcome(rng.exponential(size=30), ~spared, censored=False), frame)
    assert fit.separation == "The order of the events follows wholly from a, b."
