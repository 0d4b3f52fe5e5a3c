"""Terms that rest on a few samples or clusters."""

import numpy as np
import pandas as pd
import pytest

import survcore as sc

N = 400
RANDOM = np.random.default_rng(0)
TIME, STATUS = np.sort(RANDOM.exponential(size=N)), np.resize([1, 0, 2, 0], N)
OUTCOME = sc.Outcome(TIME, STATUS, censored=0)
MODELS = ["cause_specific", "fine_gray"]


def carried_by(rows):
    return np.isin(np.arange(N), rows).astype(float)


def test_a_feature_needs_five_samples_off_its_commonest_value():
    four, five = carried_by([0, 4, 9, 50]), carried_by([0, 4, 9, 50, 51])
    features = np.column_stack([four, 1 - four, four * TIME + four, 2 - four, five, 0 * four, RANDOM.normal(size=N)])
    table = sc.scan(OUTCOME, features, cause=1)
    assert table.status.tolist() == [*["filtered"] * 4, "ok", "constant", "ok"]
    assert table.loc[[0, 4], ["carriers", "carrier_events"]].to_numpy().tolist() == [[4, 2], [5, 2]]
    assert pd.isna(table.carriers[6])
    assert sc.scan(OUTCOME, features[:, :4], cause=1, min_carriers=1).p.notna().all()


def test_gains_and_losses_count_together_as_carriers():
    few = carried_by([0, 4]) - carried_by([9, 399])
    enough = few + carried_by([398])
    gaps = np.where(carried_by(range(10, 60)), np.nan, few + 2)
    table = sc.scan(OUTCOME, np.column_stack([few, gaps, enough]), cause=1)
    assert (table.status == "filtered").tolist() == [True, True, False]


def test_the_noise_of_imputed_dosages_makes_no_carriers():
    noise = np.random.default_rng(1).uniform(0, 0.02, N)
    one, five = noise + carried_by([0]), noise + carried_by([0, 4, 9, 50, 399])
    table = sc.scan(OUTCOME, np.column_stack([one, 2 - one, five, noise]), cause=1)
    assert (table.status == "filtered").tolist() == [True, True, False, False]


def test_an_interaction_needs_carriers_in_both_arms():
    arm = pd.DataFrame({"arm": np.arange(N) % 8 < 4})
    features = np.column_stack([carried_by([*range(0, N, 16), *range(1, N, 16), 4, 12]), carried_by(range(0, N, 3))])
    assert sc.scan(OUTCOME, features, cause=1, adjust=arm, interaction="arm").p.isna().tolist() == [True, False]


def test_a_marker_counts_subjects_and_not_visits():
    visits = pd.DataFrame({"sample": np.repeat(np.arange(N), 6), "time": np.tile(np.arange(-1, 5) / 100, N)})
    visits["rare"] = visits["sample"].isin([200, 204]).astype(float)
    row = sc.scan_markers(OUTCOME, visits, cause=1).iloc[0]
    assert (row.status, row.carriers) == ("filtered", 2)


def test_a_signature_cannot_choose_a_feature_for_its_two_carriers():
    features = pd.DataFrame({"rare": carried_by([0, 4]), "noise": RANDOM.normal(size=N)})
    assert "rare" in sc.elastic_net(OUTCOME, features, cause=1, min_carriers=1)
    assert "rare" not in sc.elastic_net(OUTCOME, features, cause=1)
    assert "rare" not in sc.risk_model(OUTCOME, cause=1, features=features).features


@pytest.mark.parametrize("model", MODELS)
def test_carriers_without_events_never_get_a_raised_ratio(model):
    """They are censored so early that Firth's half event is far more than they are due."""
    early = carried_by([1, 3, 5, 7, 9])
    table = sc.scan(OUTCOME, np.column_stack([early, 1 - early]), cause=1, model=model)
    assert table[["hr", "ci_low"]].iloc[0].tolist() == [1, 0]
    assert table[["hr", "ci_high"]].iloc[1].tolist() == [1, np.inf]
    assert (table.p > 0.5).all()
    fit = (sc.cox if model == "cause_specific" else sc.fine_gray)(OUTCOME, {"gene": early}, cause=1)
    assert fit.coefficients[["hr", "ci_low", "p_wald"]].iloc[0].tolist() == [1, 0, 1]
    assert (fit.tests().p.dropna() > 0.05).all()


@pytest.mark.parametrize("carrying", [1, 2, 3, 4])
def test_intervals_cover_for_a_term_in_few_clusters(carrying):
    rng, family = np.random.default_rng(carrying), np.arange(N) // 10
    term = (family < carrying).astype(float)
    covered, plain = [], []
    for _ in range(80):
        time = rng.exponential(np.exp(0.7 * rng.normal(size=40))[family])
        outcome = sc.Outcome(time.clip(max=2), time < 2, censored=False)
        row = sc.cox(outcome, {"term": term}, cluster=family).coefficients.iloc[0]
        scanned = sc.scan(outcome, term, cluster=family).iloc[0]
        assert np.log(scanned.ci_high) == pytest.approx(np.log(row.ci_high), rel=1e-3)
        covered.append(row.ci_low < 1 < row.ci_high and row.p_wald > 0.05)
        plain.append(abs(row.beta) < 1.96 * row.se)
    assert np.mean(plain) < 0.9 <= np.mean(covered)
