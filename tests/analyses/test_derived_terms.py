"""Derived variables in risk models, and a scan's splines and factors, beside models that say the same."""

import json

import numpy as np
import pandas as pd
import pytest

from survcore.analyses.risk.predict import new_files, predict_files
from survcore.analyses.risk.predictor import load_model
from survcore.errors import InputError
from tests.analyses.crossing import Crossed, example_data

DATA = example_data(200)
KEYS = ["model", "cause"]


@pytest.mark.parametrize("design", [{}, {"strata": "site", "weights": "weight"}])
def test_a_scan_of_a_factor_with_a_splined_covariate_is_that_model(tmp_path, design):
    shared = design | {"splines": {"age": 3}}
    scan = Crossed(tmp_path, DATA, shared | {"kind": "scan", "variables": ["grade", "arm", "size"], "adjust": "age"})
    model = Crossed(tmp_path, DATA, shared | {"kind": "model", "terms": ["age", "grade"]})
    rows = scan["associations"]
    assert rows["feature"][:4].tolist() == ["grade=II", "grade=III", "arm=treated", "size"]
    adjusted = model["coefficients"].query("fit == 'multivariable'")
    both = rows.merge(adjusted, left_on=[*KEYS, "feature"], right_on=[*KEYS, "term"])
    assert len(both) == 6
    np.testing.assert_allclose(both[["beta_x", "se_x"]], both[["beta_y", "se_y"]], rtol=1e-5, atol=1e-6)
    tests = model["tests"].query("term == 'grade' and test in ['likelihood_ratio', 'wald']").drop_duplicates(KEYS)
    overall = both.merge(tests, on=KEYS)
    assert len(overall) == 6
    np.testing.assert_allclose(overall["p_overall"], overall["p_y"], rtol=1e-6)
    assert len(scan["schoenfeld"]) and len(scan["calibration"]) and scan["sensitivity"]["beta"].notna().any()


DERIVE = {
    "centred": "max(age - median(age), 0)",
    "large": "quantile_cut(size, 2)",
    "score": "(arm == 'treated') + 2 * (`rna:g1` > 0)",
}
RISK = {"kind": "risk", "models": "cause_specific", "terms": ["centred", "score"], "strata": "large", "folds": 3}


def by_hand(samples, training):
    return samples.assign(
        centred=(samples["age"] - training["age"].median()).clip(0),
        large=np.where(samples["size"] > training["size"].median(), "Q2", "Q1"),
        score=(samples["arm"] == "treated") + 2 * (DATA["rna"]["g1"] > 0).loc[samples.index],
    )


def risks(table, cohort):
    return table[table["cohort"] == cohort].set_index(["sample", "cause"])["risk"].sort_index()


@pytest.fixture(scope="module")
def derived(tmp_path_factory):
    old = DATA["samples"].query("age > 62 and arm == 'control'")
    external = {"old": {"samples": "old.csv", "assays": {"rna": "rna.csv"}}}
    samples = {"path": "samples.csv", "id": "sample", "derive": DERIVE}
    return Crossed(tmp_path_factory.mktemp("risk"), DATA | {"old": old}, RISK | {"external": external}, samples=samples)


def plain_risks(tmp_path, training, new):
    """A model of columns that were made by hand from the training samples, applied to the new ones."""
    data = DATA | {"samples": by_hand(training, training), "new": by_hand(new, training)}
    return risks(Crossed(tmp_path, data, RISK | {"external": {"new": {"samples": "new.csv"}}})["predictions"], "new")


def test_a_fold_learns_its_constants_without_the_held_out_samples(derived, tmp_path):
    held_out = derived["predictions"].query("cohort == 'cross_validated' and fold == 1")
    is_new = DATA["samples"].index.isin(held_out["sample"])
    expected = plain_risks(tmp_path, DATA["samples"][~is_new], DATA["samples"][is_new])
    pd.testing.assert_series_equal(risks(held_out, "cross_validated"), expected)


def test_an_external_cohort_and_new_samples_get_the_training_constants(derived, tmp_path):
    old = DATA["samples"].query("age > 62 and arm == 'control'")
    expected = plain_risks(tmp_path, DATA["samples"], old)
    pd.testing.assert_series_equal(risks(derived["predictions"], "old"), expected)

    (tmp_path / "model.json").write_text(derived["model.json"])
    saved = json.loads(derived["model.json"])
    assert saved["learned"]["constants"]["centred"] == {"median(age)": DATA["samples"]["age"].median()}
    model = load_model(tmp_path / "model.json")
    files = new_files(model, derived.folder / "old.csv", [str(derived.folder / "rna.csv")], None)
    in_python = model.predict(old[["age", "size", "arm"]], assays={"rna": DATA["rna"]})
    for table in (predict_files(model, files, [])[0], in_python):
        np.testing.assert_allclose(risks(table.assign(cohort=""), ""), expected)

    old.assign(arm="placebo").to_csv(derived.folder / "other.csv")
    files.samples.path = derived.folder / "other.csv"
    with pytest.raises(InputError, match="arm is 'placebo', but the model has seen only"):
        predict_files(model, files, [])


def test_a_summary_may_not_choose_a_risk_models_samples(tmp_path):
    with pytest.raises(InputError, match="Write the number"):
        Crossed(tmp_path, DATA, {"kind": "risk", "terms": "age", "include": "age > median(age)"})
