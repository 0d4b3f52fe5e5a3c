import hashlib
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import strategies as st

import survcore as sc
from survcore.estimators.folds import assign_folds
from survcore.estimators.prediction.intervals import risk_errors
from survcore.estimators.regression import fit_every_cause
from survcore.estimators.sample import Sample
from survcore.estimators.standardisation import standardised_risk
from tests.fuzzing import fuzz, mangled, or_refused

STUDY = sc.simulate(400, 60, seed=3)
SAMPLES, FEATURES = STUDY.samples, STUDY.features
OUTCOME, TERMS = sc.Outcome(SAMPLES.time, SAMPLES.status), SAMPLES[["age", "stage"]]


@pytest.mark.parametrize("model", ["cause_specific", "fine_gray"])
def test_a_saved_model_predicts_the_curves_of_its_fits(model, tmp_path):
    settings = {"cause": "relapse", "model": model, "strata": SAMPLES.sex, "splines": ["age"]}
    sc.save_model(sc.risk_model(OUTCOME, TERMS, **settings), tmp_path / "model.json", horizons=[24, 60])
    profiles = SAMPLES.iloc[:3].assign(age=[50, 70, 140])
    found = sc.load_model(tmp_path / "model.json").predict(profiles).set_index(["sample", "cause", "horizon"])
    curves = sc.risk_curves(OUTCOME, TERMS, profiles=profiles, horizons=[24, 60], **settings)
    curves = curves.set_index(["target", "cause", "time"])
    np.testing.assert_allclose(found.risk, curves.cif[found.index], rtol=1e-8)
    assert found.outside.groupby("sample").first().tolist() == ["", "", "age"]
    assert (curves.cif.groupby(["target", "cause"]).diff().dropna() >= 0).all()
    if model == "cause_specific":
        by_time = curves.groupby(["target", "time"])
        np.testing.assert_allclose(by_time.cif.sum() + by_time.event_free.first(), 1)


@pytest.mark.parametrize("fine_gray", [False, True])
def test_each_samples_error_is_that_of_its_profile(fine_gray):
    design = {"strata": np.arange(400) % 10, "cluster": np.arange(400) // 4}
    sample = Sample.of(OUTCOME, TERMS, **design)
    fits = (
        [sc.fine_gray(OUTCOME, TERMS, cause="relapse", **design)]
        if fine_gray
        else [*fit_every_cause(sample, "efron").values()]
    )
    found = risk_errors(fits, 48)
    for row in (0, 17, 399):
        expected = standardised_risk(fits, [48], TERMS.iloc[[row]], sample.strata[[row]]).se
        np.testing.assert_allclose(found[:, row], expected, rtol=0.03)


def test_folds_balance_causes_keep_clusters_whole_and_ignore_row_order():
    fold = pd.Series(assign_folds(Sample.of(OUTCOME), 5, 1), SAMPLES.index)
    counts = pd.crosstab(fold, SAMPLES.status)
    assert (counts.max() - counts.min()).max() <= 1
    early = pd.crosstab(fold, SAMPLES.status[SAMPLES.time < 24])
    assert (early.max() - early.min()).max() <= 1
    shuffled = SAMPLES.sample(frac=1, random_state=1)
    again = assign_folds(Sample.of(sc.Outcome(shuffled.time, shuffled.status)), 5, 1)
    assert again.tolist() == fold[shuffled.index].tolist()
    assert assign_folds(Sample.of(OUTCOME), 5, 2).tolist() != fold.tolist()
    family = np.arange(400) // 3
    assert pd.Series(assign_folds(Sample.of(OUTCOME, cluster=family), 5, 1)).groupby(family).nunique().max() == 1


def test_a_planted_signal_is_found_and_adds_to_the_terms():
    model = sc.risk_model(OUTCOME, TERMS, cause="relapse", features=FEATURES)
    strongest = model.signature.sort_values("beta").groupby("cause").feature.last()
    assert strongest["death"] == "death_driver" and strongest["relapse"] in ("fading", "relapse_driver")
    clinical, both = (
        sc.validate(
            OUTCOME,
            sc.cross_validate(OUTCOME, TERMS, cause="relapse", horizons=[36], folds=3, features=features),
            cause="relapse",
            horizon=36,
        )
        for features in (None, FEATURES)
    )
    assert both.gain_over(clinical).set_index("metric").ci_low["auc"] > 0


def test_noise_gives_a_cross_validated_auc_near_a_half():
    noise = np.random.default_rng(1).normal(size=(400, 1000))
    risk = sc.cross_validate(OUTCOME, cause="relapse", model="fine_gray", features=noise, horizons=[36], folds=4)
    auc = sc.validate(OUTCOME, risk, cause="relapse", horizon=36).performance.set_index("metric").loc["auc"]
    assert auc.ci_low < 0.5 < auc.ci_high


def test_a_level_that_one_sample_has_is_not_guessed():
    terms = TERMS.assign(stage=TERMS.stage.mask(TERMS.index == "P00001", "IV"))
    risk = sc.cross_validate(OUTCOME, terms, cause="relapse", horizons=[36], folds=3)
    assert risk.index[risk[36.0].isna()].tolist() == ["P00001"]


def test_new_samples_are_refused_by_name():
    model = sc.risk_model(OUTCOME, TERMS, cause="relapse", model="fine_gray", features=FEATURES, strata=SAMPLES.sex)
    for samples, features, words in [
        (SAMPLES.assign(stage="IV"), FEATURES, "'IV'"),
        (SAMPLES.assign(sex="other"), FEATURES, "sex=other"),
        (SAMPLES, FEATURES.drop(columns="fading"), "fading"),
    ]:
        with pytest.raises(sc.InputError, match=words):
            model.predict(samples, [36], features=features)
    assert model.predict(SAMPLES, [36], features=FEATURES[::-1]).count().tolist() == [400]


def test_no_risk_is_missing_past_follow_up_without_a_word(tmp_path):
    early = pd.Series(OUTCOME.time < 30, TERMS.index, name="early")
    model, new = sc.risk_model(OUTCOME, TERMS, cause="relapse", strata=early), TERMS.join(early)
    sc.save_model(model, tmp_path / "model.json")
    for predict in (model.predict, sc.load_model(tmp_path / "model.json").predict):
        with pytest.warns(UserWarning, match=rf"{early.sum()} sample\(s\) have no risk"):
            predict(new, [36])
        with pytest.raises(sc.InputError, match="horizon 500"):
            predict(new, [36, 500])
    for call in (sc.cross_validate, sc.risk_curves):
        with pytest.raises(sc.InputError, match="horizon 500"):
            call(OUTCOME, TERMS, cause="relapse", horizons=[500])


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda saved: saved.update(version=4), "format version 4"),
        (lambda saved: saved.pop("format"), "not a survcore risk model"),
        (lambda saved: saved["models"][0]["hazards"][0]["beta"].pop(), "do not fit the design"),
        (lambda saved: saved["models"][0]["hazards"][0].update(intercept=float("nan")), "finite"),
    ],
)
def test_a_damaged_or_later_file_is_refused(damage, words, tmp_path):
    sc.save_model(sc.risk_model(OUTCOME, TERMS, cause="relapse"), path := tmp_path / "model.json")
    damage(saved := json.loads(path.read_text()))
    del saved["checksum"]
    saved["checksum"] = hashlib.sha256(json.dumps(saved, sort_keys=True).encode()).hexdigest()
    path.write_text(json.dumps(saved))
    with pytest.raises(sc.InputError, match=words):
        sc.load_model(path)


