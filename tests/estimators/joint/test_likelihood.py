"""The fit against its definition, integrated on plain grids, and its derivatives against differences."""

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import BSpline
from scipy.stats import norm

import survcore as sc
from survcore.estimators.joint.data import JointData
from survcore.estimators.joint.estimation import Estimation
from survcore.estimators.joint.likelihood import evaluate
from validation.joint_designs import simulate_joint

KNOTS = [3.0]
Z = np.linspace(-6, 6, 49)


class Definition:
    """The model as the manual states it, from the table of parameters alone."""

    def __init__(self, fit, outcome, baseline):
        table = fit.parameters.fillna({"cause": ""}).groupby(["part", "cause"])
        self.p = {key: dict(zip(rows["term"], rows["estimate"], strict=True)) for key, rows in table}
        self.outcome, self.baseline = outcome, baseline
        v = self.p["variation", ""]
        covariance = [[v["var_intercept"], v["cov_intercept_slope"]], [v["cov_intercept_slope"], v["var_slope"]]]
        z = np.stack(np.meshgrid(Z, Z)).reshape(2, -1)
        self.b, self.prior = np.linalg.cholesky(covariance) @ z, norm.pdf(z).prod(axis=0) * (Z[1] - Z[0]) ** 2

    def line(self, x):
        p = self.p["trajectory", ""]
        return self.b[:, :, None] + [[[p["intercept"] + p.get("x", 0) * x]], [[p["time"] + p.get("x*time", 0) * x]]]

    def hazard(self, cause, x, t):
        (a, b), own = self.line(x), list(self.p["baseline", cause].values())
        if self.baseline == "weibull":
            level = own[0] + own[1] + (np.exp(own[1]) - 1) * np.log(t)
        elif self.baseline == "piecewise":
            level = np.take(own, np.searchsorted(KNOTS, t))
        else:
            first, last, degree = self.outcome.entry.min(), self.outcome.time.max(), len(own) - 2
            level = BSpline([first] * (degree + 1) + KNOTS + [last] * (degree + 1), own, degree)(t.clip(first))
        links = {"value": a + b * t, "slope": b, "area": a * t + b * t**2 / 2}
        marker = sum(alpha * links[link] for link, alpha in self.p["association", cause].items())
        return np.exp(level + self.p["hazard", cause]["x"] * x + marker)

    def survival(self, x, end):
        total, (nodes, weights) = 0, np.polynomial.legendre.leggauss(24)
        for low, high in [(self.outcome.entry.min(), min(end, KNOTS[0])), (min(end, KNOTS[0]), end)]:
            share = (nodes + 1) / 2
            t, widths = low + (high - low) * share**2, (high - low) * share * weights
            total += sum(self.hazard(cause, x, t) for cause in self.outcome.causes) @ widths
        return np.exp(-total)

    def density(self, x, own):
        a, b = self.line(x)
        errors = own["y"].to_numpy() - a - b * own["time"].to_numpy()
        return self.prior * norm.pdf(errors, scale=self.p["variation", ""]["sigma"]).prod(axis=1)

    def loglik(self, visits, covariates):
        total, outcome = 0, self.outcome
        for row, sample in enumerate(outcome.index):
            x, end, code = covariates["x"][sample], outcome.time[row], outcome.codes[row]
            joint = self.density(x, visits[visits["sample"] == sample]) * self.survival(x, end)
            if code:
                joint = joint * self.hazard(outcome.causes[code - 1], x, np.array([end]))[:, 0]
            total += np.log(joint.sum() / (self.prior @ self.survival(x, outcome.entry[row])))
        return total


@pytest.fixture(scope="module")
def data():
    return simulate_joint(5, 100, competing=True, delayed=True, slope_sd=0.4, noise=0.9)


