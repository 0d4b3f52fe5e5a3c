"""Compared models, risk groups, panels and centres, each held to the same thing done another way."""

import numpy as np
import pandas as pd
import pytest

import survcore as sc
from survcore.commands.predict import write_predictions
from survcore.errors import InputError
from tests.analyses.crossing import Crossed, example_data

DATA = example_data(360)
DATA["samples"]["centre"] = np.resize(["Aarhus", "Bern", "Cork"], 360)
DATA["samples"]["year"] = np.repeat([2000, 2010], [270, 90])
DATA["copies"] = DATA["copies"].assign(
    g1=DATA["rna"]["g1"].to_numpy()[::-1], g3=DATA["samples"]["site"].eq("north") * 1
)
SAMPLES = DATA["samples"]
EARLY = SAMPLES.query("year < 2005")
RISK = {"kind": "risk", "terms": ["age"], "folds": 3, "models": "fine_gray", "include": "year < 2005"}
RIVAL = ["age", "arm", "rna:g2"]
FILES = {"samples": "samples.csv", "assays": {"rna": "rna.csv", "copies": "copies.csv"}}
FULL = RISK | {
    "compare": {"rival": RIVAL},
    "per": {"age": 10},
    "interactions": ["age*arm"],
    "signature": {"assay": ["copies", "rna"], "max_features": 2, "inner_folds": 3},
    "risk_groups": [0.3, 0.7],
    "validate_by": "centre",
    "profiles": {"old": {"age": 70}},
    "external": {"later": FILES | {"include": "year > 2005"}},
}


@pytest.fixture(scope="module")
def cross(tmp_path_factory):
    return lambda analysis: Crossed(tmp_path_factory.mktemp("c"), DATA, analysis, {"horizons": [12, 24]})


@pytest.fixture(scope="module")
def full(cross):
    return cross(FULL)


def outcome_of(samples):
    return sc.Outcome(samples["time"], samples["status2"], causes=["death", "relapse"])


def risks(run, cohort, predictors):
    rows = run["predictions"].query("horizon == 24")
    return rows[(rows["cohort"] == cohort) & (rows["predictors"] == predictors)].set_index("sample")


@pytest.mark.parametrize(
    ("predictors", "keys"), [("clinical", {}), ("rival", {"terms": RIVAL, "interactions": ["age*arm"]})]
)
def test_a_compared_model_is_the_model_by_itself(cross, full, predictors, keys):
    alone = cross(RISK | {"per": {"age": 10}} | keys)
    for cohort in ("apparent", "cross_validated"):
        columns = ["risk", "ci_low", "fold"]
        pd.testing.assert_frame_equal(
            risks(full, cohort, predictors)[columns], risks(alone, cohort, "clinical")[columns]
        )
    ours = full["coefficients"][full["coefficients"]["predictors"] == predictors]
    np.testing.assert_allclose(ours[["beta", "se"]], alone["coefficients"][["beta", "se"]])


def test_the_verdict_is_the_mean_of_the_paired_differences(full):
    which = "cohort == 'cross_validated' and metric == 'auc'"
    auc = full["performance"].query(which).pivot(index="horizon", columns="predictors", values="estimate")
    verdict = full["comparison"].query(which).set_index("predictors")
    np.testing.assert_allclose(verdict["estimate"], auc.sub(auc["clinical"], axis=0).mean()[verdict.index])
    np.testing.assert_allclose(verdict["p_bonferroni"], (2 * verdict["p"]).clip(upper=1))
    assert "apparent" not in set(full["comparison"]["cohort"])


def test_a_panel_names_its_assays_and_keeps_its_size(full):
    chosen = full["signature"].query("beta != 0")["feature"].tolist()
    assert "rna:g1" in chosen and len(chosen) <= 2
    assert full["fold_signatures"].groupby("fold").size().max() <= 2
    assert set(full["tuning"]["assay"].dropna()) == {"copies", "rna"}


@pytest.mark.parametrize("predictors", ["clinical", "clinical+signature", "rival"])
def test_the_score_table_gives_the_risks_by_hand(full, predictors):
    values = pd.concat([DATA[assay].add_prefix(f"{assay}:") for assay in ("rna", "copies")], axis=1)
    treated = SAMPLES["arm"] == "treated"
    values = values.assign(
        constant=1, age=SAMPLES["age"], **{"arm=treated": treated, "age*arm=treated": SAMPLES["age"] * treated}
    )
    score = full["score"][full["score"]["predictors"] == predictors].set_index("term")
    total = (values[score.index] - score["centre"]).astype(float) @ score["coefficient"]
    baselines = full["score_baselines"].set_index(["predictors", "horizon"])["cumulative_hazard"]
    expected = risks(full, "later", predictors)["risk"]
    np.testing.assert_allclose(
        1 - np.exp(-baselines[predictors, 24] * np.exp(total[expected.index])), expected, rtol=1e-5
    )


