"""Fine-Gray's weights and the validation's, where censoring or entry depends on a covariate or a feature."""

import numpy as np
import pandas as pd
import pytest

import survcore as sc
from survcore.engine import knots
from tests.brute_force import Data, Model
from validation.recruitment import prentice, staggered_entry, steady_accrual, two_waves

ESTIMATES = ["beta", "se", "p"]


def scan(outcome, features, **options):
    return sc.scan(outcome, features, cause=1, model="fine_gray", per="unit", **options)


def tilted_model(data, x, intervals):
    """The weights of docs/methods.md, sample by sample, in one censoring group."""
    model = Model(data, x[:, None], fine_gray=True)
    first, last = data.time[data.status == 2].min(), model.times.max()
    censored = (data.status == 0) & (first <= data.time) & (data.time < last)
    entered = (first <= data.entry) & (data.entry < last)
    changes = np.sort(np.concatenate([data.time[censored], data.entry[entered]]))
    bounds = np.ceil(np.arange(intervals + 1) * len(changes) / intervals)

    def place(times):
        return np.interp(np.searchsorted(changes, times), bounds, np.arange(intervals + 1))

    score = (x - np.average(x, weights=data.weights)) / np.sqrt(np.cov(x, aweights=data.weights, ddof=0))
    basis = np.vander(score / np.sqrt(4 + score**2), 4, increasing=True)
    weights = data.weights / data.weights.mean()
    own, pooled = [np.ones(len(x))], [1.0]
    for k in range(intervals):
        leaves, arrives = np.floor(place(data.time)) == k, np.floor(place(data.entry)) == k
        exposure = np.where(censored & leaves, 1, (place(data.time) - k).clip(0, 1)) * (place(data.entry) < k + 1)
        gram = basis.T @ (basis * (weights * exposure)[:, None]) + 0.05 * np.diag([0, 1, 1, 1])
        staying = []
        for happened, least in ((censored & leaves, 0.02), (entered & arrives, 0.25)):
            average = 1 - weights @ happened / (weights @ exposure)
            cubic = basis @ np.linalg.solve(gram, basis.T @ (weights * happened))
            staying.append(((1 - cubic).clip(least * average, 1), average))
        own.append(own[-1] * staying[0][0] / staying[1][0])
        pooled.append(pooled[-1] * staying[0][1] / staying[1][1])

    def tilt(sample, times):
        at = place(times), np.arange(intervals + 1)
        return np.interp(*at, np.array(own)[:, sample]) / np.interp(*at, pooled)

    model.matrix -= model.retained
    for sample in np.flatnonzero(data.status == 2):
        model.retained[:, sample] *= tilt(sample, model.times) / tilt(sample, data.time[sample])
    model.matrix += model.retained
    return model


def as_data(outcome, weights, strata):
    n = len(outcome)
    entry = np.full(n, -1.0) if outcome.entry is None else outcome.entry
    return Data(outcome.time, outcome.codes, entry, strata, weights, np.arange(n), np.zeros(n))


@pytest.mark.parametrize("make", [two_waves, staggered_entry])
@pytest.mark.parametrize("plain", [True, False])
def test_the_fit_is_that_of_the_weights_definition(make, plain, monkeypatch):
    monkeypatch.setattr(knots, "_CHANGES_PER_INTERVAL", 1)
    monkeypatch.setattr(knots, "_MOST_INTERVALS", 3)
    monkeypatch.setattr(knots, "_MOST_INTERVALS_WITH_ENTRY", 3)
    rng, n = np.random.default_rng(3), 160
    study = make(n, rng)
    x = study.recruitment + rng.normal(size=n)
    weights, strata = (np.ones(n), np.zeros(n)) if plain else (rng.uniform(1, 2, n), np.arange(n) % 2)
    row = scan(study.outcome, x, **({} if plain else {"weights": weights, "strata": strata})).iloc[0]
    model = tilted_model(as_data(study.outcome, weights, strata), x, 3)
    assert row.censoring_weights == "feature"
    assert row.beta == pytest.approx(model.fit()[0], abs=1e-6)


