from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import survcore as sc
from survcore.estimators.sample import Sample
from survcore.estimators.validation.ipcw import InverseWeights

REFERENCE = Path(__file__).parents[2] / "validation/reference/risk"
DATA = pd.read_csv(REFERENCE / "data.csv")
OUTCOME = sc.Outcome(DATA.time, DATA.status, 0)


def figures(outcome, risk, horizon=3, **design):
    return sc.validate(outcome, risk, cause=1, horizon=horizon, **design).performance.set_index("metric")


def incidence(outcome, horizon):
    return sc.aalen_johansen(outcome, horizons=[horizon]).query("cause == 1 and time == @horizon").iloc[0]


@pytest.mark.parametrize("expected", list(pd.read_csv(REFERENCE / "score.csv").itertuples()))
def test_auc_and_brier_are_those_of_riskregression(expected):
    found = figures(OUTCOME, DATA.risk, expected.horizon)
    np.testing.assert_allclose(found.estimate[["auc", "brier"]], [expected.auc, expected.brier], rtol=1e-9)
    # R divides by n - 1, and linearises the censoring hazard at tied times.
    np.testing.assert_allclose(found.se[["auc", "brier"]], [expected.auc_se, expected.brier_se], rtol=0.01)


@pytest.mark.parametrize("horizon", [3, 6.1])
def test_pseudo_values_are_the_leave_one_out_jackknife(horizon):
    outcome, size = OUTCOME.take(np.arange(40)), 40
    without = np.array([incidence(outcome.take(np.arange(size) != row), horizon).cif for row in range(size)])
    expected = size * incidence(outcome, horizon).cif - (size - 1) * without
    np.testing.assert_allclose(InverseWeights(Sample.of(outcome), 1, horizon).pseudo_values(), expected, atol=1e-12)


def test_the_c_index_is_wolbers_sum_over_pairs():
    time, status, risk = (DATA[name].to_numpy() for name in ("time", "status", "risk"))
    ticks = np.unique(time)
    hazard = [
        ((time == t) & (status == 0)).sum() / max(((time > t) | (time == t) & (status == 0)).sum(), 1) for t in ticks
    ]
    uncensored = np.append(1, np.cumprod(1 - np.array(hazard)))[np.searchsorted(ticks, time)]
    concordant = compared = 0
    for i in np.flatnonzero((status == 1) & (time <= 3)):
        later, competing = (time > time[i]) | (time == time[i]) & (status == 0), (time <= time[i]) & (status == 2)
        weight = (later / uncensored[i] + competing / uncensored) / uncensored[i]
        concordant, compared = concordant + weight @ (np.sign(risk[i] - risk) + 1) / 2, compared + weight.sum()
    assert figures(OUTCOME, risk).estimate["c_index"] == pytest.approx(concordant / compared, rel=1e-12)


def test_net_benefit_follows_aalen_johansen_among_the_treated():
    found = sc.validate(OUTCOME, DATA.risk, cause=1, horizon=3).decision_curve([0.3, 0.999])
    observed, share = incidence(OUTCOME.take(DATA.risk > 0.3), 3).cif, (DATA.risk > 0.3).mean()
    assert found.net_benefit.tolist() == pytest.approx([share * (observed - (1 - observed) * 3 / 7), 0])


@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize("groups", [None, DATA.centre])
def test_influences_are_derivatives_in_the_weights(late, groups):
    outcome = sc.Outcome(DATA.time, DATA.status, 0, DATA.entry if late else None)

    def run(weights):
        return sc.validate(outcome, DATA.risk, cause=1, horizon=3, weights=weights, censoring_groups=groups)

    direction = pd.Series(np.random.default_rng(1).normal(size=len(DATA)))
    here, up, down = (run(DATA.weight * np.exp(step * direction)) for step in (0, 1e-5, -1e-5))
    for name in ["c_index", "auc", "brier", "scaled_brier", *["oe_ratio"] * late]:
        slope = (up.estimates[name].value - down.estimates[name].value) / 2e-5
        assert here.estimates[name].influence @ direction[here._index] == pytest.approx(slope, abs=1e-8)


