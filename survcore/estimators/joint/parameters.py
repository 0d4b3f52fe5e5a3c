"""A joint model's parameters on the scales of the data, with standard errors by the delta method."""

from collections.abc import Callable, Hashable, Iterator

import numpy as np
import pandas as pd

from survcore.arrays import Floats
from survcore.estimators.joint.baseline import Baseline, Weibull
from survcore.estimators.joint.estimation import Estimation
from survcore.estimators.joint.model import LOG_NOISE, HazardLayout
from survcore.estimators.joint.posterior import factor
from survcore.text import STR

COLUMNS = ["part", "cause", "stratum", "term", "estimate", "se"]
_STEP = 1e-4  # in standard errors

Row = tuple[str, Hashable, str | None, str, float]


def delta_variance(function: Callable[[Floats], Floats], theta: Floats, covariance: Floats) -> Floats:
    """The variance of each value of a function of the parameters: f' V f'ᵀ, with f' by central differences."""
    free = np.flatnonzero(covariance.diagonal() > 0)
    sizes = _STEP * np.sqrt(covariance.diagonal()[free])
    steps = np.eye(len(theta))[free] * sizes[:, None]
    slopes = np.array([function(theta + step) - function(theta - step) for step in steps]) / (2 * sizes[:, None])
    return (slopes * (covariance[np.ix_(free, free)] @ slopes)).sum(axis=0).clip(0)


def parameter_table(fit: Estimation, covariance: Floats) -> pd.DataFrame:
    """A parameter that the model leaves out is 0, without a standard error."""

    def rows(theta: Floats) -> list[Row]:
        hazards = (row for hazard in fit.model.hazards.values() for row in _hazard(fit, hazard, theta))
        return [*_trajectory(fit, theta), *hazards]

    variance = delta_variance(lambda theta: np.array([row[-1] for row in rows(theta)]), fit.theta, covariance)
    table = pd.DataFrame(rows(fit.theta), columns=COLUMNS[:-1]).astype({"stratum": STR})
    return table.assign(se=np.where(variance > 0, np.sqrt(variance), np.nan))


def _trajectory(fit: Estimation, theta: Floats) -> Iterator[Row]:
    """The fit is of (y - centre) / spread, on standardised covariates and time. This undoes all three."""
    model = fit.model
    levels = fit.setting.scaled["levels"]
    rates = fit.setting.scaled["rates"]
    size = model.basis.size
    units = np.append(model.basis.unit, np.ones(model.basis.size - 2))
    times = ["time", *(f"time_spline_{number}" for number in range(1, size - 1))]
    own, shifts, products = np.split(theta[: model.fixed] * model.spread, [size, size + len(levels.centre)])
    shifts = shifts / levels.spread
    products = products.reshape(-1, size - 1) / rates.spread[:, None] / units
    root = model.spread * model.basis.random @ factor(theta, model.fixed) / [[1], [model.basis.unit]]
    terms = [
        ("intercept", model.centre + own[0] - levels.centre @ shifts),
        *zip(times, own[1:] / units - rates.centre @ products, strict=True),
        *zip(levels.design.names, shifts, strict=True),
        *zip((f"{name}*{time}" for name in rates.design.names for time in times), products.ravel(), strict=True),
    ]
    yield from (("trajectory", None, None, term, value) for term, value in terms)
    # Var(b) = ΛΛ'
    names = "var_intercept", "cov_intercept_slope", "var_slope", "sigma"
    sigma = model.spread * np.exp(theta[model.fixed + LOG_NOISE])
    values = *(root @ root.T)[np.triu_indices(2)], sigma
    yield from (("variation", None, None, term, value) for term, value in zip(names, values, strict=True))


def _hazard(fit: Estimation, hazard: HazardLayout, theta: Floats) -> Iterator[Row]:
    setting = fit.setting
    model = fit.model
    cause = fit.setting.outcome.causes[hazard.code - 1]
    shift = 0.0
    if len(hazard.alpha):
        scaled = setting.scaled["hazard"]
        alpha = dict(zip(model.links, theta[hazard.alpha] / model.spread, strict=True))
        gamma = theta[hazard.gamma] / scaled.spread
        shift = -gamma @ scaled.centre - alpha.get("value", 0) * model.centre
        yield from (("association", cause, None, link, value) for link, value in alpha.items())
        yield from (("hazard", cause, None, *pair) for pair in zip(scaled.design.names, gamma, strict=True))
    for stratum, (baseline, places) in hazard.baselines.items():
        labels = setting.stratum_labels.iloc[int(np.argmax(setting.subjects.stratum == stratum))]
        label = ", ".join(map(str, labels)) or None
        yield from (("baseline", cause, label, *pair) for pair in _baseline(baseline, theta[places], shift))


def _baseline(baseline: Baseline, values: Floats, shift: float) -> list[tuple[str, float]]:
    """`shift` is what centring the covariates and the marker moved into the log baseline."""
    if isinstance(baseline, Weibull):  # h0(t) = exp(intercept) × shape × t^(shape - 1)
        log_shape = np.log1p(values[1]) if values[1] > -1 else np.nan
        intercept = values[0] + shift - values[1] * np.log(baseline.last) - log_shape
        return [("intercept", intercept), ("log_shape", log_shape)]
    name = "spline" if baseline.degree else "log_hazard"
    return [(f"{name}_{number}", value + shift) for number, value in enumerate(values, 1)]
