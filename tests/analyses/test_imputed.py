"""Missing covariates, from the files to the report."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import survcore as sc
from survcore.analyses.risk.predict import new_files, predict_files
from survcore.analyses.risk.training import Learner
from survcore.analyses.task import Task
from survcore.errors import InputError
from tests.analyses.crossing import NAME, Crossed, example_data
from tests.pipeline.projects import Project

MULTIPLE = {"missing_covariates": "multiple", "imputations": 5}
COX = {"models": ["cause_specific"]}
MODEL = {"kind": "model", "terms": ["age", "grade", "arm"]}
SCAN = {"kind": "scan", "assay": "rna", "adjust": ["age", "grade"], "sensitivity": {"top": 1}}
ONE_CAUSE = {"status": "status1"}


@pytest.fixture(scope="module")
def data():
    data = example_data(300)
    samples, random = data["samples"], np.random.default_rng(3)
    for name in ("age", "grade", "size"):
        samples[name] = samples[name].mask(random.random(len(samples)) < 0.2)
    return data


def cohort_of(run):
    return Task(run.study, NAME, run.stores, run.cohort.get, run.__getitem__).cohort


def test_a_model_is_pooled_by_rubins_rules_beside_its_complete_cases(tmp_path, data):
    analysis = MODEL | {"group_by": "grade", "per": {"age": 10}, "windows": [12]}
    run = Crossed(tmp_path, data, analysis | MULTIPLE)
    cohort = cohort_of(run)
    fits = [sc.fine_gray(cohort.outcome, table, cause="relapse", per={"age": 10}) for table in cohort.imputations]
    beta, se = (np.array([fit.coefficients[name] for fit in fits]) for name in ("beta", "se"))
    chosen = "model == 'fine_gray' and fit == 'multivariable'"
    found = run["coefficients"].query(chosen)
    assert (found["n"] == 300).all()
    assert found["beta"].to_numpy() == pytest.approx(beta.mean(axis=0))
    assert found["se"].to_numpy() ** 2 == pytest.approx((se**2).mean(axis=0) + 1.2 * beta.var(axis=0, ddof=1))
    dropped = Crossed(tmp_path, data, analysis)["coefficients"].query(chosen)
    assert found["complete_beta"].to_numpy() == pytest.approx(dropped["beta"].to_numpy())

    risks = [fit.adjusted("grade", [24], grid=False)[0].set_index("group") for fit in fits]
    pooled = run["adjusted"].query("model == 'fine_gray' and time == 24").set_index("group")
    cif, se = (np.array([each[name] for each in risks]) for name in ("cif", "se"))
    assert pooled["cif"].to_numpy() == pytest.approx(cif.mean(axis=0))
    assert pooled["se"].to_numpy() ** 2 == pytest.approx((se**2).mean(axis=0) + 1.2 * cif.var(axis=0, ddof=1))
    assert (pooled["ci_high"] - pooled["ci_low"] > 3.8 * pooled["se"]).all()

    whole = run["tests"].query("model == 'fine_gray' and test == 'wald' and term == 'grade'").iloc[0]
    assert whole["p"] >= stats.chi2.sf(whole["statistic"], 2)
    assert run["table_one"].query("variable == 'age' and group == 'all'")["n"].item() == data["samples"]["age"].count()
    files = run.report()
    assert "Imputed against observed values" in files["report.html"].decode()
    assert "Rubin's rules" in files["methods.txt"].decode()


def test_a_scan_is_the_librarys(tmp_path, data):
    run = Crossed(tmp_path, data, SCAN | COX | MULTIPLE | {"auxiliary": ["size"]}, ONE_CAUSE)
    samples = data["samples"]
    outcome = sc.Outcome(samples["time"], samples["status1"])
    given = {"adjust": samples[["age", "grade"]], "auxiliary": samples["size"]}
    expected = sc.scan(outcome, data["rna"], **given, **MULTIPLE)
    for column in ("beta", "se", "p", "fmi", "complete_beta", "complete_n"):
        assert run["associations"][column].tolist() == pytest.approx(expected[column].tolist(), rel=1e-4)
    assert run["sensitivity"]["p"].notna().all()
    assert run.cohort["missing_patterns"]["n"].sum() == 300
    assert "beside the complete cases" in run.report()["report.html"].decode()


def test_derived_variables_follow_their_parts(tmp_path, data):
    derive = {"older": "age >= 60", "load": "size * age", "band": "cut(age, [55, 65])"}
    samples = {"path": "samples.csv", "id": "sample", "derive": derive}
    analysis = MODEL | MULTIPLE | {"terms": ["age", "size", *derive]}
    tables = cohort_of(Crossed(tmp_path, data, analysis, samples=samples)).imputations
    for table in tables:
        assert (table["older"] == (table["age"] >= 60)).all()
        assert table["load"].to_numpy() == pytest.approx((table["size"] * table["age"]).to_numpy())
        assert (table["band"].cat.codes == np.digitize(table["age"], [55, 65])).all()
        assert table["age"][data["samples"]["age"].notna()].equals(data["samples"]["age"].dropna())
    assert not tables[0].equals(tables[1])


def test_single_keeps_everyone_and_says_what_it_ignores(tmp_path, data):
    run = Crossed(tmp_path, data, SCAN | COX | {"missing_covariates": "single"}, ONE_CAUSE)
    assert (run["associations"]["n"] == 300).all()
    assert "fmi" not in run["associations"]
    assert "Single imputation" in run.cohort["cohort_checks"]["check"].tolist()


def test_a_covariate_that_nobody_has_is_refused(tmp_path, data):
    samples = data["samples"].assign(age=data["samples"]["age"][:5])
    with pytest.raises(InputError, match="missing_covariates: 'age' is known for"):
        Crossed(tmp_path, data | {"samples": samples}, MODEL | MULTIPLE).check()


def test_a_joint_model_is_pooled(tmp_path, data):
    analysis = {"kind": "joint", "markers": "labs", "features": ["g1"], "adjust": ["age"], "baseline": "weibull"}
    analysis["trajectory"] = {"random": "intercept"}
    run = Crossed(tmp_path, data, analysis | MULTIPLE, ONE_CAUSE)
    row = run["associations"].iloc[0]
    whole = Crossed(tmp_path, example_data(300), analysis, ONE_CAUSE)["associations"].iloc[0]
    assert row["n"] == whole["n"] > row["complete_n"]
    assert abs(row["beta"] - whole["beta"]) < 0.3 * whole["se"]
    contrast = run["contrasts"].iloc[0]
    assert f"is {contrast['hr']:.3g} (95% CI {contrast['ci_low']:.3g}" in contrast["sentence"]
    assert pd.notna(contrast["se"])


RISK = MODEL | COX | MULTIPLE | {"kind": "risk", "folds": 2, "auxiliary": ["size"]}


def test_no_outcome_reaches_its_own_held_out_risk(tmp_path, data):
    def held_out(samples):
        run = Crossed(tmp_path, data | {"samples": samples}, RISK, ONE_CAUSE)
        learner = Learner(Task(run.study, NAME, run.stores, run.cohort.get, run.__getitem__))
        return learner.train(np.arange(200)).predictor.predict(samples[200:])["risk"]

    samples = data["samples"]
    changed = samples.copy()
    changed.iloc[200:, changed.columns.get_indexer(["time", "status1"])] = samples[["time", "status1"]][:100].to_numpy()
    assert held_out(samples).notna().all()
    assert held_out(changed).equals(held_out(samples))


def test_a_stored_model_scores_a_person_with_a_gap(tmp_path, data):
    other = example_data(120, seed=2)["samples"].drop(columns="size").assign(grade=np.nan)
    other.index = "new" + other.index
    other.loc[other.index[:40], "age"] = np.nan
    analysis = RISK | {"external": {"other": {"samples": "other.csv"}}, "risk_groups": [0.5]}
    run = Crossed(tmp_path, data | {"other": other}, analysis, ONE_CAUSE)
    counts = run["predictions"].groupby("cohort")["risk"].count()
    assert counts.to_dict() == {"apparent": 300, "cross_validated": 300, "other": 120}
    (path := tmp_path / "model.json").write_text(run["model.json"])
    model = sc.load_model(path)
    scored, _ = predict_files(model, new_files(model, run.folder / "other.csv", [], None), [24])
    assert scored["risk"].tolist() == pytest.approx(run["predictions"].query("cohort == 'other'")["risk"].tolist())
    assert scored["note"].iloc[[0, -1]].tolist() == ["Imputed: age, grade", "Imputed: grade"]

    # Grade is independent of the other terms, so the risk is about that of the grades in their usual shares.
    shares = data["samples"]["grade"].value_counts(normalize=True)
    expected = sum(share * model.predict(other[-1:].assign(grade=grade))["risk"] for grade, share in shares.items())
    assert model.predict(other[-1:])["risk"].item() == pytest.approx(scored["risk"].iloc[-1])
    assert scored["risk"].iloc[-1] == pytest.approx(expected.item(), rel=0.05)


def test_a_courses_imputation_knows_its_later_transitions(tmp_path):
    """Only death after relapse depends on x, so an imputation of the first event alone would halve its ratio."""
    data, random = example_data(500), np.random.default_rng(4)
    samples = data["samples"]
    x = random.normal(size=500)
    samples["relapsed"] = samples["time"].where(samples["status2"] == "relapse")
    samples["last"] = samples["time"] + samples["relapsed"].notna() * random.exponential(8 * np.exp(-0.7 * x))
    samples["died"] = samples["last"].where(samples["status2"] != "censored")
    samples["x"] = np.where(random.random(500) < 0.5, np.nan, x)
    endpoint = {"time": "last", "first_of": {"relapse": {"time": "relapsed"}, "death": {"time": "died"}}}
    analysis = {"kind": "multistate", "cause": None, "terms": ["x"], "profiles": {"high": {"x": 1}}}
    analysis["transitions"] = {"start": ["relapse", "death"], "relapse": ["death"]}
    run = Crossed(tmp_path, data, analysis | MULTIPLE, endpoints={"first": endpoint})
    row = run["coefficients"].set_index("from").loc["relapse"]
    assert row["n"] == samples["relapsed"].count() > 1.5 * row["complete_n"]
    assert row["beta"] == pytest.approx(0.7, abs=2 * row["se"])
    assert row["se"] < 0.12
    assert run["profiles"].groupby("time")["probability"].sum().to_numpy() == pytest.approx(1)


def test_a_scans_modifier_is_never_imputed(tmp_path, data):
    scan = SCAN | COX | MULTIPLE | {"interaction": "age"}
    with pytest.raises(InputError, match='include: "`age` is not missing"'):
        Crossed(tmp_path, data, scan).check()
    run = Crossed(tmp_path, data, scan | {"include": "`age` is not missing"})
    assert cohort_of(run).incomplete == ["grade"]
    assert set(run["associations"]["n"]) == {data["samples"]["age"].count()}


def test_a_new_interaction_imputes_again(tmp_path):
    project = Project.create(tmp_path)
    model = {"kind": "model", "endpoint": project.settings().study.analyses["main"].endpoint}
    model |= {"cause": project.settings().study.analyses["main"].cause, "terms": ["weight", "entry"]}

    def recipes(**settings):
        found = set()
        for interactions in ([], ["weight*entry"]):
            project.set({"analyses.main": model | settings | {"interactions": interactions}})
            found |= {job.recipe for job in project.plan().jobs.values() if job.rule == "clean"}
        return len(found)

    assert (recipes(), recipes(**MULTIPLE)) == (1, 2)


def test_an_imputed_number_in_an_interaction_gets_a_caution(tmp_path, data):
    model = {"kind": "model", "terms": ["age", "arm"]} | COX | MULTIPLE
    assert "stands in an interaction" in Crossed(tmp_path, data, model | {"interactions": "age*arm"}).check()
    assert "stands in an interaction" not in Crossed(tmp_path, data, model).check()
