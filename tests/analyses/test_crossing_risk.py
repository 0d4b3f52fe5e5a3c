"""A risk analysis under each design setting, held to what must not change and to what must."""

import numpy as np
import pandas as pd
import pytest

from survcore.commands.predict import write_predictions
from survcore.errors import InputError
from survcore.study.risk import Risk, Signature
from tests.analyses.crossing import Crossed, differences, example_data, repeated, without

DATA = example_data()
RISK = {"kind": "risk", "terms": ["age", "arm"], "folds": 2}
FULL = RISK | {
    "signature": {"assay": "rna", "inner_folds": 2},
    "external": {"again": {"samples": "samples.csv", "assays": {"rna": "rna.csv"}}},
    "profiles": {"old": {"age": 70, "arm": "treated", "grade": "II"}},
}
HARD = {"strata": "grade", "weights": "weight", "cluster": "family", "censoring_groups": "site"}
LATE = {"entry": "entry", "start": 2, "status": "status"}
FIGURES = ("performance", "gain", "calibration", "calibration_curve", "decision_curve")


@pytest.fixture(scope="module")
def cross(tmp_path_factory):
    return lambda analysis, endpoint=None, data=DATA: Crossed(tmp_path_factory.mktemp("r"), data, analysis, endpoint)


@pytest.fixture(scope="module")
def hard(cross):
    return cross(FULL | HARD | {"models": "cause_specific"}, LATE)


def of(table, cohort):
    return table[table["cohort"] == cohort].drop(columns="cohort").reset_index(drop=True)


def test_neutral_settings_change_nothing(cross):
    analysis = RISK | {"models": "fine_gray", "signature": FULL["signature"]}
    neutral = cross(analysis | {"strata": "everyone", "censoring_groups": "everyone"}, {"entry": "zero", "start": 0})
    labels = {"checks.message", "incidence_checks", "score_baselines.stratum"}
    assert differences(cross(analysis).tables(), neutral.tables()) <= labels


def test_a_missing_value_is_a_dropped_row(cross):
    samples = DATA["samples"].astype({"weight": float})
    for row, column in enumerate(["age", "grade", "weight", "family", "site", "entry", "time", "status"]):
        samples[column] = samples[column].mask(np.arange(len(samples)) == row)
    analysis = RISK | HARD | {"models": "fine_gray"}
    gaps, dropped = (cross(analysis, LATE, d) for d in (DATA | {"samples": samples}, without(DATA, samples.index[:8])))
    assert differences(gaps.tables(), dropped.tables()) <= {"exclusions", "flow"}


def test_weights_are_repeated_rows(cross):
    analysis = RISK | {"strata": "grade", "censoring_groups": "site", "ties": "breslow"}
    weighted = cross(analysis | {"weights": "weight"}, LATE)
    copied = cross(analysis | {"cluster": "alone"}, LATE, repeated(DATA))

    def compared(run):
        risks, curves = of(run["predictions"], "apparent"), run["risk_curves"]
        return {
            "coefficients": run["coefficients"][["beta", "se", "ci_low"]],
            "predictions": risks[~risks["sample"].str.endswith("x")].reset_index(drop=True),
            "curves": curves,
            "performance": of(run["performance"], "apparent").drop(columns=["n", "events"]),
        }

    assert not differences(compared(weighted), compared(copied), rtol=1e-4)


def test_an_external_copy_gets_the_apparent_figures_and_so_does_predict(hard, tmp_path):
    for name in ("performance", *FIGURES[2:]):
        pd.testing.assert_frame_equal(of(hard[name], "again"), of(hard[name], "apparent"), rtol=1e-5)
    (tmp_path / "model.json").write_text(hard["model.json"])
    DATA["samples"].to_csv(tmp_path / "new.csv", sep=";", decimal=",", index_label="patient")
    DATA["rna"].rename(index="{}-tumour".format).to_csv(tmp_path / "rna.csv")
    (tmp_path / "new.yaml").write_text(
        "samples: {path: new.csv, id: patient, decimal: ','}\nassays: {rna: {path: rna.csv, id_pattern: '(.*)-tumour'}}"
    )
    lines = write_predictions(tmp_path / "model.json", tmp_path / "new.yaml", [], [], None, tmp_path / "risks.tsv")
    keys = ["sample", "model", "predictors", "cause"]
    found, expected = pd.read_csv(tmp_path / "risks.tsv", sep="\t").set_index(keys), of(hard["predictions"], "apparent")
    np.testing.assert_allclose(found["risk"][expected.set_index(keys).index], expected["risk"], rtol=1e-6)
    assert "event-free at 2" in lines[0]


