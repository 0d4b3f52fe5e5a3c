"""Batch constants and library sizes are learned in training, stored, and applied to new samples."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from survcore.analyses.risk.predict import predict_files
from survcore.analyses.risk.predictor import load_model
from survcore.analyses.risk.training import Learner
from survcore.analyses.task import Task
from survcore.errors import InputError
from survcore.study.risk import External
from tests.analyses.crossing import NAME, Crossed, example_data

RISK = {"kind": "risk", "models": "cause_specific", "terms": ["age", "rna:ENSG00000000001.1"], "folds": 2}
RISK |= {"signature": {"assay": "rna", "inner_folds": 2}}
RNA = {"path": "rna.csv", "transform": "log_cpm", "batch": "site", "within_batch": "standardise"}
KEYS = ["sample", "predictors", "cause"]


def counts_and_samples():
    data = example_data()
    random = np.random.default_rng(4)
    samples = data["samples"]
    means = np.full((len(samples), 40), 300.0) * random.uniform(0.5, 2, (len(samples), 1))
    means[:, 0] *= np.exp(0.5 * data["rna"]["g1"])
    means[samples["site"] == "south"] *= np.exp(random.normal(0, 0.5, 40))
    genes = [f"ENSG{number:011}.1" for number in range(40)]
    return {"samples": samples, "rna": pd.DataFrame(random.poisson(means), samples.index, genes)}


DATA = counts_and_samples()
DATA["later"] = DATA["rna"].rename(columns=lambda name: name + "5").iloc[:, ::-1]
DATA["symbols"] = pd.DataFrame({"symbol": [f"GENE{number}" for number in range(40)]}, DATA["rna"].columns)


def crossed(folder, analysis, data=DATA, **keys):
    return Crossed(folder, data, analysis, assays={"rna": RNA | keys}, markers={})


@pytest.fixture(scope="module", params=["tmm", "median_of_ratios"])
def fitted(request, tmp_path_factory):
    external = {"again": {"samples": "samples.csv", "assays": {"rna": "later.csv"}}}
    keys = {"library_size": request.param, "annotations": "symbols.csv"}
    run = crossed(tmp_path_factory.mktemp("b"), RISK | {"external": external}, **keys)
    (run.folder / "model.json").write_text(run["model.json"])
    run.model = load_model(run.folder / "model.json")
    run.apparent = run["predictions"].query("cohort == 'apparent'").set_index(KEYS)["risk"]
    return run


def assert_as_fitted(risks, fitted):
    risks = risks.set_index(KEYS)["risk"]
    assert len(risks)
    np.testing.assert_allclose(risks, fitted.apparent[risks.index], rtol=1e-9)


def test_no_value_of_a_held_out_sample_is_learned(tmp_path):
    def trained(data):
        run = crossed(tmp_path, RISK, data, library_size="tmm")
        learner = Learner(Task(run.study, NAME, run.stores, run.cohort.get, run.__getitem__))
        return learner.train(np.arange(160))[0], learner.sample.outcome.index[160:]

    predictor, held_out = trained(DATA)
    other = DATA["rna"].copy()
    other.loc[held_out] = other.loc[held_out].to_numpy()[:, ::-1] * 3
    assert predictor.signature_recipes and predictor.signature_recipes[0].levelling
    again = json.loads(trained(DATA | {"rna": other})[0].to_json())
    for part in ("term_recipes", "signature_recipes", "library_references", "models"):
        assert again[part] == json.loads(predictor.to_json())[part]


def test_an_external_cohort_is_cleaned_alike_under_other_versions(fitted):
    assert_as_fitted(fitted["predictions"].query("cohort == 'again'"), fitted)
    assert fitted["signature"]["symbol"].str.startswith("GENE").all()


def test_the_model_holds_nobodys_counts(fitted):
    profile = json.loads(fitted["model.json"])["library_references"]["rna"]["profile"]
    assert (np.abs(DATA["rna"].to_numpy() - profile).max(axis=1) > 1).all()


def test_one_sample_needs_a_batch_that_the_model_knows(fitted, tmp_path):
    DATA["samples"][:1].to_csv(tmp_path / "one.csv")
    DATA["later"][:1].to_csv(tmp_path / "rna.csv")

    def predict(**keys):
        files = {"samples": tmp_path / "one.csv", "assays": {"rna": {"path": tmp_path / "rna.csv", **keys}}}
        return predict_files(fitted.model, External.model_validate(files), [])[0]

    assert_as_fitted(predict(same_batches=True), fitted)
    with pytest.raises(InputError, match="In a batch of rna with under 5 samples"):
        predict()


def test_the_library_takes_the_batches(fitted):
    samples, assays = DATA["samples"], {"rna": DATA["later"]}
    assert_as_fitted(fitted.model.predict(samples, assays=assays, batches={"rna": "new " + samples["site"]}), fitted)
    known = {"assays": assays, "batches": {"rna": samples["site"]}}
    assert_as_fitted(fitted.model.predict(samples[:1], **known, same_batches=True), fitted)
    with pytest.raises(InputError, match="too few to correct"):
        fitted.model.predict(samples[:1], **known)
    with pytest.raises(InputError, match="corrects 'rna' for batch"):
        fitted.model.predict(samples, assays=assays)


def test_a_batch_that_follows_the_outcome_makes_hits_until_it_is_corrected(tmp_path):
    samples = DATA["samples"].copy()
    early = (samples["status2"] == "relapse") & (np.arange(len(samples)) % 3 > 0)
    samples["site"] = np.where(early, "south", "north")
    random = np.random.default_rng(5)
    noise = random.normal(size=(len(samples), 30)) + 2 * early.to_numpy()[:, None]
    data = DATA | {"samples": samples, "rna": pd.DataFrame(noise, samples.index, DATA["rna"].columns[:30])}
    scan = {"kind": "scan", "assay": "rna", "models": "cause_specific"}
    raw = crossed(tmp_path, scan, data, transform="none", within_batch="none", annotations="symbols.csv")
    corrected = crossed(tmp_path, scan, data, transform="none", within_batch="centre")
    assert (raw["associations"].query("cause == 'relapse'")["q"] < 0.05).all()
    assert not (corrected["associations"]["q"] < 0.05).any()
    assert "Batch follows the outcome" in raw.cohort["cohort_checks"]["check"].tolist()
    assert "Batch follows the outcome" not in corrected.cohort["cohort_checks"]["check"].tolist()
    page = str(raw.report()["report.html"])
    assert "100% differ between batches" in page and re.search("They differ in [a-z ]*relapse", page)
    first = raw["leading"].iloc[0]
    assert f"{first['symbol']} ({first['feature']})" in page
