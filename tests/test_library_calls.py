"""The library's calls for imputed models, many endpoints and scores, each against a plainer way to the same numbers."""

import numpy as np
import pandas as pd
import pytest

import survcore as sc
from tests.analyses.crossing import Crossed

STUDY = sc.simulate(n_samples=300, n_features=12, seed=5)
SAMPLES = STUDY.samples
GENES = STUDY.features
OUTCOME = sc.Outcome(SAMPLES["time"], SAMPLES["status"])
WHOLE = SAMPLES[["age", "sex", "stage"]]
GAPS = WHOLE.mask(np.random.default_rng(0).random(WHOLE.shape) < [0.2, 0, 0.15])
IMPUTING = {"cause": "relapse", "missing_covariates": "multiple"}


@pytest.fixture(scope="module")
def tables():
    return sc.impute(OUTCOME, GAPS, imputations=5)


@pytest.mark.parametrize("fitter", [sc.cox, sc.fine_gray])
def test_an_imputed_model_follows_rubins_rules(fitter, tables):
    each = [fitter(OUTCOME, table, cause="relapse") for table in tables]
    beta = np.array([fit.beta for fit in each])
    within = np.mean([np.diag(fit.covariance) for fit in each], axis=0)

    pooled = fitter(OUTCOME, GAPS, imputations=5, **IMPUTING)

    assert np.allclose(pooled.coefficients["beta"], beta.mean(axis=0))
    assert np.allclose(pooled.coefficients["se"], np.sqrt(within + 1.2 * beta.var(axis=0, ddof=1)))
    curves, contrasts = pooled.adjusted("sex", [24], grid=False)
    alone = [fit.adjusted("sex", [24], grid=False) for fit in each]
    assert np.allclose(curves["cif"], np.mean([own["cif"] for own, _ in alone], axis=0))
    assert list(contrasts) == list(alone[0][1])
    assert "5 imputations" in repr(pooled)


def test_imputations_keep_what_was_recorded_and_serve_other_calls(tables):
    assert all(table.notna().all(axis=None) and table.where(GAPS.notna()).equals(GAPS) for table in tables)
    pooled = sc.cox(OUTCOME, GAPS, imputations=tables, interactions=[("sex", "age")], **IMPUTING)
    for table in (pooled.side_by_side(), pooled.subgroups(), pooled.over_time(), pooled.shape("age"), pooled.windows()):
        assert table["beta"].notna().all()
    assert set(pooled.tests()["method"]) == {"pooled_wald", "pooled_score"}


def test_samples_that_are_never_at_risk_are_not_imputed():
    late = sc.Outcome(SAMPLES["time"], SAMPLES["status"], start=6)
    tables = sc.impute(late, GAPS, imputations=5)
    assert len(tables[0]) == (SAMPLES["time"] > 6).sum()
    given = sc.cox(late, GAPS, imputations=tables, **IMPUTING)
    assert np.array_equal(given.beta, sc.cox(late, GAPS, imputations=5, **IMPUTING).beta)


def test_without_gaps_nothing_is_pooled_and_by_default_gaps_are_refused():
    assert np.array_equal(sc.cox(OUTCOME, WHOLE, **IMPUTING).beta, sc.cox(OUTCOME, WHOLE, cause="relapse").beta)
    with pytest.raises(sc.InputError, match="age"):
        sc.cox(OUTCOME, GAPS, cause="relapse")


@pytest.mark.parametrize("settings", [{}, {"screen": 0.01}, {"model": "fine_gray"}])
def test_many_endpoints_give_the_rows_of_separate_scans(settings):
    parts = {"all": SAMPLES, "some": SAMPLES.iloc[::-2]}
    outcomes = {name: sc.Outcome(part["time"], part["status"]) for name, part in parts.items()}

    found = sc.scan_endpoints(outcomes, GENES, cause="relapse", adjust=WHOLE, **settings)

    for name, outcome in outcomes.items():
        alone = sc.scan(outcome, GENES, cause="relapse", adjust=WHOLE, **settings)
        own = found[found["endpoint"] == name].reset_index(drop=True)
        pd.testing.assert_frame_equal(own[alone.columns], alone, rtol=1e-3 if "screen" in settings else 1e-6, atol=1e-5)
    assert np.allclose(found["p_bonferroni_grid"], np.minimum(found["p"] * 24, 1))


def test_an_endpoint_that_cannot_be_scanned_is_named():
    with pytest.raises(sc.InputError, match="Endpoint 'first'"):
        sc.scan_endpoints({"first": OUTCOME}, GENES, cause="gout")