def test_folds_keep_clusters_whole_and_the_page_states_the_beginning(hard):
    held_out = of(hard["predictions"], "cross_validated")
    assert held_out["fold"].groupby(held_out["sample"].map(DATA["samples"]["family"])).nunique().max() == 1
    assert of(hard["gain"], "apparent")["ci_low"].isna().all() and of(hard["gain"], "again")["ci_low"].notna().all()
    assert "event-free at 2 time units" in hard.report()["report.html"].decode()


def test_risk_groups_are_weighted_within_censoring_groups(cross):
    run = cross(RISK | {"terms": ["arm"], "censoring_groups": "site", "models": "fine_gray"})
    groups, samples = of(run["calibration"], "apparent"), DATA["samples"]
    mass = pd.Series(0.0, samples.index)
    for _, own in samples.groupby("site"):
        free = 1.0
        for time in range(1, 25):
            at_risk, failed = (
                (own["time"] >= time).sum(),
                own.index[(own["time"] == time) & (own["status"] != "censored")],
            )
            mass[failed], free = len(own) * free / at_risk, free * (1 - len(failed) / at_risk)
        mass[own.index[own["time"] > 24]] = len(own) * free / (own["time"] > 24).sum()
    cases = mass * ((samples["status"] == "relapse") & (samples["time"] <= 24))
    np.testing.assert_allclose(
        groups["observed"], cases.groupby(samples["arm"]).sum() / mass.groupby(samples["arm"]).sum()
    )


def test_with_one_cause_the_models_agree(cross):
    run = cross(RISK | HARD | {"ties": "breslow", "signature": FULL["signature"]}, LATE | {"status": "status1"})
    for name in FIGURES:
        cox, fine_gray = (rows.drop(columns="model").reset_index(drop=True) for _, rows in run[name].groupby("model"))
        pd.testing.assert_frame_equal(cox, fine_gray, rtol=1e-4)


def test_every_key_has_an_effect(cross):
    settings = HARD | {
        "cause": "death",
        "models": "fine_gray",
        "include": "age > 50",
        "ties": "breslow",
        "terms": ["age"],
        "splines": ["age"],
        "interactions": ["age", "arm"],
        "min_events": 60,
        "folds": 3,
    }
    signatures = {"features": ["g2"], "alpha": 1, "inner_folds": 3, "max_features": 1}
    elsewhere = {
        "kind",
        "endpoint",
        "grid",
        "profiles",
        "principal_components",
        "signature",
        "external",
        "per",
        "reference",
        "group_by",
        "design",
        "missing_covariates",
        "imputations",
        "auxiliary",
        "compare",
        "risk_groups",
        "validate_by",
    }
    assert set(settings) == set(Risk.model_fields) - elsewhere
    assert set(signatures) == set(Signature.model_fields) - {"assay", "shared_features"}
    cox, fine_gray = RISK | {"models": "cause_specific"}, RISK | {"models": "fine_gray", "signature": FULL["signature"]}
    only_fine_gray = [{key: settings.pop(key)} for key in ("censoring_groups", "cause")]
    for base, changes in [
        (cox, [{key: value} for key, value in settings.items()]),
        (
            fine_gray,
            [*only_fine_gray, *({"signature": FULL["signature"] | {key: value}} for key, value in signatures.items())],
        ),
    ]:
        usual = {"risks": cross(base)["held_out"]}
        for change in changes:
            assert differences(usual, {"risks": cross(base | change)["held_out"]}), change
    shown = cross(cox | {"per": {"age": 10}, "reference": {"arm": "treated"}, "group_by": "site"})
    assert set(shown["incidence"]["group"]) == {"all", "north", "south"}
    assert (shown["coefficients"]["per"][0], shown["coefficients"]["reference"][1]) == (10, "treated")


SAMPLES = DATA["samples"]
LATER = SAMPLES.assign(entry=SAMPLES["entry"].clip(lower=8)).query("time > entry")
OTHER = {"external": {"other": {"samples": "other.csv"}}}


@pytest.mark.parametrize(
    ("analysis", "tables", "words"),
    [
        (OTHER, {"other": LATER}, "Nobody in this cohort is at risk before 8"),
        (OTHER, {"samples": LATER, "other": SAMPLES}, "Nobody in the study itself is at risk before 8"),
        (
            {"censoring_groups": "site"},
            {"samples": pd.concat([LATER.query("site == 'north'"), SAMPLES.query("site == 'south'")])},
            "Nobody in the censoring group 'north'",
        ),
        ({}, {"samples": SAMPLES.assign(entry=25).query("time > 25")}, "the horizon 24 has no risk"),
        ({}, {"samples": pd.concat([LATER, SAMPLES.query("time < 4 and status == 'relapse'")])}, "reaches zero"),
        ({"cluster": "family", "folds": 50}, {}, "compared within a fold"),
    ],
)
def test_check_refuses(cross, analysis, tables, words):
    with pytest.raises(InputError, match=words):
        cross(RISK | analysis, {"entry": "entry"}, DATA | tables).check()
