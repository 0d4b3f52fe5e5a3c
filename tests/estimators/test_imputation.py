from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import survcore as sc
from survcore.estimators.imputation import scanner
from survcore.estimators.imputation.chained import impute_chained
from survcore.estimators.imputation.link import Link
from survcore.estimators.imputation.pooling import pool, pool_chi_squared, pool_deviates, pool_wald
from validation.imputation import make_study

REFERENCE = Path(__file__).parents[2] / "validation/reference/pooling"
MULTIPLE = {"cause": 1, "per": "unit", "missing_covariates": "multiple"}


def test_pooling_is_that_of_mice():
    table, values = pd.read_csv(REFERENCE / "estimates.csv"), pd.read_csv(REFERENCE / "values.csv", index_col=0).value
    estimates, se = table[["a", "b", "c"]].to_numpy(), table.se.to_numpy()
    one = pool(estimates[:, 0], se, 60)
    wald = pool_wald(estimates, se[:, None, None] ** 2 * (0.4 + 0.6 * np.eye(3)))
    chi = pool_chi_squared((estimates**2).sum(axis=1) / se**2, 3)
    np.testing.assert_allclose([one.estimate, one.se, one.freedom, one.fmi, *wald[:2], *chi[:2]], values, rtol=1e-9)


def test_a_pooled_deviate_has_students_tail_and_does_not_underflow():
    deviates = np.array([3.0, 3.6, 4.4, 3.9, 4.9, 3.3, 4.1, 4.6])
    assert 2 * stats.norm.sf(pool_deviates(deviates)) == pytest.approx(pool(deviates, 1.0).p, rel=0.01)
    assert 10 < pool_deviates(deviates + 100) < 104


def mixed_table(n, rng):
    known = rng.normal(size=n)
    size = np.exp(0.5 * known + 0.5 * rng.normal(size=n))
    return known, pd.DataFrame(
        {
            "size": size,
            "smoker": (rng.random(n) < expit(known - 1)).astype(float),
            "stage": pd.Categorical(np.digitize(known + rng.logistic(size=n), [-1, 0.5, 2]), ordered=True),
            "site": np.array(list("abc"))[np.argmax(np.outer(known, [1, 0, -1]) + rng.gumbel(size=(n, 3)), axis=1)],
        }
    )


def test_each_type_of_variable_recovers_what_its_gaps_hide():
    rng = np.random.default_rng(0)
    known, whole = mixed_table(6000, rng)
    gaps = whole.mask(rng.random(whole.shape) < expit(1.5 * known - 0.5)[:, None])
    completed = list(impute_chained(gaps, known[:, None], 5, seed=1))

    def means(frame):
        return np.array([frame["size"].mean(), frame.smoker.mean(), frame.stage.astype(float).mean()]), (
            frame.site.value_counts(normalize=True)["a"]
        )

    truth, observed, imputed = (np.append(*means(frame)) for frame in (whole, gaps, pd.concat(completed)))
    assert (np.abs(imputed - truth) < 0.25 * np.abs(observed - truth)).all()
    for frame in completed:
        pd.testing.assert_frame_equal(frame.mask(gaps.isna()), gaps)
        assert frame.notna().all(axis=None) and frame["size"].isin(gaps["size"]).all()


def test_the_draws_follow_the_seed_and_not_the_order_of_rows():
    rng = np.random.default_rng(1)
    known, whole = mixed_table(200, rng)
    gaps, order = whole.mask(rng.random(whole.shape) < 0.2), rng.permutation(200)
    first, other = (impute_chained(gaps, known[:, None], 5, seed).completed(3) for seed in (1, 2))
    pd.testing.assert_frame_equal(
        impute_chained(gaps.iloc[order], known[order, None], 5, 1).completed(3), first.iloc[order]
    )
    assert not first.equals(other)


def test_intervals_for_a_mean_cover():
    rng, covered = np.random.default_rng(2), []
    for seed in range(150):
        known = rng.normal(size=150)
        values = pd.DataFrame({"z": known + rng.normal(size=150)}).mask((rng.random(150) < expit(known))[:, None])
        draws = np.array([frame.z for frame in impute_chained(values, known[:, None], 10, seed)])
        found = pool(draws.mean(axis=1), draws.std(axis=1, ddof=1) / 150**0.5, 149)
        covered.append(abs(found.estimate) < found.margin)
    assert 0.89 < np.mean(covered) < 0.99


def test_a_variable_that_is_hardly_ever_known_is_refused_by_name():
    frame = pd.DataFrame({"rare": [1.0, 2, 3, *[np.nan] * 30]})
    with pytest.raises(sc.InputError, match="'rare' is known for 3 sample"):
        impute_chained(frame, np.zeros((33, 0)), 5, 1)


