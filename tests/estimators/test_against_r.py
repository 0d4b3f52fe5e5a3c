"""Stored output of R's survival and cmprsk; validation/reference/regression/make.R made it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import survcore as sc

FOLDER = Path(__file__).parents[2] / "validation" / "reference" / "regression"
DATA, SCANS = pd.read_csv(FOLDER / "data.csv"), pd.read_csv(FOLDER / "scans.csv")
OPTIONS = {
    "breslow": {"ties": "breslow"},
    "strata": {"strata": DATA.site},
    "weights": {"weights": DATA.weight},
    "cluster": {"cluster": DATA.family},
    "groups": {"censoring_groups": DATA.site},
}
TIED = sc.Outcome(DATA.tied, DATA.status, censored=0)


@pytest.mark.parametrize(("model", "design"), SCANS[["model", "design"]].drop_duplicates().to_numpy().tolist())
def test_scan(model, design):
    want = SCANS[(SCANS.model == model) & (SCANS.design == design)].reset_index()
    outcome = sc.Outcome(DATA.exact, DATA.status, censored=0, entry=DATA.entry) if design == "entry" else TIED
    options = {"cause": 1, "model": model, "adjust": DATA[["age", "grade"]], "per": "unit", **OPTIONS.get(design, {})}
    got = sc.scan(outcome, DATA[want.feature], **options)
    assert (abs(got.beta - want.beta) < 1e-6 * got.se).all()
    for column, tolerance in {"se": 1e-6, "p": 1e-5, "ph_p": 1e-5}.items():
        if want[column].notna().all():
            np.testing.assert_allclose(got[column], want[column], tolerance)


@pytest.fixture(scope="module")
def fit():
    return sc.cox(TIED, DATA[["age", "grade", "normal"]], cause=1)


def test_ph_tests(fit):
    got, want = fit.ph_test(), pd.read_csv(FOLDER / "ph_tests.csv")
    assert got.term.tolist() == ["age", "grade", "normal", "global"]
    np.testing.assert_allclose(got[["statistic", "df", "p"]], want[["chisq", "df", "p"]], 1e-7)


def test_schoenfeld_residuals(fit):
    got, want = fit.schoenfeld(), pd.read_csv(FOLDER / "schoenfeld.csv")
    np.testing.assert_allclose(got.sort_values(["time", "normal"]), want.sort_values(["time", "normal"]), atol=1e-7)


def test_martingale_residuals(fit):
    np.testing.assert_allclose(fit.martingale_residuals(), pd.read_csv(FOLDER / "martingale.csv").martingale, atol=1e-8)


def test_baseline(fit):
    at_zero = fit.linear_predictor({"age": [0], "grade": ["I"], "normal": [0]})
    got, want = fit.baseline(), pd.read_csv(FOLDER / "baseline.csv", index_col="time").hazard
    np.testing.assert_allclose(got.hazard.cumsum() * np.exp(at_zero), want[got.time], 1e-7)
