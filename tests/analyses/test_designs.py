"""Case-cohort and matched samples, from their files to the report."""

import numpy as np
import pandas as pd
import pytest

from survcore.errors import InputError
from tests.analyses.crossing import Crossed, example_data
from tests.estimators.test_sampled import SETS, VALUES

SCAN = {"kind": "scan", "assay": "rna", "adjust": ["age"]}
MODEL = {"kind": "model", "terms": ["age", "arm", "rna:g1"]}
SIZE = 3000
CASE_COHORT = {"design": {"case_cohort": {"subcohort": "member", "cohort_size": SIZE}}}
MATCHED = {"design": {"matched": "set"}}


@pytest.fixture(scope="module")
def cohort():
    """Follow-up is short, so that relapse is rare."""
    data = example_data(SIZE)
    samples = data["samples"]
    samples.loc[samples["time"] > 3, ["time", "status1", "status2"]] = [3, "censored", "censored"]
    samples["member"] = np.where(np.random.default_rng(2).random(SIZE) < 0.1, "yes", "no")
    return data


def sampled(cohort):
    kept = cohort["samples"].query("member == 'yes' or status2 == 'relapse'").index
    return {name: table.loc[kept] for name, table in cohort.items()}


def crossed(folder, data, analysis):
    return Crossed(folder, data, analysis, {"horizons": [2]})


def risk(run, group="all"):
    return run["incidence"].query("cause == 'relapse' and time == 2 and group == @group").iloc[0]


def test_a_case_cohort_sample_describes_its_cohort(tmp_path, cohort):
    whole, run = crossed(tmp_path, cohort, MODEL), crossed(tmp_path, sampled(cohort), MODEL | CASE_COHORT)
    assert risk(run)["cif"] == pytest.approx(risk(whole)["cif"], rel=0.02)
    assert risk(run)["se"] == pytest.approx(risk(whole)["se"], rel=0.05)
    shares = run["table_one"].query("level == 'relapse' and group == 'all'")["share"].item()
    assert shares == pytest.approx((cohort["samples"]["status2"] == "relapse").mean())
    assert run["flow"]["remaining"].tolist() == [SIZE, len(sampled(cohort)["samples"])]
    files = run.report()
    assert "in a case-cohort sample of 3,000 people" in files["report.html"].decode()
    assert "Everyone with relapse was taken as a case" in files["methods.txt"].decode()


def test_the_table_may_list_the_whole_cohort(tmp_path, cohort):
    part = crossed(tmp_path, sampled(cohort), SCAN | CASE_COHORT)
    whole = crossed(tmp_path, sampled(cohort) | {"samples": cohort["samples"]}, SCAN | CASE_COHORT)
    pd.testing.assert_frame_equal(whole["associations"], part["associations"])
    assert whole.cohort["cohort_checks"].empty


def test_neither_a_filter_nor_lost_controls_change_the_incidence(tmp_path, cohort):
    data = sampled(cohort)
    north = {"include": "site == 'north'"}
    by_site = crossed(tmp_path, data, SCAN | CASE_COHORT | {"group_by": "site"})
    filtered = crossed(tmp_path, data, SCAN | CASE_COHORT | north)
    assert risk(filtered)[["cif", "se"]].tolist() == pytest.approx(risk(by_site, "north")[["cif", "se"]].tolist())
    lost = data["samples"].query("status2 != 'relapse'").index[::2]
    halved = crossed(tmp_path, data | {"rna": data["rna"].drop(lost)}, SCAN | CASE_COHORT)
    assert risk(halved)["cif"] == pytest.approx(risk(by_site)["cif"], rel=0.02)


def test_prevalent_events_outside_the_subcohort_need_not_be_listed(tmp_path, cohort):
    samples = cohort["samples"].copy()
    samples.loc[samples.index[::5], ["time", "status2"]] = [-1, "relapse"]
    drawn = samples.query("member == 'yes' or (status2 == 'relapse' and time > 0)")
    endpoint = {"horizons": [2], "exclude_prevalent": True}
    whole = Crossed(tmp_path, cohort | {"samples": samples}, SCAN, endpoint)
    run = Crossed(tmp_path, cohort | {"samples": drawn}, SCAN | CASE_COHORT, endpoint)
    assert risk(run)["cif"] == pytest.approx(risk(whole)["cif"], rel=0.06)


def test_risks_are_validated_in_the_whole_cohort(tmp_path, cohort):
    analysis = MODEL | {"kind": "risk", "folds": 3, "models": ["cause_specific"]}
    whole, run = crossed(tmp_path, cohort, analysis), crossed(tmp_path, sampled(cohort), analysis | CASE_COHORT)
    expected, found = (each["performance"].query("cohort == 'apparent'").set_index("metric") for each in (whole, run))
    assert (found["estimate"] - expected["estimate"]).abs().lt(1.5 * found["se"]).all()


def matched_data(per_row=False):
    """With `per_row`, each row has its set's time and its own part there, as risk-set samplers write them."""
    rows = SETS.assign(sample="p" + SETS["id"].astype(str))
    if per_row:
        rows = rows.assign(status=rows["case"], time=rows.groupby("set")["time"].transform("first"))
    rows = rows.assign(status2=rows["status"].map({0: "censored", 1: "relapse"})).set_index("sample")
    features = rows.loc[~rows.index.duplicated(), ["x"]]
    return {"samples": rows.drop(columns=["x", "id"]), "rna": features, "copies": features, "labs": rows[["time", "x"]]}


