"""Against JM 1.5-2 and a second implementation, on public data that lie beside the checkout."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import survcore as sc

DATA = Path(__file__).parents[4] / "shared/data/longitudinal"
REFERENCES = {
    f"{file.parent.name}/{name}": fit
    for file in sorted(DATA.glob("*/reference.json"))
    for name, fit in json.loads(file.read_text())["fits"].items()
}
pytestmark = pytest.mark.skipif(not REFERENCES, reason="needs the public data")


def refit(name):
    reference, folder = REFERENCES[name], DATA / name.partition("/")[0]
    samples, visits = (pd.read_csv(folder / f"{table}.tsv", sep="\t") for table in ("clinical", "markers"))
    samples, marker = samples.set_index("sample"), reference["marker"]
    visits["y"] = np.log(visits[marker[4:-1]]) if marker.startswith("log(") else visits[marker]
    outcome = sc.Outcome(samples["time"], samples["status"], list(set(samples["status"]) - set(reference["events"])))
    drug = samples[["drug"]].isin(["penicillamine", "ddI"]).astype(float)
    levels, rates = (drug if term in reference["parameters"] else None for term in ("beta_drug", "beta_time_drug"))
    knots = reference["knots"][4:-4] if reference["baseline"] == "spline" else reference.get("knots")
    settings = {"link": "_".join(reference["link"]), "baseline": reference["baseline"], "knots": knots}
    return sc.joint_model(
        outcome, visits, "y", adjust=drug, trajectory=sc.Trajectory(adjust=levels, by_time=rates), **settings
    )


def their_name(row, several):
    prefixes = {"trajectory": "beta_", "association": "alpha_", "hazard": "gamma_"}
    prefix = prefixes.get(row.part, "gamma_" if row.term == "intercept" else "")
    return (
        prefix
        + row.term.replace("drug*time", "time_drug")
        + (f"_{row.cause}" if several and pd.notna(row.cause) else "")
    )


@pytest.mark.parametrize("name", REFERENCES)
def test_every_parameter_agrees(name):
    fit, reference = refit(name), REFERENCES[name].get("cross_check", REFERENCES[name])
    assert fit.loglik == pytest.approx(reference["log_likelihood"], abs=0.005)
    ours = {their_name(row, len(fit.causes) > 1): row for row in fit.parameters.itertuples()}
    assert set(ours) == set(reference["parameters"])
    for term, theirs in reference["parameters"].items():
        assert ours[term].estimate == pytest.approx(theirs["estimate"], abs=0.005 * theirs["se"]), term
        assert ours[term].se == pytest.approx(theirs["se"], rel=0.005), term


@pytest.mark.parametrize(("method", "column"), [("mode", "survival"), ("average", "survival_posterior_mean")])
def test_dynamic_predictions_agree(method, column):
    fit = refit("pbc/value_weibull")
    for case in REFERENCES["pbc/value_weibull"]["dynamic_predictions"]["predictions"]:
        times = [time for time in case["times"] if time < 14.3]  # later ones are past follow-up, and refused
        rows = (
            fit.predict(case["landmark"] + 1e-6, times, random_effects=method).set_index("sample").loc[case["sample"]]
        )
        assert rows["measurements"].iloc[0] == case["measurements_used"]
        assert rows["event_free"].tolist() == pytest.approx(case[column][: len(times)], abs=3e-4)


@pytest.mark.parametrize(
    ("folder", "marker", "censored"), [("epileptic", "dose", "censored"), ("covid_wuhan", "d_dimer", [])]
)
def test_skewed_markers_with_late_first_visits_are_fitted(folder, marker, censored):
    """From each subject's first value, since the Cox model beside it starts there too."""
    samples = pd.read_csv(DATA / folder / "clinical.tsv", sep="\t", index_col="sample")
    outcome, visits = sc.Outcome(samples["time"], samples["status"], censored), DATA / folder / "markers.tsv"
    table = sc.scan_joint(
        outcome, pd.read_csv(visits, sep="\t"), features=[marker], ph_test=False, from_first_value=True
    )
    assert set(table["status"]) == {"ok"} and ((table["beta"] - table["cox_beta"]).abs() < 3 * table["se"]).all()
