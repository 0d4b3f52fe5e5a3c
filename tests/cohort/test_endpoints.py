import pytest

from survcore.errors import InputError

N = None


def test_status_matches_in_any_spelling_and_a_declared_word_is_not_missing(bench):
    bench.clinical(status=["RELAPSE ", "2.0", "NA", "lost", N, "relapse"])
    bench.endpoint |= {"censored": "NA", "causes": {"relapse": "Relapse", "death": 2}, "unknown": "lost"}
    assert bench.outcome() == {"a": (1, "relapse"), "b": (2, "death"), "c": (3, "censored"), "f": (6, "relapse")}


@pytest.mark.parametrize(
    ("columns", "keys", "message"),
    [
        ({"status": [1, 2, 0, 1, 2, 37]}, {}, "line 7.*'f'.*'37'"),
        ({"time": [1, 2, 3, 4, 5, -6]}, {}, "'f'.*'-6' is a negative time"),
        ({"entry": [0, 0, 0, 0, 0, 7]}, {"entry": "entry"}, "'f'.*'7' is an entry after the time, 6"),
    ],
)
def test_impossible_values_are_refused_unless_filtered_out(bench, columns, keys, message):
    bench.clinical(**columns)
    bench.endpoint |= keys
    with pytest.raises(InputError, match=message):
        bench.check()
    assert bench.reasons(include="id != 'f'") == {"f": "Fails the include filter"}


def test_two_indicators_use_a_gap_only_where_it_cannot_matter(bench):
    bench.clinical(os=[0, 1, 1, 0, 1, N], dss=[0, 1, 0, N, N, 1])
    bench.endpoint |= {
        "status": ["os", "dss"],
        "censored": [[0, 0]],
        "causes": {"relapse": [[1, 1]], "death": [[1, 0]]},
    }
    statuses = {sample: status for sample, (_, status) in bench.outcome().items()}
    assert statuses == {"a": "censored", "b": "relapse", "c": "death", "d": "censored", "f": "relapse"}
    bench.clinical(os=[0, 1, 1, 0, 1, 0], dss=[0, 1, 0, N, N, 1])
    with pytest.raises(InputError, match=r"'0 \+ 1' of os \+ dss"):
        bench.check()


def test_first_filled_time_is_converted_and_censored_at_the_end(bench):
    bench.clinical(died=[365.25, 730.5, N, 1461, N, N], seen=[1, 1, 0, 1, N, 3000])
    bench.endpoint |= {"time": ["died", "seen"], "recorded_in": "days", "unit": "months", "end": 24}
    censored = {"c": (0, "censored"), "d": (24, "censored"), "f": (24, "censored")}
    assert bench.outcome() == {"a": (12, "relapse"), "b": (24, "death")} | censored


def test_start_and_entry_leave_out_those_never_at_risk(bench):
    bench.clinical(entry=[0, 0, 3 - 1e-12, N, 1, 5])
    bench.endpoint |= {"entry": "entry", "start": 2}
    assert bench.cohort().outcome.entry.tolist() == [2, 5]
    reasons = bench.reasons()
    assert reasons["a"] == reasons["b"] == "Event or censoring by the start, 2"
    assert (reasons["c"], reasons["d"]) == ("Never at risk: time equals entry", "Missing entry time")


def test_age_as_the_time_scale(bench):
    bench.clinical(age=[50, 60, 70, 50, 60, 70], time=[6, 12, 18, 24, 30, 36])
    bench.endpoint |= {"entry_age": "age", "recorded_in": "months", "unit": "years"}
    outcome = bench.cohort().outcome
    assert outcome.entry.tolist() == [50, 60, 70, 50, 60, 70]
    assert outcome.time == pytest.approx([50.5, 61, 71.5, 52, 62.5, 73])


@pytest.fixture
def pairs(bench):
    bench.clinical(rt=[2, 3, 4, 2, 1, 1], r=[1, 1, 0, 0, 0, N], dt=[5, 3, 4, 6, 7, 2], d=[1, 1, 1, 1, 0, 1])
    causes = {"relapse": {"time": "rt", "status": "r"}, "death": {"time": "dt", "status": "d"}}
    bench.endpoint = {"first_of": {name: keys | {"event": 1, "censored": 0} for name, keys in causes.items()}}
    return bench


def test_a_tie_between_causes_is_never_settled_by_default(pairs):
    with pytest.raises(InputError, match=r"'b'.*tie_order"):
        pairs.check()


@pytest.mark.parametrize(("order", "gap", "d"), [(1, "count", (6, "death")), (-1, "censor", (2, "censored"))])
def test_the_first_event_wins(pairs, order, gap, d):
    ranking = ["relapse", "death"][::order]
    pairs.endpoint |= {"tie_order": ranking, "after_gap": gap}
    expected = {"a": (2, "relapse"), "b": (3, ranking[0]), "c": (4, "death"), "d": d, "e": (1, "censored")}
    assert pairs.outcome() == expected
    assert "1 event(s) came after the end of follow-up for some cause" in pairs.check()


