import numpy as np
import pandas as pd
import pytest

import survcore as sc
from survcore.estimators.design import Design
from survcore.estimators.fit import Fit
from survcore.estimators.regression import fit_every_cause
from survcore.estimators.risk import Hazard, cause_specific_risk
from survcore.estimators.sample import Sample
from survcore.estimators.standardisation import Standardiser, standardised_risk

TIMES = [0.3, 0.8]


def study(n, *, decimals=8, entry=False, seed=0):
    random = np.random.default_rng(seed)
    x = pd.DataFrame({"x": random.normal(size=n), "g": random.choice(["a", "b"], n)})
    rates = np.exp(np.column_stack([np.zeros(n) - 1, 0.7 * x.x - 0.5, (x.g == "b") - 0.4 * x.x - 1, np.zeros(n) - 2]))
    times = random.exponential(1 / rates)
    time = times.min(axis=1).round(decimals) + 0.02
    entries = (time * random.uniform(-1, 0.9, n)).clip(0) if entry else None
    return sc.Outcome(time, times.argmin(axis=1), 0, entries), x, random.integers(0, 2, n), random.uniform(0.5, 2, n)


def fitted(model, outcome, x, strata, weights, ties="efron"):
    sample = Sample.of(outcome, x, strata, weights)
    if model == "fine_gray":
        return [Fit(sample, 1, model, "breslow")]
    return list(fit_every_cause(sample, ties, Design.of(x), min_events=8).values())


@pytest.mark.parametrize("model", ["cause_specific", "fine_gray"])
def test_the_curve_is_the_mean_of_each_samples_risk(model):
    outcome, x, strata, weights = study(3000, decimals=3, entry=True)
    fits = fitted(model, outcome, x, strata, weights)
    hazards = {fit.cause: Hazard(fit.linear_predictor(x), fit.baseline()) for fit in fits}
    table = standardised_risk(fits, TIMES)
    for cause in hazards:
        each = cause_specific_risk(outcome, hazards, cause, TIMES, strata)
        np.testing.assert_allclose(table.cif[table.cause == cause], np.average(each, 0, weights), rtol=1e-9)
    total = table.groupby("time").cif.sum() + table.groupby("time").event_free.first()
    assert total.isna().all() if model == "fine_gray" else np.allclose(total, 1)


@pytest.mark.parametrize(
    ("model", "decimals", "entry", "profile", "tolerance"),
    [
        ("cause_specific", 1, True, False, 1e-4),
        ("cause_specific", 8, False, True, 1e-4),
        # The sandwich linearises the censoring curve through its hazard, which differs by 1/n from its product.
        ("fine_gray", 8, True, False, 2e-3),
    ],
)
def test_standard_errors_are_the_infinitesimal_jackknife(model, decimals, entry, profile, tolerance):
    outcome, x, strata, weights = study(50, decimals=decimals, entry=entry)
    population = (x[:1], strata[:1], None) if profile else None

    def values(weights):
        curves = Standardiser(fitted(model, outcome, x, strata, weights), TIMES[-1:])
        [estimates] = curves.estimates(*(population or (x, strata, weights)))
        se = [np.sqrt(np.diag(curves.covariance(each, sampled=not profile))) for each in estimates]
        return np.concatenate([each.value for each in estimates]), np.concatenate(se)

    value, se = values(weights)
    nudged = np.array([values(weights * (1 + 1e-5 * unit))[0] for unit in np.eye(len(x))])
    np.testing.assert_allclose(se, np.linalg.norm((nudged - value) / 1e-5, axis=0), rtol=tolerance)


def test_time_lost_is_the_area_under_the_curve():
    outcome, x, strata, _ = study(600)
    fits = fitted("cause_specific", outcome, x, strata, None)
    times = np.append(np.unique(outcome.time[(outcome.codes > 0) & (outcome.time < 1.5)]), 1.5)
    risks = np.array([risk.value for risk, _ in Standardiser(fits, times).estimates(x, strata)])
    [(_, lost)] = Standardiser(fits, [1.5]).estimates(x, strata)
    np.testing.assert_allclose(lost.value, np.diff(times) @ risks[:-1], rtol=2e-4)


def test_risk_is_missing_past_a_stratums_follow_up():
    outcome, x, _, _ = study(200)
    fits = fitted("cause_specific", outcome, x, outcome.time > 0.5, None)
    assert standardised_risk(fits, TIMES).groupby("time").cif.count().tolist() == [3, 0]
    assert standardised_risk(fits, TIMES, x[:1], np.array([1])).cif.notna().all()
