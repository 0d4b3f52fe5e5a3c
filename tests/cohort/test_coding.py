"""Values that mean something other than they seem to: codes, unknown levels, durations and failed measurements."""

import numpy as np
import pandas as pd
import pytest

import survcore as sc
from survcore.cohort.clinical.missing_codes import codes_among
from survcore.cohort.quality.covariate_notes import coding_notes
from survcore.errors import InputError

AGES, NODES = list(range(40, 71)), [*range(20), *range(10), 35, 48, 61]


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([*AGES, -1, -3], "-3, -1"),
        ([0, 1, -1, -3], "-3, -1"),
        ([0, 1, 2, -3], "-3"),
        ([1, 2, 3, -818, -121], "-818, -121"),
        ([*AGES, -2, -1], "-2, -1"),
        ([-1.5, 0.2, 2.1, -999, -998], "-999, -998"),
        ([*NODES, 90, 95, 97, 98, 98, 99], "90, 95, 97, 98, 99"),
        ([*NODES, 99, 99, 99], "99"),
        ([1, 2, 1, 2, 7, 9], "7, 9"),
        ([*AGES, -1, 998, 999], "-1, 998, 999"),
        ([-2, -1, 0, 1, 2], None),
        ([-2, 0, 1], None),
        (list(range(-5, 30)), None),
        (list(range(60, 100)), None),
        ([6, 7, 7, 8, 9, 9, 9], None),
        ([*NODES, 99], None),
        ([-3, -2.5, 0.1, 0.2], None),
    ],
)
def test_codes_for_missing(values, codes):
    assert codes_among(pd.Series(values)) == codes


@pytest.mark.parametrize(
    ("name", "values", "noted"),
    [
        ("batch", [1, 2, 3], True),
        ("SiteID", [1, 2, 3], True),
        ("p54", [11001, 11002, 11011], True),
        ("batch", [1, 2], False),
        ("platelets", [1, 2, 3], False),
        ("year", [2001, 2002, 2003], False),
        ("dose", [200, 400, 600], False),
    ],
)
def test_groups_coded_in_numbers_are_pointed_out(name, values, noted):
    notes = list(coding_notes(pd.DataFrame({name: values * 30}, dtype=float)))
    assert ["declare it in samples.factors" in note for note in notes] == [True] * noted


@pytest.mark.parametrize("word", ["Not Reported", "0 - missing", "Don't know", "?", "-", "Other/Unknown", "N.D."])
def test_an_unknown_level_is_kept_but_is_no_reference(bench, word):
    bench.clinical(resection=[word, "Total", "Partial"] * 2)
    cohort = bench.cohort(adjust="resection")
    assert cohort.covariates["resection"].cat.categories.tolist() == ["Partial", "Total", word]
    assert f"resection: {word!r} (2 sample(s)) is kept as a level" in " ".join(cohort.notes["message"])
    bench.samples["factors"] = {"resection": {"levels": [word, "Partial", "Total"]}}
    assert bench.cohort(adjust="resection").covariates["resection"].cat.categories[0] == word


@pytest.mark.parametrize("levels", [["None", "Some"], ["+", "-"], ["NR", "PR"], ["0", "1", "2", "-3"]])
def test_the_order_of_other_levels(bench, levels):
    bench.clinical(x=np.resize(levels, 6))
    bench.samples["factors"] = {"x": {}}
    cohort = bench.cohort(adjust="x")
    assert cohort.covariates["x"].cat.categories.tolist() == levels
    assert ("missing: [-3] in samples.factors.x" in " ".join(cohort.notes["message"])) == ("-3" in levels)


def test_an_unknown_level_is_neither_high_nor_low(bench):
    bench.clinical(stage=["Stage I", "Stage II", "Not Reported"] * 2)
    bench.samples["factors"] = {"stage": {"ordered": True}}
    assert bench.cohort(include="stage >= 'Stage II'").outcome.index.tolist() == ["b", "e"]


def test_the_library_compares_with_a_known_level_too():
    samples = sc.simulate(90, 3).samples
    outcome = sc.Outcome(samples.time, samples.status)
    terms = pd.DataFrame({"x": ["Not Reported", "Partial", "Total"] * 30}, samples.index)
    assert sc.cox(outcome, terms, cause="relapse").design.names == ["x=Not Reported", "x=Total"]
    means = sc.restricted_means(outcome, terms["x"], horizons=12)
    assert set(means["reference"].dropna()) == {"Partial"}
    declared = terms.astype(pd.CategoricalDtype(["Not Reported", "Partial", "Total"]))
    assert sc.cox(outcome, declared, cause="relapse").design.names == ["x=Partial", "x=Total"]


@pytest.mark.parametrize(
    ("keys", "per_day"), [({"unit": "weeks"}, 1 / 7), ({"unit": "days", "recorded_in": "years"}, 1), ({}, 1)]
)
def test_a_duration_is_converted_to_the_endpoints_unit(bench, keys, per_day):
    frame = pd.read_csv(bench.folder / "samples.csv")
    frame.assign(time=pd.to_timedelta(frame["time"], "D")).to_parquet(bench.folder / "samples.parquet")
    bench.samples["path"] = "samples.parquet"
    bench.endpoint |= keys
    np.testing.assert_allclose(bench.cohort().outcome.time, frame["time"] * per_day)


def test_a_spreadsheets_error_does_not_mean_that_there_was_no_event(bench):
    bench.clinical(relapse=["#REF!", 1, None, 2, None, None], died=[None] * 5 + [6])
    bench.endpoint = {"time": "time", "first_of": {"relapse": {"time": "relapse"}, "death": {"time": "died"}}}
    with pytest.raises(InputError, match="'#REF!' is not a time"):
        bench.check()
    bench.samples["missing"] = ["#ref!"]
    assert bench.outcome()["a"] == (1, "censored")


def test_olinks_verdicts_hold_for_repeated_measurements(bench):
    verdicts = ["PASS", "FAIL", "PASS", "WARN"]
    bench.write("npx.csv", id="bbde", day=[0, 1, 0, 0], OlinkID=["O1"] * 4, NPX=[1, 9, 2, 3], SampleQC=verdicts)
    keys = {"id": "id", "time": "day", "feature_column": "OlinkID", "value_column": "NPX"}
    bench.markers["npx"] = {"path": "npx.csv", **keys}
    cohort = bench.cohort(assay=None, markers="npx", models="cause_specific")
    assert cohort.visits["O1"].tolist() == [1, 2, 3]
    assert "1 value(s) whose SampleQC is 'FAIL' are read as missing" in " ".join(cohort.notes["message"])