def test_dates_with_prevalent_cases_and_a_closing_date(bench):
    bench.clinical(
        joined=["2020-01-01"] * 5 + ["2021-06-01"],
        ill=["2020-03-01", "2019-01-01", N, "2021-02-01", "2020-01-01", N],
        seen=["2020-12-01", "2020-12-01", "2020-01-31", "2021-03-01", "2020-12-01", "2021-07-01"],
    )
    bench.endpoint = {"origin_date": "joined", "time": "seen", "first_of": {"relapse": {"time": "ill"}}, "unit": "days"}
    with pytest.raises(InputError, match=r"'2019-01-01' is before origin_date.*exclude_prevalent"):
        bench.check()
    bench.endpoint |= {"exclude_prevalent": True, "end_date": "2020-12-31"}
    assert bench.outcome() == {"a": (60, "relapse"), "c": (30, "censored"), "d": (365, "censored")}
    assert [reason[:9] for reason in bench.reasons().values()] == ["Prevalent", "Prevalent", "Entered a"]


def test_dates_without_an_origin_name_the_key(bench):
    bench.clinical(time=[f"2020-01-0{day}" for day in range(1, 7)])
    with pytest.raises(InputError, match="origin_date"):
        bench.check()


def test_a_horizon_may_pass_a_subgroups_follow_up_but_not_the_endpoints(bench):
    bench.endpoint["horizons"] = [6]
    assert "Follow-up ends at 4 here" in bench.check(include="time < 5")
    bench.endpoint["horizons"] = [6.5]
    with pytest.raises(InputError, match=r"6.5 is past the end of follow-up, 6"):
        bench.check()


def test_without_an_indicator_a_word_is_not_taken_for_no_event(bench):
    bench.clinical(ill=[1, N, "-", 2, 3, N])
    bench.endpoint = {"time": "time", "first_of": {"relapse": {"time": "ill"}}}
    with pytest.raises(InputError, match="'-' is not a time"):
        bench.check()
    bench.samples["missing"] = ["-"]
    assert bench.outcome()["c"] == (3, "censored")


@pytest.mark.parametrize(("first", "noted"), [(61, True), (1, False)])
def test_ages_that_are_added_to_ages_are_pointed_out(bench, first, noted):
    bench.clinical(id=[*"abcdef", *range(18)], time=range(first, first + 24), status=[0, 1] * 12, age=[60] * 24)
    bench.endpoint["entry_age"] = "age"
    assert ("set entry: age instead" in bench.check()) == noted


@pytest.fixture
def linked(bench):
    """Diagnoses are linked to the end of 2020, and deaths for longer."""
    bench.clinical(
        joined=["2020-01-01"] * 6,
        ill=["2020-03-01", N, N, N, "2020-01-31", N],
        died=["2021-06-01", "2021-03-01", "2022-01-01", "2020-01-11", N, N],
        linked=["2020-12-31"] * 6,
    )
    causes = {"relapse": {"time": "ill"}, "death": {"time": "died"}}
    bench.endpoint = {"origin_date": "joined", "time": "linked", "first_of": causes, "unit": "days"}
    return bench


def test_an_event_after_follow_up_ended_is_refused_until_its_meaning_is_stated(linked):
    with pytest.raises(InputError, match=r"2 event\(s\) \(2 death\) come after.*'b'.*after_gap: censor"):
        linked.check()
    for keys, expected in (
        ({"after_gap": "count"}, (425, "death")),
        ({"after_gap": "censor"}, (365, "censored")),
        ({"after_gap": None, "end_date": "2020-12-31"}, (365, "censored")),
    ):
        linked.endpoint |= keys
        assert linked.outcome()["b"] == expected


def test_many_events_after_another_causes_last_assessment_raise_a_caution(pairs):
    pairs.endpoint["tie_order"] = ["relapse", "death"]
    assert pairs.outcome()["d"] == (6, "death") and "after_gap: censor" in pairs.cohort().cautions[0]


def test_the_after_gap_of_a_manifest_suits_any_endpoint(bench):
    bench.endpoint["after_gap"] = "count"
    assert len(bench.outcome()) == 6


@pytest.mark.parametrize(
    ("cell", "wrong", "message"),
    [
        ("2020-01-31", "2099-07-07", "'e'.*'2099-07-07' lies in the future"),
        ("2020-01-31", "9999-12-31", "'e'.*'9999-12-31' lies in the future"),
        ("2020-01-31", "1900-01-01", "'e'.*'1900-01-01' lies decades before"),
        ("2020-03-01", "2021-08-01", "'a'.*'2021-08-01' puts relapse after the sample's death"),
    ],
)
def test_an_impossible_date_is_named(linked, cell, wrong, message):
    linked.endpoint |= {"after_gap": "censor", "exclude_prevalent": True}
    path = linked.folder / "samples.csv"
    path.write_text(path.read_text().replace(cell, wrong))
    with pytest.raises(InputError, match=message):
        linked.check()
    linked.samples["missing"] = [wrong]
    assert len(linked.outcome()) == 6


def test_a_record_dated_just_after_death_is_only_noted(linked):
    linked.endpoint["after_gap"] = "count"
    path = linked.folder / "samples.csv"
    path.write_text(path.read_text().replace("2020-03-01", "2021-06-02"))
    assert linked.outcome()["a"] == (517, "death") and "days after their death" in linked.check()


@pytest.mark.parametrize(("last", "message"), [(999, "'f'.*looks like a code"), (1600, "'f'.*longer than 125 years")])
def test_an_impossible_time_is_named(bench, last, message):
    bench.clinical(id=[*"abcdefghijkl"], time=[*range(1, 6), last, *range(6, 12)], status=[0, 1, 2] * 4)
    bench.endpoint["unit"] = "months"
    with pytest.raises(InputError, match=message):
        bench.check()
