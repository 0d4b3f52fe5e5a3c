from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import survcore as sc

REFERENCE = Path(__file__).parents[2] / "validation/reference/multistate"
STAYS = pd.read_csv(REFERENCE / "stays.csv")
PEOPLE = STAYS.groupby("sample").first()
COURSE = sc.Course(STAYS.sample(frac=1, random_state=0))
PROFILES = pd.DataFrame({"x": [-1, 1.5], "z": [1, 0]})
ILLNESS = {"start": ["ill", "dead"], "ill": ["dead"]}


def assert_agrees(found, expected, keys, **tolerance):
    both = expected.merge(found, how="left", on=keys, suffixes=("_r", ""))
    assert len(both) == len(expected) == len(found)
    for column in expected.columns.difference(keys):
        assert_allclose(both[column], both[f"{column}_r"], **tolerance)


@pytest.mark.parametrize("design", ["plain", "weight+family"])
def test_five_states_with_delayed_entry_equal_survfit(design):
    given = {} if design == "plain" else {"weights": PEOPLE.weight, "cluster": PEOPLE.family}
    expected = pd.read_csv(REFERENCE / "occupancy.csv", dtype={"time": float}).query("design == @design")
    assert_agrees(sc.state_occupancy(COURSE, **given), expected.drop(columns="design"), ["state", "time"], atol=1e-10)


def test_time_in_state_equals_survfit():
    assert_agrees(sc.time_in_state(COURSE, horizons=40), pd.read_csv(REFERENCE / "time_in_state.csv"), ["state"])


def test_ratios_and_markov_tests_equal_coxph():
    models, expected = sc.multistate(COURSE, PEOPLE[["x", "z"]]), pd.read_csv(REFERENCE / "coefficients.csv")
    assert_agrees(models.coefficients, expected.drop(columns=["arrival", "markov"]), ["from", "to", "term"], atol=1e-7)
    tests = expected.dropna().query("term == 'x'")[["from", "to", "arrival", "markov"]]
    assert_agrees(
        models.markov_tests(), tests.set_axis(["from", "to", "beta", "statistic"], axis=1), ["from", "to"], atol=1e-6
    )


def test_profiles_equal_survfit():
    time = STAYS.time + STAYS["from"].map({"start": 0.1, "recovery": 0.2, "infection": 0.3, "relapse": 0.4})
    course = sc.Course(STAYS.assign(time=time, entry=STAYS.entry.mask(STAYS["sample"].duplicated(), time.shift())))
    found = sc.multistate(course, PEOPLE[["x", "z"]], ties="breslow").predict(PROFILES, [10, 40])
    expected = pd.read_csv(REFERENCE / "profiles.csv", dtype={"time": float})
    assert_agrees(found, expected, ["profile", "state", "time"], atol=1e-7)


def test_a_profiles_error_is_its_derivative_in_the_weights():
    cluster = PEOPLE.index.to_series() % 30
    options = {"strata": PEOPLE[["z"]], "ties": "breslow", "cluster": cluster}

    def predicted(weights):
        return sc.multistate(COURSE, PEOPLE[["x"]], weights=weights, **options).predict(PROFILES[:1], [25])

    found = predicted(PEOPLE.weight)
    nudged = [predicted(PEOPLE.weight * (1 + 1e-4 * (cluster == one))).probability for one in range(30)]
    assert_allclose(
        found.se, np.linalg.norm((np.array(nudged) - found.probability.to_numpy()) / 1e-4, axis=0), rtol=2e-3
    )
    assert found.probability.sum() == pytest.approx(1)


def by_definition(stays, states, weights):
    """The product of the matrices I + dA."""
    now, curve = np.eye(len(states), dtype=complex)[0], []
    for time in np.unique(stays.time[stays.to != "censored"]):
        step = np.eye(len(states), dtype=complex)
        for row in np.flatnonzero((stays.time == time) & (stays.to != "censored")):
            present = (stays["from"] == stays["from"][row]) & (stays.entry < time) & (time <= stays.time)
            source = states.index(stays["from"][row])
            step[source, [source, states.index(stays.to[row])]] += (
                np.array([-1, 1]) * weights[row] / weights[present].sum()
            )
        curve.append(now := now @ step)
    return np.array(curve).T.ravel()


