"""Against a likelihood that was written from its definition in R, and maximised there."""

from pathlib import Path

import pandas as pd
import pytest

import survcore as sc

REFERENCE = Path(__file__).parents[3] / "validation/reference/joint"


@pytest.mark.parametrize(
    "settings", [{"baseline": "weibull"}, {"baseline": "piecewise", "knots": [1.5, 3.5], "link": "value_slope"}]
)
def test_the_maximum_and_its_curvature_agree(settings):
    samples = pd.read_csv(REFERENCE / "samples.csv", index_col="sample")
    visits = pd.read_csv(REFERENCE / "visits.csv")
    outcome = sc.Outcome(samples["time"], samples["status"], "censored")
    drug = samples[["drug"]].astype(float)
    fit = sc.joint_model(outcome, visits, "y", adjust=drug, trajectory=sc.Trajectory(adjust=drug), **settings)

    values = pd.read_csv(REFERENCE / "values.csv", keep_default_na=False)
    theirs = values[values["fit"] == settings["baseline"]].set_index(["cause", "term"]).sort_index()
    ours = fit.parameters.fillna({"cause": ""}).set_index(["cause", "term"]).sort_index()
    assert ours.index.tolist() == theirs.index.tolist()
    assert fit.loglik == pytest.approx(theirs["loglik"].iloc[0], abs=1e-3)
    assert ((ours["estimate"] - theirs["estimate"]).abs() < 1e-3 * theirs["se"]).all()
    # As on the public data. Our information is from before the last Newton step, of up to 0.003 standard errors.
    assert ours["se"].tolist() == pytest.approx(theirs["se"].tolist(), rel=0.005)
