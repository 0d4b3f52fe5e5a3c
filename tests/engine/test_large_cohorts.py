"""Only in a large cohort does one evaluation confirm the first step, and the test of PH go without refinement."""

import numpy as np
import pandas as pd
import pytest

import survcore as sc


@pytest.mark.parametrize("precision", [np.float32, np.float64])
def test_scan_equals_single_fits(precision):
    rng = np.random.default_rng(1)
    n = 20_003
    covariates = pd.DataFrame(rng.normal(size=(n, 3))).add_prefix("z")
    z = covariates["z0"].to_numpy()
    onset = np.ceil(rng.exponential(40_000 / np.exp(0.4 * z)))
    end = rng.integers(4000, 5000, n)
    outcome = sc.Outcome(np.minimum(onset, end), (onset <= end).astype(int), censored=0)
    # The first eight share a block. The last follows a covariate's square, and so changes its information most.
    features = np.column_stack([rng.normal(size=(n, 8)) + 0.3 * z[:, None], z**2 + rng.normal(size=n)])
    features = features.astype(precision)

    table = sc.scan(outcome, features, adjust=covariates, per="unit")
    for feature in (0, 7, 8):
        fit = sc.cox(outcome, covariates.assign(x=features[:, feature].astype(float)))
        want = fit.coefficients.iloc[-1]
        got = table.iloc[feature]
        assert got["beta"] == pytest.approx(want["beta"], abs=1e-6 * want["se"])
        assert got["se"] == pytest.approx(want["se"], rel=1e-6)
        assert got["ph_p"] == pytest.approx(fit.ph_test().set_index("term").loc["x", "p"], rel=1e-6)
