import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

import survcore as sc
from survcore.estimators.counting_process import Stretches, TimeVarying
from survcore.estimators.fit import Fit
from survcore.estimators.sample import Sample

N = 70
RNG = np.random.default_rng(8)
TIME, STATUS, AGE = RNG.integers(1, 12, N), RNG.choice(3, N, p=[0.2, 0.6, 0.2]), RNG.normal(size=(N, 1))
OUTCOME = sc.Outcome(TIME, STATUS, censored=0)
VISITS = pd.DataFrame({"sample": np.repeat(np.arange(N), 6), "time": np.tile([0, 1, 3, 4, 7, 10], N)}).assign(
    a=lambda v: np.where(RNG.uniform(size=len(v)) < 0.3, np.nan, RNG.normal(size=len(v))),
    b=lambda v: np.where(RNG.uniform(size=len(v)) < 0.3, np.nan, RNG.lognormal(size=len(v))),
)


def brute_force(markers, fixed):
    """Breslow's likelihood, looking up each sample's last value strictly before each event."""
    terms = []
    for i in np.flatnonzero(STATUS == 1):
        last = VISITS[VISITS.time < TIME[i]].groupby("sample")[markers].last().to_numpy()
        x = np.column_stack([fixed, last])
        known = ~np.isnan(x).any(axis=1)
        if known[i]:
            terms.append(x[known & (TIME[i] <= TIME)] - x[i])
    best = minimize(
        lambda b: sum(np.log(np.exp(x @ b).sum()) for x in terms), np.zeros(terms[0].shape[1]), jac="3-point", tol=1e-9
    )
    return best.x, len(terms)


def test_last_value_strictly_before_in_any_order():
    shuffled = VISITS.sample(frac=1, random_state=1)
    table = sc.scan_markers(OUTCOME, shuffled, cause=1, adjust=AGE, ties="breslow").set_index("feature")
    for name in "ab":
        beta, events = brute_force([name], AGE)
        measured = VISITS[VISITS[name].notna() & (VISITS.time < TIME[VISITS["sample"]])]
        assert (table.n[name], table.events[name]) == (measured["sample"].nunique(), events)
        assert table.beta[name] == pytest.approx(beta[-1], abs=1e-6)


def test_time_varying_adjustment():
    beta, _ = brute_force(["b", "a"], AGE)
    table = sc.scan_markers(OUTCOME, VISITS, cause=1, adjust=AGE, adjust_markers=["b"], ties="breslow")
    stretches = Stretches(Sample.of(OUTCOME, AGE), TimeVarying(VISITS, ["b", "a"]))
    fit = Fit(stretches.sample, 1, "cause_specific", "breslow")
    assert table.feature.tolist() == ["a"]
    np.testing.assert_allclose([*fit.beta, table.beta[0]], [*beta, beta[-1]], atol=1e-6)
    assert len(fit.martingale_residuals()) == fit.n == table.n[0]


def test_a_fixed_feature_with_a_time_varying_covariate():
    features = np.column_stack([np.where(np.arange(N) < 5, np.nan, AGE[:, 0]), np.where(np.arange(N) < 30, np.nan, 1)])
    table = sc.scan(OUTCOME, features, cause=1, time_varying=VISITS.drop(columns="b"), ties="breslow")
    beta, events = brute_force(["a"], features[:, :1])
    assert table.status.tolist() == ["ok", "too_missing"]
    assert (table.beta[0] / table.scale[0], table.events[0]) == (pytest.approx(beta[0], abs=1e-6), events)


def test_repeating_one_value_changes_nothing_even_with_weights():
    weights, constant = RNG.uniform(1, 3, N), VISITS.assign(a=AGE[VISITS["sample"], 0])
    varying = sc.scan_markers(OUTCOME, constant, cause=1, features=["a"], weights=weights)
    fixed = sc.scan(OUTCOME, AGE, cause=1, weights=weights, per="unit")
    np.testing.assert_allclose(varying[["n", "beta", "se", "ph_p"]], fixed[["n", "beta", "se", "ph_p"]], 1e-5)


@pytest.mark.parametrize(
    ("visits", "options", "message"),
    [
        (VISITS, {"model": "fine_gray"}, "after a competing event"),
        (pd.concat([VISITS, VISITS.assign(b=VISITS.b + 1)]), {}, "two values of 'b'"),
        (VISITS.assign(time=VISITS.time + 100), {}, "origin and unit"),
    ],
)
def test_refusals(visits, options, message):
    with pytest.raises(sc.InputError, match=message):
        sc.scan_markers(OUTCOME, visits, cause=1, **options)
