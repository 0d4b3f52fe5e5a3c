import numpy as np
import pandas as pd
import pytest

from survcore.cohort.clinical.samples import SampleTable
from survcore.cohort.external import ExternalCohort
from survcore.cohort.records.first_records import find_records
from survcore.errors import InputError
from survcore.readers import coder, joined
from survcore.study.load import parse_study
from survcore.study.records import CodeSearch, Records

ROWS = [
    ("a", "I61.0", "2015-01-01"),
    ("a", "i 639", "2012-01-01"),
    ("b", "I64", "2009-06-01"),
    ("c", "I65", "2011-01-01"),
    ("d", "G45.9", "2021-01-01"),
    ("e", "I60", ""),
    ("z", "I60", "2011-01-01"),
]


@pytest.fixture
def cohort(bench):
    """Six people who are followed from 2010 to 2020. The tests change `records` and `stroke`."""
    bench.clinical(joined=["2010-01-01"] * 6, ends=["2020-01-01"] * 6, died=[None] * 5 + ["2014-01-01"], sex="MMMFFM")
    bench.write("codes.csv", **dict(zip(("eid", "icd", "day"), zip(*ROWS, strict=True), strict=True)))
    bench.records = {"hospital": {"path": "codes.csv", "id": "eid", "code": "icd", "date": "day"}}
    bench.stroke = {"records": "hospital", "codes": ["I60-I64", "G45", "Q99"]}
    bench.endpoint = {"origin_date": "joined", "time": "ends", "unit": "days", "after_gap": "censor"}
    bench.endpoint |= {"exclude_prevalent": True, "first_of": {"relapse": bench.stroke, "death": {"time": "died"}}}

    def study(**analysis):
        sections = {"samples": bench.samples, "records": bench.records, "assays": bench.assays}
        named = {"endpoints": {"e": bench.endpoint}, "analyses": {"main": bench.analysis | analysis}}
        return parse_study(sections | named, bench.folder)

    bench.study = study
    return bench


def test_the_earliest_match_is_the_event_and_every_code_is_accounted_for(cohort):
    expected = {"a": (730, "relapse"), "c": (3652, "censored"), "d": (3652, "censored"), "f": (1461, "death")}
    assert cohort.outcome() == expected
    assert cohort.reasons() == {"b": "Prevalent: event at or before entry", "e": "Missing time"}
    assert cohort.cohort().tables()["codes"][["code", "n"]].to_numpy().tolist() == [
        ["I60-I64", 3],
        ["G45", 1],
        ["Q99", 0],
    ]
    assert "no sample has a record of 'Q99'" in cohort.check()
    cohort.stroke["codes"] = "Q99"
    assert "nobody has relapse" in cohort.check()


def test_an_external_cohort_brings_its_own_records(cohort):
    cohort.write("other.csv", id="xy", joined=["2010-01-01"] * 2, ends=["2020-01-01"] * 2, died=[None] * 2, sex="MF")
    cohort.write("theirs.csv", pid="x", code=["I63"], date=["2010-02-01"])
    cohort.analysis = {"kind": "risk", "endpoint": "e", "cause": "relapse", "terms": "sex"}
    external = {"samples": "other.csv"}
    with pytest.raises(InputError, match="give exactly those that the endpoint uses"):
        cohort.study(external={"b": external})
    external["records"] = {"hospital": {"path": "theirs.csv", "id": "pid", "code": "code", "date": "date"}}
    outcome = ExternalCohort(cohort.study(external={"b": external}), "main", "b", {}).cohort.outcome
    assert outcome.time.tolist() == [31, 3652]


def test_an_endpoint_says_who_is_at_risk(cohort):
    cohort.endpoint["include"] = "sex == 'M'"
    assert set(cohort.outcome()) == set("acf")
    assert cohort.reasons()["e"] == "Not at risk, by the endpoint's include"


def test_the_earliest_of_several_sources_each_with_its_own_codes(cohort):
    cohort.write("gp.csv", eid="acc", read=["G61z.", "G61Z.", "I60.."], day=["13/01/2010", "14/01/2010", "15/01/2010"])
    cohort.records["gp"] = {"path": "gp.csv", "id": "eid", "code": "read", "date": "day"}
    cohort.stroke |= {"records": ["hospital", "gp"], "codes": {"hospital": "I60-64", "gp": "G61z"}}
    with pytest.raises(InputError, match="case_sensitive"):
        cohort.outcome()
    cohort.records["gp"]["case_sensitive"] = True
    assert [cohort.outcome()[person] for person in "ac"] == [(12, "relapse"), (3652, "censored")]


