"""Where Firth's penalty would carry a ratio past 1 against the data, predictions do not follow it."""

import numpy as np
import pandas as pd
import pytest

import survcore as sc

RANDOM = np.random.default_rng(2)
LEVELS = np.resize(["b", "c"], 200)
TIME = RANDOM.exponential(np.where(LEVELS == "c", 1, 2))
STATUS = np.ones(200, int)
# Two people leave early without an event, when a small part of one is due.
TIME[:2] = np.quantile(TIME, 0.03)
STATUS[:2] = 0
LEVELS[:2] = "a"
OUTCOME = sc.Outcome(TIME, STATUS, 0)
TERMS = pd.DataFrame({"level": LEVELS})
EACH = pd.DataFrame({"level": list("abc")})


@pytest.mark.parametrize("reference", ["a", "b"])
@pytest.mark.parametrize("features", [None, RANDOM.standard_normal((200, 3))])
def test_a_level_without_events_gets_the_lowest_risk_and_no_less(reference, features):
    model = sc.risk_model(OUTCOME, TERMS, reference={"level": reference}, features=features)
    a, b, c = model.predict(EACH, [1], features=np.zeros((3, 3)))[1.0]
    assert a == pytest.approx(b) and c > 1.3 * b


def test_the_table_the_baseline_and_the_curves_agree():
    fit = sc.cox(OUTCOME, TERMS, reference={"level": "b"})
    assert fit.beta[0] > 1
    np.testing.assert_allclose(fit.risk_beta, fit.coefficients["beta"], atol=1e-9)
    jumps = fit.baseline()
    expected = np.exp(fit.linear_predictor(TERMS)) @ (jumps["time"].to_numpy() <= TIME[:, None]) @ jumps["hazard"]
    assert expected == pytest.approx(STATUS.sum())
    curves = sc.risk_curves(OUTCOME, TERMS, profiles=EACH, horizons=[1], reference={"level": "b"})
    risks = sc.risk_model(OUTCOME, TERMS, reference={"level": "b"}).predict(EACH, [1])
    np.testing.assert_allclose(curves.query("time == 1")["cif"], risks[1.0])