@pytest.mark.parametrize("make", [two_waves, staggered_entry])
def test_the_sandwich_is_the_jackknife_of_the_whole_procedure(make):
    rng, n = np.random.default_rng(5), 300
    study = make(n, rng)
    x = study.recruitment + 1.5 * rng.normal(size=n)
    row = scan(study.outcome, x).iloc[0]
    moved = [scan(study.outcome, x, weights=1 + 1e-3 * (np.arange(n) == i), ph_test=False).beta[0] for i in range(n)]
    assert row.censoring_weights == "feature"
    assert row.se == pytest.approx(np.linalg.norm((moved - row.beta) / 1e-3), rel=0.02)


@pytest.mark.parametrize("make", [two_waves, steady_accrual, staggered_entry])
def test_null_features_that_follow_recruitment_stay_null(make):
    rng = np.random.default_rng(0)
    study = make(20_000, rng)
    features = 0.4 * study.recruitment[:, None] + rng.normal(size=(20_000, 16))
    features[:, 8:] = np.where(rng.random((20_000, 8)) < 0.1, np.nan, np.exp(features[:, 8:] / 2))
    pooled, followed = (scan(study.outcome, features, adjust=study.age, censoring_groups=g) for g in ([], None))
    assert (pooled.beta / pooled.se).mean() > 2
    assert abs((followed.beta / followed.se).mean()) < 0.8
    assert set(pooled.censoring_weights) == {"pooled"}
    assert set(followed.censoring_weights) == {"feature"}


def test_where_nothing_depends_the_weights_are_pooled_whatever_the_neighbours():
    rng = np.random.default_rng(1)
    study = two_waves(2000, rng)
    features = rng.normal(size=(2000, 20)) + study.recruitment[:, None] * (np.arange(20) % 2)
    found = scan(study.outcome, features, adjust=study.age)
    pooled = scan(study.outcome, features[:, ::2], adjust=study.age, censoring_groups=[])
    alone = scan(study.outcome, features[:, 1], adjust=study.age)
    assert found.censoring_weights.tolist() == ["pooled", "feature"] * 10
    np.testing.assert_allclose(found[ESTIMATES][::2], pooled[ESTIMATES], rtol=1e-5)
    np.testing.assert_allclose(found[ESTIMATES][1:2], alone[ESTIMATES], rtol=1e-5)


def test_the_weights_follow_an_interaction_and_a_partner():
    rng, n = np.random.default_rng(2), 30_000
    study = two_waves(n, rng)
    arm = pd.DataFrame({"arm": rng.integers(2, size=n)})
    noise = rng.normal(size=(n, 8))
    opposite = noise + ((2 * arm.arm.to_numpy() - 1) * study.recruitment)[:, None]
    for features, options in (
        (opposite, {"adjust": arm, "interaction": "arm"}),
        (noise, {"feature_adjust": noise + study.recruitment[:, None]}),
    ):
        pooled, followed = (scan(study.outcome, features, **options, censoring_groups=g) for g in ([], None))
        assert abs((pooled.beta / pooled.se).mean()) > 3
        assert abs((followed.beta / followed.se).mean()) < 1.5


def test_a_factor_that_censoring_depends_on_gives_the_groups():
    study = two_waves(1000, np.random.default_rng(0))
    frame = pd.DataFrame({"age": study.age, "wave": np.where(study.recruitment > 0, "early", "late")})
    fit = sc.fine_gray(study.outcome, frame, cause=1)
    named = sc.fine_gray(study.outcome, frame, cause=1, censoring_groups=frame.wave)
    assert fit.censoring_weights == "wave"
    pd.testing.assert_frame_equal(fit.coefficients, named.coefficients)
    pd.testing.assert_frame_equal(fit.windows([3]), named.windows([3]))
    assert set(scan(study.outcome, study.age, strata=frame[["wave"]]).censoring_weights) == {"wave"}


