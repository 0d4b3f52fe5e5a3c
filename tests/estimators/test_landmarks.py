import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import survcore as sc

# A treatment that does nothing, and is given only to those who live long enough.
RNG = np.random.default_rng(4)
N = 1500
LATENT = np.ceil(RNG.exponential([30, 30, 60], (N, 3)))
TIME, STATUS = pd.Series(LATENT.min(axis=1)), pd.Series(LATENT.argmin(axis=1))
PLANNED = pd.Series(np.ceil(RNG.exponential(12, N)))
ONSET = PLANNED.where(PLANNED < TIME)
OUTCOME = sc.Outcome(TIME, STATUS, 0)
CURVES, GROUPS = sc.landmark_curves(OUTCOME, ONSET, [5, 10], horizons=[20])
ESTIMATES = ["cause", "time", "cif", "se", "ci_low", "ci_high", "at_risk"]


def test_a_landmark_curve_is_that_of_the_survivors_by_their_group_then():
    survivors = sc.Outcome(TIME, STATUS, 0, start=10)
    expected = sc.aalen_johansen(survivors, (ONSET <= 10).astype(int), horizons=[20]).query("group != 'all'")
    found = CURVES.query("method == 'landmark' and landmark == 10 and time > 10")
    assert_allclose(found[ESTIMATES], expected[ESTIMATES], atol=1e-12)
    counts = GROUPS.query("method == 'landmark' and landmark == 10 and cause == 1")
    assert counts.n.tolist() == (ONSET[TIME > 10] <= 10).value_counts().sort_index().tolist()
    assert counts.p.iloc[0] == pytest.approx(sc.logrank_test(survivors, ONSET <= 10, cause=1).p)


def test_simon_and_makuch_move_people_at_their_onset():
    treated = ONSET.notna()
    before = sc.Outcome(ONSET.fillna(TIME), STATUS.mask(treated, 0), 0, start=5)
    after = sc.Outcome(TIME[treated], STATUS[treated], 0, ONSET[treated], start=5)
    expected = pd.concat([sc.aalen_johansen(outcome, horizons=[20]) for outcome in (before, after)])
    assert_allclose(CURVES.query("method == 'simon_makuch' and time > 5")[ESTIMATES], expected[ESTIMATES], atol=1e-12)


def test_neither_credits_a_useless_treatment_as_curves_from_the_start_do():
    assert sc.logrank_test(OUTCOME, ONSET.notna(), cause=1).p < 1e-20
    assert GROUPS.p.min() > 0.01


def test_the_default_landmark_is_the_median_onset():
    assert set(sc.landmark_curves(OUTCOME, ONSET)[1].landmark) == {ONSET.median()}
    with pytest.raises(sc.InputError, match="just after the landmark 5000"):
        sc.landmark_curves(OUTCOME, ONSET, [5000])
