"""Samples that leave for a reason that has to do with their outcome."""

import numpy as np
import pandas as pd
import pytest

from survcore.errors import InputError

SIZE = 400


@pytest.fixture
def data():
    random = np.random.default_rng(0)
    death, visit = random.exponential(900, SIZE).round() + 1, random.integers(100, 2000, SIZE)
    frame = pd.DataFrame({"id": [f"p{i}" for i in range(SIZE)], "age": random.normal(60, 8, SIZE)})
    frame["vital"] = np.where(death < visit, "Dead", "Alive")
    frame["time"] = np.minimum(death, visit)
    frame["to_death"] = frame.time.where(frame.vital == "Dead")
    frame["to_visit"] = frame.time.where(frame.vital == "Alive", frame.time // 2)
    return frame


@pytest.fixture
def cohort(bench):
    def build(frame, include=None, **keys):
        frame.to_csv(bench.folder / "samples.csv", index=False)
        bench.assays = {}
        bench.endpoint = {"time": "time", "status": "vital", "censored": "Alive", "causes": {"death": "Dead"}} | keys
        bench.analysis = {"kind": "model", "endpoint": "e", "cause": "death", "terms": "age", "include": include}
        return bench.cohort()

    return build


def raised(cohort):
    return cohort.tables()["cohort_checks"].set_index("check").message.to_dict()


def test_whole_data_and_a_few_chance_gaps_raise_nothing(cohort, data):
    data.loc[::30, "age"] = None
    data.loc[1::50, "time"] = None
    assert not raised(cohort(data))
    assert not raised(cohort(data, include="age > 60", time=["to_death", "to_visit"]))


@pytest.mark.parametrize("lost", ["Alive", "Dead"])
def test_a_time_that_one_outcome_lacks_is_refused(cohort, data, lost):
    count = (data.vital == lost).sum()
    data["time"] = data.time.mask((data.vital == lost) & (data.vital.eq(lost).cumsum() > 3))
    with pytest.raises(InputError, match=rf"{count - 3} of the {count} samples whose vital is '{lost}'.*list both"):
        cohort(data)


def test_an_empty_status_that_stands_for_the_living_is_refused_until_declared(cohort, data):
    living = (data.vital == "Alive").sum()
    data["vital"] = data.vital.where(data.vital == "Dead")
    with pytest.raises(InputError, match=rf"{living} samples have a time but a gap in 'vital'.*\[null\] to censored"):
        cohort(data)
    assert np.count_nonzero(cohort(data, censored=[[None]]).outcome.codes == 0) == living
    assert "Samples lost" in raised(cohort(data, unknown=[[None]]))


def test_a_cause_that_nearly_all_the_dead_lack_is_refused(cohort, data):
    data["why"] = pd.Series("cancer", data.index[:20]).where(data.vital == "Dead")
    keys = {"status": ["vital", "why"], "censored": [["Alive", None]]}
    with pytest.raises(InputError, match="whose vital is 'Dead' have a gap"):
        cohort(data, **keys, causes={"death": [["Dead", "cancer"], ["Dead", "other"]]}, unknown=[["Dead", "unsure"]])


def test_a_death_dated_only_by_the_last_visit_is_left_out_by_name(cohort, data):
    undated = data.index[data.vital == "Dead"][:6]
    data.loc[undated, "to_death"] = None
    built = cohort(data, time=["to_death", "to_visit"])
    assert built.exclusions.id.tolist() == data.id[undated].tolist()
    assert built.outcome.time.tolist() == data.time.drop(undated).tolist()
    assert raised(built)["Events without a time"].startswith("6 event(s) have no time in 'to_death'")
    # They were alive at the end, so when they died does not matter.
    assert cohort(data, time=["to_death", "to_visit"], end=data.to_visit[undated].min() - 0.5).exclusions.empty


def test_the_last_visit_cannot_come_first(cohort, data):
    with pytest.raises(InputError, match="list it first in time"):
        cohort(data, time=["to_visit", "to_death"])


def test_columns_that_each_date_any_outcome_fill_each_others_gaps(cohort, data):
    data["registry"] = data.time[::2]
    assert cohort(data, time=["registry", "time"]).exclusions.empty


def test_a_cause_may_share_its_column_with_the_censored(cohort, data):
    data.loc[data.index[data.vital == "Alive"][:40], "vital"] = "Moved"
    assert cohort(
        data,
        time=["to_death", "to_visit"],
        causes={"death": "Dead", "moved": "Moved"},
    ).exclusions.empty


def test_losing_over_a_tenth_raises_a_caution(cohort, data):
    data.loc[::8, "age"] = None
    assert list(found := raised(cohort(data))) == ["Samples lost"]
    assert "50 of 400" in found["Samples lost"] and "Missing age: 50" in found["Samples lost"]


@pytest.mark.parametrize("column", ["age", "time"])
def test_losing_samples_with_other_outcomes_raises_a_caution(cohort, data, column):
    chosen = data[data.vital == "Dead"].nsmallest(25, "time") if column == "age" else data[data.vital == "Alive"][:25]
    data.loc[chosen.index, column] = None
    assert list(found := raised(cohort(data))) == ["Selective losses"]
    deaths = (chosen.vital == "Dead").sum()
    assert f'25 samples left out as "Missing {column}", {deaths} had death' in found["Selective losses"]


def test_a_filter_on_the_outcome_raises_a_caution(cohort, data):
    assert list(raised(cohort(data, include="time > 90"))) == ["Filter on the outcome"]


def test_a_sex_without_events_raises_a_caution_though_no_model_has_it(cohort, data):
    data["Sex"] = np.where((data.vital == "Alive") & (data.index % 2 == 0), "female", "male")
    assert "whose Sex is 'female' had death" in raised(cohort(data))["A group without events"]
    assert not raised(cohort(data, include="Sex == 'male'"))
