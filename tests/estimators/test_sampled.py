"""Case-cohort samples and matched sets, against R and against the definitions."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import survcore as sc
from survcore.estimators.matched import signs_of_sampling
from survcore.estimators.sample import Sample
from survcore.estimators.sampled_designs import case_cohort, matched_outcome

REFERENCE = Path(__file__).parents[2] / "validation/reference/sampled"
VALUES = pd.read_csv(REFERENCE / "values.csv").set_index(["fit", "term"])
DRAWN = pd.read_csv(REFERENCE / "case_cohort.csv", index_col="id")
SETS = pd.read_csv(REFERENCE / "matched.csv")


def design(people=DRAWN):
    outcome = sc.Outcome(people["time"], people["status"], 0)
    sizes = people.groupby("stratum")["size"].first().to_dict()
    return outcome, case_cohort(outcome, people["member"], sizes, strata=people["stratum"])


def two_phase_se(statistic, weights, step=1e-6):
    """The cohort's own variance and that of drawing the subcohort, from numerical derivatives in each weight."""
    w, at = weights["weight"], statistic(weights["weight"])
    u = pd.Series({label: (statistic(w.mask(w.index == label, w * (1 + step))) - at) / step for label in w.index})
    drawn = weights["drawn"] > 0
    deviations = u[drawn] - u[drawn].groupby(weights["sampling_stratum"]).transform("mean")
    return np.sqrt((u**2 / w).sum() + ((1 - 1 / w[drawn]) * deviations**2).sum())


@pytest.mark.parametrize(
    ("fit", "people", "within"), [("lin_ying", "stratum == 2", 0.02), ("borgan", "time > 0", 0.06)]
)
def test_case_cohort_fits_agree_with_cch(fit, people, within):
    """Borgan's variance takes the cohort's own part from the information, and ours from the residuals."""
    people = DRAWN.query(people)
    outcome, weights = design(people)
    found = sc.cox(outcome, people[["x", "z"]], weights=weights).coefficients
    assert found["beta"].to_numpy() == pytest.approx(VALUES.loc[fit, "beta"].to_numpy(), abs=1e-5)
    assert found["se"].to_numpy() == pytest.approx(VALUES.loc[fit, "se"].to_numpy(), rel=within)


def test_variances_are_those_of_the_two_phases():
    people = DRAWN.iloc[::3]
    outcome, weights = design(people)
    groups = people["z"]

    def incidence(weights):
        return sc.aalen_johansen(outcome, groups, horizons=[6], weights=weights).query("time == 6 and group == '1'")

    def lost(weights):
        table = sc.restricted_means(outcome, groups, horizons=[6], weights=weights)
        return table.query("measure == 'time_lost_difference'")

    def ratio(weights):
        return sc.cox(outcome, people["x"], weights=weights).coefficients

    for table, column in ((incidence, "cif"), (lost, "estimate"), (ratio, "beta")):
        expected = two_phase_se(lambda w, table=table, column=column: table(w)[column].item(), weights)
        assert table(weights)["se"].item() == pytest.approx(expected, rel=1e-4)
    assert ratio(weights)["se"].item() < 0.95 * ratio(weights["weight"])["se"].item()


@pytest.mark.parametrize("model", ["cause_specific", "fine_gray"])
def test_a_scan_has_the_designs_variance_and_the_cohorts_sd(model):
    people = DRAWN.assign(status=DRAWN["status"].mask((DRAWN["status"] == 0) & (DRAWN.index % 5 == 0), 2))
    outcome, weights = design(people)
    assert (weights["weight"][people["status"] == 2] > 1).all()
    options = {"cause": 1, "weights": weights, "censoring_groups": []}
    row = sc.scan(outcome, people[["x"]], adjust=people[["z"]], model=model, per="sd", **options).iloc[0]
    fitter = sc.fine_gray if model == "fine_gray" else sc.cox
    options = options if model == "fine_gray" else {"cause": 1, "weights": weights}
    fit = fitter(outcome, people[["z", "x"]], per={"x": "sd"}, **options)
    assert row[["beta", "se"]].tolist() == pytest.approx(fit.coefficients.loc[1, ["beta", "se"]].tolist(), rel=1e-5)
    assert row["ph_p"] == pytest.approx(fit.ph_test().loc[1, "p"], rel=1e-3)
    w = weights["weight"]
    assert row["scale"] ** 2 == pytest.approx(w @ (people["x"] - w @ people["x"] / w.sum()) ** 2 / (w.sum() - 1))
    assert row["scale"] < people["x"].std() - 0.05