def test_weights_count_as_copies_and_copies_in_a_cluster_add_nothing():
    rows = np.repeat(DATA.index, DATA.weight)
    copied = sc.Outcome(DATA.time[rows].to_numpy(), DATA.status[rows].to_numpy(), 0)
    metrics = ["oe_ratio", "c_index", "auc", "brier"]
    pd.testing.assert_frame_equal(
        figures(copied, DATA.risk[rows].to_numpy(), cluster=rows).loc[metrics],
        figures(OUTCOME, DATA.risk, weights=DATA.weight).loc[metrics],
    )


@pytest.mark.parametrize("late", [False, True])
def test_true_risks_look_calibrated_and_wrong_ones_do_not(late):
    random, size = np.random.default_rng(2), 40_000
    rate = 0.2 * np.exp(0.8 * random.normal(size=size))
    times = random.exponential(1 / np.array([np.full(size, 0.6), rate, np.full(size, 0.2)]))
    entry = random.uniform(-0.5, 2.5, size).clip(0) * late
    times[0] += entry
    outcome = sc.Outcome(times.min(axis=0), times.argmin(axis=0), 0, np.minimum(entry, times.min(axis=0)))
    ideal = pd.Series({"oe_ratio": 1, "calibration_intercept": 0, "calibration_slope": 1})

    def errors(risk):
        found = sc.validate(outcome, risk, cause=1, horizon=3)
        table, curve = found.performance.set_index("metric").loc[ideal.index], found.calibration_curve()
        along = (curve.observed - curve.predicted).abs() / (curve.ci_high - curve.ci_low) * 3.92
        return np.append((table.estimate - ideal).abs() / table.se, along.max())

    assert errors(rate / (rate + 0.2) * -np.expm1(-3 * (rate + 0.2))).max() < 3
    assert errors(-np.expm1(-3 * rate**2 / 0.2)).min() > 5


def test_follow_up_that_is_cut_at_the_horizon_gives_the_same_figures():
    cut = sc.Outcome(DATA.time.clip(upper=3.1), DATA.status.where(DATA.time <= 3.1, 0), 0)
    pd.testing.assert_frame_equal(figures(cut, DATA.risk, 3.1), figures(OUTCOME, DATA.risk, 3.1))


def test_one_risk_for_all_has_no_slope_and_no_discrimination():
    found = figures(OUTCOME, np.full(len(DATA), 0.2)).estimate
    assert np.isnan(found["calibration_slope"])
    assert found[["auc", "c_index"]].tolist() == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize(
    ("risk", "horizon", "words"),
    [(DATA.risk * 100, 3, "between 0 and 1"), (DATA.risk, 900, "Follow-up ends"), (DATA.risk, 0.1, "No sample has")],
)
def test_what_cannot_be_judged_is_refused(risk, horizon, words):
    with pytest.raises(sc.InputError, match=words):
        figures(OUTCOME, risk, horizon)


def test_equal_weights_change_nothing():
    pd.testing.assert_frame_equal(figures(OUTCOME, DATA.risk, weights=np.full(200, 0.3)), figures(OUTCOME, DATA.risk))


@pytest.mark.parametrize("cluster", [None, DATA.index // 5])
def test_cross_validated_risks_are_compared_within_folds_and_between_clusters(cluster):
    ended = DATA.assign(status=DATA.status.mask((DATA.time <= 3) & (DATA.status == 0), 2), fold=DATA.index // 50)
    time, status, risk, fold, weight = ended[["time", "status", "risk", "fold", "weight"]].to_numpy().T
    case, unit = (status == 1) & (time <= 3), DATA.index.to_numpy() if cluster is None else cluster.to_numpy()
    pairs = np.outer(case * weight, weight) * np.equal.outer(fold, fold) * np.not_equal.outer(unit, unit)
    agree = (np.sign(np.subtract.outer(risk, risk)) + 1) / 2
    rivals = {"auc": ~case, "c_index": np.less.outer(time, time) | (status == 2)}

    def run(weights):
        outcome, design = sc.Outcome(time, status, 0), {"weights": weights, "cluster": cluster}
        return sc.validate(outcome, ended[["risk", "fold"]], cause=1, horizon=3, **design)

    direction = np.random.default_rng(1).normal(size=len(DATA))
    here, moved = run(weight), run(weight * np.exp(1e-6 * direction))
    for name, compared in rivals.items():
        found = here.estimates[name]
        assert found.value == pytest.approx(np.average(agree, weights=pairs * compared), rel=1e-10)
        slope = (moved.estimates[name].value - found.value) / 1e-6
        assert found.influence @ direction[here._index] == pytest.approx(slope, abs=1e-6)