@pytest.mark.parametrize(("link", "baseline"), [("value", "weibull"), ("value_slope", "piecewise"), ("area", "spline")])
def test_loglik_is_the_definition(data, link, baseline):
    outcome, visits, covariates = data
    settings = {"link": link, "baseline": baseline, "knots": None if baseline == "weibull" else KNOTS}
    trajectory = sc.Trajectory(adjust=covariates, by_time=covariates)
    fit = sc.joint_model(outcome, visits, "y", adjust=covariates, trajectory=trajectory, **settings)
    assert fit.random == "slope"
    assert fit.loglik == pytest.approx(Definition(fit, outcome, baseline).loglik(visits, covariates), abs=0.01)


def test_score_and_information_are_the_derivatives():
    outcome, visits, covariates = simulate_joint(1, 150, competing=True, delayed=True, noise=0.4)
    trajectory = sc.Trajectory("spline", by_time=covariates)
    fit = Estimation(JointData(outcome, visits, adjust=covariates, link="value_slope", trajectory=trajectory), "y")
    fit.run()
    se = np.sqrt(fit.maximum.covariance.diagonal())
    assert np.abs(evaluate(fit.blocks, fit.theta, (21, 21)).score * se).max() < 0.05
    rng, scale = np.random.default_rng(1), fit.maximum.point.information.diagonal() ** -0.5
    theta = fit.theta + scale * rng.normal(size=len(se)) / 3
    point = evaluate(fit.blocks, theta, (21, 21))
    for direction in scale * rng.normal(size=(3, len(se))):
        up, down = (evaluate(fit.blocks, theta + sign * 1e-3 * direction, (21, 21)) for sign in (1, -1))
        assert (up.loglik - down.loglik) / 2e-3 == pytest.approx(point.score @ direction, abs=2e-3)
        assert scale * (down.score - up.score) / 2e-3 == pytest.approx(
            scale * (point.information @ direction), abs=5e-3
        )


def test_predictions_are_the_definition(data):
    outcome, visits, covariates = data
    fit = sc.joint_model(outcome, visits, "y", adjust=covariates, baseline="weibull")
    model, times = Definition(fit, outcome, "weibull"), np.linspace(2, 6, 401)
    own = pd.DataFrame({"sample": "new", "time": [2, 0.5, 1, 3], "y": [2.5, 1, np.nan, 99]})
    posterior = model.density(1, own[:2]) * model.survival(1, 2)
    hazards = np.array([model.hazard(cause, 1, times) for cause in outcome.causes])
    event_free = np.exp(-cumulative_trapezoid(hazards.sum(axis=0), times, initial=0))
    expected = np.trapezoid(hazards * event_free, times) @ posterior / posterior.sum()
    found = fit.predict(2, 6, own, pd.DataFrame({"x": 1.0}, ["new"]))
    assert found["risk"].to_numpy() == pytest.approx(expected, abs=2e-4)
    assert found["measurements"].tolist() == [2, 2]
    assert found["event_free"][0] == pytest.approx(1 - expected.sum(), abs=2e-4)


def test_contrast_of_subjects_uses_their_posterior_means(data):
    outcome, visits, covariates = data
    fit = sc.joint_model(outcome, visits, "y", adjust=covariates, baseline="weibull")
    model, rows, moments = Definition(fit, outcome, "weibull"), np.flatnonzero(outcome.codes == 0)[:2], []
    for sample, end in zip(outcome.index[rows], outcome.time[rows], strict=True):
        x = covariates["x"][sample]
        weights = model.density(x, visits[visits["sample"] == sample]) * model.survival(x, end)
        values = np.array([1, 3]) @ model.line(x)[:, :, 0]
        moments.append((np.average(values, weights=weights), np.cov(values, aweights=weights, ddof=0)))
    (first, one), (second, other), alpha = *moments, model.p["association", "death"]["value"]
    row = fit.contrast(*outcome.index[rows], 3, cause="death", hold_covariates=True).iloc[0]
    assert [row.value_numerator, row.value_denominator] == pytest.approx([first, second], abs=1e-3)
    assert row.hr == pytest.approx(np.exp(alpha * (first - second)), rel=2e-3)
    assert row.se**2 > alpha**2 * (one + other)
