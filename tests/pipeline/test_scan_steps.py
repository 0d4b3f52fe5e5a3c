"""Each setting of a scan must reach the engine: the pipeline's table equals that of a direct call."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.stats import false_discovery_control

import survcore as sc

COMPARED = ["feature", "model", "cause", "status", "n", "events", "per", "beta", "se", "p", "p_method", "q", "ph_p"]
FITS = [("cause_specific", "relapse"), ("cause_specific", "death"), ("fine_gray", "relapse")]


def read(project, name):
    return pd.read_csv(project.folder / name, sep="\t", index_col="sample")


def assert_same(got, tables):
    expected = pd.concat(tables, ignore_index=True)
    compared = COMPARED + [column for column in expected if column.startswith(("beta_", "se_", "level_"))]
    pd.testing.assert_frame_equal(got[compared], expected[compared], check_dtype=False, rtol=1e-5)


@pytest.mark.parametrize(
    "settings",
    [
        {"ties": "breslow"},
        {"strata": "stage"},
        {"weights": "weight"},
        {"cluster": "family"},
        {"censoring_groups": "stage"},
        {"interaction": "age"},
        {"screen": 0.01},
        {"min_events": 200},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_a_setting_of_the_analysis(project, settings):
    project.set({f"analyses.main.{key}": value for key, value in settings.items()})
    samples, features = read(project, "samples.tsv"), read(project, "rna.tsv")
    columns = ("strata", "weights", "cluster", "censoring_groups")
    options = {key: samples[value] if key in columns else value for key, value in settings.items()}
    outcome = sc.Outcome(samples["time"], samples["status"])
    tables = []
    for model, cause in FITS:
        used = {key: value for key, value in options.items() if key != "censoring_groups" or model == "fine_gray"}
        tables.append(sc.scan(outcome, features, model=model, cause=cause, adjust=samples[["age"]], **used))
    assert_same(project.fit(), tables)


def test_entry_start_and_a_features_own_covariate(project):
    samples, features = read(project, "samples.tsv"), read(project, "rna.tsv")
    copies = (features + np.random.default_rng(1).normal(size=features.shape)).round(3)
    copies.iloc[::-1, ::-1].to_csv(project.folder / "copies.tsv", sep="\t")
    project.set({"endpoints.first.entry": "entry", "endpoints.first.start": 3, "analyses.main.adjust": None})
    project.set({"assays.copies.path": "copies.tsv", "analyses.main.feature_adjust": ["copies"]})
    outcome = sc.Outcome(samples["time"], samples["status"], entry=samples["entry"], start=3)
    tables = [sc.scan(outcome, features, model=model, cause=cause, feature_adjust=[copies]) for model, cause in FITS]
    assert_same(project.fit(), tables)


@pytest.mark.parametrize("scanned", ["markers", "assay", "assay with a partner"])
def test_a_time_varying_covariate(project, scanned):
    samples, rng = read(project, "samples.tsv"), np.random.default_rng(2)
    visits = pd.concat([(samples["time"] * share).reset_index() for share in (0, 0.4)], ignore_index=True)
    visits[["crp", "albumin"]] = rng.normal(size=(len(visits), 2))
    visits.to_csv(project.folder / "visits.tsv", sep="\t", index=False)
    project.set({"markers.labs": {"path": "visits.tsv", "id": "sample", "time": "time"}})
    project.set({"analyses.main.adjust": ["age", "labs:albumin"], "analyses.main.models": ["cause_specific"]})
    outcome = sc.Outcome(samples["time"], samples["status"])
    if scanned == "markers":
        project.set({"analyses.main.assay": None, "analyses.main.markers": "labs", "analyses.main.features": ["crp"]})
        scan = partial(sc.scan_markers, outcome, visits, features=["crp"], adjust_markers=["albumin"])
    else:
        scan = partial(sc.scan, outcome, read(project, "rna.tsv"), time_varying=visits.drop(columns="crp"))
    if scanned == "assay with a partner":
        copies = (read(project, "rna.tsv") + rng.normal(size=(len(samples), 4))).round(3)
        copies.iloc[::-1].to_csv(project.folder / "copies.tsv", sep="\t")
        project.set({"assays.copies.path": "copies.tsv", "analyses.main.feature_adjust": ["copies"]})
        scan = partial(scan, feature_adjust=[copies])
    tables = [scan(cause=cause, adjust=samples[["age"]]) for cause in ("relapse", "death")]
    assert_same(project.run().table("associations"), tables)


@pytest.fixture
def with_unusable_features(project):
    features = read(project, "rna.tsv").iloc[1:]
    features.insert(0, "empty", np.nan)
    features.insert(3, "flat", 3.0)
    features["copy"] = read(project, "samples.tsv")["age"]
    features.to_csv(project.folder / "rna.tsv", sep="\t", na_rep="NA")
    return project


def test_unusable_features_keep_their_rows_and_stay_out_of_the_correction(with_unusable_features):
    project = with_unusable_features
    for _, rows in project.fit().groupby(["model", "cause"]):
        unusable = rows[rows["status"] != "ok"].set_index("feature")["status"]
        assert unusable.to_dict() == {"empty": "too_missing", "flat": "constant", "copy": "collinear"}
        np.testing.assert_allclose(rows["q"].dropna(), false_discovery_control(rows["p"].dropna()))
    left_out = project.table("exclusions").groupby("kind")["id"].agg(list)
    assert left_out["feature"] == ["empty", "flat", "copy"] and len(left_out["sample"]) == 1
    flow = project.table("flow").groupby("kind").agg({"excluded": "sum", "remaining": "last"})
    assert flow.to_dict("index") == {
        "feature": {"excluded": 3, "remaining": 4},
        "sample": {"excluded": 1, "remaining": 239},
    }
    assert project.table("summary")[["features", "tested"]].to_numpy().tolist() == [[7, 4]] * 3


def test_shards_change_no_result(with_unusable_features):
    whole = with_unusable_features.fit()
    pd.testing.assert_frame_equal(with_unusable_features.fit(shards=7), whole, rtol=1e-6)


def test_matched_sets_are_not_named_in_the_counts(project):
    project.set({"analyses.main.strata": ["family", "sex"]})
    project.run(("ingest", "clean", "fit", "scan_merge", "scan_refit", "scan_diagnostics"))
    assert set(project.table("status_counts").query("role == 'covariate'")["variable"]) == {"age", "sex"}
