import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import survcore as sc

STUDY = sc.simulate(1500, 3, seed=4)
DATA = STUDY.samples.join(STUDY.features)
OUTCOME = sc.Outcome(DATA.time, DATA.status)


@pytest.fixture(scope="module", params=["cox", "fine_gray"])
def fit(request):
    options = {"per": {"age": 10}, "interactions": [("sex", "age")]}
    return getattr(sc, request.param)(OUTCOME, DATA[["age", "sex", "stage", "fading"]], cause="relapse", **options)


def test_the_summary_reads_as_a_papers(fit):
    assert all(
        word in repr(fit) for word in ("stage=III", "age per 10", "likelihood_ratio", "Harrell's C", "main effect")
    )


def test_a_fading_effect_shows_in_the_curve_and_the_windows(fit):
    curve, windows = fit.over_time().query("term == 'fading'"), fit.windows([18], "fading")
    assert curve.ci_low.iloc[10] > curve.overall.iloc[0] > curve.ci_high.iloc[-10]
    assert windows.ci_low[0] > 2 and windows.ci_low[1] < 1.05
    assert windows.events.sum() == fit.events


def test_dfbeta_is_near_the_change_without_the_sample(fit):
    row = fit.influential().query("term == 'fading'").iloc[0]
    kept = DATA.drop(row["sample"])
    fitter = sc.cox if fit.model == "cause_specific" else sc.fine_gray
    options = {"cause": "relapse", "interactions": [("sex", "age")]}
    without = fitter(sc.Outcome(kept.time, kept.status), kept[fit.sample.covariates.columns], **options)
    assert fit.beta[4] - without.beta[4] == pytest.approx(row.dfbeta, rel=0.1)


def test_every_figure_draws_on_the_given_axis(fit):
    drawings = [
        *(fit.plot_forest, fit.plot_subgroups, fit.plot_windows, fit.plot_influence),
        lambda ax: fit.plot_over_time("fading", ax),
        lambda ax: fit.plot_shape("age", ax),
        lambda ax: fit.plot_adjusted("stage", ax),
        lambda ax: sc.plot_curves(sc.kaplan_meier(OUTCOME, DATA.stage), ax=ax),
        lambda ax: sc.plot_log_log(sc.log_log(OUTCOME, DATA.stage, cause="relapse", model=fit.model), ax),
    ]
    for draw in drawings:
        axes = Figure().add_subplot()
        assert draw(ax=axes) is axes and axes.lines and axes.get_xlabel()


def test_a_forests_labels_stay_on_the_page_and_its_key_off_the_estimates(fit):
    axes = fit.plot_forest(Figure().add_subplot())
    axes.figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in axes.texts]
    assert min(box.x0 for box in boxes) >= 0 and max(box.x1 for box in boxes) <= axes.figure.bbox.x1
    assert axes.get_legend().get_window_extent().y0 >= axes.bbox.y1


def test_a_stratum_without_covariates_gives_back_its_own_incidence():
    curves, contrasts = sc.cox(OUTCOME, cause="relapse", strata=DATA.stage).adjusted("stage", [24], grid=False)
    crude = sc.aalen_johansen(OUTCOME, DATA.stage, horizons=[24]).query("time == 24 and group != 'all'")
    np.testing.assert_allclose(curves[["cif", "se", "event_free"]], crude[["cif", "se", "event_free"]], rtol=0.005)
    risks = curves.query("cause == 'relapse'").cif.to_numpy()
    ratios = contrasts.query("measure == 'risk_ratio' and cause == 'relapse'")
    np.testing.assert_allclose(ratios.estimate, risks[1:] / risks[0])


def test_a_group_without_events_is_never_a_sure_zero():
    data = DATA[:200].assign(arm=np.where((DATA.status[:200] != "relapse") & (np.arange(200) % 8 == 0), "b", "a"))
    outcome, own = sc.Outcome(data.time, data.status), "group == 'b' and cause == 'relapse'"
    fit = sc.cox(outcome, data[["arm"]], cause="relapse")
    row = fit.adjusted("arm", [24], grid=False, constant_ratio=True)[0].query(own).iloc[0]
    assert fit.status == "firth"
    assert row.ci_high > 5 * row.cif > 0
    curves, contrasts = fit.adjusted("arm", [24], grid=False)
    assert curves.query(own).note.item() == "This group has had no relapse by 24, so that risk has no interval."
    for table in (curves, contrasts, sc.restricted_means(outcome, data.arm, horizons=[24])):
        assert len(table.query(own)) and table.query(own).filter(["ci_low", "ci_high", "p"]).isna().all(axis=None)


def test_table_one_counts_within_each_group():
    frame = pd.DataFrame({"age": [1.0, 2, 6, 9], "treated": [0, 1, 1, 1]})
    table = sc.table_one(frame, pd.Series(["a", "a", "b", None])).set_index(["variable", "group"]).sort_index()
    assert table.loc["age", "median"].tolist() == [1.5, 4, 6]
    assert table.loc["treated"].query("level == '1'").share.tolist() == [0.5, 0.75, 1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.adjusted("site"), "neither a term nor a stratum"),
        (lambda fit: fit.adjusted("age"), "at most 30 groups"),
        (lambda fit: fit.adjusted("sex", [999]), "past the end of follow-up"),
        (lambda fit: fit.windows([500]), "after 500"),
        (lambda fit: fit.shape("sex"), "not continuous"),
        (lambda fit: fit.plot_over_time("stage"), "stage=II"),
    ],
)
def test_a_wrong_request_is_refused(fit, call, message):
    with pytest.raises(sc.InputError, match=message):
        call(fit)


def test_a_stratum_in_one_cluster_gets_no_adjusted_curve():
    family = pd.Series(np.arange(len(DATA)) // 30, DATA.index)
    site = family.clip(upper=1).map({0: "lone", 1: "rest"}).rename("site")
    fit = sc.cox(OUTCOME, DATA[["age"]], cause="relapse", strata=site, cluster=family)
    rows = fit.adjusted("site", [24])[0].query("time == 24 and cause == 'relapse'").set_index("group")
    assert np.isnan(rows.cif["lone"]) and "too few clusters" in rows.note["lone"]
    assert rows.se["rest"] > 0