def test_a_set_is_the_mean_of_z_scores_with_the_constants_of_training():
    training = GENES[:200].fillna(0)
    new = GENES[200:].fillna(0)
    members = list(GENES.columns[:4])
    found = sc.scores(new, sets={"four": [name.upper() for name in members]}, training=training)
    assert np.allclose(found["four"], ((new - training.mean()) / training.std())[members].mean(axis=1))


def test_weights_are_summed_and_refused_if_much_is_absent():
    frame = pd.DataFrame({"a": [1.0, 2, 3], "b": [0.0, 5, 1]})
    assert sc.scores(frame, weights={"s": {"a": 2, "b": -1}})["s"].tolist() == [2, -1, 5]
    lacking = sc.scores(frame[["a"]], weights={"s": {"a": 9, "b": -1}}, training=frame)
    assert lacking["s"].tolist() == [7, 16, 25]  # b counts as its mean in training
    with pytest.raises(sc.InputError, match="60% of the weight of 's'"):
        sc.scores(frame, weights={"s": {"a": 2, "b": -1, "c": 2}})


def test_a_polygenic_score_counts_each_effect_allele(tmp_path):
    file = tmp_path / "risk.txt"
    file.write_text("rsID\teffect_allele\tother_allele\teffect_weight\nrs1\tA\tG\t0.5\nrs2\tC\tT\t2\n")
    copies = pd.DataFrame({"rs1": [0, 1, 2], "rs2": [0, 0, 2]})
    alleles = pd.DataFrame({"effect_allele": ["A", "T"], "other_allele": ["G", "C"]}, copies.columns)
    assert sc.scores(copies, weights=file, alleles=alleles).iloc[:, 0].tolist() == [4, 4.5, 1]
    with pytest.raises(sc.InputError, match="alleles"):
        sc.scores(copies, weights=file)


def test_an_imputed_risk_model_has_the_pooled_ratios_and_scores_samples_with_gaps():
    model = sc.risk_model(OUTCOME, GAPS, imputations=5, **IMPUTING)
    pooled = sc.cox(OUTCOME, GAPS, imputations=5, **IMPUTING)
    assert np.allclose(next(each for each in model.hazards if each.cause == "relapse").beta, pooled.beta)
    assert model.predict(GAPS, [24]).notna().all(axis=None)
    curves = sc.risk_curves(OUTCOME, GAPS, imputations=5, horizons=[24], **IMPUTING)
    alone = pooled.adjusted(horizons=[24], grid=False)[0]
    assert np.allclose(curves[curves["time"] == 24]["cif"].sort_values(), alone["cif"].sort_values())


def test_each_centre_is_predicted_and_imputed_without_its_own_samples():
    centres = pd.Series(np.arange(300) % 3, SAMPLES.index).map("c{}".format)
    risks = sc.cross_validate(OUTCOME, GAPS, horizons=[24], validate_by=centres, imputations=5, **IMPUTING)

    others = SAMPLES[centres != "c0"]
    own = SAMPLES[centres == "c0"]
    model = sc.risk_model(sc.Outcome(others["time"], others["status"]), GAPS, imputations=5, **IMPUTING)
    expected = model.predict(GAPS.loc[own.index], [24]).iloc[:, 0]
    assert np.allclose(risks.loc[own.index, 24], expected)

    each, spread = sc.validate_centres(OUTCOME, risks, centres, horizon=24, cause="relapse")
    alone = sc.validate(sc.Outcome(own["time"], own["status"]), expected, horizon=24, cause="relapse").performance
    assert np.allclose(each[each["centre"] == "c0"][["estimate", "se"]], alone[["estimate", "se"]])
    assert (spread["centres"] == 3).all()


def test_scores_and_endpoints_equal_the_pipelines_where_there_are_gaps(tmp_path):
    genes = GENES.mask(np.random.default_rng(1).random(GENES.shape) < [0.3, *[0.1] * 11]).rename_axis("sample")
    sets = {"first": list(genes)[:4], "second": [*list(genes)[3:8], "absent"]}
    (tmp_path / "sets.gmt").write_text("".join("\t".join([name, "", *own]) + "\n" for name, own in sets.items()))
    assays = {"rna": {"path": "rna.csv"}, "sets": {"from": "rna", "sets": str(tmp_path / "sets.gmt")}}
    data = {"samples": SAMPLES.rename_axis("sample"), "rna": genes}
    analysis = {"kind": "scan", "assay": "sets", "adjust": ["age"], "models": "cause_specific"}
    run = Crossed(tmp_path, data, analysis, {"status": "status"}, assays=assays, markers={})

    found = sc.scan_endpoints({"all": OUTCOME}, sc.scores(genes, sets=sets), cause="relapse", adjust=WHOLE[["age"]])

    columns = ["n", "scale", "beta", "se", "p"]
    expected = run["associations"].query("cause == 'relapse'").set_index("feature").loc[found["feature"], columns]
    assert np.allclose(found[columns].astype(float), expected.astype(float), rtol=1e-6)


