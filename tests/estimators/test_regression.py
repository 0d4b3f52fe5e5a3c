import numpy as np
import pandas as pd
import pytest

import survcore as sc
from survcore.estimators.regression import retained_weights
from survcore.estimators.sample import Sample


def test_three_samples_by_hand():
    """The likelihood is r / (2r + 1) * 1 / (r + 1), whose maximum is at r = 1 / sqrt(2)."""
    fit = sc.cox(sc.Outcome([1, 2, 3], [1, 1, 0], censored=0), [1, 0, 1])
    assert fit.beta[0] == pytest.approx(-np.log(2) / 2, abs=1e-12)
    assert fit.null_loglik == pytest.approx(-np.log(6))


def test_firth_by_hand():
    """With one event between two samples the penalised likelihood is p^(3/2) (1 - p)^(1/2), so the odds are 3."""
    fit = sc.cox(sc.Outcome([1, 2], [1, 0], censored=0), [1, 0])
    assert (fit.status, fit.beta[0]) == ("firth", pytest.approx(np.log(3), abs=1e-7))


def test_new_data_get_the_fitted_columns():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"grade": pd.Categorical(rng.choice([1, 2, 3], 60), [3, 2, 1, 0])})
    fit = sc.cox(sc.Outcome(rng.exponential(size=60), rng.integers(2, size=60), censored=0), frame)
    assert fit.coefficients.term.tolist() == ["grade=2", "grade=1"]
    assert np.diff(fit.linear_predictor({"grade": [3, 1]})) == pytest.approx(fit.beta[1])
    with pytest.raises(sc.InputError, match="'grade' is '4', not one of the fitted levels"):
        fit.linear_predictor({"grade": [4]})


def test_retained_weights_by_hand():
    """One of three is censored between the two events, so the retained sample goes from 1 to 2/3."""
    table = retained_weights(Sample.of(sc.Outcome([1, 2, 3, 4, 5], [2, 1, 0, 1, 0], censored=0)), 1)
    assert table.index.tolist() == [0]
    np.testing.assert_allclose(table.iloc[0], [1, 2 / 3, (1 / 5 + (2 / 3) / (2 + 2 / 3)) / 2])