def test_groups_are_cut_in_training_and_described_outside_it(full):
    groups = full["risk_groups"].query("predictors == 'rival'")
    assert set(groups["cohort"]) == {"cross_validated", "later"}
    cuts = np.quantile(risks(full, "apparent", "rival")["risk"], [0.3, 0.7], method="inverted_cdf")
    later, described = risks(full, "later", "rival"), groups.query("cohort == 'later'")
    assert later.index.tolist() == SAMPLES.index.difference(EARLY.index).tolist()
    np.testing.assert_allclose(described["up_to"][:2], cuts)
    np.testing.assert_array_equal(later["group"], 1 + np.searchsorted(cuts, later["risk"]))
    outcome = outcome_of(SAMPLES.loc[later.index])
    curves = sc.aalen_johansen(outcome, later["group"], horizons=[24])
    curves = curves.query("cause == 'relapse' and time == 24 and group != 'all'")
    np.testing.assert_allclose(described["observed"], curves["cif"])
    tests = full["risk_group_tests"].set_index(["cohort", "predictors"])["p"]
    assert tests["later", "rival"] == pytest.approx(sc.gray_test(outcome, later["group"], cause="relapse").p)
    moves = full["reclassification"].query("cohort == 'later' and predictors == 'rival'")
    counted = pd.crosstab(risks(full, "later", "clinical")["group"], later["group"]).stack()
    assert moves.set_index(["from_group", "to_group"])["n"].to_dict() == counted[counted > 0].to_dict()


def test_predict_gives_the_same_groups(full, tmp_path):
    (tmp_path / "model.json").write_text(full["model.json"])
    assays = [f"{name}={full.folder / name}.csv" for name in ("rna", "copies")]
    write_predictions(tmp_path / "model.json", full.folder / "samples.csv", assays, [12], None, tmp_path / "new.tsv")
    found = pd.read_csv(tmp_path / "new.tsv", sep="\t").set_index(["predictors", "sample"])["group"]
    expected = full["predictions"].query("cohort == 'later' and horizon == 24").set_index(["predictors", "sample"])
    assert found[expected.index].tolist() == expected["group"].tolist()


def test_predict_needs_only_the_terms_of_the_models_that_it_applies(full, tmp_path):
    (tmp_path / "model.json").write_text(full["model.json"])
    assays = [f"{name}={full.folder / name}.csv" for name in ("rna", "copies")]

    def predict(samples, name, assays, predictors=()):
        samples.to_csv(tmp_path / "new.csv")
        output = tmp_path / f"{name}.tsv"
        write_predictions(tmp_path / "model.json", tmp_path / "new.csv", assays, [24], None, output, predictors)
        return pd.read_csv(output, sep="\t").set_index(["predictors", "sample"]).sort_index()

    whole = predict(SAMPLES.assign(arm=SAMPLES["arm"][1:]), "whole", assays)
    assert whole.loc[("rival", SAMPLES.index[0]), "note"] == "Missing arm"
    alone = predict(SAMPLES[["age"]], "alone", [], ["clinical"])
    pd.testing.assert_series_equal(alone["risk"], whole.loc[["clinical"], "risk"])
    rival = predict(SAMPLES[["age", "arm"]], "rival", assays[:1], ["rival"])
    np.testing.assert_allclose(rival["risk"][1:], whole.loc["rival", "risk"][1:])
    with pytest.raises(InputError, match=r"(?s)For rival: .*'arm'.*--predictors"):
        predict(SAMPLES[["age"]], "refused", assays)