def test_the_screen_loses_no_feature_that_follows_the_subcohorts_strata():
    outcome, weights = design()
    noise = np.random.default_rng(1).normal(size=(len(DRAWN), 200))
    features = noise + np.linspace(0, 3, 200) * DRAWN[["stratum"]].to_numpy()
    exact, screened = (sc.scan(outcome, features, weights=weights, screen=screen) for screen in (None, 0.01))
    small = exact["p"] < 0.005
    assert small.sum() > 20 and (screened["status"] == "screened_out").sum() > 20
    assert screened.loc[small, "p"].to_numpy() == pytest.approx(exact.loc[small, "p"].to_numpy(), rel=1e-4)


def test_a_subcohort_of_everyone_is_the_cohort():
    outcome = sc.Outcome(DRAWN["time"], DRAWN["status"], 0)
    weights = case_cohort(outcome, np.ones(len(DRAWN)), len(DRAWN))
    pd.testing.assert_frame_equal(sc.aalen_johansen(outcome, weights=weights), sc.aalen_johansen(outcome))


def test_rows_of_one_person_are_one_draw():
    outcome, weights = design()
    sample = Sample.of(outcome, weights=weights)
    influence = np.random.default_rng(1).normal(1, 1, len(outcome))
    halves = sample.take(np.repeat(np.arange(len(outcome)), 2)).independent(np.repeat(influence, 2) / 2)
    assert halves == pytest.approx(sample.independent(influence))
    assert replace(sample, subcohort=None).independent(influence) is influence


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cohort_size": 100}, "people are listed"),
        ({"cohort_size": 300_000}, "seem to be absent"),
        ({"cases": []}, "neither cases nor in the subcohort"),
        ({"cohort_size": {1: 3000}}, "one number or"),
        ({"subcohort": DRAWN["x"]}, "true or false"),
    ],
)
def test_an_impossible_design_is_refused(change, message):
    outcome = sc.Outcome(DRAWN["time"], DRAWN["status"], 0)
    with pytest.raises(sc.InputError, match=message):
        case_cohort(outcome, **{"subcohort": DRAWN["member"], "cohort_size": 2000} | change)


def test_matched_sets_equal_clogit_and_give_no_risk():
    assert ((SETS["case"] == 0) & (SETS["status"] == 1)).any() and SETS["id"].duplicated().any()
    outcome = matched_outcome(sc.Outcome(SETS["time"], SETS["status"], 0), SETS["set"])
    fit = sc.cox(outcome, SETS[["x", "z"]], strata=SETS["set"])
    assert fit.coefficients[["beta", "se"]].to_numpy() == pytest.approx(VALUES.loc["clogit"].to_numpy(), rel=1e-6)
    assert sc.aalen_johansen(outcome)["cif"].isna().all()
    with pytest.raises(sc.InputError, match="no absolute risk"):
        sc.risk_model(outcome, SETS[["x"]])


def test_undeclared_samples_are_recognised_and_cohorts_are_not():
    random = np.random.default_rng(1)
    with pytest.raises(sc.InputError, match=r"exactly one event.*`design`"):
        sc.cox(sc.Outcome(SETS["time"], SETS["status"], 0), SETS[["x"]], strata=SETS["set"]).adjusted()
    entry = (DRAWN["time"] - 1e-3).where(~DRAWN["member"], 0)
    curve = sc.aalen_johansen(sc.Outcome(DRAWN["time"], DRAWN["status"], 0, entry))
    assert curve["cif"].isna().all() and curve["note"].str.contains("just before their event.*`design`").all()
    for size in (2, 3, 5, 40):
        for share in (0.05, 0.3, 0.5, 0.9):
            entry = random.uniform(40, 70, 600)
            event = random.random(600) < share
            # Many events come soon after entry, as after surgery.
            outcome = sc.Outcome(entry + 1e-4 + np.where(event, random.weibull(0.4, 600), 10), event, False, entry)
            assert not signs_of_sampling(outcome, np.arange(600) // size, weighted=False)
