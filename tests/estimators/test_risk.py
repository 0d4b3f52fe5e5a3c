import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import survcore as sc
from survcore.estimators.accumulation import accumulate
from survcore.estimators.design import group_codes
from survcore.estimators.risk import Hazard, cause_specific_risk, event_free, fine_gray_risk

REFERENCE = Path(__file__).parents[2] / "validation/reference/incidence"


def followed_to(end, size=1):
    return sc.Outcome(np.full(size, end), ["censored"] * size)


def baseline(times, jumps):
    return pd.DataFrame({"stratum": 0, "time": times, "hazard": jumps})


@pytest.mark.parametrize(
    ("rates", "years", "printed"),
    [
        ((0.07, 0.22), 3, ["0.1402"]),
        ((0.06, 0.04), 3, ["0.1555"]),
        ((0.10, 0.05), 5, ["0.3517556", "0.1758778", "0.4723666"]),
        ((0.08, 0.12), 2, ["0.1319", "0.1978", "0.6703"]),
    ],
)
def test_worked_examples_with_constant_hazards(rates, years, printed):
    months = np.arange(1, 73) / 12
    hazards = {cause: Hazard(np.log([rate]), baseline(months, 1 / 12)) for cause, rate in enumerate(rates)}
    found = [cause_specific_risk(followed_to(6), hazards, cause, [years]).item() for cause in hazards]
    found.append(event_free(hazards, np.array([years])).item())
    for value, text in zip(found, printed, strict=False):
        assert value == pytest.approx(float(text), abs=10.0 ** (2 - len(text)))


@pytest.mark.parametrize("design", ["breslow", "breslow+entry", "efron+entry+site+weight", "fine_gray"])
def test_equals_r(design):
    samples = pd.read_csv(REFERENCE / "samples.csv")
    given = {name: samples[name] for name in design.split("+") if name in samples}
    outcome, covariates = sc.Outcome(samples.time, samples.status, 0, given.get("entry")), samples[["x", "z"]]

    def hazard(fit):
        return Hazard(fit.linear_predictor(covariates), fit.baseline())

    if design == "fine_gray":
        found = fine_gray_risk(outcome, hazard(sc.fine_gray(outcome, covariates, cause=1)), [3, 8])
    else:
        settings = {"strata": given.get("site"), "weights": given.get("weight"), "ties": design.split("+")[0]}
        hazards = {cause: hazard(sc.cox(outcome, covariates, cause=cause, **settings)) for cause in (1, 2, 3)}
        found = cause_specific_risk(
            outcome, hazards, 1, [3, 8], group_codes(given["site"]) if "site" in given else None
        )
    assert_allclose(found[:8].ravel(), pd.read_csv(REFERENCE / "risk.csv").query("design == @design").risk, atol=1e-7)


def random_hazards(random, causes, size, times, spread):
    jumps = random.exponential(2 / times, (times, causes)) * (random.random((times, causes)) < 0.6)
    jumps[times // 2] += 0.4
    predictors = random.normal(0, spread, (size, causes))
    return {k: Hazard(predictors[:, k], baseline(np.arange(1.0, times + 1), jumps[:, k])) for k in range(causes)}


@pytest.mark.parametrize(("causes", "spread"), [(1, 1), (2, 0.1), (2, 1), (2, 6), (3, 2)])
def test_equals_the_sum_over_event_times(causes, spread):
    hazards = random_hazards(np.random.default_rng(causes), causes, 700, 1500, spread)
    rates = np.stack([np.outer(np.exp(h.linear_predictor), h.baseline.hazard) for h in hazards.values()])
    total = rates.sum(axis=0)
    fall = -np.diff(np.exp(-total.cumsum(axis=1)), prepend=1)
    expected = (fall * rates[0] / np.where(total > 0, total, 1)).cumsum(axis=1)
    found = cause_specific_risk(followed_to(1500, 700), hazards, 0, [1500, 0.5, 700.5, 1501])
    assert_allclose(found[:, :3], np.column_stack([expected[:, -1], np.zeros(700), expected[:, 699]]), atol=1e-10)
    assert np.isnan(found[:, 3]).all()


def test_extreme_samples_stay_within_bounds_and_sum_to_one():
    hazards = random_hazards(np.random.default_rng(0), 2, 600, 600, 400)
    risks = np.hstack([cause_specific_risk(followed_to(600, 600), hazards, cause, [600]) for cause in hazards])
    assert ((risks >= 0) & (risks <= 1)).all()
    assert_allclose(risks.sum(axis=1) + event_free(hazards, np.full(600, 600.0)), 1, atol=1e-10)


def test_a_stratum_without_events_has_no_risk_until_its_follow_up_ends():
    outcome = sc.Outcome([1, 9, 3], ["a", "censored", "censored"])
    found = fine_gray_risk(outcome, Hazard(np.zeros(3), baseline([1.0], [0.5])), [2, 5], np.array([0, 0, 1]))
    assert_allclose(found[1:], [[1 - np.exp(-0.5)] * 2, [0, np.nan]])


def test_memory_is_linear():
    hazards = random_hazards(np.random.default_rng(1), 2, 50_000, 20_000, 1)
    tracemalloc.start()
    cause_specific_risk(followed_to(20_000, 50_000), hazards, 0, [20_000])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 40 * 2**20


def test_many_causes_take_a_shorter_series_with_the_same_result():
    random, times = np.random.default_rng(1), 6000
    relative = np.exp(random.normal(0, 0.5, (5000, 6)))
    jumps = np.eye(6)[random.integers(0, 6, times)] * random.exponential(1 / times, (times, 1))
    rates = relative[:50] @ jumps.T
    fall = -np.diff(np.exp(-rates.cumsum(axis=1)), prepend=1)
    assert_allclose(accumulate(relative, jumps, 2)[:50], fall @ (jumps[:, 2] > 0), atol=1e-10)
