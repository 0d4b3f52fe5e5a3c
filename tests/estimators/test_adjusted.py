"""Adjusted curves where the groups' hazards cross, so that no constant ratio describes them."""

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad

import survcore as sc

SHAPES = {"early": 0.5, "late": 2.0}  # the cumulative hazard is exp(x) t^shape
HORIZON = 0.6


def crossing(size, seed=0):
    random = np.random.default_rng(seed)
    x = random.integers(0, 2, size)
    data = pd.DataFrame({"x": x, "group": np.where(random.random(size) < 0.3 + 0.4 * x, "late", "early")})
    time = (random.exponential(size=size) / np.exp(x)) ** (1 / data.group.map(SHAPES))
    censoring = random.uniform(0, 3, size)
    return sc.Outcome(np.minimum(time, censoring), time < censoring, censored=False), data


def true_time_lost(group):
    return quad(lambda t: 1 - np.exp(-np.exp([0, 1]) * t ** SHAPES[group]).mean(), 0, HORIZON)[0]


@pytest.mark.parametrize("fitter", [sc.cox, sc.fine_gray])
def test_time_lost_is_right_when_hazards_cross(fitter):
    outcome, data = crossing(6000)
    truth = true_time_lost("late") - true_time_lost("early")
    own, shared = (
        fitter(outcome, data).adjusted("group", [HORIZON], grid=False, constant_ratio=constant)[1].set_index("measure")
        for constant in (False, True)
    )
    assert own.estimate["time_lost_difference"] == pytest.approx(truth, abs=2.5 * own.se["time_lost_difference"])
    assert abs(shared.estimate["time_lost_difference"] - truth) > 8 * own.se["time_lost_difference"]


@pytest.mark.parametrize("fitter", [sc.cox, sc.fine_gray])
def test_the_only_term_gives_back_the_unadjusted_time_lost(fitter):
    outcome, data = crossing(3000)
    fit = fitter(outcome, data[["group"]], reference={"group": "late"})
    adjusted = fit.adjusted("group", [HORIZON], grid=False)[1]
    crude = sc.restricted_means(outcome, data.group, horizons=[HORIZON], reference="late")
    both = adjusted.merge(crude, on=["measure", "group"])
    assert len(both) == 3 and set(both.reference_x.dropna()) == {"late"}
    for column in ("estimate", "se", "ci_low"):
        np.testing.assert_allclose(both[f"{column}_x"], both[f"{column}_y"], rtol=0.005)


def test_a_group_that_interacts_with_every_term_has_a_model_of_its_own():
    outcome, data = crossing(500)
    curves = sc.cox(outcome, data, interactions=[("group", "x")]).adjusted("group", [HORIZON], grid=False)[0]
    for group, rows in data.groupby("group"):
        alone = sc.cox(outcome.take(rows.index), rows[["x"]])
        hazard = alone.baseline().query("time <= @HORIZON").hazard.sum() * np.exp(alone.linear_predictor(data))
        assert curves.set_index("group").cif[group] == pytest.approx(1 - np.exp(-hazard).mean())


def test_strata_too_small_to_share_out_among_the_groups_enter_as_a_term():
    outcome, data = crossing(500)
    centre = pd.Series(np.arange(500) % 3).mask((data.group == "late") & (data.index < 60), 3).astype(str)
    curves = sc.cox(outcome, data, strata=centre).adjusted("group", [HORIZON], grid=False)[0]
    expected = sc.cox(outcome, data[["x"]].assign(centre=centre), strata=data.group).adjusted(
        "group", [HORIZON], grid=False
    )
    np.testing.assert_allclose(curves[["cif", "se"]], expected[0][["cif", "se"]])
    assert curves.note.str.contains("entered as a term").all()


def test_a_group_has_no_restricted_mean_past_its_follow_up_or_if_it_enters_late():
    outcome, data = crossing(500)
    short = pd.Series(np.where(outcome.time < 0.4, "short", "long"))
    table = sc.restricted_means(outcome, short, horizons=[HORIZON]).set_index("group")
    assert table.estimate["short"].isna().all() and table.note["short"].str.startswith("Follow-up ends").all()
    late = sc.Outcome(outcome.time, outcome.codes, 0, np.where(data.group == "late", outcome.time.clip(max=0.3), 0))
    table = sc.restricted_means(late, data.group, horizons=[HORIZON]).set_index("group")
    assert table.estimate["late"].isna().all() and table.note["late"].str.contains("before 0.3").all()
