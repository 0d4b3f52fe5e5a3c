import numpy as np
import pandas as pd
import pytest

import survcore as sc
from survcore.simulation import FADES_AT, MARKER_NOISE


def test_a_seed_fixes_the_study_and_more_features_keep_the_patients():
    study = sc.simulate(50, 10, seed=4)
    pd.testing.assert_frame_equal(study.features, sc.simulate(50, 10, seed=4).features)
    pd.testing.assert_frame_equal(study.samples, sc.simulate(50, 30, seed=4).samples)
    assert not study.samples.equals(sc.simulate(50, 10, seed=5).samples)


@pytest.mark.parametrize(
    ("effect", "cause", "window"),
    [
        ("relapse_early", "relapse", (0, FADES_AT)),
        ("relapse_late", "relapse", (FADES_AT, 200)),
        ("death", "death", (0, 200)),
    ],
)
def test_fits_recover_the_planted_truths(effect, cause, window):
    study = sc.simulate(6000, 4)
    samples, (start, end) = study.samples, window
    outcome = sc.Outcome(
        samples.time.clip(upper=end), samples.status.where(samples.time <= end, "censored"), start=start
    )
    scores = (study.features - study.features.mean()) / study.features.std()
    found = sc.cox(outcome, scores.join(samples[["age", "sex", "stage"]]), cause=cause).coefficients[:4]
    assert (np.abs(found.beta - [*study.truth[effect], 0]) < 3.5 * found.se).all()


def test_one_marker_reads_the_driver_with_noise_and_no_visit_follows_the_outcome():
    study = sc.simulate(6000, 3)
    first = study.visits.query("time == 0").set_index("sample").drop(columns="time")
    correlations = first.corrwith(study.features["relapse_driver"])
    np.testing.assert_allclose(correlations, [(1 + MARKER_NOISE**2) ** -0.5, 0], atol=0.04)
    assert (study.visits.groupby("sample")["time"].max() < study.samples["time"]).all()


def test_too_few_features_are_refused():
    with pytest.raises(sc.InputError, match="3 features"):
        sc.simulate(100, 2)
