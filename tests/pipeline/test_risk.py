import re

import numpy as np
import pandas as pd
import pytest

import survcore as sc
from survcore.cohort.check import check_study
from survcore.commands.predict import write_predictions
from survcore.commands.replicate import write_replication
from survcore.study.load import load_study
from tests.pipeline.projects import Project

RULES = ("ingest", "clean", "risk_folds", "risk_fit")
KEYS = ["sample", "model", "predictors", "cause", "horizon"]
RISK = {
    "kind": "risk",
    "endpoint": "first",
    "cause": "relapse",
    "terms": ["age", "stage", "rna:fading"],
    "strata": ["sex"],
    "signature": {"assay": "rna", "inner_folds": 3},
    "folds": 3,
    "external": {"again": {"samples": "other.tsv", "assays": {"rna": "other_rna.tsv"}}},
    "profiles": {"ancient": {"age": 120, "stage": "iii", "sex": "male", "rna:fading": 0}},
}


def edit(project, name, change):
    table = pd.read_csv(project.folder / name, sep="\t", index_col=0)
    change(table).to_csv(project.folder / name, sep="\t")


def prepared(project):
    """The external cohort is half of the study's own samples, in another order and letter case."""
    edit(project, "rna.tsv", lambda rna: rna.mask(np.random.default_rng(1).random(rna.shape) < 0.05))
    samples, rna = (pd.read_csv(project.folder / name, sep="\t", index_col=0) for name in ("samples.tsv", "rna.tsv"))
    samples[::-2].assign(sex=samples.sex.str.upper()).to_csv(project.folder / "other.tsv", sep="\t")
    rna[::-2].T.to_csv(project.folder / "other_rna.tsv", sep="\t")
    cleaning = {"path": "rna.tsv", "transform": "rank_normal", "winsorise": 0.05, "impute": "median"}
    project.set({"analyses.main": RISK, "assays.rna": cleaning})
    return project


def risks(project, cohort):
    return project.table("predictions").query("cohort == @cohort").set_index(KEYS).sort_index()


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    return prepared(Project.create(tmp_path_factory.mktemp("risk"))).run()


def test_new_samples_are_cleaned_with_the_training_constants(done, tmp_path):
    apparent, external = risks(done, "apparent"), risks(done, "again")
    assert len(external) == len(apparent) // 2
    np.testing.assert_allclose(external.risk, apparent.risk[external.index], rtol=1e-9)
    files = done.results / "main/model.json", done.folder / "other.tsv", [str(done.folder / "other_rna.tsv")]
    write_predictions(*files, [], None, tmp_path / "new.tsv")
    written = pd.read_csv(tmp_path / "new.tsv", sep="\t").dropna(subset="model").set_index(KEYS).sort_index()
    np.testing.assert_allclose(written.risk, external.risk, rtol=1e-9)
    with pytest.raises(sc.InputError, match="exists"):
        write_predictions(*files, [], None, tmp_path / "new.tsv")
    with pytest.raises(sc.InputError, match="horizon 500"):
        write_predictions(*files, [500], None, tmp_path / "later.tsv")


def test_the_saved_model_reproduces_the_fit(done):
    # For the fitted samples, a right baseline expects as many events as there were.
    saved = sc.load_model(done.results / "main/model.json")
    samples, rna = (pd.read_csv(done.folder / name, sep="\t", index_col=0) for name in ("samples.tsv", "rna.tsv"))
    covariates, features = saved.cleaned(samples, {"rna": rna}, {"rna": rna.sum(axis=1)})
    model = saved.models[1]
    for part in model.hazards:
        hazard = part.hazard(model.design.matrix(covariates), features)
        jumps, stratum = hazard.baseline, model.stratum_codes(samples)
        reached = (jumps.time.to_numpy() <= samples[["time"]].to_numpy()) & (
            jumps.stratum.to_numpy() == stratum[:, None]
        )
        expected = np.exp(hazard.linear_predictor) @ reached @ jumps.hazard
        assert expected == pytest.approx((samples.status == part.cause).sum(), rel=2e-3)


def test_the_tables_and_the_page(done):
    gain = done.table("gain").query("cohort == 'cross_validated' and metric == 'auc'")
    auc = done.table("performance").query("cohort == 'cross_validated' and metric == 'auc'")
    np.testing.assert_allclose(gain.estimate, auc.groupby("model").estimate.diff().dropna())
    chosen = done.table("signature").set_index(["model", "cause", "feature"]).frequency
    assert chosen["cause_specific", "death", "death_driver"] == 1
    assert "fading" not in chosen.index.get_level_values("feature")
    assert set(risks(done, "profiles").outside) == {"age"}
    verdicts = done.table("checks").set_index("check").verdict
    assert verdicts["Profiles"] == verdicts["External cohort again"] == "caution"
    page = (done.results / "report.html").read_text()
    assert 0 < page.index("cross-validated AUC is") < page.index("The apparent AUC is")
    for title, verdict in (("Performance", "ranks risks better than chance"), ("Calibration and net benefit", "O/E")):
        last = page.partition(f">{title}</h3>")[2].partition("<h3")[0].rpartition("<p")[2]
        assert "Conclusion" in last and verdict in last
    assert not re.search(r"P00\d\d\d", page)


