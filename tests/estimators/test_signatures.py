"""Panels, several assays, risk groups and comparisons."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2, t

import survcore as sc
from survcore.estimators.penalised.panel import Panels
from survcore.estimators.penalised.path import Standardised
from survcore.estimators.penalised.tuning import Problem, penalties
from survcore.estimators.sample import Sample
from survcore.estimators.validation.centres import spread
from validation.risk import follow_up

RANDOM = np.random.default_rng(5)
X = pd.DataFrame(RANDOM.normal(size=(400, 400))).add_prefix("g")
TERMS = pd.DataFrame({"age": RANDOM.normal(60, 10, 400), "stage": RANDOM.choice(["I", "II", "III"], 400)})
OUTCOME = follow_up(RANDOM, 0.2 * np.exp(0.5 * X.iloc[:, :4].sum(axis=1) + 0.03 * (TERMS.age - 60)).to_numpy(), 0.1)
CAUSAL = {"g0", "g1", "g2", "g3"}


@pytest.mark.parametrize("model", ["cause_specific", "fine_gray"])
def test_a_panel_keeps_to_its_size_over_all_hazards_and_finds_the_causal_features(model):
    settings = {"cause": 1, "model": model, "features": X}
    panel = sc.risk_model(OUTCOME, TERMS, max_features=10, **settings).features
    assert set(panel) >= CAUSAL and len(panel) < len(sc.risk_model(OUTCOME, TERMS, **settings).features)
    assert len(set(sc.risk_model(OUTCOME, TERMS, max_features=2, **settings).features) & CAUSAL) == 2


def test_a_panel_without_shrinkage_is_the_cox_model_of_its_features():
    features, age = Standardised(X.to_numpy().T, None), TERMS[["age"]].to_numpy()
    path = Problem(Sample.of(OUTCOME), 1, "cause_specific", "efron", age, features, 0.5).path()
    solution = [path.solve(penalty) for penalty in penalties(path.largest)[:25]][-1]
    shrunk, *_, refitted = Panels(path, age, 4).blends(solution)
    assert len(solution.features) > 4 and refitted.features.tolist() == [0, 1, 2, 3]
    assert set(shrunk.beta) < set(solution.beta)
    expected = sc.cox(OUTCOME, TERMS[["age"]].join(X.iloc[:, :4]), cause=1).beta
    np.testing.assert_allclose([*refitted.clinical, *refitted.beta / features.scale[:4]], expected, rtol=1e-6)


def test_a_path_with_penalty_factors_is_optimal():
    features = Standardised(X.to_numpy().T[:30], None)
    factors = np.repeat([3.0, 1.0], 15)
    path = Problem(Sample.of(OUTCOME), 1, "cause_specific", "efron", np.zeros((400, 0)), features, 0.5, factors).path()
    x, cases = features.exact(np.arange(30)).T, OUTCOME.codes == 1
    for penalty in penalties(path.largest)[:80]:
        solution, beta = path.solve(penalty), np.zeros(30)
        beta[solution.features] = solution.beta
        sets = (OUTCOME.time >= OUTCOME.time[cases, None]) * np.exp(x @ beta)
        score = (cases - (sets / sets.sum(axis=1, keepdims=True)).sum(axis=0)) @ x / 400
        slope = score / (penalty * factors / 2) - beta
        assert np.where(beta == 0, np.abs(slope) - 1, np.abs(slope - np.sign(beta))).max() < 1e-3
    assert beta[:15].any() and beta[15:].any()


def test_a_large_assay_of_noise_gets_a_penalty_of_its_own():
    assays = {"small": X.iloc[:, :6], "noise": X.iloc[:, 6:]}
    settings = {"cause": 1, "model": "fine_gray"}
    apart = sc.risk_model(OUTCOME, features=assays, **settings)
    together = sc.risk_model(OUTCOME, features=X, **settings)
    assert {f"small:{name}" for name in CAUSAL} <= set(apart.features)
    assert len(apart.features) < 8 < len(together.features)
    assert apart.signature.beta.max() > 1.2 * together.signature.beta.max()
    assert apart.predict(None, [3], features=assays).shape == (400, 1)


def test_the_score_table_gives_the_risk_by_hand():
    terms = TERMS.assign(size=X.g9)
    settings = {"per": {"age": 10, "size": "sd"}, "interactions": [("age", "size")], "strata": X.g8.gt(0).rename("sex")}
    model = sc.risk_model(OUTCOME, terms, cause=1, model="fine_gray", features=X.iloc[:, :8], **settings)
    rows, baselines = model.score_table([3])
    values = X.assign(
        constant=1, **terms, **pd.get_dummies(TERMS.stage, "stage", "="), **{"age*size": terms.age * X.g9}
    )
    score = (values[rows.term].to_numpy(float) - rows.centre.to_numpy()) @ rows.coefficient
    hazard = baselines.set_index("stratum").cumulative_hazard["sex=" + X.g8.gt(0).astype(str)].to_numpy()
    expected = model.predict(terms, [3], features=X, strata=settings["strata"])[3.0]
    np.testing.assert_allclose(-np.expm1(-hazard * np.exp(score)), expected, rtol=1e-9)


def test_cut_points_come_from_the_training_samples():
    settings = {"cause": 1, "risk_groups": [0.25, 0.75], "horizon": 3}
    assert sc.risk_model(OUTCOME, TERMS, **settings).groups(TERMS).value_counts().sort_index().tolist() == [
        100,
        200,
        100,
    ]
    held_out = sc.cross_validate(OUTCOME, TERMS, horizons=[3], folds=3, **settings)
    rows = np.flatnonzero(held_out.fold != 1)
    model = sc.risk_model(OUTCOME.take(rows), TERMS.iloc[rows], **settings)
    assert model.groups(TERMS.drop(rows)).tolist() == held_out.group.drop(rows).tolist()
    stated = sc.cross_validate(OUTCOME, TERMS, cause=1, horizons=[3], folds=3, risk_groups={"risks": [0.4]})
    assert (stated.group == 1 + (stated[3.0] > 0.4)).all()
    plain, found = sc.gray_test(OUTCOME, stated.group, cause=1), sc.risk_group_test(OUTCOME, stated, cause=1)
    assert found.statistic == plain.statistic and found.p == pytest.approx(chi2.sf(plain.statistic / 2, 1))


def test_samples_with_one_risk_share_a_group():
    groups = sc.risk_model(OUTCOME, TERMS[["stage"]], cause=1, risk_groups=[0.1, 0.5], horizon=3).groups(TERMS)
    assert (groups.groupby(TERMS.stage).nunique() == 1).all()


@pytest.mark.parametrize(
    "settings", [{"risk_groups": [0.5]}, {"risk_groups": [0.6, 0.4], "horizon": 3}, {"max_features": 3}]
)
def test_unusable_settings_are_refused(settings):
    with pytest.raises(sc.InputError, match=next(iter(settings))):
        sc.risk_model(OUTCOME, TERMS, cause=1, **settings)


def test_the_area_under_the_roc_curve_is_the_auc():
    found = sc.validate(OUTCOME, (X.g0.round() + 9) / 20, cause=1, horizon=3)
    curve = found.roc_curve()
    area = np.trapezoid(curve.sensitivity, curve.false_positive_rate)
    assert area == pytest.approx(found.estimates["auc"].value, abs=2e-4)
    assert curve.iloc[[0, -1], 1:].to_numpy().tolist() == [[0, 0], [1, 1]]


def test_the_mean_gain_has_the_error_of_the_jackknife():
    def gain(rows):
        risks = [(X[name].rank() / 500).iloc[rows].to_numpy() for name in ("g0", "g9")]
        settings = {"cause": 1, "censoring_groups": []}
        both = [[sc.validate(OUTCOME.take(rows), risk, horizon=at, **settings) for at in (1, 4)] for risk in risks]
        return sc.mean_gain(*both), both

    whole, (ours, theirs) = gain(np.arange(80))
    each = [model.gain_over(other).estimate for model, other in zip(ours, theirs, strict=True)]
    np.testing.assert_allclose(whole.estimate, np.mean(each, axis=0))
    without = np.array([gain(np.delete(np.arange(80), row))[0].estimate for row in range(80)])
    np.testing.assert_allclose(whole.se, np.sqrt(79 * without.var(axis=0)), rtol=0.08)


def test_the_spread_of_equally_precise_centres_is_that_of_a_sample():
    values = np.array([0.7, 1.0, 1.1, 1.6, np.nan])
    found = spread(values, np.full(5, 0.1))
    variance = np.nanvar(values, ddof=1)
    assert found["centres"] == 4 and found["estimate"] == pytest.approx(1.1)
    assert found["ci_high"] == pytest.approx(1.1 + t.ppf(0.975, 3) * np.sqrt(variance / 4))
    assert found["new_high"] == pytest.approx(1.1 + t.ppf(0.975, 2) * np.sqrt(variance - 0.01 + variance / 4))
    assert np.isnan(spread(values[:2], np.full(2, 0.1))["new_low"])


def test_tied_risks_never_seem_to_discriminate():
    for seed in range(10):
        random = np.random.default_rng(seed)
        outcome = sc.Outcome(random.exponential(4, 300), random.integers(0, 3, 300), 0)
        fold = np.arange(300) % 5
        risks = pd.DataFrame({"risk": 0.3 + fold / 100, "fold": fold})
        ranks = sc.validate(outcome, risks, cause=1, horizon=3).performance.query("metric in ['auc', 'c_index']")
        assert (ranks["ci_low"] <= 0.5).all() and (ranks["ci_high"] >= 0.5).all()
