"""Hard features, and what must not change a result."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import false_discovery_control, norm

import survcore as sc
from survcore.estimators.multiplicity import adjust_p, inflation
from tests.brute_force import Data, Model

MODELS = ["cause_specific", "fine_gray"]
N = 200
RNG = np.random.default_rng(3)
X, Z = RNG.normal(size=(N, 21)), pd.DataFrame({"age": RNG.normal(size=N), "sex": RNG.choice(["f", "m"], N)})
LATENT = RNG.exponential(size=(3, N)) / [np.full(N, 0.7), np.exp(0.7 * X[:, 0]), np.full(N, 0.55)]
TIME, STATUS = LATENT.min(axis=0), LATENT.argmin(axis=0)
OUTCOME = sc.Outcome(TIME, STATUS, censored=0)


def scan(features=X, outcome=OUTCOME, **options):
    return sc.scan(outcome, features, **{"cause": 1, "adjust": Z, **options})


def assert_same(a, b):
    assert a.status.tolist() == b.status.tolist()
    np.testing.assert_allclose(a.beta / a.se, b.beta / b.se, atol=1e-6, rtol=1e-6)
    np.testing.assert_allclose(a[["se", "p", "ph_p"]], b[["se", "p", "ph_p"]], 1e-4)


def plain_model(time, status, columns, entry=None):
    n = len(time)
    entry = np.full(n, -1.0) if entry is None else entry
    return Model(Data(time, status, entry, np.zeros(n), np.ones(n), np.arange(n), np.zeros(n)), columns)


@pytest.mark.parametrize("model", MODELS)
def test_every_feature_gets_a_row_and_a_reason(model):
    features = pd.DataFrame(
        {
            "ok": X[:, 0],
            "constant": 0.1,
            "collinear": 3 * Z.age - 1 + (Z.sex == "m"),
            "too_missing": np.where(np.arange(N) % 2, X[:, 1], np.nan),
            "too_few_events": np.where((STATUS == 1) & (np.cumsum(STATUS == 1) > 4), np.nan, X[:, 2]),
            "firth": (STATUS == 0) & (np.arange(N) < 40),
        }
    )
    table = scan(features, model=model, max_missing=0.49)
    assert table.status.tolist() == table.feature.tolist()
    assert table.p.notna().tolist() == table.beta.notna().tolist() == [True, False, False, False, False, True]
    assert table.p_bonferroni[0] == 2 * table.p[0]


def test_a_cause_without_events_has_rows_too():
    table = scan(outcome=sc.Outcome(TIME, STATUS, censored=0, causes=[1, 2, 3]), cause=3, model="fine_gray")
    assert set(table.status) == {"too_few_events"}
    assert set(table.n) == {N}


@pytest.mark.parametrize("model", MODELS)
def test_order_layout_neighbours_and_threads_do_not_matter(model):
    gaps = np.where(np.random.default_rng(1).uniform(size=X.shape) < 0.1 * (np.arange(21) % 5 == 0), np.nan, np.exp(X))
    table, rows = scan(gaps, model=model), np.random.default_rng(2).permutation(N)
    assert_same(table, scan(gaps[rows], OUTCOME.take(rows), adjust=Z.iloc[rows], model=model))
    assert_same(table, scan(np.asfortranarray(gaps), model=model))
    assert_same(table, pd.concat([scan(gaps[:, j], model=model) for j in range(21)]))
    wide = np.tile(gaps, 300)
    pd.testing.assert_frame_equal(scan(wide, model=model), scan(wide, model=model, threads=3), check_exact=True)


@pytest.mark.parametrize(("shift", "unit"), [(1e6, 1), (0, 1e120), (0, 1e-120)])
def test_shifts_and_units_change_nothing_else(shift, unit):
    assert_same(scan(), scan(X * unit + shift, adjust=Z.assign(age=Z.age * unit + shift)))


def test_per():
    features = np.column_stack([X[:, 0] * 3, np.digitize(X[:, 0], [0, 1])])
    automatic, per_unit = scan(features), scan(features, per="unit")
    assert automatic.per.tolist() == ["sd", "unit"]
    np.testing.assert_allclose(automatic.beta, per_unit.beta * [features[:, 0].std(ddof=1), 1])


def test_labelled_inputs_are_matched_by_name():
    names = pd.Index([f"s{i}" for i in range(N)])
    outcome = sc.Outcome(pd.Series(TIME, names), pd.Series(STATUS, names), censored=0)
    assert_same(scan(), scan(pd.DataFrame(X, names)[::-1], outcome, adjust=Z.set_axis(names).sample(frac=1)))
    with pytest.raises(sc.InputError, match="lacks 1 of the outcome's samples, such as 's0'"):
        scan(pd.DataFrame(X, names)[1:], outcome, adjust=None)


@pytest.mark.parametrize("model", MODELS)
def test_a_separated_covariate_leaves_the_features_at_their_limit(model):
    """A level without events ends with no risk, as if its samples had not been there."""
    spared = (STATUS == 2) & (np.arange(N) < 60) if model == "fine_gray" else (STATUS != 1) & (np.arange(N) < 40)
    outcome = sc.Outcome(TIME, np.where(STATUS == 0, 1, STATUS), censored=[]) if model == "fine_gray" else OUTCOME
    with_level = scan(outcome=outcome, adjust=Z.assign(spared=spared), model=model, per="unit")
    without = scan(X[~spared], outcome.take(~spared), adjust=Z[~spared], model=model, per="unit")
    assert set(with_level.status) == {"ok"}
    np.testing.assert_allclose(with_level[["beta", "se", "p"]], without[["beta", "se", "p"]], 1e-5)


def test_a_level_that_only_one_features_gaps_separate_or_empty():
    level = np.isin(np.arange(N), [*np.flatnonzero(STATUS == 0)[:5], np.flatnonzero(STATUS == 1)[0]])
    features = np.column_stack([np.where(level & (STATUS == 1), np.nan, X[:, 0]), np.where(level, np.nan, X[:, 0])])
    table = scan(features, adjust=Z.assign(level=level), per="unit")
    want = scan(X[~level, 0], OUTCOME.take(~level), adjust=Z[~level], per="unit")
    np.testing.assert_allclose(table[["beta", "se", "p"]], want[["beta", "se", "p"]].iloc[[0, 0]], 1e-5)


def test_a_feature_that_orders_the_events_is_penalised():
    assert scan(-TIME, adjust=None).status[0] in ("firth", "not_converged")
    few = OUTCOME.take(np.arange(25))
    assert scan(-pd.Series(few.time).rank(), few, adjust=None).status[0] == "firth"


@pytest.mark.parametrize("size", [30, 80, 400])
def test_a_late_outlier_does_not_cancel_the_earlier_risk_sets(size):
    entry, feature = np.zeros(N), X[:, 0].copy()
    outlier = np.flatnonzero(STATUS == 1)[np.argsort(TIME[STATUS == 1])[50]]
    entry[outlier], feature[outlier] = TIME[outlier] * (1 - 1e-6), size
    row = scan(feature, sc.Outcome(TIME, STATUS, censored=0, entry=entry), adjust=None, per="unit").iloc[0]
    others = np.arange(N) != outlier
    model = (
        plain_model(TIME, STATUS, feature[:, None], entry)
        if size < 50
        else plain_model(TIME[others], STATUS[others], X[others, :1])
    )
    beta = model.fit()
    assert row.status == "ok"
    np.testing.assert_allclose([row.beta, row.se], [beta[0], model.covariance(beta, False)[0, 0] ** 0.5], 1e-6)


def test_neg_log10_p_goes_on_where_p_underflows():
    rng = np.random.default_rng(4)
    x = rng.normal(size=5000)
    outcome = sc.Outcome(rng.exponential(size=5000) * np.exp(-1.5 * x), np.ones(5000, int), censored=[])
    row, fit = sc.scan(outcome, x).iloc[0], sc.cox(outcome, x)
    assert row.p == 0
    assert row.neg_log10_p == pytest.approx(
        -(norm.logsf(np.sqrt(2 * (fit.loglik - fit.null_loglik))) + np.log(2)) / np.log(10)
    )


def test_multiplicity():
    table = pd.concat([scan(), scan(cause=2)], ignore_index=True)
    np.testing.assert_allclose(table.q[:21], false_discovery_control(table.p[:21]))
    pd.testing.assert_frame_equal(adjust_p(table), table)
    assert inflation(2 * norm.sf(1.2 * norm.isf([0.1, 0.25, 0.4, np.nan]))) == pytest.approx(1.44)


@pytest.mark.parametrize("model", MODELS)
def test_the_screen_fits_only_what_passes(model):
    screened, full = scan(screen=0.05, model=model), scan(model=model)
    passed = screened.status == "ok"
    assert passed[0] and 10 < (~passed).sum() == (screened.status == "screened_out").sum()
    assert_same(screened[passed], full[passed])
    assert (screened.p[~passed] >= 0.05).all() and set(screened.p_method[~passed]) == {"screen"}
    np.testing.assert_allclose(norm.isf(screened.p[~passed] / 2), norm.isf(full.p[~passed] / 2), atol=0.2)


@pytest.mark.parametrize("design", ["matched pairs", "age scale"])
def test_the_score_test_is_not_inflated_where_risk_sets_differ(design):
    rng = np.random.default_rng(9)
    noise, entry = rng.normal(size=(N, 4000)), rng.uniform(0, 10, N)
    if design == "matched pairs":
        table = scan(noise, adjust=None, strata=np.arange(N) // 2, screen=1e-9)
    else:
        table = scan(noise + entry[:, None], sc.Outcome(entry + TIME, STATUS, 0, entry), adjust=None, screen=1e-9)
    assert 0.03 < (table.p < 0.05).mean() < 0.065


def test_saddlepoint_p_matches_permutation_for_a_rare_feature():
    rng = np.random.default_rng(6)
    residuals = sc.cox(OUTCOME, cause=1).martingale_residuals().to_numpy()
    draws = residuals[rng.integers(N, size=(400_000, 5))].sum(axis=1)
    for carriers in (np.argsort(residuals)[[-30, -20, -15, -10, -5]], np.argsort(residuals)[[3, 6, 10, 20, 30]]):
        total = residuals[carriers].sum()
        exact = 2 * min((draws >= total).mean(), (draws <= total).mean())
        p = scan(np.isin(np.arange(N), carriers), adjust=None, cluster=np.arange(N)).p[0]
        assert exact < 0.01 and 0.6 < p / exact < 1.6


@pytest.mark.parametrize("model", MODELS)
def test_whole_weights_act_as_copies_and_their_unit_is_irrelevant(model):
    weights = np.random.default_rng(7).integers(1, 4, N)
    rows = np.repeat(np.arange(N), weights)
    options = {"model": model, "ties": "breslow", "per": "unit"}
    weighted = scan(weights=weights, **options)
    copied = scan(X[rows], OUTCOME.take(rows), adjust=Z.iloc[rows], cluster=rows, **options)
    np.testing.assert_allclose(weighted[["beta", "se"]], copied[["beta", "se"]], 1e-6, atol=1e-8)
    assert_same(weighted, scan(weights=weights * 1e-9, **options))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cluster": np.arange(N) % 29}, "29 levels.*30.*strata"),
        ({"weights": np.arange(N)}, "positive.*sample 0 has 0"),
        ({"adjust": Z.assign(months=12 * Z.age)}, "'months' is collinear with 'age'"),
        ({"strata": Z.sex}, "'sex=m' is collinear with the strata"),
        ({"adjust": Z.assign(age=Z.age.where(Z.index != 7))}, "'age' is missing for sample 7"),
        ({"features": np.where(X > 2.9, np.inf, X)}, "infinite"),
        ({"features": Z}, "'sex' of features is not numeric"),
        ({"features": X.T}, "21 rows and the outcome 200"),
        ({"cause": "relapse"}, r"'relapse'.*\[1, 2\]"),
        ({"model": "cox"}, "cause_specific, fine_gray"),
        ({"interaction": "arm"}, "'arm'.*adjust"),
    ],
)
def test_bad_input_is_refused_by_name(options, message):
    with pytest.raises(sc.InputError, match=message):
        scan(**options)
