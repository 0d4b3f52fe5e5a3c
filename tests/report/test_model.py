"""A model's steps and its section, under each setting of the study file."""

import re

import numpy as np
import pandas as pd
import pytest

import survcore as sc
from survcore.report.disagreement import disagreement


def test_terms_are_shaped_as_the_library_shapes_them(analyse, data):
    shapes = {"per": {"age": 10}, "reference": {"stage": "II"}, "interactions": [["sex", "age"]]}
    found = analyse(kind="model", terms=["rna:fading", "age", "sex", "stage"], splines=[], group_by="stage", **shapes)
    samples = data["samples"].assign(**{"rna:fading": data["rna"].fading / data["rna"].fading.std()})
    outcome, terms = sc.Outcome(samples.time, samples.status), samples[["rna:fading", "age", "sex", "stage"]]
    expected = sc.fine_gray(outcome, terms, cause="relapse", **shapes).side_by_side()
    rows = found.coefficients.query("model == 'fine_gray'")
    assert rows.term.tolist() == expected.term.tolist()
    np.testing.assert_allclose(rows[["beta", "se"]], expected[["beta", "se"]])
    assert set(found.contrasts.reference.dropna()) == {"II"}
    assert "rna:fading" in set(found.windows.term)
    page = found.page()
    assert "rna:fading, per SD" in page and "that of age only where sex is female" in page
    risks = found.contrasts.query("model == 'cause_specific' and cause == 'relapse' and measure == 'risk_difference'")
    largest = risks.loc[risks.estimate.abs().idxmax(), "group"]
    assert re.search(f"adjusted risk of relapse is .{{4,5}} with stage {largest} and .{{4,5}} with II: a diff", page)
    lead, *others = re.findall("<p>(.*?)</p>", page.partition('class="found"')[2].partition("</dd>")[0])[:4]
    plain = found.coefficients.query("model == 'cause_specific' and cause == 'relapse' and fit == 'multivariable'")
    assert f"{plain.hr[plain.variable == 'rna:fading'].item():.2f} times the rate" in lead
    assert f"the ratio is {plain.hr[plain.variable == 'stage'].max():.2f}" in others[0]
    assert all(term in " ".join([lead, *others]) for term in terms) and "where sex is female" in " ".join(others)
    assert not any(sample in page for sample in found.influence["sample"])


def test_weights_clusters_entry_and_strata_work_together(analyse):
    design = {"weights": "weight", "cluster": "family", "strata": ["stage"], "censoring_groups": ["sex"]}
    found = analyse({"entry": "entry"}, kind="model", terms=["age"], splines=["age"], group_by="stage", **design)
    assert set(found.tests.method) == {"sandwich_wald", "sandwich_score"}
    curves = found.adjusted.query("model == 'cause_specific'").groupby(["group", "time"])
    np.testing.assert_allclose(curves.cif.sum() + curves.event_free.first(), 1)
    assert set(found.adjusted.query("model == 'fine_gray'").cause) == {"relapse"}
    assert found.adjusted.query("model == 'fine_gray'").event_free.isna().all()


def test_a_group_outside_the_model_and_a_rare_cause(analyse, data):
    data["samples"].iloc[:2, data["samples"].columns.get_loc("status")] = "accident"
    data["samples"].iloc[5:9, data["samples"].columns.get_loc("sex")] = None
    found = analyse(kind="model", terms=["age"], group_by="sex", models=["cause_specific"])
    assert found.fits.set_index("cause").status["accident"] == "too_few_events"
    assert set(found.fits.n) == {500}
    assert found.adjusted.query("time == 24").cif.count() == 6


