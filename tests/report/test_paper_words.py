"""With a study's own labels, derived variables and interactions, the report still says what was done."""

from html import unescape

import numpy as np
import pandas as pd
import pytest

from survcore.errors import InputError
from survcore.estimators.baselines import moves_with_groups
from survcore.estimators.grouping import NOT_ADJUSTED
from survcore.report.model.labels import ratio_rows
from survcore.report.nouns import Nouns
from survcore.report.vocabulary import Vocabulary
from tests.analyses.crossing import NAME, Crossed, example_data

DATA = example_data(200)
SAMPLES = {
    "path": "samples.csv",
    "id": "sample",
    "derive": {"third": "quantile_cut(`rna:g1`, 3)", "large": "size > median(size)"},
    "factors": {"grade": {"levels": ["low", "high"], "merge": {"low": ["I", "II"], "high": ["III"]}}},
}
LABELS = {"sample": "patient", "variables": {"large": "Large tumour", "arm": "Arm", "grade": "Grade", "rna:G1": "ONE"}}
MODEL = {"kind": "model", "models": "cause_specific", "group_by": "third"}
RISK = {"kind": "risk", "models": "cause_specific", "terms": "age", "compare": {"new": ["age", "arm"]}, "folds": 2}


def crossed(folder, analysis, **labels):
    return Crossed(folder, DATA, analysis, samples=SAMPLES, labels=LABELS | labels)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    terms = {"terms": ["large", "rna:g1", "arm", "grade"], "interactions": [["rna:g1", "arm"]]}
    model = crossed(tmp_path_factory.mktemp("model"), MODEL | terms)
    files = model.report()
    model.page = unescape(files["report.html"].decode())
    model.methods = files["methods.txt"].decode()
    return model


def test_the_methods_give_the_rules_of_labelled_variables(model):
    median = DATA["samples"]["size"].median()
    assert f"We derived Large tumour as `size > median(size)`, where `median(size)` was {median:g}." in model.methods
    assert "`quantile_cut(rna:g1, 3)`" in model.methods
    assert "In Grade, we counted I and II as low; III as high." in model.methods


def test_a_ratio_beside_an_interaction_says_where_it_holds(model):
    labels = ratio_rows(model["coefficients"]).query("variable == 'rna:g1'").set_index("fit")["label"]
    assert set(labels["univariable"]) == {"rna:g1, per SD"}
    assert set(labels["multivariable"]) == {"rna:g1, per SD, where arm is control"}
    assert "ONE, per SD, where Arm is control, over time" in model.page


def test_thirds_of_a_term_are_not_adjusted_for_that_term(model, tmp_path):
    without = crossed(tmp_path, MODEL | {"terms": ["large", "arm", "grade"]})
    np.testing.assert_allclose(model["contrasts"]["estimate"], without["contrasts"]["estimate"])
    assert f"'ONE' {NOT_ADJUSTED}" in model.page
    assert "left out of their model" in model.methods


@pytest.mark.parametrize(
    ("values", "moves"),
    [
        ([1, 2, 3, 4, 5, None], True),
        ([1, 3, 2, 4, 5, 6], False),
        ([1, 2, 2, 3, 4, 5], False),
        (list("abcdee"), True),
        (list("aaaabb"), True),
        (list("abbcdd"), False),
    ],
)
def test_which_terms_move_with_the_groups(values, moves):
    assert moves_with_groups(pd.Series(values), pd.Series(list("xxyyzz"))) == moves


def test_labels_reach_products_and_features_in_another_case_and_spare_set_phrases(model, tmp_path):
    assert Vocabulary(model.study, NAME).sentence("for 'rna:g1*arm'") == "for 'ONE*Arm'"
    words = Vocabulary(crossed(tmp_path, {"kind": "scan", "assay": "rna"}).study, NAME)
    assert words.table(pd.DataFrame({"feature": ["g1", "g2"]}))["feature"].tolist() == ["ONE", "g2"]
    assert words.table(pd.DataFrame({"feature": ["g1", "G1"]}))["feature"].tolist() == ["g1", "ONE"]
    assert words.sentence("for 'g1'") == "for 'ONE'"
    assert Nouns(words).text("small-sample tests of a sample") == "small-sample tests of a patient"


def test_the_model_of_the_terms_takes_the_studys_name(tmp_path):
    risk = crossed(tmp_path, RISK, models={NAME: "the old score"})
    page = risk.report()["report.html"].decode()
    words = Vocabulary(risk.study, NAME)
    assert words.sentence("O/E of the Cox model (clinical) is") == "O/E of the Cox model (the old score) is"
    assert words.unlabelled("Risk groups: The old score") == "risk groups: clinical"
    assert "new in place of the old score" in page
    assert "clinical model" not in page.partition("Provenance</h")[0]
    with pytest.raises(InputError, match="already names a model"):
        crossed(tmp_path, RISK, models={NAME: "new"})
    with pytest.raises(InputError, match="is not defined"):
        crossed(tmp_path, MODEL | {"terms": "age"}, models={NAME: "old"})


def test_the_summary_leads_with_the_feature_or_else_the_groups(model, tmp_path):
    assert "For one standard deviation" in model.page.partition("In the cause-specific model")[0]
    assert "more of ONE, the cause-specific hazard ratio for relapse is" in model.page
    clinical = crossed(tmp_path, MODEL | {"terms": ["arm", "large"], "group_by": "arm"})
    p = clinical["coefficients"].query("fit == 'multivariable' and cause == 'relapse'")["p_wald"].tolist()
    assert p[0] > p[1]
    assert "Arm (treated against control) goes with" in clinical.report()["report.html"].decode()


def test_a_labelled_onset_is_still_described_as_one(tmp_path):
    analysis = {"kind": "model", "models": "cause_specific", "terms": ["arm", "graft"]}
    samples = {"path": "samples.csv", "id": "sample", "onsets": {"graft": "entry"}}
    files = Crossed(tmp_path, DATA, analysis, samples=samples, labels={"variables": {"graft": "Transplant"}}).report()
    assert "The covariate Transplant was time-dependent: 0 up to its time" in files["methods.txt"].decode()
    assert "group_by: graft" in files["report.html"].decode()


def test_the_methods_admit_that_a_labelled_feature_was_chosen_beforehand(tmp_path):
    risk = crossed(tmp_path, {"kind": "risk", "models": "cause_specific", "terms": "rna:g1", "folds": 2})
    assert "The choice of the named features was made beforehand" in risk.report()["methods.txt"].decode()
