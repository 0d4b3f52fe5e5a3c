"""Several rows for a person, status values as they are typed, and withdrawals."""

import pandas as pd
import pyreadstat
import pytest

from survcore.cohort.assays.store import Store
from survcore.cohort.clinical.samples import SampleTable
from survcore.errors import InputError


def listed(values):
    return [None if pd.isna(value) else value for value in values]


def test_rows_merge_where_the_columns_in_use_agree_or_are_empty(bench):
    columns = {
        "id": "ababc",
        "time": [5, None, "5.0", 7, 9],
        "status": [None, 0, 1, "NA", 2],
        "sex": ["Male", "F", "male", None, "F"],
        "drug": "xyzyx",
    }
    bench.write("samples.csv", **columns)
    bench.assay(ids="abc", x=[1, 2, 4])
    assert bench.outcome(adjust="sex") == {"a": (5, "relapse"), "b": (7, "censored"), "c": (9, "death")}
    with pytest.raises(InputError, match=r"line 4, column 'drug'.*'a'.*'z' here and 'x' in.*line 2.*`where`.*`summ"):
        bench.cohort(adjust="drug")
    bench.samples["summarise"] = {"drug": "last"}
    assert bench.cohort(adjust="drug").covariates["drug"].tolist() == ["z", "y", "x"]


@pytest.mark.parametrize(
    ("how", "expected"),
    [
        ("min", [2, None, 4]),
        ("max", [10, None, 4]),
        ("first", [9, None, 4]),
        ("last", [2, None, 4]),
        ("mean", [7, None, 4]),
        ("sum", [21, None, 4]),
        ("count", [3, 0, 1]),
    ],
)
def test_summaries_of_a_joined_table(bench, how, expected):
    bench.write("visits.csv", id="aacabadef", day=[9, 10, 4, 2, None, "unknown", 1, 1, 1], x="123456789")
    bench.samples["join"] = {"path": "visits.csv", "id": "id", "summarise": {"day": how}, "where": "id != 'f'"}
    days = SampleTable(bench.study().samples).numbers("day")
    assert listed(days[:3]) == expected
    assert listed(days[5:]) == [0 if how == "count" else None]


def test_the_latest_date_goes_by_the_calendar(bench):
    bench.write("visits.csv", id="aabcd", seen=["31/01/2020", "01/02/2020", "05/05/2019", "", ""])
    bench.samples["join"] = {"path": "visits.csv", "id": "id", "summarise": {"seen": "max"}}
    assert str(SampleTable(bench.study().samples).dates("seen")["a"].date()) == "2020-02-01"


def test_a_column_rule_reaches_a_joined_table_and_must_name_a_column(bench):
    bench.write("more.csv", id="abcdef", nodes=[1, 2, 99, 3, 4, 5])
    bench.samples |= {"join": {"path": "more.csv", "id": "id"}, "columns": {"nodes": {"missing": 99}}}
    assert bench.reasons(adjust="nodes") == {"c": "Missing nodes"}
    bench.samples["columns"] = {"node": {"missing": 99}}
    with pytest.raises(InputError, match="Did you mean 'nodes'"):
        bench.check()


def test_the_narrowest_pattern_decides_and_an_empty_status_may_be_declared(bench):
    bench.clinical(status=["I21.9", "i64", "", "C34", "I21", "NA"])
    bench.endpoint |= {"censored": [""], "causes": {"relapse": ["I21*"], "death": ["*"], "other": ["I*", "I21"]}}
    statuses = [status for _, status in bench.outcome().values()]
    assert statuses == ["relapse", "other", "censored", "death", "other", "censored"]
    bench.endpoint["causes"]["death"] = ["C5*"]
    with pytest.raises(InputError, match="'C34' of status is not declared"):
        bench.cohort()


def test_a_time_with_its_unit_is_converted(bench):
    bench.clinical(time=[f"{months} months" for months in range(12, 84, 12)])
    bench.endpoint["unit"] = "years"
    assert [time for time, _ in bench.outcome().values()] == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("values", [(0, 1, 2), ("Alive", "Relapsed", "Dead")])
def test_labelled_values_go_by_label_or_code_and_keep_their_order(bench, values):
    frame = pd.DataFrame({"id": list("abcdef"), "time": range(1, 7), "status": [1, 2, 0] * 2, "arm": [1, 2, 2] * 2})
    labels = {"status": {0: "Alive", 1: "Relapsed", 2: "Dead"}, "arm": {1: "Standard", 2: "New", 3: "Other"}}
    pyreadstat.write_dta(frame, bench.folder / "a.dta", variable_value_labels=labels)
    bench.samples["path"] = "a.dta"
    bench.endpoint |= {"censored": values[0], "causes": {"relapse": values[1], "death": values[2]}}
    assert bench.outcome(include="arm == 1") == {"a": (1, "relapse"), "d": (4, "relapse")}
    assert bench.cohort(adjust="arm").covariates["arm"].cat.categories.tolist() == ["Standard", "New"]


@pytest.fixture
def tubes(bench):
    ids = [f"T-10{number}" for number in range(6)]
    bench.clinical(id=ids, patient=["P1001", "P1001", *"wxyz"], age=["secret", 1, 2, 4, 3, 7])
    bench.assay(ids=[*ids, "T-100_rerun", "X99999", "stray"], x=range(9))
    bench.samples["withdrawn"] = "withdrawn.txt"
    return bench


@pytest.mark.parametrize("text", ["T-100\n99999\n", 'ID\r\n"P1001",\r\n\r\n99999', "id;on\nT-101;2020\n99999;2021\n"])
def test_a_person_withdraws_with_all_samples_and_is_only_counted(tubes, text):
    (tubes.folder / "withdrawn.txt").write_text(text)
    cohort = tubes.cohort(adjust="age")
    assert cohort.exclusions["id"].tolist() == Store(tubes.folder / "rna.store").strays == ["stray"]
    assert cohort.flow["excluded"].tolist() == [0, 2, 1] and cohort.flow["remaining"].tolist() == [7, 5, 4]
    written = "".join(table.to_csv() for table in cohort.tables().values())
    assert not any(word in written for word in ("T-100", "T-101", "P1001", "99999"))


def test_a_withdrawal_that_would_miss_its_person_or_be_stored_is_refused(tubes):
    for listed, message in [("t-100", "only in case"), ("T.100", "only in case"), ("5550001", "has the form")]:
        (tubes.folder / "withdrawn.txt").write_text(listed)
        with pytest.raises(InputError, match=message):
            tubes.check()
    (tubes.folder / "withdrawn.txt").write_text("T-100\n")
    tubes.samples["where"] = "id != 'T-100' or age is not missing"
    with pytest.raises(InputError, match="names someone who withdrew"):
        tubes.check()
