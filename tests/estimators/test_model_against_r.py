"""Against stored output of survival, cmprsk and riskRegression; validation/reference/model/make.R made it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import survcore as sc
from survcore.estimators.comparisons import model_tests
from survcore.estimators.concordance import concordance
from survcore.estimators.descriptive import median_times
from survcore.estimators.effects import subgroup_ratios
from survcore.estimators.rank_tests import gray_test, logrank_test
from survcore.estimators.time_effects import window_ratios

REFERENCE = Path(__file__).parents[2] / "validation/reference"
DATA = pd.read_csv(REFERENCE / "regression/data.csv")
DATA["grade"] = pd.Categorical(DATA["grade"], ordered=True)
VALUES = pd.read_csv(REFERENCE / "model/values.csv").groupby("name")["value"].agg(list)
TERMS = DATA[["age", "grade", "normal"]]
TIED, EXACT = (sc.Outcome(DATA[time], DATA.status, 0) for time in ("tied", "exact"))
DESIGNS = {
    "efron": (TIED, {}),
    "strata": (TIED, {"strata": DATA.site}),
    "entry": (sc.Outcome(DATA.exact, DATA.status, 0, DATA.entry), {}),
    "weights": (TIED, {"weights": DATA.weight}),
    "cluster": (TIED, {"cluster": DATA.family}),
}


def agrees(name, found, tolerance=1e-6):
    np.testing.assert_allclose(np.ravel(found, order="F"), VALUES[name], rtol=tolerance)


def statistics(fit):
    return model_tests(fit).set_index(["test", "term"])["statistic"]


@pytest.mark.parametrize("design", DESIGNS)
def test_concordance_and_global_tests(design):
    outcome, settings = DESIGNS[design]
    fit = sc.cox(outcome, TERMS, cause=1, **settings)
    agrees(f"concordance_{design}", [concordance(fit)[name] for name in ("c_index", "se")])
    tests = statistics(fit)
    agrees(f"global_{design}", [tests["wald", "global"], tests["score", "global"]])
    assert ("likelihood_ratio" in tests) == (design not in ("weights", "cluster"))


def test_nested_models_and_influence():
    fit, crossed = (sc.cox(TIED, TERMS, cause=1, interactions=pairs) for pairs in ([], [("grade", "normal")]))
    tests = statistics(fit)
    agrees("factor", tests["likelihood_ratio", "grade"])
    agrees("trend", tests["trend", "grade"])
    agrees("linearity", tests["linearity", "normal"])
    agrees("linearity", statistics(sc.cox(TIED, TERMS, cause=1, splines=["normal"]))["linearity", "normal"])
    agrees("dfbeta", fit.dfbeta()[:5])
    agrees("interaction", statistics(crossed)["interaction", "grade*normal"])
    agrees("subgroups", subgroup_ratios(crossed).query("variable == 'normal'")[["beta", "se"]])


def test_windows_are_survsplit_and_time_varying_crr():
    fit = sc.cox(TIED, TERMS, cause=1, strata=DATA.site)
    agrees("windows", window_ratios(fit, [3, 8], ["normal"])[["beta", "se"]])
    fit = sc.fine_gray(TIED, DATA[["age", "normal"]], cause=1)
    agrees("windows_fine_gray", window_ratios(fit, [3, 8], ["normal"])[["beta", "se"]])


def test_rank_tests_are_survdiff_and_cuminc():
    agrees("logrank", logrank_test(TIED, DATA.grade, cause=1).statistic)
    agrees("gray", [gray_test(outcome, DATA.grade, cause=c).statistic for outcome in (TIED, EXACT) for c in (1, 2)])


@pytest.mark.parametrize("entry", [None, DATA.entry])
def test_the_score_test_is_the_logrank_test_without_ties(entry):
    assert DATA.exact.is_unique
    outcome = sc.Outcome(DATA.exact, DATA.status, 0, entry)
    score = statistics(sc.cox(outcome, DATA[["grade"]], cause=1))["score", "global"]
    assert score == pytest.approx(logrank_test(outcome, DATA.grade, cause=1).statistic, rel=1e-10)


@pytest.mark.parametrize("measure", ["event_free", "follow_up"])
def test_medians_are_survfits(measure):
    table = median_times(EXACT, DATA.grade).query("measure == @measure and group != 'all'")
    agrees(f"median_{measure}", table[["median", "ci_low", "ci_high"]])


@pytest.mark.parametrize("design", ["plain", "strata", "own"])
def test_adjusted_curves_are_ates(design, monkeypatch):
    # ate adds S(t-) dΛ at each event, where the causes here share 1 - exp(-dΛ). Copies make the jumps small.
    data = pd.concat([DATA.assign(exact=DATA.exact + copy * 1.01e-3 / 7) for copy in range(16)], ignore_index=True)
    outcome, strata = sc.Outcome(data.exact, data.status, 0), data.site if design == "strata" else None
    fit = sc.cox(outcome, data[TERMS.columns], cause=1, strata=strata)
    if design == "own":  # the copies of an event are a lump, which does not rise evenly within a long step
        monkeypatch.setattr("survcore.estimators.standardisation.STEPS", 1000)
    curves, contrasts = fit.adjusted("grade", [0.3, 0.8], grid=False, constant_ratio=design != "own")
    tolerance = 0.002 if design == "plain" else 0.004
    agrees(f"ate_risk_{design}", curves.query("cause == 1")[["cif", "se"]], tolerance)
    differences = contrasts.query("cause == 1 and measure == 'risk_difference'")
    agrees(f"ate_difference_{design}", differences[["estimate", "se"]], tolerance)


@pytest.mark.parametrize("design", ["plain", "weights", "cluster", "entry"])
def test_restricted_means_and_time_lost_are_survfits(design):
    outcome, settings = DESIGNS.get(design, (TIED, {}))
    table = sc.restricted_means(outcome, DATA.grade, horizons=[0.8 if design == "entry" else 6], **settings)
    areas = table[table.reference.isna() & (table.group != "all")]
    agrees(f"areas_{design}", areas[["estimate", "se"]])
    agrees(f"area_differences_{design}", table[table.reference.notna() & (table.group == "III")][["estimate", "se"]])
    if design == "plain":
        agrees("rmean", areas.query("measure == 'restricted_mean'")[["estimate", "se"]])


def test_table_one_follows_the_weights():
    weights = 1 + 4 * (DATA.age > DATA.age.median())
    columns = ["share", "median", "q1", "q3", "mean", "sd"]
    weighted, copied = sc.table_one(TERMS, weights=weights), sc.table_one(TERMS.loc[TERMS.index.repeat(weights)])
    np.testing.assert_allclose(weighted[columns], copied[columns], rtol=0.01, atol=0.02)
    assert copied.loc[0, ["median", "q1"]].tolist() == pytest.approx(DATA.age.repeat(weights).quantile([0.5, 0.25]))


def test_follow_up_is_a_length_on_any_time_scale():
    age = np.random.default_rng(0).uniform(40, 70, len(DATA))
    aged = sc.Outcome(DATA.exact + age, DATA.status, 0, age)
    table = median_times(aged, DATA.grade).query("measure == 'follow_up' and group != 'all'")
    agrees("median_follow_up", table[["median", "ci_low", "ci_high"]])