@pytest.mark.parametrize(
    "weights",
    [{"a": 2, "b": -1}, pd.Series({"a": 2, "b": -1}), pd.DataFrame({"feature": ["a", "b"], "weight": [2, -1]})],
)
def test_one_scores_weights_need_no_name(weights):
    frame = pd.DataFrame({"a": [1.0, 2, 3], "b": [0.0, 5, 1]})
    assert sc.scores(frame, weights=weights)["score"].tolist() == [2, -1, 5]


def test_a_set_without_enough_members_is_missing_and_the_others_are_scored():
    with pytest.warns(UserWarning, match=r"2 set\(s\) have no score"):
        found = sc.scores(GENES.to_numpy(), sets={"empty": [], "absent": [0, 50, 51], "whole": [0, 1]})
    assert found.notna().any().tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("features", "keywords", "message"),
    [
        (GENES, {"sets": "hallmark.gmt"}, "read_gene_sets"),
        (GENES[:1], {}, "training"),
        (GENES.assign(fading=-np.inf), {}, "infinite"),
        (GENES.iloc[:, [0, 0]], {"training": GENES}, "twice"),
        (GENES, {"min_coverage": 50}, "share from 0 to 1"),
    ],
)
def test_scores_refuse_what_they_cannot_use(features, keywords, message):
    with pytest.raises(sc.InputError, match=message):
        sc.scores(features, **{"sets": {"all": list(GENES)}} | keywords)


def test_an_endpoint_of_one_sex_or_without_cases_does_not_stop_the_others():
    one_sex = SAMPLES[SAMPLES["sex"] == SAMPLES["sex"].iloc[0]]
    outcomes = {
        "one sex": sc.Outcome(one_sex["time"], one_sex["status"] == "relapse", censored=False),
        "no case": sc.Outcome(SAMPLES["time"], SAMPLES["time"] < 0, censored=False),
    }
    with pytest.warns(UserWarning, match=r"'one sex' is not adjusted for \['sex'\]"):
        found = sc.scan_endpoints(outcomes, GENES, adjust=WHOLE, splines="age").set_index("endpoint")
    alone = sc.scan(outcomes["one sex"], GENES, adjust=WHOLE.drop(columns="sex"), splines="age")
    assert np.allclose(found.loc["one sex", "beta"], alone["beta"])
    assert set(found.loc["no case", "status"]) == {"too_few_events"}


def test_a_risk_model_uses_the_completed_tables_that_it_is_given(tables):
    given = [table.assign(age=GAPS["age"].fillna(90)) for table in tables]
    model = sc.risk_model(OUTCOME, GAPS, imputations=given, **IMPUTING)
    pooled = sc.cox(OUTCOME, GAPS, imputations=given, **IMPUTING)
    assert np.allclose(next(each for each in model.hazards if each.cause == "relapse").beta, pooled.beta)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"validate_by": "sex"}, "Give the column itself"),
        ({"validate_by": WHOLE["stage"]}, "Leave the centre out"),
        ({"validate_by": np.arange(300) % 2, "cluster": np.arange(300) // 2}, "150 of the clusters"),
        ({"missing_covariates": "multiple", "imputations": [WHOLE] * 5}, "held-out"),
        ({"onsets": SAMPLES["age"]}, "changes during follow-up"),
    ],
)
def test_cross_validation_refuses_what_would_leak_or_predict_nobody(keywords, message):
    with pytest.raises(sc.InputError, match=message):
        sc.cross_validate(OUTCOME, WHOLE, cause="relapse", horizons=[24], **keywords)


def test_a_sample_without_a_centre_is_not_dropped_silently():
    with pytest.raises(sc.InputError, match="centres is missing for sample"):
        sc.validate_centres(OUTCOME, np.full(300, 0.2), GAPS["stage"], horizon=24, cause="relapse")


def test_a_saved_model_of_arrays_takes_arrays(tmp_path):
    ages = GAPS[["age"]].to_numpy()
    model = sc.risk_model(OUTCOME, ages, imputations=5, **IMPUTING)
    sc.save_model(model, tmp_path / "model.json", horizons=[24])
    again = sc.load_model(tmp_path / "model.json").predict(ages).query("cause == 'relapse'")
    assert np.array_equal(again["risk"], model.predict(ages, [24])[24])
