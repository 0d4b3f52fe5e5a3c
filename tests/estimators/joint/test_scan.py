import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.stats import chi2, multivariate_normal

import survcore as sc
from validation.joint_designs import simulate_joint


@pytest.fixture(scope="module")
def data():
    return simulate_joint(2, 200, competing=True)


def scan(data, visits=None, **settings):
    settings = {"adjust": data[2], "baseline": "weibull", "cause": "death"} | settings
    return sc.scan_joint(data[0], data[1] if visits is None else visits, **settings).set_index("feature")


@pytest.mark.parametrize("link", ["value", "slope", "area"])
def test_unit_changes_only_the_unit_and_offset_only_the_area(data, link):
    visits = data[1].assign(scaled=data[1]["y"] * -1e6, shifted=data[1]["y"] + 1e3)
    rows = scan(data, visits, link=link)
    y, scaled, shifted = (rows.loc[name] for name in ("y", "scaled", "shifted"))
    assert [scaled.beta * -1e6, scaled.se * 1e6, scaled.p] == pytest.approx([y.beta, y.se, y.p], rel=1e-5)
    assert scaled.loglik == pytest.approx(y.loglik - len(visits) * np.log(1e6))
    same = [shifted.beta, shifted.se, shifted.loglik] == pytest.approx([y.beta, y.se, y.loglik], rel=1e-6)
    assert same == (link != "area")


def test_units_of_time_and_covariates_change_nothing(data):
    outcome, visits, covariates = data
    days = sc.Outcome(pd.Series(outcome.time * 365, outcome.index), outcome.codes, 0)
    other = scan((days, visits.assign(time=visits["time"] * 365), covariates * 1e5 + 1e9), cause=1, baseline="spline")
    columns = ["beta", "se", "p", "ph_p"]
    assert other[columns].to_numpy() == pytest.approx(scan(data, baseline="spline")[columns].to_numpy(), rel=1e-4)


def test_visits_may_be_unsorted_missing_or_late(data):
    extra = pd.DataFrame({"sample": [0, 1, 2, -5], "time": [99, 99, 0.01, 1], "y": [5, np.nan, np.nan, 1]})
    row, clean = scan(data, pd.concat([data[1], extra]).sample(frac=1, random_state=1)).iloc[0], scan(data).iloc[0]
    assert (row.beta, row.n, row.late_measurements) == (clean.beta, 200, 1)


def test_cox_stands_beside_on_the_same_scale(data):
    row = scan(data, per="sd").iloc[0]
    cox = sc.scan_markers(data[0], data[1], cause="death", adjust=data[2], per="sd").iloc[0]
    assert (row.cox_beta, row.cox_p) == pytest.approx((cox.beta, cox.p))
    assert row.beta == pytest.approx(scan(data).iloc[0].beta * data[1]["y"].std())


@pytest.mark.parametrize("alpha", [0.15, 0.7])
def test_p_is_the_ratio_to_a_mixed_model_and_a_weibull_model_apart(alpha):
    outcome, visits, _ = simulate_joint(4, 150, alpha={"death": alpha})
    y = visits.pivot(index="sample", columns="time", values="y")
    patterns = [rows.dropna(axis=1) for _, rows in y.groupby(y.count(axis=1))]

    def loss(p):
        root, shape = np.array([[p[2], 0], [p[3], p[4]]]), np.exp(p[7])
        total = (p[6] + p[7] + (shape - 1) * np.log(outcome.time)) @ outcome.codes - np.exp(p[6]) * sum(
            outcome.time**shape
        )
        for rows in patterns:
            z = np.vander(rows.columns, 2, increasing=True)
            covariance = z @ root @ root.T @ z.T + p[5] ** 2 * np.eye(len(z))
            total += np.sum(multivariate_normal.logpdf(rows.to_numpy(), z @ p[:2], covariance))
        return -total

    row = sc.scan_joint(outcome, visits, baseline="weibull").iloc[0]
    apart = -minimize(loss, [1, 0.2, 1, 0.1, 0.2, 0.7, -3, 0]).fun
    assert row.p_method == "likelihood_ratio"
    assert chi2.isf(row.p, 1) == pytest.approx(2 * (row.loglik - apart), abs=0.005)


def test_each_failure_has_its_true_reason(data):
    visits, rng = data[1], np.random.default_rng(1)
    noise = pd.Series(rng.normal(size=len(visits)))
    censored = visits["sample"].isin(data[0].index[data[0].codes == 0])
    midway = (visits["time"] == 6).idxmax() - 3
    markers = {
        "never": (np.nan, "too_missing", "never measured"),
        "flat": (1.0, "constant", "are equal"),
        "once": (visits["y"].where(visits["time"] == 0), "too_missing", "measured twice"),
        "fixed": (visits["sample"] * 1.0, "constant", "never changes"),
        "noise": (noise, "constant", "no more than the noise"),
        "slipped": (visits["y"].mask(visits.index == midway, 1e4), "not_converged", "extreme values"),
        "survivors": (visits["y"].where(censored), "too_few_events", "No cause"),
    }
    rows = scan(data, visits.assign(**{name: values[0] for name, values in markers.items()}))
    for name, (_, status, words) in markers.items():
        assert (rows["status"][name], words in rows["note"][name], np.isnan(rows["p"][name])) == (status, True, True)
    assert rows["q"]["y"] == rows["p"]["y"]


