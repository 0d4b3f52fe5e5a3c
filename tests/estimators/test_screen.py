import numpy as np
import pandas as pd
import pytest

import survcore as sc
from survcore.estimators.sample import Sample
from survcore.estimators.scanner import FeatureBlock, Options, Scanner, Scanners
from validation.screen import DESIGNS, compared, make_study, summary

COUNTS = ["n", "events", "per", "carriers", "carrier_events"]


@pytest.mark.parametrize("model", ["cause_specific", "fine_gray"])
@pytest.mark.parametrize("design", DESIGNS)
def test_no_hit_is_lost_and_the_other_rows_are_close(design, model):
    rows = compared(design, model, 1500, 24, seed=11)
    found, out = summary(rows), rows[rows.status == "screened_out"]
    assert len(out) and not found["lost"]
    assert found["deviate's error, 95%"] < 0.35
    pd.testing.assert_frame_equal(rows[COUNTS], rows[[f"exact_{name}" for name in COUNTS]].set_axis(COUNTS, axis=1))
    np.testing.assert_allclose(rows.scale, rows.exact_scale, rtol=1e-4)
    np.testing.assert_allclose(out.p, out.p_wald, atol=1e-3)
    fitted = rows[rows.status == "ok"]
    assert (np.abs(fitted.beta - fitted.exact_beta) < 1e-5 * fitted.se).all()


def test_what_cannot_be_fitted_keeps_its_status():
    outcome, features, options = make_study("plain", 300, 1, np.random.default_rng(0))
    odd = [np.ones(300), options["adjust"][:, 0], np.full(300, np.nan), np.arange(300) < 3, 1e9 + features[:, 0] / 1e3]
    screened, exact = (sc.scan(outcome, np.column_stack(odd), screen=screen, **options) for screen in (1e-30, None))
    assert screened.status.tolist() == ["constant", "collinear", "too_missing", "filtered", "screened_out"]
    assert screened.beta[4] == pytest.approx(exact.beta[4], rel=0.05)
    features[0, 0] = np.inf
    with pytest.raises(sc.InputError, match="infinite"):
        sc.scan(outcome, features, screen=1e-3, **options)


def test_an_interaction_is_screened_by_its_saddlepoint_test_and_keeps_an_estimate():
    outcome, features, options = make_study("plain", 1500, 8, np.random.default_rng(1))
    options["weights"] = np.ones(1500)
    screened, exact = (sc.scan(outcome, features[:, :8], interaction="x2", screen=s, **options) for s in (1e-3, None))
    assert (screened.status == "screened_out").sum() > 5
    assert (np.abs(screened.beta - exact.beta) < 0.1 * exact.se).all()


@pytest.mark.parametrize("screen", [None, 0.01])
def test_outcomes_of_different_samples_share_a_block_of_features(screen):
    rng = np.random.default_rng(2)
    outcome, features, options = make_study("gaps", 900, 4, rng)
    whole, parts = (
        Sample.of(outcome, options["adjust"]),
        [np.flatnonzero(rng.random(900) < share) for share in (0.5, 0.9)],
    )
    scanners = [Scanner(whole.take(rows), 1, "fine_gray", Options(screen=screen), rows, 900) for rows in parts]
    names = pd.RangeIndex(features.shape[1])
    for rows, found in zip(parts, Scanners(scanners).estimate(FeatureBlock(features, names)), strict=True):
        design = {"adjust": options["adjust"][rows], "model": "fine_gray", "max_missing": 1, "screen": screen}
        alone, together = sc.scan(outcome.take(rows), features[rows], cause=1, **design), found.columns(names, "auto")
        assert list(together["n"]) == alone.n.tolist()
        alike = alone.status == together["status"]  # what is rare in part of the rows may be fitted for safety
        assert alike.mean() > 0.7
        assert (np.abs(together["beta"] - alone.beta) / alone.se)[alike].max() < (0.01 if screen else 1e-5)


def test_no_interaction_is_lost_beside_a_strong_main_effect_or_an_outlier():
    random = np.random.default_rng(1)
    time = random.exponential(size=300)
    arm = random.integers(0, 2, 300)
    slopes = random.normal(size=80) + random.normal(0, 0.5, 80) * arm[:, None]
    features = np.exp((random.normal(size=(300, 80)) + slopes * (1 - time[:, None])) / 1.5)
    options = {"adjust": pd.DataFrame({"arm": arm}), "interaction": "arm"}
    outcome = sc.Outcome(time, np.ones(300, int), censored=[])
    screened, exact = (sc.scan(outcome, features, screen=screen, **options) for screen in (0.01, None))
    hits = exact.p < 0.01
    assert hits.sum() > 20
    np.testing.assert_allclose(screened.p[hits], exact.p[hits], rtol=1e-4)
