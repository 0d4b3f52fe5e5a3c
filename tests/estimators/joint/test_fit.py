import numpy as np
import pandas as pd
import pytest

import survcore as sc
from survcore.estimators.joint.estimation import Estimation, NoEstimate
from validation.joint_designs import ALPHA, simulate_joint


def fitted(link="value", n=200, **design):
    outcome, visits, covariates = simulate_joint(2, n, **design)
    return sc.joint_model(outcome, visits, "y", adjust=covariates, baseline="weibull", link=link)


@pytest.fixture(scope="module")
def fit():
    return fitted()


def estimates(fit, part):
    return fit.parameters[fit.parameters["part"] == part].set_index("term")


def test_a_stated_contrast_splits_into_marker_and_covariates(fit):
    alpha, gamma = estimates(fit, "association").loc["value"], estimates(fit, "hazard")["estimate"]["x"]
    a, b = sc.Stated(2, 0.5, {"x": 1}), sc.Stated(1, 0, {"x": 0})
    row = fit.contrast(a, b, [2], unit="years").iloc[0]
    assert (row.marker_hr, row.covariate_hr) == pytest.approx(np.exp([2 * alpha.estimate, gamma]))
    assert row.hr == pytest.approx(row.marker_hr * row.covariate_hr)
    assert row.hr * fit.contrast(b, a, 2)["hr"][0] == pytest.approx(1)
    for words in ("At 2 years", "2 + 0.5·t (the numerator)", "3 against 1", f"{alpha.estimate:.4g}", "not held equal"):
        assert words in row.sentence
    assert not any(word in row.sentence for word in ("risk", "marginal", "causal"))
    held = fit.contrast(a, sc.Stated(1), 2).iloc[0]
    assert (held.se, held.covariate_hr, held.covariates_equal) == (pytest.approx(2 * alpha.se), 1, True)


@pytest.mark.parametrize(("link", "gaps"), [("slope", [0.5]), ("value_slope", [2.5, 0.5]), ("area", [5.25])])
def test_each_link_has_its_own_contrast(link, gaps):
    fit = fitted(link)
    row = fit.contrast(sc.Stated(2, 0.5), sc.Stated(1), 3).iloc[0]
    assert row.beta == pytest.approx(estimates(fit, "association")["estimate"] @ np.array(gaps))


def test_a_large_cohort_recovers_the_truth_and_is_calibrated():
    fit = fitted(n=3000, competing=True, delayed=True)
    alphas = estimates(fit, "association").set_index("cause")
    assert all(abs(row.estimate - ALPHA[cause]) < 3 * row.se for cause, row in alphas.iterrows())
    assert estimates(fit, "trajectory")["estimate"].tolist() == pytest.approx([1, 0.2], abs=0.06)
    groups = fit.calibration(fit.predict(2, 5))
    assert len(groups) == 10
    assert ((groups["predicted"] - groups["observed"]).abs() < 0.8 * (groups["ci_high"] - groups["ci_low"])).all()
    tables = fit.diagnostics()
    assert tables["residuals"]["residual_sd"].to_numpy() == pytest.approx(1, abs=0.1)
    events = tables["observed_expected"]
    assert events["expected"].to_numpy() == pytest.approx(events["observed"].to_numpy(), rel=0.1, abs=15)


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda fit: fit.predict(1, 50), "end of follow-up"),
        (lambda fit: fit.predict(3, 2), "from 3"),
        (lambda fit: fit.contrast(0, "nobody", 1), "nobody"),
        (lambda fit: fit.contrast(0, 0, 1), "two subjects"),
        (lambda fit: fit.contrast(0, sc.Stated(1, covariates={"age": 1}), 1), "age"),
    ],
)
def test_bad_questions_are_refused(fit, ask, words):
    with pytest.raises(sc.InputError, match=words):
        ask(fit)


def test_a_clock_that_starts_long_before_the_first_entry_changes_nothing():
    outcome, visits, covariates = simulate_joint(3, 150, competing=True, delayed=True)
    time, status, entry = (pd.Series(values, outcome.index) for values in (outcome.time, outcome.codes, outcome.entry))

    def scanned(age):
        on_scale = sc.Outcome(time + age, status, 0, entry + age), visits.assign(time=visits["time"] + age)
        return sc.scan_joint(*on_scale, adjust=covariates)[["random", "beta", "se", "p", "ph_p", "loglik"]]

    pd.testing.assert_frame_equal(scanned(50), scanned(0), rtol=1e-3)


def test_if_conditioning_on_entry_fails_the_entry_counts_as_a_wait_for_the_first_value(monkeypatch):
    outcome, visits, _ = simulate_joint(3, 150, delayed=True)
    time, status = (pd.Series(values, outcome.index) for values in (outcome.time, outcome.codes))
    expected, choose = sc.joint_model(sc.Outcome(time, status, 0), visits, "y"), Estimation._choose

    def failing(fit):
        if any(block.weight[0] < 0 for block in fit.blocks):
            raise NoEstimate("not_converged", "The model did not converge.")
        return choose(fit)

    monkeypatch.setattr(Estimation, "_choose", failing)
    found = sc.joint_model(outcome, visits, "y")
    assert found.loglik == pytest.approx(expected.loglik) and "those who entered" in found.notes[0]