@pytest.mark.parametrize("per_row", [False, True])
def test_matched_sets_equal_clogit(tmp_path, per_row):
    data = matched_data(per_row)
    run = crossed(tmp_path, data, {"kind": "model", "terms": ["rna:x", "z"], "per": {"rna:x": "unit"}} | MATCHED)
    found = run["coefficients"].query("fit == 'multivariable'")
    assert found[["beta", "se"]].to_numpy() == pytest.approx(VALUES.loc["clogit"].to_numpy(), rel=1e-6)
    assert "70 relapse" in run.check()
    scan = crossed(tmp_path, data, SCAN | {"adjust": ["z"]} | MATCHED)
    row = scan["associations"].iloc[0]
    assert row["beta"] / row["scale"] == pytest.approx(VALUES.loc[("clogit", "x"), "beta"], rel=1e-5)
    for each in (run, scan) if per_row else ():
        page = each.report()["report.html"].decode()
        assert "in 70 matched sets" in page and "times the odds of relapse" in page
        assert "Aalen" not in page and "times the rate" not in page and "Kaplan" not in page
        assert each["incidence"]["cif"].isna().all()


def test_a_control_who_fails_later_does_not_replace_a_lost_case(tmp_path):
    data = matched_data()
    rows = data["samples"]
    chosen = rows.query("case == 0 and status == 1")["set"].iloc[0]
    rows["z"] = rows["z"].mask((rows["set"] == chosen) & (rows["case"] == 1))
    run = crossed(tmp_path, data, {"kind": "model", "terms": ["z"]} | MATCHED)
    left = run["flow"].set_index("step")["excluded"]
    assert left["Its set has no case"] == (rows["set"] == chosen).sum() - 1
    assert run["outcomes"].set_index("status")["count"]["relapse"] == 69


def test_undeclared_sets_give_no_risk_and_name_the_design(tmp_path):
    data = matched_data(per_row=True)
    data["samples"] = data["samples"][~data["samples"].index.duplicated(keep=False) | (data["samples"]["case"] == 1)]
    analysis = {"kind": "model", "terms": ["rna:x"], "strata": ["set"]}
    run = crossed(tmp_path, data, analysis)
    assert "`design`" in run.cohort["cohort_checks"].set_index("check")["message"]["Undeclared design"]
    assert all(run[name][column].isna().all() for name, column in [("incidence", "cif"), ("adjusted", "cif")])
    assert run["kaplan_meier"]["event_free"].isna().all() and run["restricted_means"]["estimate"].isna().all()
    assert "absolute risks are withheld" in run.report()["report.html"].decode()
    with pytest.raises(InputError, match="`design`"):
        crossed(tmp_path, data, analysis | {"kind": "risk"}).check()


@pytest.mark.parametrize(
    ("analysis", "message"),
    [
        (MODEL | MATCHED | {"kind": "risk"}, "no absolute risk"),
        (MODEL | MATCHED | {"models": ["fine_gray"]}, "fine_gray has no meaning"),
        (MODEL | MATCHED | {"strata": ["site"]}, "are the strata"),
        (MODEL | CASE_COHORT | {"weights": "weight"}, "makes its own"),
        (MODEL | CASE_COHORT | {"cluster": "family"}, "independent"),
        (MODEL | {"design": {"case_cohort": {"subcohort": "arm", "cohort_size": SIZE}}}, "neither 1 nor 0"),
        (
            MODEL | {"design": {"case_cohort": {"subcohort": "member", "cohort_size": 9, "strata": "site"}}},
            "each level",
        ),
        (
            MODEL | {"design": {"case_cohort": {"subcohort": "member", "cohort_size": {"north": 9}, "strata": "site"}}},
            "'south' is not a stratum",
        ),
    ],
)
def test_what_a_design_cannot_give_is_refused(tmp_path, cohort, analysis, message):
    with pytest.raises(InputError, match=message):
        crossed(tmp_path, sampled(cohort), analysis).check()


def in_sets():
    """Sets of three in a ring, so that each control stands in two. A set's first control fails later."""
    data = example_data(90)
    ids, rows = data["samples"].index, []
    for number in range(30):
        site = number // 15
        controls = [30 + 30 * site + (2 * number + step) % 30 for step in (0, 2)]
        own = {"set": number, "site": site, "time": [10, 20, 30], "status2": ["relapse", "relapse", "censored"]}
        rows.append(data["samples"].loc[ids[[number, *controls]]].assign(**own))
    return data | {"samples": pd.concat(rows)}


def test_matched_scans_replicate_each_other_only_in_other_people(tmp_path):
    def check(other):
        scan = SCAN | MATCHED | {"endpoint": "first"}
        analyses = {"crossed": scan | {"include": "site == 0", "replicate_in": "b"}, "b": scan | {"include": other}}
        return Crossed(tmp_path, in_sets(), {}, analyses=analyses).check()

    assert check("site == 1")
    with pytest.raises(InputError, match="share 30 sample"):
        check("site >= 0")


def test_a_control_does_not_replace_a_case_that_came_after_the_end_date(tmp_path):
    data = in_sets()
    samples = data["samples"]
    begun = pd.Timestamp("2010-01-01") + pd.to_timedelta(np.where(samples.index == "s0000", 35, 0), "D")
    data["samples"] = samples.assign(begun=begun, time=begun + pd.to_timedelta(samples["time"].to_numpy(), "D"))
    run = Crossed(tmp_path, data, SCAN | MATCHED, {"origin_date": "begun", "end_date": "2010-02-10", "unit": "days"})
    assert (run.cohort["exclusions"]["reason"] == "Its set has no case").sum() == 3
