import numpy as np
import pandas as pd
import pytest

import survcore as sc
from survcore.estimators.sample import Sample
from survcore.estimators.sensitivity import SensitivityFits

RANDOM = np.random.default_rng(3)
# Each sample has a twin with the opposite noise, which so has no association at all.
AGE, NOISE = RANDOM.normal(size=200).repeat(2), np.outer(RANDOM.normal(size=200), [1, -1]).ravel()
TIMES = RANDOM.exponential([np.full(200, 3), np.exp(-AGE[::2]), np.full(200, 3)]).repeat(2, axis=1)
TIME, STATUS = TIMES.min(axis=0), TIMES.argmin(axis=0)
OUTCOME = sc.Outcome(TIME, STATUS, 0)


def examined(covariates, model="cause_specific", adjustments=None, modifier=None):
    variants = SensitivityFits(Sample.of(OUTCOME, pd.DataFrame(covariates)), 1, model, "efron", "x", modifier)
    return variants.table(adjustments or {}, 0.1, 0.01).set_index("variant")


@pytest.mark.parametrize("model", ["cause_specific", "fine_gray"])
def test_each_variant_is_the_scan_of_the_altered_data(model):
    table = examined({"noise": NOISE, "x": AGE}, model)
    late = sc.Outcome(TIME, STATUS, 0, start=0.1)
    for variant, outcome, adjust in [
        ("main", OUTCOME, NOISE),
        ("unadjusted", OUTCOME, None),
        ("without_early", late, NOISE),
    ]:
        row = sc.scan(outcome, AGE[:, None], cause=1, model=model, adjust=adjust, per="unit").iloc[0]
        assert table.loc[variant, ["n", "beta", "se"]].tolist() == pytest.approx([row.n, row.beta, row.se], rel=1e-5)
        assert model == "fine_gray" or np.log(table.p[variant]) == pytest.approx(np.log(row.p), rel=1e-4)
    assert set(table.verdict) == {"holds"}
    assert table.beta["spline"] == pytest.approx(table.beta["main"], rel=0.3)


def test_a_confounded_hit_is_lost_by_adjustment():
    gaps = pd.DataFrame({"age": np.where(np.arange(400) < 10, np.nan, AGE)})
    table = examined({"x": AGE + NOISE}, adjustments={"age": gaps})
    assert table.loc["adjusted", ["verdict", "n"]].tolist() == ["lost", 390]


def test_a_hit_made_by_two_outliers_is_lost_by_ranks_and_without_them():
    values = NOISE.copy()
    values[np.argsort(np.where(STATUS == 1, TIME, np.inf))[:2]] = 40
    verdicts = examined({"x": values}).verdict
    assert verdicts[["main", "rank_normal", "without_influential"]].tolist() == ["holds", "lost", "lost"]


def test_with_a_modifier_the_product_is_examined_and_two_values_have_no_shape():
    frame = pd.DataFrame({"age": AGE, "x": NOISE > 0}).astype(float)
    table = examined(frame, modifier="age")
    assert table.index.tolist() == ["main", "without_early", "without_influential"]
    assert table.beta["main"] == pytest.approx(sc.cox(OUTCOME, frame, cause=1, interactions=[("x", "age")]).beta[-1])


@pytest.mark.parametrize("model", ["cause_specific", "fine_gray"])
def test_on_an_age_scale_early_events_are_those_soon_after_entry(model):
    entry = np.random.default_rng(0).uniform(40, 41, 400)
    sample = Sample.of(sc.Outcome(entry + TIME, STATUS, 0, entry), pd.DataFrame({"x": AGE}), censoring_groups=[])
    found = (
        SensitivityFits(sample, 1, model, "efron", "x").table({}, 0.1, 0.01).set_index("variant").loc["without_early"]
    )
    lagged = sc.Outcome(entry + TIME, STATUS, 0, entry + np.minimum(TIME, 0.1))
    row = sc.scan(lagged, AGE[:, None], cause=1, model=model, per="unit", censoring_groups=[]).iloc[0]
    assert [found.n, found.beta, found.se] == pytest.approx([(TIME > 0.1).sum(), row.beta, row.se], rel=1e-5)


def test_features_share_the_models_without_them_and_get_the_same_rows():
    suprema = {}
    for x in (AGE, AGE**3 + NOISE):
        covariates = {"noise": NOISE, "x": x}
        variants = SensitivityFits(Sample.of(OUTCOME, pd.DataFrame(covariates)), 1, "cause_specific", "efron", "x")
        variants.suprema = suprema
        pd.testing.assert_frame_equal(variants.table({}, 0.1, 0.01).set_index("variant"), examined(covariates))
    # Of everyone, of late follow-up, and for each feature of those who are not its most influential.
    assert len(suprema) == 4


def test_leaving_out_the_most_influential_does_not_narrow_a_sandwich_interval():
    random = np.random.default_rng(8)
    x = random.standard_normal(4000)
    times = random.exponential([np.ones(4000), 40 * np.exp(-0.6 * x), np.full(4000, 10)])
    sample = Sample.of(sc.Outcome(times.min(axis=0), times.argmin(axis=0), 0), pd.DataFrame({"x": x}))
    table = SensitivityFits(sample, 1, "fine_gray", "efron", "x").table({}, None, 0.01).set_index("variant")
    assert table.se["without_influential"] > table.se["main"]