def test_a_centre_is_an_external_cohort_of_the_others(cross, full):
    keys = {key: value for key, value in FULL.items() if key != "validate_by"}
    keys["include"] = "year < 2005 and centre != 'Bern'"
    keys["external"] = {"bern": FILES | {"include": "year < 2005 and centre == 'Bern'"}}
    index = ["predictors", "horizon", "metric"]
    expected = cross(keys)["performance"].query("cohort == 'bern'").set_index(index)[["estimate", "se"]]
    found = full["centres"].query("centre == 'Bern'").set_index(index).loc[expected.index, ["estimate", "se"]]
    np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_the_page_has_every_part(full):
    page = full.report()["report.html"].decode()
    for words in ("how does rival compare", "Validation by centre", "Who moves between groups", "score, by hand"):
        assert words in page
    assert "the signature raises the AUC there" in page and "Ratios in the model rival" in page


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"compare": {"clinical": ["arm"]}}, "already has a meaning"),
        ({"compare": {"same": ["age"]}}, "nothing to compare"),
        ({"compare": {"rival": ["agee"]}}, "compare.rival: .*'agee'"),
        ({"compare": {"rival": ["arm"]}, "interactions": ["age*arm"]}, "no model has both"),
        ({"risk_groups": [25, 50]}, "between 0 and 1"),
        ({"risk_groups": [0.5, 0.2]}, "rising order"),
        ({"risk_groups": {"risks": [0.2], "horizon": 5}}, "12, 24"),
        ({"validate_by": "centre", "strata": "centre"}, "cannot predict it"),
        ({"validate_by": "everyone"}, "only one level"),
        ({"validate_by": "centre", "cluster": "family"}, "more than one centre"),
        ({"signature": {"assay": ["rna", "copies"], "features": ["g1"]}}, "say which assay"),
    ],
)
def test_check_refuses(cross, keys, words):
    with pytest.raises(InputError, match=words):
        cross(RISK | keys).check()


def test_predict_refuses_another_unit(tmp_path):
    def aged(factor, unit):
        return SAMPLES.assign(age=[f"{factor * age:g} {unit}" for age in SAMPLES["age"]])

    def predict(samples, name):
        samples.to_csv(tmp_path / f"{name}.csv")
        write_predictions(tmp_path / "model.json", tmp_path / f"{name}.csv", [], [], None, tmp_path / f"{name}.tsv")

    reading = {"path": "samples.csv", "id": "sample", "derive": {"decades": "age / 10"}}
    trained = Crossed(tmp_path, DATA | {"samples": aged(1, "years")}, RISK | {"terms": "decades"}, samples=reading)
    (tmp_path / "model.json").write_text(trained["model.json"])
    predict(aged(1, "yrs"), "same")
    with pytest.raises(InputError, match="'age' has the unit 'month' here and 'year' in the study"):
        predict(aged(12, "months"), "other")


def test_a_score_of_two_values_gives_two_groups():
    common = (SAMPLES["grade"] != "I").rename("graded")  # two thirds, who have the higher risk
    model = sc.risk_model(outcome_of(SAMPLES), common, cause="relapse", risk_groups=[0.5], horizon=24)
    assert model.groups(common).tolist() == (1 + common).tolist()


def test_predict_fills_the_gaps_that_an_external_cohort_may_have(tmp_path):
    (tmp_path / "weights.tsv").write_text("score\tfeature\tweight\npublished\tg2\t-1\n")
    derived = {"from": "rna", "weights": str(tmp_path / "weights.tsv")}
    assays = {name: {"path": f"{name}.csv"} for name in ("rna", "copies")} | {"scores": derived}
    data = DATA | {"rna": DATA["rna"].copy(), "copies": example_data(360)["copies"]}
    data["rna"].iloc[-3:, 1] = data["copies"].iloc[-5:, 0] = np.nan
    keys = {
        "terms": ["age", "scores:published"],
        "missing_covariates": "single",
        "signature": {"assay": "copies", "max_features": 1, "inner_folds": 3},
        "external": {"later": FILES | {"include": "year > 2005"}},
    }
    run = Crossed(tmp_path, data, RISK | keys, assays=assays)
    assert run["signature"].query("beta != 0")["feature"].tolist() == ["g1"]
    (tmp_path / "model.json").write_text(run["model.json"])
    files = [f"{name}={run.folder / name}.csv" for name in ("rna", "copies")]
    write_predictions(tmp_path / "model.json", run.folder / "samples.csv", files, [], None, tmp_path / "new.tsv")
    found = pd.read_csv(tmp_path / "new.tsv", sep="\t").set_index(["predictors", "sample"]).loc["clinical+signature"]
    expected = risks(run, "later", "clinical+signature")["risk"]
    np.testing.assert_allclose(found["risk"][expected.index], expected, equal_nan=False)
    assert found["note"].iloc[-1] == "Imputed: scores:published. Features taken at their training mean: 1"