def test_a_variance_at_zero_falls_back():
    outcome, visits, covariates = simulate_joint(1, 200, slope_sd=0)
    # Taking out each subject's own trend in the noise leaves the slopes less varied than chance would.
    centred = visits["time"] - visits.groupby("sample")["time"].transform("mean")
    sums = pd.DataFrame({"ty": centred * visits["y"], "tt": centred**2}).groupby(visits["sample"]).transform("sum")
    data = outcome, visits.assign(y=visits["y"] - 0.5 * centred * (sums["ty"] / sums["tt"] - 0.2).fillna(0)), covariates
    row, simple = scan(data).iloc[0], scan(data, trajectory=sc.Trajectory(random="intercept")).iloc[0]
    assert (row.random, row.beta, row.loglik) == ("intercept", simple.beta, simple.loglik)
    assert "variance is zero" in row.note
    assert scan(data, link="value_slope")["status"].tolist() == ["ok", "constant"]
    assert scan(data, link="slope")["status"].tolist() == ["constant"]
    fit = sc.joint_model(*data[:2], "y", link="value_slope", baseline="weibull")
    contrast = fit.contrast(sc.Stated(1, 1), sc.Stated(1), 2).iloc[0]
    assert np.isnan(contrast.alpha_slope) and "slope's α has no estimate" in contrast.sentence


def test_rare_causes_get_fewer_knots_or_no_estimate(data):
    outcome, visits, _ = data
    codes, others = outcome.codes.copy(), np.flatnonzero(outcome.codes == 2)
    codes[others[8:]], codes[others[8:11]] = 0, 3
    rare = sc.Outcome(pd.Series(outcome.time, outcome.index), codes, 0)
    sizes = sc.joint_model(rare, visits, "y").parameters.query("part == 'baseline'").groupby("cause").size()
    assert sizes.tolist() == [7, 2, 1]
    rows = sc.scan_joint(rare, visits, baseline="piecewise", knots=np.arange(1, 12) / 2)
    assert rows["status"].tolist() == ["ok", "ok", "too_few_events"]
    assert "of 11 knots" in rows["note"][1]


def test_weights_are_copies_and_clusters_undo_them(data):
    outcome, visits, covariates = data
    weights = pd.Series(1.0 + outcome.index % 2, outcome.index)
    rows = np.append(np.arange(200), np.flatnonzero(weights == 2))
    copies = sc.Outcome(outcome.time[rows], outcome.codes[rows], 0)
    repeated = pd.DataFrame({"copy": np.arange(300), "sample": rows}).merge(visits)[["copy", "time", "y"]]
    copied = scan((copies, repeated, covariates.to_numpy()[rows]), cause=1, id="copy", cluster=rows).iloc[0]
    weighted = scan(data, weights=weights).iloc[0]
    assert weighted[["beta", "se", "loglik"]].tolist() == pytest.approx(copied[["beta", "se", "loglik"]].tolist(), 1e-3)
    assert weighted.p_method == "sandwich_score"
    assert weighted.neg_log10_p == pytest.approx(copied.neg_log10_p, 0.01)


def test_strata_of_a_constant_hazard_equal_a_covariate(data):
    outcome, visits, covariates = data
    constant = {"baseline": "piecewise", "knots": []}
    adjusted = sc.joint_model(outcome, visits, "y", adjust=covariates, **constant)
    stratified = sc.joint_model(outcome, visits, "y", strata=covariates, **constant)
    assert stratified.loglik == pytest.approx(adjusted.loglik, abs=1e-4)
    one, other = (fit.predict(2, 5, visits, covariates)["risk"].to_numpy() for fit in (adjusted, stratified))
    assert one == pytest.approx(other, abs=1e-4)


def test_an_event_at_time_zero_counts(data):
    outcome, visits, covariates = data
    time = pd.Series(outcome.time, outcome.index)
    time.iloc[np.flatnonzero(outcome.codes == 1)[0]] = 0
    row = scan((sc.Outcome(time, outcome.codes, 0), visits, covariates), cause=1).iloc[0]
    assert (row.status, row.events, "time 0" in row.note) == ("ok", (outcome.codes == 1).sum(), True)


def test_a_changing_association_is_detected():
    outcome, visits, covariates = simulate_joint(3, 600, alpha={"death": 1.0})
    shuffled, late = pd.DataFrame({"time": outcome.time, "code": outcome.codes}, outcome.index), outcome.time > 3
    shuffled[late] = shuffled[late].sample(frac=1, random_state=1).to_numpy()
    changing = sc.Outcome(shuffled["time"], shuffled["code"], 0)
    assert sc.scan_joint(changing, visits[visits["time"] < 3])["ph_p"][0] < 1e-4
    assert sc.scan_joint(outcome, visits, adjust=covariates)["ph_p"][0] > 0.01


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"link": "current"}, "Choose one of"),
        ({"knots": [1]}, "no knots"),
        ({"link": "slope", "trajectory": sc.Trajectory(random="intercept")}, "slopes that differ"),
        ({"features": ["absent"]}, "no numeric column"),
        ({"strata": np.arange(200) % 60}, "limit of 50"),
    ],
)
def test_bad_settings_are_refused(data, settings, words):
    with pytest.raises(sc.InputError, match=words):
        scan(data, **settings)


def test_no_markers_give_an_empty_table(data):
    assert scan(data, features=[]).columns.equals(scan(data).columns)
