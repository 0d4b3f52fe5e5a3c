"""The tables behind the report, for each setting of a scan."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import survcore as sc

ONE = {"features": ["relapse_driver"]}
SETTINGS = {
    "plain": ONE,
    "designs": ONE | {"strata": ["stage"], "weights": "weight", "cluster": "family", "censoring_groups": ["age"]},
    "entry": ONE | {"endpoint": {"entry": "entry", "start": 2}, "ties": "breslow"},
    "entry, Fine-Gray alone": ONE | {"endpoint": {"entry": "entry"}, "models": ["fine_gray"]},
    "interaction": ONE | {"interaction": "sex"},
    "feature_adjust": ONE | {"feature_adjust": ["copies"], "interaction": "age"},
    "markers": ONE | {"assay": None, "markers": "labs", "interaction": "sex", "weights": "weight"},
    "time-varying covariate": ONE | {"adjust": ["labs:fading"], "models": ["cause_specific"]},
    "both": ONE | {"adjust": ["labs:fading"], "models": ["cause_specific"], "feature_adjust": ["copies"]},
}


def caution(results, check):
    checks = pd.concat([results.checks, results.incidence_checks])
    return " ".join(checks[(checks.check == check) & (checks.verdict == "caution")].message)


@pytest.mark.parametrize("name", SETTINGS)
def test_residuals_and_calibration_come_from_the_model_that_the_scan_reports(name, data, analyse):
    data["rna"].iloc[:40, 0] = np.nan
    results = analyse(**SETTINGS[name])
    fits = results.associations.query("cause == 'relapse'").set_index("model")
    refitted = results.schoenfeld.groupby("model").overall.first()
    assert_allclose(refitted[fits.index], fits.beta, atol=1e-6)
    assert results.martingale.n.sum() == fits.n.iloc[0]
    totals = results.observed_expected.groupby("time")[["observed", "expected"]].sum()
    assert_allclose(totals.observed, totals.expected)
    if name in ("markers", "time-varying covariate", "both"):
        assert results.calibration.empty
        page = results.page()
        assert "predicts no incidence" in page and "also counted any samples left out" in page
    else:
        assert set(results.calibration.model) == set(fits.index)
        assert (results.calibration.predicted - results.calibration.observed).abs().mean() < 0.06


def test_weighted_schoenfeld_residuals_average_to_the_estimate(data, analyse):
    data["samples"]["time"] = np.ceil(data["samples"].time / 200)
    bins = analyse(**ONE, weights="weight", endpoint={"horizons": []}).schoenfeld
    assert_allclose(bins.beta, bins.overall, atol=1e-6)


def test_the_fading_effect_is_seen_and_flagged(analyse):
    results = analyse()
    bins = results.schoenfeld.query("feature == 'fading' and model == 'cause_specific'")
    assert bins.query("time < 15").beta.mean() > 0.6 > 0.3 > bins.query("time > 25").beta.mean()
    assert "'fading'" in caution(results, "Proportional hazards")
    assert results.checks.query("verdict == 'caution'").check.tolist() == ["Proportional hazards"]


def test_a_covariate_that_fails_with_the_features_is_named(data, analyse):
    data["samples"]["proxy"] = data["rna"].fading + data["copies"].fading / 2
    assert "covariates it changes for 'proxy'" in caution(analyse(adjust=["age", "proxy"]), "Proportional hazards")


def test_only_weights_that_are_kept_from_following_censoring_get_a_caution(data, analyse):
    samples = data["samples"]
    lost = np.random.default_rng(0).exponential(60 * np.exp(-0.1 * (samples.age - 62)))
    data["samples"] = samples.assign(
        time=samples.time.clip(upper=lost), status=samples.status.mask(lost < samples.time, "censored")
    )
    assert "Remove `censoring_groups`" in caution(analyse(**ONE, censoring_groups=[]), "Censoring")
    followed = analyse(**ONE)
    assert not caution(followed, "Censoring")
    assert followed.fits["censoring_weights"].dropna().str.startswith("age").all()
    assert not caution(analyse(**ONE, censoring_groups=["age"]), "Censoring")
    assert not caution(analyse(**ONE, models=["cause_specific"]), "Censoring")


def test_one_heavy_sample_is_flagged(data, analyse):
    samples = data["samples"]
    samples.loc[samples.query("status == 'death'").time.idxmin(), "weight"] = 300
    assert "dominate" in caution(analyse(**ONE, weights="weight"), "Fine–Gray weights")


def test_a_rare_third_cause_enters_without_covariates(data, analyse):
    samples = data["samples"]
    samples.loc[samples.query("status == 'death' and time < 20").index[:3], "status"] = "transplant"
    results = analyse(**ONE, adjust=[], models=["cause_specific"])
    outcome, feature = sc.Outcome(samples.time, samples.status), data["rna"][["relapse_driver"]]
    rates = []
    for cause, covariates in {"relapse": feature, "death": feature, "transplant": feature[[]]}.items():
        fit = sc.cox(outcome, covariates, cause=cause)
        jumps = (
            fit.baseline().set_index("time").hazard.reindex(np.unique(samples.time[samples.time <= 24]), fill_value=0)
        )
        rates.append(np.outer(np.exp(fit.linear_predictor(covariates)), jumps))
    total = sum(rates)
    risk = (-np.diff(np.exp(-total.cumsum(axis=1)), prepend=1) * rates[0] / total.clip(1e-300)).sum(axis=1)
    groups = np.split(np.sort(risk), results.calibration.n.cumsum()[:-1])
    assert_allclose(results.calibration.predicted, [group.mean() for group in groups], atol=1e-9)
    assert "3.0 for transplant" in caution(results, "Events per coefficient")


def test_a_horizon_past_the_analysed_samples_is_missing(analyse):
    results = analyse(**ONE, include="time < 20")
    assert results.incidence.query("time == 24").cif.isna().all()
    assert results.calibration.n.tolist() == [0, 0]
    assert "Nobody is followed" in results.page()


def test_an_emptied_curve_is_flagged_with_a_start(data, analyse):
    samples = data["samples"]
    samples["time"] += 5
    samples["entry"] = 5.0
    samples.loc[samples.index[0], ["entry", "time", "status"]] = [0, 1, "relapse"]
    results = analyse(**ONE, endpoint={"entry": "entry"})
    assert "Set `start` to 5" in caution(results, "Early risk sets")
    assert "withheld" in results.page()