def test_a_sample_teaches_its_own_fold_nothing(done, tmp_path):
    project, before = done.copy(tmp_path / "changed"), risks(done, "cross_validated")
    fold = before.fold.groupby("sample").first()
    changed = fold.index[fold == 1][:30]
    edit(project, "rna.tsv", lambda rna: rna.add(50.0 * rna.index.isin(changed), axis=0))
    edit(project, "samples.tsv", lambda table: table.assign(age=table.age.mask(table.index.isin(changed), 33)))
    after = risks(project.run(RULES, shards=2), "cross_validated")
    mates = (before.fold == 1) & ~before.index.isin(changed, level="sample")
    np.testing.assert_array_equal(after.risk[mates], before.risk[mates])
    assert not np.allclose(after.risk[before.fold == 2], before.risk[before.fold == 2])


def test_an_edited_external_file_makes_the_results_stale(done, tmp_path):
    project = done.copy(tmp_path / "changed")
    assert not project.stale()
    edit(project, "other.tsv", lambda table: table[1:])
    assert "risk_fit.main" in project.stale()


def test_every_design_setting_reaches_the_validation(project):
    design = {"weights": "weight", "cluster": "family", "censoring_groups": "sex", "models": "fine_gray"}
    analysis = {key: RISK[key] for key in ("kind", "endpoint", "cause", "folds")} | design | {"terms": ["age"]}
    project.set({"analyses.main": analysis, "endpoints.first.entry": "entry", "endpoints.first.start": 2})
    found = project.run(RULES).table("performance").query("cohort == 'cross_validated'")
    samples = pd.read_csv(project.folder / "samples.tsv", sep="\t", index_col=0).query("time > 2")
    outcome = sc.Outcome(samples.time, samples.status, entry=samples.entry, start=2, causes=["relapse", "death"])
    settings = {
        "cause": "relapse",
        "weights": samples.weight,
        "cluster": samples.family,
        "censoring_groups": samples.sex,
    }
    risk = sc.cross_validate(outcome, samples[["age"]], horizons=[24], model="fine_gray", folds=3, **settings)
    expected = sc.validate(outcome, risk, horizon=24, **settings).performance
    np.testing.assert_allclose(found[["estimate", "se"]], expected[["estimate", "se"]], rtol=1e-6)


@pytest.mark.parametrize(
    ("file", "change", "words"),
    [
        ("other.tsv", lambda table: table.replace({"stage": {"III": "IV"}}), "'stage' has 'IV'"),
        ("other.tsv", lambda table: table.drop(columns="age"), "no column 'age' in other.tsv"),
        ("other_rna.tsv", lambda table: table.drop("gene_0001"), "'gene_0001'.*shared_features"),
        ("other_rna.tsv", lambda table: table.drop("fading"), "'fading'"),
        (None, {"analyses.main.profiles.ancient.stage": "V"}, "profiles.ancient: stage is 'V'"),
        (None, {"analyses.main.profiles.ancient.age": None}, "give a value for 'age'"),
        (None, {"analyses.main.external.again.assays": None}, "give a file for each assay"),
        (None, {"analyses.main.principal_components": {"rna": 1}}, "new samples have none"),
        (None, {"endpoints.first.horizons": None}, "horizons"),
    ],
)
def test_bad_input_is_refused_before_any_fit(project, file, change, words):
    prepared(project)
    edit(project, file, change) if file else project.set(change)
    with pytest.raises(sc.InputError, match=words):
        check_study(load_study(project.file))


def test_shared_features_leave_out_what_a_cohort_lacks(project):
    edit(prepared(project), "other_rna.tsv", lambda table: table.drop("death_driver"))
    project.set({"analyses.main.signature.shared_features": True, "analyses.main.models": "cause_specific"})
    assert "death_driver" not in project.run(RULES).table("signature").feature.tolist()


def test_two_scans_replicate(project, tmp_path):
    scan = {"kind": "scan", "assay": "rna", "endpoint": "first", "cause": "death", "models": "cause_specific"}
    project.set({"analyses": {sex: scan | {"include": f"sex == '{sex}'"} for sex in ("male", "female")}})
    project.run(("ingest", "clean", "fit", "scan_merge"))
    assert (project.results / "male/ranked.rnk").read_text().startswith("death_driver\t")
    write_replication([project.results / "male", project.results / "female"], tmp_path / "both")
    combined = pd.read_parquet(tmp_path / "both/meta_analysis.parquet").set_index(["cause", "feature"])
    assert combined.replicated["death", "death_driver"]
    assert len(list((tmp_path / "both").glob("*.svg"))) == 2


def test_features_chosen_beforehand_are_not_passed_off_as_cross_validated(done):
    named = done.table("checks").set_index("check").loc["Named features"]
    assert named.verdict == "caution" and "'rna:fading'" in named.message
    assert "was not repeated" in (done.results / "report.html").read_text(encoding="utf-8")
