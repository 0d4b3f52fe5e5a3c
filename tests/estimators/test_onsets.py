"""Onsets, factors that change and gaps in follow-up, beside the same rows split by hand."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import survcore as sc

N = 300
RNG = np.random.default_rng(20)
PEOPLE = pd.DataFrame(
    {
        "time": RNG.integers(0, 30, N).astype(float),
        "status": RNG.choice(3, N, p=[0.2, 0.6, 0.2]),
        "age": RNG.normal(50, 10, N),
        "graft": np.where(RNG.uniform(size=N) < 0.6, RNG.integers(-1, 20, N), np.nan),
        "weight": RNG.uniform(0.5, 2, N),
    },
    [f"p{number}" for number in range(N)],
)
GENES = pd.DataFrame(
    {
        "common": RNG.binomial(1, 0.3, N),
        "level": RNG.normal(size=N),
        "gappy": np.where(RNG.uniform(size=N) < 0.1, np.nan, RNG.lognormal(size=N)),
    },
    PEOPLE.index,
).astype(float)
OUTCOME = sc.Outcome(PEOPLE.time, PEOPLE.status, 0)
ONSETS = PEOPLE[["graft"]]


def split_by_hand():
    rows = []
    for name, person in PEOPLE.join(GENES).iterrows():
        row = {**person, "id": name, "entry": -0.5}
        if 0 <= person.graft < person.time:
            rows.append(row | {"time": person.graft, "status": 0, "graft": 0})
            row["entry"] = person.graft
        rows.append(row | {"graft": int(person.graft < person.time)})
    return pd.DataFrame(rows)


ROWS = split_by_hand()


def fitted_by_hand(terms, rows=ROWS, **options):
    return sc.cox(sc.Outcome(rows.time, rows.status, 0, rows.entry), rows[terms], cause=1, **options)


@pytest.mark.parametrize("weighted", [False, True])
def test_a_model_equals_that_of_the_split_rows_and_counts_people(weighted):
    design = {"weights": ROWS.weight, "cluster": ROWS.id} if weighted else {}
    expected = fitted_by_hand(["age", "graft"], interactions=[("age", "graft")], **design)
    weights = PEOPLE.weight if weighted else None
    found = sc.cox(OUTCOME, PEOPLE[["age"]], cause=1, onsets=ONSETS, weights=weights, interactions=[("age", "graft")])
    assert_allclose(found.coefficients[["beta", "se"]], expected.coefficients[["beta", "se"]], rtol=1e-8)
    assert_allclose(found.ph_test().p, expected.ph_test().p, rtol=1e-7)
    assert_allclose(found.windows([10]).beta, expected.windows([10]).beta, rtol=1e-7)
    assert found.concordance().c_index == pytest.approx(expected.concordance().c_index)
    assert found.n == N
    assert found.subgroups().query("modifier == 'graft'").n.tolist() == ROWS.groupby("graft").size().tolist()
    assert not found.influential(N).duplicated(["term", "sample"]).any()


def test_steps_and_medians_are_those_of_people():
    fit = sc.cox(OUTCOME, PEOPLE[["age"]], cause=1, onsets=ONSETS, per={"age": "sd"})
    assert fit.design.term("age").per == pytest.approx(PEOPLE.age.std())
    assert fit.shape("age")["median"][0] == PEOPLE.age.median()


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_scan_by_an_onset_equals_a_model_for_each_gene(order):
    values = np.array(GENES, order=order)
    table = sc.scan(OUTCOME, values, cause=1, adjust=PEOPLE[["age"]], onsets=ONSETS, interaction="graft")
    for gene, row in zip(GENES, table.itertuples(), strict=True):
        fit = fitted_by_hand(["age", "graft", gene], ROWS.dropna(subset=gene), interactions=[(gene, "graft")])
        scale = 1 if gene == "common" else GENES[gene].std()
        assert (row.n, row.events, row.scale) == (GENES[gene].count(), fit.events, pytest.approx(scale))
        expected = fit.ratios(np.array([[0, 0, 0, 1], [0, 0, 1, 0], [0, 0, 1, 1.0]])) * scale
        assert_allclose([row.beta, row.beta_0, row.beta_1], expected.beta, atol=1e-6)
        assert_allclose([row.se, row.se_0, row.se_1], expected.se, rtol=1e-5)
    assert table.carriers[0] == GENES.common.sum()


@pytest.mark.parametrize("weights", [None, PEOPLE.weight])
def test_the_screen_counts_people_and_comes_close(weights):
    options = {"cause": 1, "adjust": PEOPLE[["age"]], "onsets": ONSETS, "weights": weights}
    exact, screened = (sc.scan(OUTCOME, GENES, **options, screen=screen) for screen in (None, 1e-6))
    assert weights is not None or (screened.status == "screened_out").any()
    columns = ["n", "events", "scale", "carriers"]
    assert_allclose(screened[columns].astype(float), exact[columns].astype(float), rtol=1e-5)
    assert_allclose(screened.beta / exact.se, exact.beta / exact.se, atol=0.1)


def test_each_subgroup_needs_its_carriers_as_people():
    grafted = np.flatnonzero((PEOPLE.graft > 0) & (PEOPLE.graft < PEOPLE.time - 5))
    genes = np.zeros((N, 2))
    genes[np.flatnonzero(PEOPLE.graft.isna())[:30]] = 1
    genes[grafted[:4], 0] = genes[grafted[:5], 1] = 1
    # Visits give each of the four several rows after the graft.
    visits = pd.DataFrame({"sample": PEOPLE.index.repeat(31), "time": np.tile(np.arange(-1, 30), N)})
    visits["lab"] = np.sin(np.arange(len(visits)))
    table = sc.scan(OUTCOME, genes, cause=1, time_varying=visits, onsets=ONSETS, interaction="graft")
    assert (table.status == "filtered").tolist() == [True, False]


def test_a_factor_that_changes():
    visits = pd.DataFrame({"sample": ROWS.id, "time": ROWS.entry, "phase": np.where(ROWS.graft, "late", "early")})
    found = sc.cox(OUTCOME, cause=1, time_varying=visits.sample(frac=1, random_state=0)).coefficients
    assert found.term.tolist() == ["phase=late"]
    assert found.beta[0] == pytest.approx(fitted_by_hand(["graft"]).beta[0])


def test_start_stop_rows_become_people():
    rows = ROWS.sample(frac=1, random_state=0)
    outcome = sc.start_stop(rows.id, rows.entry, rows.time, rows.status, 0)
    visits = pd.DataFrame({"sample": rows.id, "time": rows.entry, "graft": rows.graft})
    fit = sc.cox(outcome, cause=1, time_varying=visits)
    assert (fit.n, fit.beta[0]) == (N, pytest.approx(fitted_by_hand(["graft"]).beta[0]))
    assert sc.start_stop(["a", "a"], [5, 0], [9, 3], [1, 0], 0).gaps.to_dict("index") == {"a": {"from": 3, "to": 5}}
    with pytest.raises(sc.InputError, match="sample a, 2 starts an interval that overlaps"):
        sc.start_stop(["a", "a"], [2, 0], [9, 3], [1, 0], 0)
    with pytest.raises(sc.InputError, match="has later ones"):
        sc.start_stop(["a", "a"], [3, 0], [9, 3], [0, 1], 0)


def test_nobody_is_at_risk_in_a_gap():
    away = PEOPLE.index[PEOPLE.time > 12][::2]
    outcome = sc.Outcome(PEOPLE.time, PEOPLE.status, 0, gaps=pd.DataFrame({"from": 4.0, "to": 11.0}, away))
    rows = PEOPLE.assign(entry=np.where(PEOPLE.index.isin(away), 11, -0.5))
    rows = pd.concat([rows, PEOPLE.loc[away].assign(entry=-0.5, time=4, status=0)]).reset_index(names="id")
    split = sc.Outcome(rows.time, rows.status, 0, rows.entry)
    columns = ["time", "cif", "se", "at_risk"]
    assert_allclose(sc.aalen_johansen(outcome)[columns], sc.aalen_johansen(split, cluster=rows.id)[columns], atol=1e-12)
    assert sc.logrank_test(outcome, PEOPLE.age > 50, cause=1) == sc.logrank_test(split, rows.age > 50, cause=1)
    assert sc.scan(outcome, PEOPLE.age, cause=1, per="unit").beta[0] == pytest.approx(
        fitted_by_hand(["age"], rows).beta[0], abs=1e-8
    )
    assert sc.median_times(outcome).n.tolist() == [N, N]
    for refused in (sc.fine_gray, sc.gray_test):
        with pytest.raises(sc.InputError, match="gap"):
            refused(outcome, PEOPLE.age > 50, cause=1)


def test_fine_gray_and_absolute_risks_refuse_an_onset():
    with pytest.raises(sc.InputError, match="after a competing event"):
        sc.fine_gray(OUTCOME, cause=1, onsets=ONSETS)
    with pytest.raises(sc.InputError, match="after a competing event"):
        sc.scan(OUTCOME, GENES, cause=1, model="fine_gray", onsets=ONSETS)
    with pytest.raises(sc.InputError, match="'graft' changes during follow-up"):
        sc.cox(OUTCOME, cause=1, onsets=ONSETS).adjusted("graft", [10])