@pytest.mark.parametrize("slots", [8, 0])
def test_dates_from_another_table_by_two_columns(cohort, monkeypatch, slots):
    monkeypatch.setattr(joined, "CACHED_ROWS", 2)
    monkeypatch.setattr(joined, "_MOST_SLOTS_A_ROW", slots)
    cohort.write("codes.csv", eid="aacdf", visit=[0, 1, 1, 5, 0], icd=["I60"] * 5, level=[2, 1, 1, 1, 1])
    start = ["2010-01-02", "2010-01-04", None, "2010-01-03", "2010-01-09"]
    cohort.write("stays.csv", eid="caacd", visit=[0, 1, 0, 1, 0], start=start, end=["2010-01-08"] * 5)
    join = {"path": "stays.csv", "id": ["eid", "visit"]}
    cohort.records["hospital"] |= {"date": ["start", "end"], "join": join, "where": "level == 1"}
    assert [cohort.outcome()[person] for person in "ac"] == [(3, "relapse"), (2, "relapse")]
    assert cohort.reasons() == {"d": "Missing time", "f": "Missing time"}
    join["id"] = "eid"
    with pytest.raises(InputError, match="every column that tells its rows apart"):
        cohort.outcome()


def test_concepts_of_digits_must_say_how_they_match(cohort):
    cohort.write("codes.csv", eid="ac", icd=["4329847.0", "43298470.0"], day=["2010-01-11 12:00:00"] * 2)
    cohort.stroke["codes"] = 4329847
    with pytest.raises(InputError, match=r"all digits.*records\.hospital\.match"):
        cohort.outcome()
    cohort.records["hospital"]["match"] = "exact"
    assert [cohort.outcome()[person] for person in "ac"] == [(10.5, "relapse"), (3652, "censored")]


def test_a_patients_records_count_for_each_sample_and_times_may_be_numbers(cohort):
    cohort.clinical(patient="ppqrst", ends=[50] * 6, died=[None] * 6)
    cohort.write("codes.csv", eid="pq", icd=["I60"] * 2, day=[7, 9])
    del cohort.endpoint["origin_date"]
    study = cohort.study()
    (found,) = find_records(study.records, SampleTable(study.samples), study.endpoints["e"].searches.values()).values()
    assert dict(zip(found.sample, found.time, strict=True)) == {0: 7, 1: 7, 2: 9}
    assert cohort.outcome(include="id != 'a'")["b"] == (7, "relapse")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"eid": "Ac"}, "only in case, punctuation or zeros"),
        ({"eid": "yz"}, "none of its IDs"),
        ({"day": ["2011-01-01", "soon"]}, "line 3, column 'day': 'soon' is not a date"),
        ({"day": ["2011-01-01", "2099-07-07"]}, r"records\.hospital.*sample 'c'.*in the future"),
    ],
)
def test_refusals(cohort, rows, message):
    cohort.write("codes.csv", **{"eid": "ac", "icd": ["I60"] * 2, "day": ["2011-01-01"] * 2} | rows)
    with pytest.raises(InputError, match=message):
        cohort.outcome()


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"codes": "I64-I60"}, "backwards"), ({"codes": []}, "give both"), ({"records": "hes"}, "'hes' is not defined")],
)
def test_faulty_settings(cohort, keys, message):
    cohort.stroke |= keys
    with pytest.raises(InputError, match=message):
        cohort.study()


@pytest.mark.parametrize("match", ["prefix", "exact"])
def test_many_lists_agree_with_a_loop_over_the_rows(bench, small_pieces, match):
    random = np.random.default_rng(1)
    ids = [f"p{number}" for number in range(40)] + ["a_long_name"]
    stems = [f"{letter}{number}" for letter in "CI" for number in range(10, 16)]
    rows = pd.DataFrame(
        {
            "eid": np.sort(random.choice([*ids, "stray"], 900))[::-1],
            "icd": random.choice([stem + ending for stem in stems for ending in ("", "0", "9", "91")], 900),
            "day": random.integers(1, 200, 900),
        }
    )
    rows.to_csv(bench.folder / "codes.csv", index=False)
    bench.write("samples.csv", id=ids, time=range(len(ids)))
    ranges = [np.sort(random.choice(stems, (2, 2))).tolist() for _ in range(30)]
    searches = [CodeSearch((("h", tuple(map("-".join, each))),), False) for each in ranges]
    source = Records(path=bench.folder / "codes.csv", id="eid", code="icd", date="day", match=match)
    found = find_records({"h": source}, SampleTable(bench.study().samples), searches)
    for search, ends in zip(searches, ranges, strict=True):
        expected = {}
        for person, code, day in rows.itertuples(index=False):
            if person in ids and (match == "prefix" or len(code) == 3) and any(a <= code[:3] <= b for a, b in ends):
                expected[person] = min(day, expected.get(person, day))
        assert {ids[at]: day for at, day in zip(found[search].sample, found[search].time, strict=True)} == expected


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(coder, "_ROWS_AT_ONCE", 100)
    monkeypatch.setattr("survcore.cohort.records.code_index.CACHED_ROWS", 64)
    monkeypatch.setattr("survcore.readers.limits.BLOCK_CELLS", 90)
