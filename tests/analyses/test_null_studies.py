"""Null studies with real data's flaws: the tables keep their small q, and no summary claims it."""

import copy
import html
import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import survcore as sc
from survcore.analyses.atlas.confounding import confounding_checks as atlas_checks
from survcore.analyses.scan.confounding import Loss
from survcore.estimators.confounding import usual_widening, within_batches
from survcore.estimators.sample import Sample
from survcore.report.claims import objections
from survcore.report.console import closing_lines
from tests.analyses.crossing import NAME, Crossed, example_data
from validation.null_cohort import NullCohort
from validation.null_studies import analysed, claims


@pytest.fixture(scope="module")
def cohort():
    return NullCohort(1, features=120)


def first_screen(crossed):
    page = crossed.report()["report.html"].decode()
    overview = page[page.index('<ul class="overview">') : page.index('<dl class="glossary">')]
    card = page[page.index('<dd class="found">') : page.index("<dt>Checks</dt>")]
    return html.unescape(re.sub("<[^>]+>", "", overview + card))


def confounding(crossed):
    return crossed["checks"].query("check == 'Confounding'").iloc[0]


@pytest.mark.parametrize(
    ("flaw", "remedy"),
    [
        ("curved_age", "Name age in `splines`"),
        ("stage_unknown", "`samples.factors.stage_reported`"),
        ("batch_declared", "Put plate in `strata`"),
        ("batch_undeclared", "Put plate in `strata`"),
        ("undetected", "gaps follow the outcome"),
        ("model_curved_age", "'marker' is no finding"),
        ("model_stage_unknown", "'marker_of_stage' is no finding"),
        ("course_curved_age", "'marker in start → relapse' is no finding"),
    ],
)
def test_a_confounded_hit_is_not_claimed(cohort, tmp_path, flaw, remedy):
    crossed = analysed(cohort, flaw, tmp_path)
    found = claims(crossed)
    assert found.pop("in the tables")
    assert not any(found.values())
    assert remedy in confounding(crossed)["message"]


def test_true_hits_are_still_claimed_beside_a_curved_covariate(cohort, tmp_path):
    cohort = copy.deepcopy(cohort)
    rng = np.random.default_rng(2)
    relapsed = (cohort.samples["curved_status"] == "relapse").to_numpy()
    features = cohort.tables["curved"]
    features[:] = rng.standard_normal(features.shape)
    features.iloc[:, :20] += 0.8 * relapsed[:, None]
    crossed = analysed(cohort, "curved_age", tmp_path)
    assert all(claims(crossed).values())
    assert confounding(crossed)["verdict"] == "pass"


SCAN = {"kind": "scan", "assay": "rna", "adjust": ["age"], "models": ["cause_specific"]}


@pytest.mark.parametrize("seed", [0, 2])
def test_a_true_effect_is_not_withheld_because_few_samples_have_a_known_level(tmp_path, seed):
    data = example_data(120, seed)
    data["samples"]["smoking"] = np.random.default_rng(seed).choice(["no", "yes", "Unknown"], 120, p=[0.15, 0.15, 0.7])
    assert confounding(Crossed(tmp_path, data, SCAN | {"adjust": ["smoking"]}))["verdict"] == "pass"
    model = Crossed(tmp_path, data, {"kind": "model", "terms": ["smoking", "rna:g1"], "models": ["cause_specific"]})
    row = model["coefficients"].query("fit == 'multivariable' and cause == 'relapse' and term == 'rna:g1'").iloc[0]
    assert row["p_wald"] < 0.05
    assert row["note"] == ""


def test_a_true_gene_set_is_not_withheld_because_few_samples_have_a_known_level(tmp_path):
    data = example_data()
    samples = data["samples"]
    rng = np.random.default_rng(1)
    samples["smoking"] = rng.choice(["no", "yes", "Unknown"], 240, p=[0.15, 0.15, 0.7])
    data["rna"] = genes = pd.DataFrame(rng.standard_normal((240, 60)), samples.index).add_prefix("g")
    genes.iloc[:, :10] += 0.2 * (samples[["status2"]] == "relapse").to_numpy()
    sets = tmp_path / "sets.gmt"
    sets.write_text("\t".join(["planted", "about", *genes.columns[:10]]))
    crossed = Crossed(tmp_path, data, SCAN | {"adjust": ["smoking"], "gene_sets": str(sets)})
    row = crossed["gene_sets"].query("cause == 'relapse'").iloc[0]
    assert row["q"] < 0.001
    assert row["note"] == ""


