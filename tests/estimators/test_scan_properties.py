"""Random combinations of ties, entry, strata, weights, clusters, censoring groups and gaps, against brute force."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2

import survcore as sc
from tests.brute_force import Data, Model


def random_design(seed, n=90):
    rng = np.random.default_rng(seed)
    z = np.column_stack([rng.normal(size=n), rng.integers(2, size=n), rng.normal(size=n)])[:, : seed // 2 % 4]
    x = np.column_stack([rng.normal(size=n) + z.sum(axis=1), rng.lognormal(size=n), rng.uniform(size=n) < 0.4])
    time = rng.exponential(size=n) * np.exp(-0.4 * x[:, 0]) + 0.01
    ties, late, strata, weights, cluster, groups, gaps = rng.uniform(size=7) < 0.5
    entry = time * rng.uniform(size=n) * (rng.uniform(size=n) < 0.6)
    if ties:
        time, entry = np.ceil(4 * time), np.floor(4 * entry)
    if gaps:
        x[rng.uniform(size=x.shape) < [0.15, 0, 0.1]] = np.nan
    fine_gray = seed % 2 == 1
    options = {
        "strata": rng.integers(3, size=n) if strata else None,
        "weights": rng.permutation(np.resize([0.5, 1, 2.5], n)) if weights else None,
        "cluster": rng.permutation(n) // 2 if cluster else None,
    }
    options |= {"censoring_groups": rng.integers(2, size=n) if groups else None} if fine_gray else {}
    options |= {} if fine_gray else {"ties": rng.choice(["efron", "efron", "breslow"])}
    status = rng.choice(3, size=n, p=[0.3, 0.45, 0.25])
    defaults = {"strata": np.zeros(n), "weights": np.ones(n), "cluster": np.arange(n), "censoring_groups": np.zeros(n)}
    given = [default if options.get(name) is None else options[name] for name, default in defaults.items()]
    data = Data(time, status, entry if late else np.full(n, -1.0), *given)
    outcome = sc.Outcome(time, status, censored=0, entry=entry if late else None)
    return outcome, data, z, x, options, fine_gray, fine_gray or weights or cluster


def brute(data, columns, options, fine_gray):
    rows = ~np.isnan(columns).any(axis=1)
    return Model(data.take(rows), columns[rows], fine_gray, options.get("ties") == "efron")


def scan(outcome, x, z, options, fine_gray, **more):
    model = "fine_gray" if fine_gray else "cause_specific"
    return sc.scan(outcome, x, cause=1, model=model, adjust=z, per="unit", max_missing=0.5, **options, **more)


@pytest.mark.parametrize("seed", range(48))
def test_scan_equals_brute_force(seed):
    outcome, data, z, x, options, fine_gray, sandwich = random_design(seed)
    for j, row in scan(outcome, x, z, options, fine_gray).iterrows():
        model = brute(data, np.column_stack([z, x[:, j]]), options, fine_gray)
        beta = model.fit()
        se = np.sqrt(model.covariance(beta, sandwich)[-1, -1])
        assert (row.status, row.n, row.events) == ("ok", len(model.x), len(model.events))
        assert row.beta == pytest.approx(beta[-1], abs=1e-6 * se)
        assert row.se == pytest.approx(se, rel=1e-6)
        assert row.ph_p == pytest.approx(chi2.sf(model.ph_statistic(beta, [z.shape[1]], sandwich), 1), rel=1e-4)
        if row.p_method == "likelihood_ratio":
            ratio = 2 * (model.loglik(beta) - model.loglik(model.fit(z.shape[1])))
            assert row.p == pytest.approx(chi2.sf(ratio, 1), rel=1e-4)
        else:
            assert row.p_method == "saddlepoint"
            assert 0 < row.p <= 1


@pytest.mark.parametrize("seed", range(100, 124))
def test_single_fit_equals_brute_force(seed):
    outcome, data, z, x, options, fine_gray, sandwich = random_design(seed)
    columns = np.column_stack([z, x[:, 1]])
    fit = (sc.fine_gray if fine_gray else sc.cox)(outcome, columns, cause=1, **options)
    model = brute(data, columns, options, fine_gray)
    beta = model.fit()
    np.testing.assert_allclose(fit.coefficients["beta"], beta, atol=1e-9)
    np.testing.assert_allclose(fit.covariance, model.covariance(beta, sandwich), rtol=1e-6, atol=1e-10)
    tested = [*([k] for k in range(len(beta))), list(range(len(beta)))]
    np.testing.assert_allclose(
        fit.ph_test()["statistic"], [model.ph_statistic(beta, k, sandwich) for k in tested], 1e-5
    )
    expected = model.term @ model.shares(beta)
    np.testing.assert_allclose(fit.martingale_residuals(), (data.status == 1) - expected / data.weights, atol=1e-8)
    last = fit.observed_expected(np.arange(len(x)) % 2).groupby("group").last()
    np.testing.assert_allclose(last["expected"], [expected[::2].sum(), expected[1::2].sum()], 1e-8)
    np.testing.assert_allclose(last["observed"].sum(), model.term.sum())


@pytest.mark.parametrize("seed", range(200, 212))
def test_interaction_with_the_features_own_covariate(seed):
    outcome, data, _, x, options, fine_gray, sandwich = random_design(seed, n=120)
    rng = np.random.default_rng(seed)
    treated, copies = rng.integers(2, size=len(x)), rng.normal(size=x.shape) + np.nan_to_num(x) / 2
    copies[:4, 0] = np.nan
    adjust = pd.DataFrame({"arm": np.where(treated, "drug", "control")})
    table = scan(outcome, x, adjust, options, fine_gray, interaction="arm", feature_adjust=[copies])
    for j, row in table.iterrows():
        model = brute(data, np.column_stack([treated, copies[:, j], x[:, j], x[:, j] * treated]), options, fine_gray)
        beta = model.fit()
        contrasts = np.array([[0, 0, 0, 1], [0, 0, 1, 0], [0, 0, 1, 1]])
        se = np.sqrt(np.diag(contrasts @ model.covariance(beta, sandwich) @ contrasts.T))
        assert (row.level_0, row.level_1) == ("control", "drug")
        np.testing.assert_allclose([row.beta, row.beta_0, row.beta_1], contrasts @ beta, atol=1e-6 * se.min())
        np.testing.assert_allclose([row.se, row.se_0, row.se_1], se, 1e-6)
        if row.p_method == "likelihood_ratio":
            assert row.p == pytest.approx(chi2.sf(2 * (model.loglik(beta) - model.loglik(model.fit(3))), 1), rel=1e-5)


@pytest.mark.parametrize("seed", range(300, 312))
def test_separation_gets_firths_estimate(seed):
    outcome, data, z, _, options, fine_gray, _ = random_design(seed, n=60)
    options["weights"], data.weights = None, np.ones(60)
    spared = np.isin(np.arange(60), np.flatnonzero((data.status != 1) & (data.time >= np.median(data.time)))[:5])
    first_to_fail = (data.status == 1) & (data.time <= np.quantile(data.time, 0.3))
    x = np.column_stack([spared, first_to_fail])
    for j, row in scan(outcome, x, z, options | {"min_carriers": 1}, fine_gray).iterrows():
        model = brute(data, np.column_stack([z, x[:, j]]), options, fine_gray)
        beta, best = model.penalised_fit(z.shape[1] + 1)
        assert row.status == "firth"
        assert row.beta == pytest.approx(beta[-1], abs=1e-5)
        assert row.se >= np.sqrt(model.covariance(beta, False)[-1, -1]) * (1 - 1e-5)
        if z.shape[1] and row.p_method != "saddlepoint":
            assert row.p == pytest.approx(chi2.sf(2 * (best - model.penalised_fit(z.shape[1])[1]), 1), rel=1e-4)


def test_fine_gray_variance_under_delayed_entry_is_the_jackknife():
    """Differentiating the estimate in each case weight also moves the censoring and entry weights."""
    rng = np.random.default_rng(5)
    n = 150
    x, time = rng.normal(size=(n, 1)), rng.exponential(size=n)
    status = np.where(x[:, 0] + rng.normal(size=n) > 0.3, 2, rng.integers(2, size=n))
    outcome = sc.Outcome(time, status, censored=0, entry=time * rng.uniform(size=n) * (rng.uniform(size=n) < 0.6))
    fit = sc.fine_gray(outcome, x, cause=1)
    nudged = [sc.fine_gray(outcome, x, cause=1, weights=1 + 1e-5 * (np.arange(n) == i)).beta[0] for i in range(n)]
    assert fit.coefficients["se"][0] == pytest.approx(np.linalg.norm((nudged - fit.beta) / 1e-5), rel=2e-3)
