"""Onsets, start-stop rows, later events and multi-state analyses, from their files to the report."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import survcore as sc
from survcore.errors import InputError
from tests.analyses.crossing import Crossed, differences, example_data

SAMPLES = {"path": "samples.csv", "id": "sample"}
ONSETS = SAMPLES | {"onsets": {"graft": "graft_day"}}
MODEL = {"kind": "model", "terms": ["graft", "age"]}
SCAN = {"kind": "scan", "assay": "rna", "adjust": ["age", "graft"], "interaction": "graft", "sensitivity": {"top": 1}}
ILLNESS = {"start": ["relapse", "death"], "relapse": ["death"]}
MULTISTATE = {"kind": "multistate", "cause": None, "transitions": ILLNESS, "terms": ["age", "arm"]}
FIRST_OF = {
    "time": "last",
    "first_of": {"relapse": {"time": "relapsed"}, "death": {"time": "died"}},
    "tie_order": ["relapse", "death"],
    "horizons": [24],
}


@pytest.fixture
def data():
    """Some die on the day of their relapse."""
    data = example_data()
    samples, random = data["samples"], np.random.default_rng(3)
    time, relapsed = samples["time"], samples["status2"] == "relapse"
    planned = np.ceil(random.exponential(25, len(samples)))
    survived = np.floor(random.exponential(8, len(samples)))
    dead = (samples["status2"] == "death") | (relapsed & (random.random(len(samples)) < 0.8))
    samples["graft_day"] = np.where(planned <= time, planned, np.nan)
    samples["relapsed"] = time.where(relapsed)
    samples["last"] = time + survived * relapsed
    samples["died"] = samples["last"].where(dead)
    return data


def in_rows(data):
    """Split at the graft, in no order."""
    samples = data["samples"].assign(start=0.0, graft=0)
    grafted = samples["graft_day"] < samples["time"]
    before = samples[grafted].assign(time=samples["graft_day"], status2="censored")
    after = samples[grafted].assign(start=samples["graft_day"], graft=1)
    rows = pd.concat([samples[~grafted], before, after]).drop(columns="graft_day")
    return data | {"samples": rows.sample(frac=1, random_state=1)}


def with_events(folder, data, analysis, samples=SAMPLES, **endpoint):
    return Crossed(folder, data, analysis, samples=samples, endpoints={"first": FIRST_OF | endpoint})


def ratios(run):
    return run["coefficients"].query("fit == 'multivariable' and model == 'cause_specific'")


def estimates(table):
    return table[["beta", "se"]].to_numpy()


def page_of(run):
    return run.report()["report.html"].decode()


def test_an_onset_equals_rows_split_by_hand_and_counts_people(tmp_path, data):
    analysis = MODEL | {"group_by": "graft", "interactions": "graft*age"}
    run = Crossed(tmp_path, data, analysis, samples=ONSETS)
    rows = in_rows(data)["samples"].reset_index()
    outcome = sc.Outcome(rows["time"], rows["status2"], entry=rows["start"])
    expected = sc.cox(outcome, rows[["graft", "age"]], cause="relapse", interactions=[("graft", "age")]).coefficients
    assert estimates(ratios(run).query("cause == 'relapse'")) == pytest.approx(estimates(expected))
    assert set(run["coefficients"]["n"]) == set(run["fits"]["n"]) == {240}
    split = Crossed(tmp_path, in_rows(data), analysis, {"interval_start": "start"})
    assert differences(run.tables(), split.tables()) == {"table_one"}  # which has first values of a changing column
    page = page_of(run)
    assert "Simon–Makuch, from" in page and "graft by then" in page and "predicts no absolute risk" in page


def test_a_scan_tests_its_product_with_an_onset_or_a_marker(tmp_path, data):
    run = Crossed(tmp_path, data, SCAN, samples=ONSETS)
    split = Crossed(tmp_path, in_rows(data), SCAN, {"interval_start": "start"})
    assert not differences({"a": run["associations"]}, {"a": split["associations"]})
    for modifier in ("graft", "labs:g2"):
        scan = Crossed(tmp_path, data, SCAN | {"adjust": [modifier], "interaction": modifier}, samples=ONSETS)
        terms = {"terms": [modifier, "rna:g1"], "interactions": [modifier, "rna:g1"]}
        product = ratios(Crossed(tmp_path, data, MODEL | terms, samples=ONSETS)).query("cause == 'relapse'").tail(1)
        found = scan["associations"].query("feature == 'g1' and cause == 'relapse'")
        assert estimates(found) == pytest.approx(estimates(product), rel=1e-4)
    assert run["calibration"].empty and set(run["sensitivity"]["n"].dropna()) <= set(range(200, 241))


def test_an_endpoint_censors_at_an_onset_but_keeps_that_days_event(tmp_path, data):
    run = Crossed(tmp_path, data, MODEL | {"terms": "age"}, {"censor_at": "graft"}, samples=ONSETS)
    samples, found = data["samples"], run.cohort["samples"]
    assert (samples["graft_day"] == samples["time"]).any()
    assert found["time"].tolist() == samples[["time", "graft_day"]].min(axis=1).tolist()
    assert (
        found["status"].tolist() == samples["status2"].mask(samples["graft_day"] < samples["time"], "censored").tolist()
    )


def test_gaps_are_time_out_of_the_risk_sets(tmp_path, data):
    data = in_rows(data)
    rows = data["samples"]
    rows["start"] += 0.6 * (rows["time"] - rows["start"]) * rows["graft"]
    run = Crossed(tmp_path, data, MODEL | {"terms": ["age"], "group_by": "arm"}, {"interval_start": "start"})
    rows = rows.reset_index()
    outcome = sc.Outcome(rows["time"], rows["status2"], entry=rows["start"])
    expected = sc.cox(outcome, rows[["age"]], cause="relapse").coefficients
    assert estimates(ratios(run).query("cause == 'relapse'")) == pytest.approx(estimates(expected))
    risks = [
        table.query("group == 'all' and time == 24")["cif"]
        for table in (run["incidence"], sc.aalen_johansen(outcome, horizons=24))
    ]
    assert risks[0].tolist() == pytest.approx(risks[1].tolist())
    assert run["outcomes"]["count"].sum() == 240 and "have a gap" in run.check()
    with pytest.raises(InputError, match="follow-up with gaps"):
        Crossed(tmp_path, data, MODEL | {"terms": "age", "models": "fine_gray"}, {"interval_start": "start"}).check()


def test_intervals_may_be_a_joined_table_with_factors_and_derived_variables(tmp_path, data):
    rows = in_rows(data)["samples"]
    tables = {
        "samples": data["samples"][["age", "status1"]],
        "rows": rows[["start", "time", "status2"]].assign(phase=rows["graft"].map({0: "before", 1: "grafted"})),
    }
    samples = SAMPLES | {"join": {"path": "rows.csv", "id": "sample"}, "derive": {"graft": "phase == 'grafted'"}}
    endpoint = {"time": "time", "status": "status2", "censored": "censored", "interval_start": "start"}
    endpoint["causes"] = {"relapse": "relapse", "death": "death"}
    expected = estimates(ratios(Crossed(tmp_path, data, MODEL, samples=ONSETS)))
    for term in ("graft", "phase"):
        analysis = MODEL | {"terms": [term, "age"]}
        run = Crossed(
            tmp_path, data | tables, analysis, {"status": "status1"}, samples=samples, endpoints={"first": endpoint}
        )
        assert "varies in time" in run.check()
        assert estimates(ratios(run)) == pytest.approx(expected)


def test_overlapping_rows_are_refused_by_name(tmp_path, data):
    data = in_rows(data)
    rows = data["samples"]
    name = rows.index[rows["graft"] == 1][0]
    rows.loc[(rows.index == name) & (rows["graft"] == 1), "start"] -= 0.5
    with pytest.raises(InputError, match=f"'{name}'.*overlaps"):
        Crossed(tmp_path, data, MODEL, {"interval_start": "start"}).check()


@pytest.mark.parametrize(
    ("analysis", "message"),
    [
        (MODEL | {"models": "fine_gray"}, "fine_gray cannot use the time-varying values of 'graft'"),
        (MODEL | {"kind": "risk"}, "predicts from the start"),
        (MODEL | {"terms": "age", "strata": "graft"}, "not known at the start"),
        (MULTISTATE, "needs `first_of`"),
    ],
)
def test_what_needs_the_future_is_refused(tmp_path, data, analysis, message):
    with pytest.raises(InputError, match=message):
        Crossed(tmp_path, data, analysis, samples=ONSETS)


@pytest.mark.parametrize(
    ("flag", "column"), [("graft", "graft_day"), ("had_sct", "DaysToSCT"), ("treated", "start_date")]
)
def test_check_sees_a_later_event_among_the_baseline_columns(tmp_path, data, flag, column):
    samples = data["samples"].rename(columns={"graft_day": column})
    data["samples"] = samples.assign(**{flag: samples[column].notna().astype(int)})
    assert f"{{{flag}: {column}}}" in Crossed(tmp_path, data, MODEL | {"terms": [flag, "arm"]}).check()
    assert "happened during" not in Crossed(tmp_path, data, MODEL | {"terms": ["arm", "site"]}).check()
    chosen = MODEL | {"terms": "age", "include": f"{flag} == 1"}
    assert ("makes risks too low" in Crossed(tmp_path, data, chosen).check()) == (flag != "treated")


def test_after_an_event_loses_nobody_on_either_clock(tmp_path, data):
    relapsed = data["samples"].dropna(subset="relapsed")
    assert (relapsed["died"] == relapsed["relapsed"]).any()
    analysis = MODEL | {"terms": ["age", "relapsed"], "cause": None, "models": "cause_specific"}
    reset = with_events(tmp_path, data, analysis, after="relapse", clock="reset", end=20, horizons=[5])
    time = relapsed["last"] - relapsed["relapsed"]
    outcome = sc.Outcome(time.clip(upper=20), relapsed["died"].notna() & (time <= 20), False)
    assert estimates(ratios(reset)) == pytest.approx(
        estimates(sc.cox(outcome, relapsed[["age", "relapsed"]]).coefficients)
    )
    assert reset.study.endpoints["first"].origin == "relapse"

    forward = with_events(tmp_path, data, analysis | {"terms": ["age", "arm"]}, after="relapse")
    transition = with_events(tmp_path, data, MULTISTATE)["coefficients"].query("`from` == 'relapse'")
    assert estimates(ratios(forward)) == pytest.approx(estimates(transition))
    assert set(ratios(forward)["n"]) == set(transition["n"]) == {len(relapsed)}
    assert forward["flow"]["step"].tolist() == ["All samples", "No relapse as the first event"]


@pytest.mark.parametrize("design", [{}, {"weights": "weight", "cluster": "family", "strata": "site"}])
def test_with_no_second_event_it_equals_competing_risks(tmp_path, data, design):
    design |= {"group_by": "arm"}
    entry = {"entry": "entry"} if "weights" in design else {}
    states = with_events(tmp_path, data, MULTISTATE | design | {"transitions": {"start": ILLNESS["start"]}}, **entry)
    risks = Crossed(tmp_path, data, MODEL | design | {"terms": ["age", "arm"], "models": "cause_specific"}, entry)
    assert estimates(states["coefficients"]) == pytest.approx(estimates(ratios(risks)))
    pairs = states["occupancy"].merge(
        risks["incidence"], left_on=["group", "state", "time"], right_on=["group", "cause", "time"]
    )
    assert len(pairs) == len(risks["incidence"])
    ours, theirs = (
        pairs[[value, f"se_{side}", f"ci_low_{side}"]] for value, side in (("probability", "x"), ("cif", "y"))
    )
    assert ours.to_numpy() == pytest.approx(theirs.to_numpy(), nan_ok=True, abs=1e-9)


def test_five_states_with_delayed_entry_equal_survival(tmp_path):
    folder = Path(__file__).parents[2] / "validation/reference/multistate"
    stays = pd.read_csv(folder / "stays.csv")
    first = stays.drop_duplicates("sample")
    arrivals = pd.concat([stays, first.assign(to=first["from"], time=first["arrival"])])
    events = arrivals.pivot(index="sample", columns="to", values="time").drop(columns=["start", "censored"])
    samples = (
        first.set_index("sample").join(events).assign(last=stays.groupby("sample")["time"].max(), status2="censored")
    )
    states = ["start", "recovery", "infection", "relapse", "death"]
    analysis = MULTISTATE | {
        "terms": ["x", "z"],
        "transitions": {a: states[i + 1 :] for i, a in enumerate(states[:-1])},
    }
    first_of = {state: {"time": state} for state in states[1:]}
    run = with_events(tmp_path, {"samples": samples}, analysis, first_of=first_of, tie_order=[], entry="entry")
    expected = pd.read_csv(folder / "coefficients.csv")
    assert estimates(run["coefficients"]) == pytest.approx(estimates(expected), rel=1e-6)
    expected = pd.read_csv(folder / "occupancy.csv").query("design == 'plain'")
    found = (
        run["occupancy"].set_index(["state", "time"]).loc[list(zip(expected["state"], expected["time"], strict=True))]
    )
    assert found[["probability", "se"]].to_numpy() == pytest.approx(
        expected[["probability", "se"]].to_numpy(), abs=1e-9
    )


def test_a_path_is_followed_past_every_first_event_and_up_to_the_end(tmp_path, data):
    samples = data["samples"] = data["samples"].query("status2 == 'relapse' and time < 10")
    run = with_events(tmp_path, data, MULTISTATE | {"terms": []}, horizons=[14], end=15)
    assert "follow-up to 15 " in run.check()
    assert run["transitions"]["events"].tolist() == [len(samples), 0, (samples["died"] <= 15).sum()]


def test_a_multistate_report(tmp_path, data):
    profiles = {"older": {"age": 70, "arm": "treated"}}
    run = with_events(tmp_path, data, MULTISTATE | {"group_by": "arm", "profiles": profiles})
    samples = data["samples"]
    both = samples[["relapsed", "died"]].notna().all(axis=1).sum()
    assert run["transitions"]["events"].tolist() == [samples["relapsed"].count(), samples["died"].count() - both, both]
    assert run["profiles"].query("time == 24")["probability"].sum() == pytest.approx(1)
    assert run["time_in_state"].query("group == 'all'")["estimate"].sum() == pytest.approx(24)
    followed = run["state_at_risk"].query("group == 'treated'")
    last = samples.query("arm == 'treated'")["last"]
    assert followed["at_risk"].tolist() == [(last >= time).sum() for time in followed["time"]]
    page = page_of(run)
    assert all(text in page for text in ("States and transitions", "Stacked probabilities", "earlier states matter"))


@pytest.mark.parametrize(
    ("transitions", "message"),
    [
        (ILLNESS | {"death": ["relapse"]}, "is a cycle"),
        ({"start": ["relapse"]}, "none leads to 'death'"),
        ({"start": ["relapse", "deth"]}, "not a cause"),
        ({"start": ["relapse"], "relapse": ["death"]}, "puts death in the state start.*Add death"),
    ],
)
def test_a_graph_must_suit_its_endpoint_and_data(tmp_path, data, transitions, message):
    with pytest.raises(InputError, match=message):
        with_events(tmp_path, data, MULTISTATE | {"transitions": transitions}).check()


def test_markers_and_onsets_are_followed_past_the_first_event(tmp_path, data):
    samples = data["samples"]
    samples["graft_day"] = (samples["relapsed"] + 2).where(np.arange(len(samples)) % 2 == 0)
    terms = {"terms": ["graft", "labs:g1"], "per": {"labs:g1": "unit"}}
    course = with_events(tmp_path, data, MULTISTATE | terms, ONSETS)
    alone = with_events(tmp_path, data, MODEL | terms | {"cause": "death"}, ONSETS, after="relapse")
    later = course["coefficients"][course["coefficients"]["from"] == "relapse"]
    np.testing.assert_allclose(estimates(later), estimates(ratios(alone)), rtol=1e-5)
    assert f"during the follow-up of {(samples['graft_day'] < samples['last']).sum()}\n" in course.check()
    with pytest.raises(InputError, match="group_by: the onset 'graft'"):
        with_events(tmp_path, data, MULTISTATE | {"group_by": "graft"}, ONSETS)


def test_those_who_die_before_their_first_visit_stay_in_the_states(tmp_path, data):
    late = data | {"labs": data["labs"].query("time > 0")}
    runs = [with_events(tmp_path, late, MULTISTATE | {"terms": terms}) for terms in (["age"], ["labs:g1"])]
    assert len(runs[1].cohort["samples"]) < len(runs[0].cohort["samples"])
    assert not differences(*({"occupancy": run["occupancy"]} for run in runs))
