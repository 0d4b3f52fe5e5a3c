import numpy as np
import pandas as pd
import pytest

import survcore as sc
from survcore.estimators.censoring import find_censoring_groups


def cohort(seed, size=600, log_rate=lambda variables: 0):
    random = np.random.default_rng(seed)
    variables = pd.DataFrame({"age": random.normal(size=size), "site": random.choice(list("abc"), size)})
    variables["frailty"] = 0.6 * variables.age + 0.8 * random.normal(size=size)
    censoring = random.exponential(np.exp(-log_rate(variables)), size)
    times = np.array([censoring.clip(max=2), random.exponential(np.exp(-variables.age)), random.exponential(2, size)])
    return sc.Outcome(times.min(axis=0).round(2), times.argmin(axis=0), 0), variables


def named(outcome, variables, **design):
    return set(find_censoring_groups(outcome, variables, **design).table.query("depends").variable)


def test_the_statistic_by_hand():
    outcome = sc.Outcome([1] * 10 + [2] * 20, ["censored"] * 20 + ["event"] * 10)
    found = find_censoring_groups(outcome, pd.DataFrame({"site": ["a"] * 15 + ["b"] * 15})).table.iloc[0]
    due_a, due_b = 10 * 15 / 30 + 5, 10 * 15 / 30 + 5
    assert found.statistic == pytest.approx((15 - due_a) ** 2 / due_a + (5 - due_b) ** 2 / due_b)


def test_false_alarms_are_rare():
    assert sum(bool(named(*cohort(seed))) for seed in range(100)) <= 2


@pytest.mark.parametrize(
    ("log_rate", "culprits"),
    [
        (lambda v: 0.6 * v.age, {"age"}),
        (lambda v: 1.2 * (v.age.abs() > 0.7), {"age"}),
        (lambda v: 1.0 * (v.site == "b"), {"site"}),
        (lambda v: 0.6 * v.age + (v.site == "b"), {"age", "site"}),
    ],
)
def test_names_the_culprits_and_not_their_companions(log_rate, culprits):
    assert named(*cohort(1, 2000, log_rate)) == culprits


def test_is_quiet_once_the_groups_are_set():
    outcome, variables = cohort(1, 2000, lambda v: 1.0 * (v.site == "b"))
    assert not named(outcome, variables, within=pd.factorize(variables.site)[0])


def test_families_censored_together_raise_no_alarm():
    outcome, variables = cohort(2, 100)
    family = np.arange(100).repeat(30)
    outcome, variables = outcome.take(family), variables.iloc[family]
    assert named(outcome, variables)
    assert not named(outcome, variables, cluster=family)


def test_entry_that_depends_on_a_variable_is_named():
    random = np.random.default_rng(0)
    variables = pd.DataFrame({"site": random.integers(0, 2, 2000), "noise": random.normal(size=2000)})
    time = random.exponential(np.exp(variables.noise) * 3)
    entry = np.minimum(random.exponential(0.5 + variables.site), time)
    seen = entry < time
    found = find_censoring_groups(sc.Outcome(time, ["a"] * 2000, [], entry).take(seen), variables[seen])
    found = found.table.query("depends")
    assert found[["process", "variable"]].to_numpy().tolist() == [["entry", "site"]]


def test_weights_undo_the_sampling_of_cases():
    random = np.random.default_rng(0)
    exposed = random.random(20000) < 0.5
    event, leaving = random.exponential(np.where(exposed, 3, 30)), random.exponential(1, len(exposed))
    kept = (event < leaving) | (random.random(len(exposed)) < 0.05)
    case, variables = (event < leaving)[kept], pd.DataFrame({"exposed": exposed[kept]})
    outcome = sc.Outcome(np.minimum(event, leaving)[kept], case, False)
    assert find_censoring_groups(outcome, variables).table.depends.all()
    assert not find_censoring_groups(outcome, variables, weights=np.where(case, 1.0, 20.0)).table.depends.any()