def test_an_update_is_a_draw_from_the_normal_given_the_feature():
    rng, n = np.random.default_rng(3), 30_000
    covariance = np.array([[1, 0.3, 0.6], [0.3, 1, -0.2], [0.6, -0.2, 1]])
    whole = rng.multivariate_normal(np.zeros(3), covariance, n)
    designs = []
    for _ in range(30):  # a third lack both columns, and a third the first
        design = whole[:, :2].copy()
        design[::3] = rng.multivariate_normal([0, 0], covariance[:2, :2], n // 3)
        design[1::3, 0] = 0.3 * design[1::3, 1] + 0.91**0.5 * rng.normal(size=n // 3)
        designs.append(design)
    link = Link(designs, np.zeros((n, 0)), 1)
    updated = np.column_stack([*next(link.updated(whole[:, 2:])), whole[:, 2]])
    for start in range(3):
        np.testing.assert_allclose(np.cov(updated[start::3].T), covariance, atol=0.05)


@pytest.mark.parametrize("model", ["cause_specific", "fine_gray"])
def test_a_null_feature_that_follows_the_confounder_stays_null(model):
    rng = np.random.default_rng(4)
    outcome, covariates, burden, causal = make_study(12_000, model, "number", rng)
    covariates["causal"] = causal
    features = rng.normal(size=(12_000, 4)) + burden[:, None] * [0, 0.1, 0.4, 1]
    features[::9, 2] = np.nan
    whole = sc.scan(outcome, features, cause=1, model=model, per="unit", adjust=covariates.assign(burden=burden))
    pooled = sc.scan(outcome, features, model=model, adjust=covariates, imputations=10, **MULTIPLE)
    filled = sc.scan(outcome, features, cause=1, model=model, adjust=covariates.fillna(0))
    assert filled.p[3] < 1e-20
    assert (np.abs(pooled.beta - whole.beta) < 1.3 * pooled.se).all()
    known = covariates.burden.notna().to_numpy()
    alone = sc.scan(outcome.take(known), features[known], cause=1, model=model, per="unit", adjust=covariates[known])
    np.testing.assert_allclose(
        pooled[["complete_n", "complete_beta", "complete_p"]], alone[["n", "beta", "p"]], rtol=1e-4
    )
    assert pooled.n[0] == 12_000 and (pooled.se < pooled.complete_se)[:2].all()


@pytest.mark.parametrize("design", ["plain", "weights", "screen"])
def test_the_short_cut_agrees_with_fitting_every_imputation(design, monkeypatch):
    rng = np.random.default_rng(5)
    outcome, covariates, burden, causal = make_study(1500, "cause_specific", "stage", rng)
    latent = rng.normal(size=(1500, 12)) + 0.1 * burden[:, None] + np.outer(causal, np.arange(12) % 2) / 3
    features = np.hstack([latent, np.exp(latent), latent > 1.8])
    options = {"weights": {"weights": rng.uniform(1, 3, 1500)}, "screen": {"screen": 1e-3}}.get(design, {})
    quick = sc.scan(outcome, features, adjust=covariates, **MULTIPLE, **options)
    monkeypatch.setattr(scanner, "_LARGEST_ERROR", 0)
    exact = sc.scan(outcome, features, adjust=covariates, **MULTIPLE, **options)
    assert (quick.beta != exact.beta).mean() > 0.4
    # They weigh the samples' gaps a little differently, so they may differ about as much as two seeds do.
    assert np.linalg.norm(quick.beta - exact.beta) < np.linalg.norm(exact.mc_error) * 2**0.5
    assert np.abs(stats.norm.isf(quick.p / 2) - stats.norm.isf(exact.p / 2)).mean() < 0.1


def test_a_feature_that_the_imputation_already_knows_is_not_used_twice():
    outcome, covariates, _, causal = make_study(2500, "cause_specific", "number", np.random.default_rng(6))
    learned, told = (
        sc.scan(outcome, causal, adjust=covariates, auxiliary=known, **MULTIPLE) for known in (None, causal)
    )
    assert told.beta[0] == pytest.approx(learned.beta[0], abs=0.4 * learned.se[0])
    assert told.se[0] == pytest.approx(learned.se[0], rel=0.1)


def test_interactions_partners_and_markers_are_pooled_too():
    rng, n = np.random.default_rng(7), 4000
    outcome, covariates, burden, causal = make_study(n, "cause_specific", "number", rng)
    covariates = covariates.assign(causal=causal, arm=rng.choice(["a", "b"], n))
    with_gap = covariates.assign(arm=covariates.arm.mask(rng.random(n) < 0.1))
    whole = covariates.assign(burden=burden)
    x = (burden + rng.normal(size=n))[:, None]
    visits = pd.DataFrame(
        {"sample": np.tile(np.arange(n), 2), "time": np.repeat([-1, 0.4], n), "x": np.tile(x[:, 0], 2)}
    )
    calls = [
        lambda **options: sc.scan(outcome, x, interaction="arm", **options),
        lambda **options: sc.scan(outcome, x, feature_adjust=np.cos(np.arange(n))[:, None], **options),
        lambda **options: sc.scan_markers(outcome, visits, **options),
    ]
    for call in calls:
        pooled, truth = call(adjust=covariates, imputations=5, **MULTIPLE), call(adjust=whole, cause=1, per="unit")
        columns = pooled.filter(regex="^beta").columns
        assert np.abs(pooled[columns] - truth[columns]).to_numpy().max() < 1.5 * pooled.se[0]
        assert 0 < pooled.fmi[0] < 0.7
    with pytest.raises(sc.InputError, match="interaction: 'arm' has gaps"):
        calls[0](adjust=with_gap, imputations=5, **MULTIPLE)


def test_features_that_cannot_be_fitted_keep_their_reason():
    outcome, covariates, _, causal = make_study(300, "cause_specific", "stage", np.random.default_rng(8))
    features = np.column_stack([causal, np.ones(300), covariates.age, np.full(300, np.nan), np.arange(300) < 2])
    table = sc.scan(outcome, features, adjust=covariates, **MULTIPLE)
    assert table.status.tolist() == ["ok", "constant", "collinear", "too_missing", "filtered"]
    assert table.p.notna().tolist() == table.fmi.notna().tolist() == [True, False, False, False, False]