@pytest.mark.parametrize("seed", range(4))
def test_errors_are_derivatives_even_where_states_empty(seed):
    """Few people with distinct times, so that whole states leave at once and runs of ticks are long."""
    random = np.random.default_rng(seed)
    chosen = random.choice(PEOPLE.index[PEOPLE.entry == 0], 24, replace=False)
    stays = STAYS[STAYS["sample"].isin(chosen)].reset_index(drop=True)
    stays[["entry", "time"]] = stays[["entry", "time"]].mul(1 + stays["sample"] / 1000, axis=0)
    course = sc.Course(stays, COURSE.destinations)
    found = sc.state_occupancy(course, weights=PEOPLE.weight)
    weights = stays.weight.to_numpy()
    nudged = [
        by_definition(stays, course.states, weights * (1 + 1e-20j * (stays["sample"] == one).to_numpy()))
        for one in chosen
    ]
    assert_allclose(found.probability, nudged[0].real, atol=1e-12)
    assert_allclose(found.se, np.linalg.norm(np.imag(nudged) / 1e-20, axis=0), atol=1e-7)


@pytest.mark.parametrize("delayed", [False, True])
def test_with_no_second_event_it_is_the_competing_risks_analysis(delayed):
    first = STAYS[STAYS["from"] == "start"].set_index("sample", drop=False)
    first = first if delayed else first.assign(entry=np.nan, time=first.time - 1)
    course = sc.Course(first, {"start": sorted(COURSE.states[1:])})
    outcome = sc.Outcome(first.time, first.to, "censored", first.entry if delayed else None)
    design = {"weights": first.weight, "cluster": first.family, "horizons": [7.5, 20]}
    occupancy = sc.state_occupancy(course, first.z, **design)
    incidence = sc.aalen_johansen(outcome, first.z, **design).rename(columns={"cause": "state", "cif": "probability"})
    free = (
        sc.kaplan_meier(outcome, first.z, **design).rename(columns={"event_free": "probability"}).assign(state="start")
    )
    keys, estimates = ["group", "state", "time"], ["probability", "se", "ci_low", "ci_high"]
    assert_agrees(occupancy, pd.concat([incidence, free])[keys + estimates], keys, atol=1e-7)
    columns = ["estimate", "se", "ci_low", "ci_high", "p"]
    assert_allclose(
        sc.time_in_state(course, first.z, **design)[columns], sc.restricted_means(outcome, first.z, **design)[columns]
    )

    models = sc.multistate(course, first[["x", "z"]])
    for (_, cause), fit in models.fits.items():
        assert_allclose(fit.beta, sc.cox(outcome, first[["x", "z"]], cause=cause).beta)
    risks = sc.risk_model(outcome, first[["x", "z"]], cause="relapse").predict(PROFILES, [20])
    assert_allclose(models.predict(PROFILES, [20]).query("state == 'relapse'").probability, np.ravel(risks), atol=1e-9)


def test_two_events_on_one_day_follow_the_order_and_lose_nobody():
    events = pd.DataFrame({"ill": [2, 1, np.nan, 2], "dead": [2, 4, np.nan, np.nan]}, list("abcd"))
    course = sc.Course.from_events(events, [2, 4, 5, 2], ILLNESS)
    assert course.counts().to_numpy().tolist() == [
        ["start", "ill", 4, 3],
        ["start", "dead", 4, 0],
        ["ill", "dead", 3, 2],
    ]
    on_the_day = sc.state_occupancy(course).query("time == 2")
    assert_allclose(on_the_day.probability, [1 / 4, 1 / 2, 1 / 4])
    reversed_order = sc.Course.from_events(events, [2, 4, 5, 2], ILLNESS, tie_order=["dead", "ill"])
    assert reversed_order.counts().events.tolist() == [2, 1, 1]


def test_a_term_that_is_constant_in_a_state_is_left_out_there():
    relapsed = PEOPLE.index.isin(STAYS["sample"][STAYS["from"] == "relapse"])
    site = pd.Series(np.where(relapsed, "b", np.where(PEOPLE.z, "a", "b")), PEOPLE.index)
    models = sc.multistate(COURSE, PEOPLE[["x"]].assign(site=site))
    assert models.fits["relapse", "death"].design.names == ["x"]
    assert "same site" in repr(models)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"to": ["ill", "start"]}, "cycle"),
        ({"entry": [0, 1]}, "overlaps"),
        ({"to": ["dead", "dead"], "from": ["start", "start"]}, "does not follow"),
        ({"time": [2, np.nan]}, "no time"),
        ({"time": [2, 1]}, "before its entry"),
        ({"to": ["ill", None]}, "not among the transitions"),
    ],
)
def test_broken_paths_are_refused(change, message):
    stays = {"sample": "a", "from": ["start", "ill"], "to": ["ill", "dead"], "entry": [0, 2], "time": [2, 3]}
    with pytest.raises(sc.InputError, match=message):
        sc.Course(pd.DataFrame(stays | change))


def test_an_event_that_skips_a_state_is_refused():
    events = pd.DataFrame({"ill": [1, np.nan], "dead": [2.0, 3.0]}, ["a", "b"])
    with pytest.raises(sc.InputError, match="Sample b has dead while in start"):
        sc.Course.from_events(events, [2, 3], {"start": ["ill"], "ill": ["dead"]})
