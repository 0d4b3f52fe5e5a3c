from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import survcore as sc
from survcore.estimators.curve import Curve

ROOT = Path(__file__).parents[2]
REFERENCE = ROOT / "validation/reference/incidence"
CHANNING = ROOT.parent / "shared/data/delayed_entry/channing/clinical.tsv"


@pytest.mark.parametrize("design", ["plain", "entry", "weight", "family", "entry+weight+family"])
def test_equals_survfit(design):
    samples = pd.read_csv(REFERENCE / "samples.csv")
    given = {name: samples[name] for name in design.split("+") if name in samples}
    outcome = sc.Outcome(samples.time, samples.status, 0, given.get("entry"))
    found = sc.aalen_johansen(outcome, weights=given.get("weight"), cluster=given.get("family"))
    expected = pd.read_csv(REFERENCE / "incidence.csv").query("design == @design")
    columns = ["cause", "time", "cif", "se", "event_free"]
    assert_allclose(found[columns].to_numpy(float), expected[columns], atol=1e-11)


def by_definition(entry, time, status, weights):
    free, cif, curve = 1, np.zeros(2, weights.dtype), []
    for now in np.unique(time[status > 0]):
        hazards = np.array([weights[(time == now) & (status == cause)].sum() for cause in (1, 2)])
        hazards = hazards / weights[(entry < now) & (now <= time)].sum()
        cif, free = cif + free * hazards, free * (1 - hazards.sum())
        curve.append(cif)
    return np.array(curve).T.ravel()


@pytest.mark.parametrize("seed", range(25))
def test_se_is_the_derivative_in_the_weights(seed):
    random = np.random.default_rng(seed)
    size = random.integers(5, 30)
    time, status = random.integers(0, 8, size), np.r_[1, random.integers(0, 3, size - 1)]
    entry = np.minimum(random.integers(-8, 6, size), time - 1)
    weights, family = random.uniform(0.2, 3, size), random.integers(0, size, size)
    curve = Curve(sc.Outcome(time, status, [0], entry, causes=[1, 2]), weights, family)
    found = curve.at(curve.counts.times)
    nudged = [by_definition(entry, time, status, weights * (1 + 1e-20j * (family == one))) for one in set(family)]
    shown = found.cif.notna()
    assert_allclose(found.cif[shown], nudged[0].real[shown], atol=1e-12)
    assert_allclose(found.se[shown], np.linalg.norm(np.imag(nudged) / 1e-20, axis=0)[shown], atol=1e-9)


def test_uncensored_curves_are_proportions_with_binomial_errors():
    counts = {("relapse", 1): 8, ("death", 1): 4, ("relapse", 3): 15, ("death", 3): 8}
    counts |= {("relapse", 5): 15, ("death", 5): 10, ("censored", 5): 40}
    status, time = zip(*(key for key, count in counts.items() for _ in range(count)), strict=True)
    found = sc.aalen_johansen(sc.Outcome(time, status, causes=["relapse", "death"]))
    assert_allclose(found.cif, [0.08, 0.23, 0.38, 0.04, 0.12, 0.22])
    assert_allclose(found.event_free, [0.88, 0.65, 0.40] * 2)
    assert_allclose(found.se, np.sqrt(found.cif * (1 - found.cif) / 100))
    assert found.at_risk.tolist() == [100, 88, 65] * 2
    low, middle, high = (np.log(-np.log(1 - found[column])) for column in ("ci_low", "cif", "ci_high"))
    margin = 1.959964 * found.se / ((1 - found.cif) * np.exp(middle))
    assert_allclose([middle - low, high - middle], [margin, margin], rtol=1e-6)


def test_horizons_only_read_the_curve():
    outcome = sc.Outcome([0, 0.1 + 0.2, 2, 4], ["a", "a", "a", "censored"])
    found = sc.aalen_johansen(outcome, horizons=[3, 0.3, 3])
    assert found[["time", "cif", "at_risk"]].to_numpy().tolist() == [
        [0, 0.25, 4],
        [0.3, 0.5, 3],
        [2, 0.75, 2],
        [3, 0.75, 1],
    ]


def test_a_horizon_past_follow_up_is_refused_but_past_a_group_is_missing():
    outcome = sc.Outcome([1, 2, 5, 6, 7], ["a", "censored", "censored", "censored", "a"])
    with pytest.raises(sc.InputError, match=r"8 is past the end of follow-up, 7"):
        sc.aalen_johansen(outcome, horizons=[8])
    found = sc.aalen_johansen(outcome, ["short", "short", "all", "all", None], horizons=[4]).query("time == 4")
    assert found.group.tolist() == ["all", "all (group)", "short"]
    assert_allclose(found[["cif", "se", "ci_high"]][1:], [[0, 0, 0], [np.nan] * 3])
    assert found.note.iloc[2] == "Follow-up ends at 2."


def test_a_curve_that_empties_before_others_enter_is_withheld_until_start_is_set():
    time, status, entry = [2, 3, 8, 9], ["a", "a", "a", "censored"], [0, 0, 3, 3]
    found = sc.aalen_johansen(sc.Outcome(time, status, entry=entry))
    assert_allclose(found.cif, [0.5, np.nan, np.nan])
    assert "Set `start` to 3" in found.note[2]
    assert sc.aalen_johansen(sc.Outcome(time, status, entry=entry, start=3)).cif.tolist() == [0.5]


def test_only_a_thin_beginning_that_matters_is_flagged():
    entry, time = np.arange(40.0), np.arange(200.0, 240)
    assert set(sc.aalen_johansen(sc.Outcome(time, ["a"] * 40, [], entry)).note) == {""}
    time[0] = 2.5
    assert "Set `start` to 10 " in sc.aalen_johansen(sc.Outcome(time, ["a"] * 40, [], entry)).note[0]


@pytest.mark.skipif(not CHANNING.exists(), reason="needs the shared data")
def test_the_men_of_channing_house():
    people = pd.read_csv(CHANNING, sep="\t")
    male = people.sex.str.lower().isin(["male", "m"])

    def men(start):
        outcome = sc.Outcome(people.time, people.status, entry=people.entry, start=start)
        return sc.aalen_johansen(outcome, male).query("group == 'True'")

    assert men(None).cif.notna().tolist()[:3] == [True, False, False]
    assert "reaches zero at 781" in men(None).note.iloc[-1]
    assert men(830).cif.notna().all()
    assert set(men(830).note) == {""}