def test_a_model_gives_no_ratio_to_the_date_of_recruitment():
    study = steady_accrual(40_000, np.random.default_rng(0))
    frame = pd.DataFrame({"recruited": study.recruitment, "age": study.age})
    assert sc.fine_gray(study.outcome, frame, cause=1, censoring_groups=[]).coefficients.p_wald[0] < 1e-8
    assert sc.fine_gray(study.outcome, frame, cause=1).coefficients.p_wald[0] > 0.05


def test_a_signature_does_not_choose_features_for_their_batch():
    rng, n = np.random.default_rng(0), 20_000
    study = two_waves(n, rng)
    features = pd.DataFrame(rng.normal(size=(n, 30)) + study.recruitment[:, None] * (np.arange(30) < 20))
    paths = (
        sc.elastic_net(study.outcome, features, cause=1, model="fine_gray", penalties=[0.015], censoring_groups=groups)
        for groups in ([], None)
    )
    assert [path.shape[1] > 0 for path in paths] == [True, False]


def true_risks(rate, n, rng):
    """One cause, whose risk by time 3 is known."""
    return rng.exponential(1 / rate, n), 1 - np.exp(-3 * rate)


def test_true_risks_validate_although_the_sick_drop_out():
    rng, n = np.random.default_rng(0), 20_000
    rate = 0.15 * np.exp(rng.normal(size=n))
    event, risk = true_risks(rate, n, rng)
    censoring = rng.exponential(1 / (1.2 * rate))
    outcome = sc.Outcome(np.minimum(event, censoring), event < censoring, censored=False)
    pooled, followed = (sc.validate(outcome, risk, horizon=3, censoring_groups=groups) for groups in ([], None))
    assert pooled.performance.estimate[0] < 0.92
    assert followed.performance.estimate[0] == pytest.approx(1, abs=0.025)
    assert "follow predicted risk" in followed.note


def test_those_never_followed_to_the_horizon_are_left_out_and_counted():
    rng, n = np.random.default_rng(0), 6000
    late = np.arange(n) % 2 == 1
    event, risk = true_risks(np.where(late, 0.4, 0.1), n, rng)
    censoring = np.where(late, rng.uniform(0.5, 2, n), rng.uniform(3, 6, n))
    outcome = sc.Outcome(np.minimum(event, censoring), event < censoring, censored=False)
    found = sc.validate(outcome, risk, horizon=3)
    assert (found.n, found.unfollowed) == (3000, 3000)
    assert found.performance.estimate[0] == pytest.approx(1, abs=0.07)
    gain = found.gain_over(sc.validate(outcome, np.full(n, 0.5), horizon=3)).set_index("metric")
    assert gain.estimate["brier"] == pytest.approx(-((0.5 - risk[0]) ** 2), abs=0.01)


def test_noise_stays_noise_when_cases_enter_just_before_their_event():
    rng = np.random.default_rng(0)
    study = prentice(1000, rng)
    table = sc.scan(study.outcome, rng.normal(size=(len(study.age), 2000)), adjust=study.age, **study.options)
    assert 0.035 < (table.p < 0.05).mean() < 0.065


def test_the_saddlepoint_notices_a_spread_that_goes_with_follow_up():
    """The features vary most among those who are followed longest, which no covariate tells."""
    rng, n = np.random.default_rng(0), 4000
    long = np.arange(n) % 4 == 0
    event, censoring = rng.exponential(size=n), np.where(long, 2, 0.05)
    outcome = sc.Outcome(np.minimum(event, censoring), event < censoring, censored=False)
    table = sc.scan(outcome, rng.normal(size=(n, 1000)) * (1 + 2 * long[:, None]), cluster=np.arange(n))
    assert 0.03 < (table.p < 0.05).mean() < 0.07
