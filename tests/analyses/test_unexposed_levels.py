"""A level whose samples all leave before the first event of a cause."""

import numpy as np
import pandas as pd
import pytest

import survcore as sc
from survcore.errors import InputError
from tests.analyses.crossing import Crossed, example_data, without

DATA = example_data(160)
SAMPLES = DATA["samples"]
GONE = SAMPLES.index[:3]
SAMPLES.loc[GONE, ["time", "status2", "grade"]] = [0.5, "relapse", "IV"]
SAMPLES["rare"] = SAMPLES.index.isin(GONE) * 1
OUTCOME = sc.Outcome(SAMPLES["time"], SAMPLES["status2"], causes=["death", "relapse"])
MODEL = {"kind": "model", "terms": ["age", "grade"], "models": "cause_specific"}


@pytest.mark.parametrize(("terms", "lost"), [(["age", "grade"], "grade=IV"), (["age", "rare"], "rare")])
def test_the_other_ratios_are_those_without_its_samples(tmp_path, terms, lost):
    model = Crossed(tmp_path, DATA, MODEL | {"terms": terms})
    rest = Crossed(tmp_path, without(DATA, GONE), MODEL | {"terms": [term for term in terms if term != lost]})
    ours, theirs = (each["coefficients"].query("cause == 'death'") for each in (model, rest))
    assert ours["term"].tolist() == theirs["term"].tolist()
    np.testing.assert_allclose(ours[["beta", "se"]], theirs[["beta", "se"]], rtol=1e-6)
    assert f"no ratio for {lost}" in model["checks"].set_index("check").loc["Fits", "message"]


def test_a_refusal_names_it(tmp_path):
    fits = Crossed(tmp_path, DATA, MODEL | {"reference": {"grade": "IV"}})["fits"].set_index("cause")
    assert fits.loc["death", "note"].startswith("Nobody with grade=IV is at risk at any event of 'death'")
    with pytest.raises(InputError, match="say nothing about rare:"):
        sc.cox(OUTCOME, SAMPLES[["rare"]], cause="death")


def test_the_library_warns_and_gives_the_other_ratios_and_the_curves():
    terms = SAMPLES[["age", "grade", "arm"]]
    with pytest.warns(UserWarning, match="no ratio for grade=IV"):
        fit = sc.cox(OUTCOME, terms, cause="death")
    rest = sc.cox(OUTCOME.take(np.arange(3, 160)), terms[3:], cause="death")
    pd.testing.assert_frame_equal(fit.coefficients, rest.coefficients, rtol=1e-6)
    assert fit.tests()["p"].notna().all()
    for by in ("arm", "grade"):
        curves = sc.cox(OUTCOME, terms, cause="relapse").adjusted(by, [12], grid=False)[0]
        assert curves.query("group != 'IV'")["cif"].between(0, 1).all()


@pytest.mark.parametrize("reference", ["I", "IV"])
def test_its_hazard_is_another_levels_and_the_others_are_unchanged(reference):
    terms = SAMPLES[["age", "grade"]]
    model = sc.risk_model(OUTCOME, terms, cause="death", reference={"grade": reference})
    rest = sc.cox(OUTCOME.take(np.arange(3, 160)), terms[3:], cause="death")
    predictor = model.hazards[0].hazard(model.design.matrix(terms), terms[[]]).linear_predictor
    stand_in = terms["grade"].mode()[0] if reference == "IV" else "I"
    assert np.ptp(predictor - rest.linear_predictor(terms.replace("IV", stand_in))) < 1e-6


@pytest.mark.parametrize(
    "keys", [{"signature": {"assay": "rna", "inner_folds": 2}}, {"missing_covariates": "multiple", "imputations": 5}]
)
def test_a_risk_analysis_predicts_everyone_and_says_what_it_assumed(tmp_path, keys):
    samples = SAMPLES.assign(age=SAMPLES["age"][:-5]) if "missing_covariates" in keys else SAMPLES
    analysis = MODEL | keys | {"kind": "risk", "folds": 2, "interactions": ["age*arm"]}
    run = Crossed(tmp_path, DATA | {"samples": samples}, analysis | {"terms": ["age", "arm", "grade"]})
    assert run["predictions"].query("cohort == 'apparent'")["risk"].notna().all()
    assert run["fold_failures"].empty
    assert "grade=IV for death" in run["checks"].set_index("check").loc["Levels never at risk", "message"]


def test_adjusted_curves_are_drawn(tmp_path):
    run = Crossed(tmp_path, DATA, MODEL | {"group_by": "arm"})
    assert run["adjusted"].groupby("group")["cif"].count().min() > 10 and run["calibration"]["n"].min() > 0


def test_the_library_takes_another_reference_unless_one_was_stated():
    terms = SAMPLES[["age", "grade"]].replace("IV", "0")
    commonest = terms["grade"].mode()[0]
    with pytest.warns(UserWarning, match=f"The reference of grade is {commonest} instead"):
        fit = sc.cox(OUTCOME, terms, cause="death")
    rest = sc.cox(OUTCOME.take(np.arange(3, 160)), terms[3:], cause="death", reference={"grade": commonest})
    pd.testing.assert_frame_equal(fit.coefficients, rest.coefficients, rtol=1e-6)
    with pytest.raises(InputError, match="name another `reference`"):
        sc.cox(OUTCOME, terms, cause="death", reference={"grade": "0"})


def test_a_transition_goes_on_and_its_plots_name_its_own_reference(tmp_path):
    analysis = {"kind": "multistate", "cause": None, "terms": ["age", "grade"], "reference": {"grade": "IV"}}
    times = {cause: SAMPLES["time"].where(SAMPLES["status2"] == cause) for cause in OUTCOME.causes}
    endpoint = {"time": "time", "first_of": {cause: {"time": cause} for cause in times}, "horizons": [24]}
    analysis["transitions"] = {"start": ["relapse", "death"]}
    run = Crossed(tmp_path, DATA | {"samples": SAMPLES.assign(**times)}, analysis, endpoints={"first": endpoint})
    commonest = SAMPLES["grade"].mode()[0]
    rest = sc.cox(
        OUTCOME.take(np.arange(3, 160)), SAMPLES[["age", "grade"]][3:], cause="death", reference={"grade": commonest}
    )
    np.testing.assert_allclose(run["coefficients"].query("to == 'death'")["beta"], rest.beta, rtol=1e-6)
    assert "no ratio for grade=IV" in run["transitions"].set_index("to").loc["death", "note"]
    page = run.report()["report.html"].decode()
    other = next(level for level in ("I", "II") if level != commonest)
    assert all(f"grade: {other} vs {reference}, by transition" in page for reference in ("IV", commonest))