@pytest.fixture
def stored(tmp_path):
    sc.save_model(sc.risk_model(OUTCOME, TERMS, cause="relapse"), path := tmp_path / "model.json", horizons=24)
    return path, path.read_text(), sc.load_model(path)


@fuzz(60, st.data())
def test_a_mangled_file_is_the_same_model_or_refused(stored, data):
    path, text, model = stored
    path.write_text(data.draw(mangled(text, [*'"{}[],:-.07e \n\0', "NaN", "[" * 5000])))
    with or_refused("model.json"):
        assert sc.load_model(path) == model


def test_a_file_that_an_editor_saved_again_is_the_same_model(stored):
    path, text, model = stored
    path.write_text(json.dumps(json.loads(text), indent=4, sort_keys=True), "utf-8-sig", newline="\r\n")
    assert sc.load_model(path) == model


def test_the_folds_own_differences_do_not_count_as_discrimination():
    design = {"cause": "relapse", "cluster": np.arange(400) // 8}
    risk = sc.cross_validate(OUTCOME, horizons=[24, 36], **design)
    found = sc.validate(OUTCOME, risk, horizon=36, **design).performance.set_index("metric").estimate
    assert found[["auc", "c_index"]].tolist() == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize("version", [1, 2])
def test_a_model_file_of_an_earlier_version_gives_the_same_risks(version, tmp_path):
    """Release 0.1.0 wrote the file in a run on a VCF, and gave these risks. Version 1 only lacks the checksum."""
    saved = json.loads(Path(__file__).with_name("model_version_2.json").read_text())
    without_checksum = {key: value for key, value in saved.items() if key != "checksum"}
    path = tmp_path / "model.json"
    path.write_text(json.dumps(saved if version == 2 else without_checksum | {"version": 1}))
    samples = pd.DataFrame({"arm": ["a", "b"]})
    risks = sc.load_model(path).predict(samples, assays={"dna": pd.DataFrame({"rs1": [0, 2]})})
    assert risks["risk"].tolist() == pytest.approx([0.4200768062730203, 0.8271109066861203], rel=1e-12)
    path.write_text(json.dumps(without_checksum))
    with pytest.raises(sc.InputError, match="checksum"):
        sc.load_model(path)


def test_a_stored_model_names_a_number_that_the_samples_lack(tmp_path):
    sc.save_model(sc.risk_model(OUTCOME, np.arange(400.0), cause="relapse"), tmp_path / "m.json")
    with pytest.raises(sc.InputError, match="which the model uses"):
        sc.load_model(tmp_path / "m.json").predict(pd.DataFrame({"years": [60]}), [24])


def test_clusters_serve_a_cause_that_has_too_few_events_for_coefficients():
    status = np.where(np.arange(80) == 3, "death", np.where(np.arange(80) % 2, "relapse", "censored"))
    outcome = sc.Outcome(np.arange(1.0, 81), status)
    covariates = pd.DataFrame({"age": np.cos(np.arange(80))})
    curves = sc.risk_curves(outcome, covariates, cause="relapse", horizons=[24], cluster=np.arange(80) // 2)
    assert curves["ci_high"].notna().any()