def test_the_usual_widening_is_that_of_unrelated_features():
    rng = np.random.default_rng(5)
    outcome = sc.Outcome(rng.exponential(size=600), rng.integers(0, 2, 600), censored=0)
    noise = rng.standard_normal((600, 16))
    pairs = pd.Series(np.arange(600) // 2, name="plate")
    widened = sc.scan(outcome, noise, strata=pairs)["se"] / sc.scan(outcome, noise)["se"]
    sample = Sample.of(outcome)
    assert usual_widening(sample, within_batches(sample, pairs), 1) == pytest.approx(widened.median(), rel=0.06)


def test_one_ratio_of_many_that_moves_fails_no_scan():
    assert Loss("", "", hits=8, lost=6, explained=1).is_confounding
    assert not Loss("", "", hits=8, lost=6, explained=1).is_fatal
    assert Loss("", "", hits=8, lost=6, explained=2).is_fatal
    assert Loss("", "", hits=1, lost=1, explained=1).is_fatal


@pytest.mark.parametrize(("explained", "verdict"), [(0, (False, False)), (1, (True, False)), (5, (True, True))])
def test_an_atlas_fails_only_if_its_lost_hits_are_explained(explained, verdict):
    hits = pd.DataFrame({"endpoint": ["stroke"] * 8, "model": "cause_specific"})
    task = SimpleNamespace(models_and_causes=[("cause_specific", "disease")], pieces=lambda *asked: [hits])
    [check] = atlas_checks(task, {"stroke": Loss("age may bend", "", hits=8, lost=6, explained=explained)})
    assert (check.caution, check.fail) == verdict
    assert "stroke" in check.message


def test_clonal_haematopoiesis_is_not_taken_for_an_array(tmp_path):
    data = example_data()
    data["samples"]["CHIP"] = (data["rna"]["g1"] > 0.5).astype(int)
    data["samples"]["chip_id"] = np.arange(240) % 12
    assert Crossed(tmp_path, data, SCAN).cohort["samples"].filter(like="batch:").columns.tolist() == ["batch:chip_id"]


@pytest.mark.parametrize("column", ["batch", "sex"])
def test_an_ambiguous_column_that_only_a_check_would_read_stops_no_run(tmp_path, column):
    data = example_data()
    data["samples"][column] = np.arange(240) % 2
    data["more"] = 1 - data["samples"][[column]]
    samples = {"path": "samples.csv", "id": "sample", "join": [{"path": "more.csv", "id": "sample"}]}
    assert len(Crossed(tmp_path, data, SCAN, samples=samples).cohort["samples"]) == 240


def test_the_first_screen_of_a_confounded_scan_gives_the_reason_and_no_hit(cohort, tmp_path):
    crossed = analysed(cohort, "batch_undeclared", tmp_path)
    text = first_screen(crossed)
    assert "No finding is claimed, since a check failed: Confounding. Once samples are compared within each" in text
    assert not re.search(r"\bg\d+|are associated with the", text)

    results = crossed.folder / "results"
    for name in ("variables", "notes", "checks", "cohort_checks", "incidence_checks"):
        table = crossed.cohort[name] if name in crossed.cohort else crossed[name]
        table.to_csv(results / NAME / f"{name}.tsv", sep="\t", index=False)
    labels = {"variables": {"sex": {"levels": {"Female": "Women", "mael": "Men"}}}}
    lines = list(closing_lines(results, {"analyses": {NAME: {"kind": "scan"}}, "grids": {}, "labels": labels}))
    assert lines[-3] == "Note on labels: No analysis has sex 'mael', so that label is not used. Did you mean 'male'?"
    assert lines[-2] == f"{NAME}: No finding is claimed, since a check failed: Confounding."


def test_a_level_of_one_person_is_not_quoted(tmp_path):
    data = example_data()
    samples = data["samples"]
    samples.loc[samples.index[0], ["grade", "time", "status2"]] = ["IV", 0.5, "relapse"]
    samples.loc[samples.index[1], ["time", "status2"]] = [0.25, "relapse"]
    analysis = {"kind": "model", "terms": ["arm", "grade"], "models": ["cause_specific"], "group_by": "grade"}
    crossed = Crossed(tmp_path, data, analysis)
    row = crossed["coefficients"].query("fit == 'multivariable' and cause == 'relapse' and level == 'IV'").iloc[0]
    assert row["hr"] > 100
    assert row["p_wald"] < 0.001
    assert "IV" not in first_screen(crossed)


@pytest.mark.parametrize("carriers", [6, 10, 30])
def test_a_separated_interval_is_the_penalised_profile_likelihoods(carriers):
    """Carriers without events, in a large cohort, have the penalised log likelihood β / 2 - expected · exp(β)."""
    n = 4000
    feature = np.arange(n) < carriers
    time = np.where(feature, 0.5, np.random.default_rng(3).exponential(size=n))
    row = sc.scan(sc.Outcome(time, 1 - feature, censored=0), feature.astype(float)).iloc[0]
    distances = np.log(row[["ci_low", "ci_high"]].to_numpy(float)) - row["beta"]
    assert row["status"] == "firth"
    assert np.expm1(distances) - distances == pytest.approx([3.8415] * 2, rel=0.03)
    assert (row["ci_high"] < 1) == (row["p"] < 0.05)


def test_curves_that_censoring_biases_are_said_to_be_off(tmp_path):
    rng = np.random.default_rng(4)
    n = 1500
    frail = np.arange(n) % 2
    rate = np.where(frail, 0.06, 0.01)
    event = rng.exponential(1 / rate)
    end = np.where(frail, rng.uniform(0, 14, n), 40)
    columns = {"time": np.minimum(event, end), "status2": np.where(event < end, "relapse", "censored"), "frail": frail}
    data = {"samples": pd.DataFrame(columns).rename_axis("sample")}
    crossed = Crossed(tmp_path, data, {"kind": "model", "terms": ["frail"]}, assays={}, markers={})
    message = crossed["checks"].query("check == 'Unadjusted curves' and verdict == 'caution'")["message"].item()
    unadjusted, allowed_for = map(float, re.findall(r"([\d.]+)%", message))
    truth = 100 * np.mean(1 - np.exp(-24 * rate))
    assert unadjusted < truth - 8
    assert allowed_for == pytest.approx(truth, abs=4)
    assert "at 24 " in message
    assert "endpoint.horizons" not in next(step for step in crossed.steps if "checks" in step.tables).ignores


def test_deaths_long_after_the_last_assessment_fail_a_check_until_declared(tmp_path):
    data = example_data()
    samples = data["samples"]
    samples["assessed"] = samples["time"].mask(samples["status2"] != "relapse", samples["time"] / 2)
    for cause in ("relapse", "death"):
        samples[cause] = (samples["status2"] == cause).astype(int)
    times = {"relapse": "assessed", "death": "time"}
    first_of = {cause: {"time": time, "status": cause, "event": [1], "censored": [0]} for cause, time in times.items()}

    def verdicts(**keys):
        endpoints = {"first": {"first_of": first_of, **keys}}
        crossed = Crossed(tmp_path, data, {"kind": "model", "terms": ["arm"]}, endpoints=endpoints)
        return crossed.cohort["cohort_checks"][["check", "verdict"]].to_numpy()

    assert objections("model", verdicts()) == ["Events after a gap"]
    assert not objections("model", verdicts(after_gap="count"))


def test_a_mistyped_level_among_the_labels_is_named(tmp_path):
    labels = {"variables": {"arm": {"levels": {"Control": "Placebo", "treatd": "Drug"}}}}
    lines = Crossed(tmp_path, example_data(), {"kind": "model", "terms": ["arm"]}, labels=labels).check()
    assert "'treatd' is no level, so its label is not used. Did you mean 'treated'?" in lines
    assert "'Control'" not in lines