def test_too_few_events_leave_rows_with_reasons(analyse):
    found = analyse(kind="model", terms=["age"], min_events=400)
    assert set(found.coefficients.status) == {"too_few_events"}
    assert found.adjusted.note.str.contains("min_events").all()
    assert "No model of relapse could be fitted" in found.page()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"terms": ["age", "labs:fading"], "models": "fine_gray"}, "time-varying values of 'labs:fading'"),
        ({"terms": ["age", "sex"], "per": {"sex": "sd"}}, "per: 'sex' is a factor"),
        ({"terms": ["age"], "splines": ["aeg"]}, "Did you mean 'age'"),
        ({"terms": ["age"], "per": {"age": 0}}, "per.age: is 0: give sd, unit or a positive number"),
        ({"terms": ["age"], "windows": [500]}, "windows: no sample has 'relapse' after 500"),
        ({"terms": ["age"], "adjust": ["sex"]}, "adjust: unknown key"),
        ({"terms": ["agee"]}, "terms: .*agee"),
        ({"terms": []}, "terms: is empty"),
    ],
)
def test_what_cannot_be_fitted_is_refused_before_any_fit(analyse, settings, message):
    with pytest.raises(sc.InputError, match=message):
        analyse(kind="model", **settings)


def test_another_adjustment_set_changes_only_its_own_fit(analyse, data):
    data["samples"].iloc[:30, data["samples"].columns.get_loc("stage")] = None
    found = analyse(sensitivity={"top": 2, "adjust": {"staged": ["age", "stage"]}})
    sizes = found.sensitivity.groupby("variant").n.agg(set)
    assert (sizes["main"], sizes["adjusted"], sizes["without_influential"]) == ({500}, {470}, {495})
    main = found.sensitivity.query("variant == 'main'").merge(found.associations, on=["feature", "model", "cause"])
    assert len(main) == 4
    np.testing.assert_allclose(main[["beta_x", "se_x"]], main[["beta_y", "se_y"]], rtol=1e-5)


@pytest.mark.parametrize(
    ("betas", "words"),
    [
        ((0, 1, -0.4), "death is higher"),
        ((0.4, -1, 0.8), ""),
        ((0.21, 0, 0.19), "No competing"),
        ((0, -1, 0.4), "more at"),
    ],
)
def test_a_disagreement_is_explained_only_by_a_ratio_that_can_cause_it(betas, words):
    fits = {"model": ["cause_specific", "cause_specific", "fine_gray"], "cause": ["relapse", "death", "relapse"]}
    beta = np.array(betas, float)
    limits = {"hr": np.exp(beta), "ci_low": np.exp(beta - 0.2), "ci_high": np.exp(beta + 0.2)}
    text = disagreement(
        pd.DataFrame(fits).assign(beta=beta, p=np.where(abs(beta) > 0.2, 0.01, 0.5), **limits), "relapse", "x"
    )
    assert words in text and bool(text) == bool(words)


def test_another_adjustment_set_replaces_only_adjust(analyse):
    same = {"top": 1, "adjust": {"same": ["sex", "age"]}}
    found = analyse(principal_components={"copies": 1}, feature_adjust=["copies"], sensitivity=same)
    betas = found.sensitivity.pivot(index="model", columns="variant", values="beta")
    np.testing.assert_allclose(betas["adjusted"], betas["main"], rtol=1e-6)


def test_a_stratum_that_enters_late_withholds_absolute_risks(analyse, data):
    samples, model = data["samples"], {"kind": "model", "terms": ["age"], "strata": ["sex"]}
    assert "Late strata" not in set(analyse({"entry": "entry"}, **model).checks.check)
    samples["entry"] = np.where(samples.sex == "male", np.minimum(samples.time, 12), 0)
    late = analyse({"entry": "entry"}, **model)
    assert "before 12" in late.checks.set_index("check").message["Late strata"]
    assert late.adjusted.cif.isna().all() and late.calibration.predicted.isna().all()
    assert late.coefficients.beta.notna().all()
    assert "absolute risks cannot be estimated" in late.page()


def test_only_a_constant_ratio_that_fails_its_test_withholds_the_risks(analyse, data):
    data["samples"]["high"] = np.where(data["rna"].fading > data["rna"].fading.median(), "yes", "no")
    model = {"kind": "model", "terms": ["high"], "group_by": "high", "models": ["cause_specific"]}
    own, shared = analyse(**model).page(), analyse(**model, constant_ratio=True).page()
    assert "own baseline hazard" in own and "the risk of relapse is" in own and "yes less no" in own
    assert "can be far off" in shared and "risk of relapse is" not in shared
