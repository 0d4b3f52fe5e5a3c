"""The conditional hazard ratio between two subjects or stated trajectories, from their latent values."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from survcore.arrays import Floats
from survcore.errors import InputError
from survcore.estimators.joint.estimation import Estimation
from survcore.estimators.joint.inference import freedom
from survcore.estimators.joint.model import HazardLayout
from survcore.estimators.joint.parameters import delta_variance
from survcore.estimators.joint.posterior import Posterior, factor
from survcore.estimators.joint.prediction import NODES
from survcore.estimators.wald import ratio_columns

MEASURES = ("value", "slope", "area")


@dataclass(frozen=True)
class Stated:
    """The latent trajectory intercept + slope·t. A covariate that is not given equals the other side's."""

    intercept: float
    slope: float = 0.0
    covariates: Mapping[Any, Any] = field(default_factory=dict)


class _StatedSide:
    stratum = None
    exit = np.inf

    def __init__(self, fit: Estimation, stated: Stated, times: Floats) -> None:
        a = stated.intercept
        b = stated.slope
        known = list(fit.setting.frames["hazard"])
        if not np.isfinite([a, b]).all():
            raise InputError(f"A stated trajectory has intercept {a} and slope {b}. Give finite numbers.")
        unknown = [name for name in stated.covariates if name not in known]
        if unknown:
            raise InputError(f"A stated trajectory gives {unknown[0]!r}, which is not among the hazard's {known}.")
        self.label = f"the trajectory {a:.4g}" + (f" {'−' if b < 0 else '+'} {abs(b):.4g}·t" if b else "")
        self.covariates = dict(stated.covariates)
        self._values = np.array([a + b * times, b + 0 * times, a * times + b * times**2 / 2])

    def latent(self, theta: Floats) -> tuple[Floats, Floats]:
        return self._values, np.zeros((len(MEASURES), *self._values.shape))


class _SubjectSide:
    def __init__(self, fit: Estimation, sample: Hashable, times: Floats) -> None:
        rows = np.flatnonzero(fit.setting.outcome.index[fit.subjects.position] == sample)
        if not len(rows):
            raise InputError(f"Sample {sample!r} is not among those with a measurement of {fit.name}.")
        subject = fit.subjects.take(rows)
        self._model = fit.model
        self._times = times
        self.label = f"sample {sample}"
        self.stratum = subject.stratum[0]
        self.exit = subject.exit[0]
        self.covariates = {
            name: column.iloc[subject.position[0]] for name, column in fit.setting.frames["hazard"].items()
        }
        self._block = next(fit.model.blocks(subject, fit.marker.of(rows)))
        designs = zip(*(fit.model.link_design(link, subject, times[None]) for link in MEASURES), strict=True)
        self._fixed, self._random = (np.array(design)[:, :, 0] for design in designs)

    def latent(self, theta: Floats) -> tuple[Floats, Floats]:
        """The posterior mean of each measure at each time, and the measures' covariance."""
        model = self._model
        times = self._times
        mean, covariance = Posterior(self._block, theta, (NODES, NODES)).random_effects()
        scaled = theta[: model.fixed] @ self._fixed + mean[0] @ self._random
        spread = np.einsum("lat,ab,mbt->lmt", self._random, covariance[0], self._random)
        # The value, slope and area of the constant 1, by which the marker's centre comes back.
        of_constant = np.array([np.ones_like(times), np.zeros_like(times), times])
        return model.spread * scaled + model.centre * of_constant, model.spread**2 * spread


def typical(fit: Estimation, deviations: float) -> Stated:
    model = fit.model
    subjects = fit.subjects
    ends = np.array([subjects.entry.min(), np.quantile(subjects.exit[subjects.exit > 0], 0.75)])
    fixed, random = model.link_design("value", subjects, np.tile(ends, (len(subjects), 1)))
    spread = np.hypot(*factor(fit.theta, model.fixed).T @ random[:, 0])
    mean = fit.theta[: model.fixed] @ np.average(fixed, axis=1, weights=subjects.weight)
    values = model.centre + model.spread * (mean + deviations * spread)
    slope = (values[1] - values[0]) / (ends[1] - ends[0])
    return Stated(float(values[0] - slope * ends[0]), float(slope))


def contrast(
    fit: Estimation, covariance: Floats, hazard: HazardLayout, pair: tuple[Any, Any], times: Floats, hold: bool
) -> tuple[pd.DataFrame, list[str]]:
    """The table, and the covariates in which the sides differ.

    At each time, log ratio = Σ_l α_l (m_l of a - m_l of b) + γ'(w of a - w of b).
    Its variance is that from the parameters, by the delta method, plus that from the subjects' own trajectories:
    Σ_lm E[α_l α_m] (Cov_a(m_l, m_m) + Cov_b(m_l, m_m)).
    """
    a, b = (_StatedSide(fit, s, times) if isinstance(s, Stated) else _SubjectSide(fit, s, times) for s in pair)
    if not isinstance(pair[0], Stated) and pair[0] == pair[1]:
        raise InputError(f"Both sides of the contrast are {a.label}. Name two subjects.")
    if not hold and len({a.stratum, b.stratum} - {None}) > 1:
        raise InputError("The subjects are in different strata, whose baselines do not cancel. Set hold_covariates.")
    gap, differing = (np.zeros(len(hazard.gamma)), []) if hold else _covariate_gap(fit, a.covariates, b.covariates)
    if (gap[~fit.free[hazard.gamma]] != 0).any():
        raise InputError(f"The sides differ in a covariate that has no estimate among those with {fit.name}.")
    used = [MEASURES.index(link) for link in fit.model.links]
    spread = fit.model.spread

    def marker_share(theta: Floats) -> Floats:
        return theta[hazard.alpha] / spread @ (a.latent(theta)[0] - b.latent(theta)[0])[used]

    mean_a, own_a = a.latent(fit.theta)
    mean_b, own_b = b.latent(fit.theta)
    alpha = fit.theta[hazard.alpha]
    squared = (np.outer(alpha, alpha) + covariance[np.ix_(hazard.alpha, hazard.alpha)]) / spread**2
    variance = delta_variance(lambda theta: marker_share(theta) + theta[hazard.gamma] @ gap, fit.theta, covariance)
    variance += np.einsum("lm,lmt->t", squared, (own_a + own_b)[np.ix_(used, used)])
    by_marker = marker_share(fit.theta)
    by_covariates = fit.theta[hazard.gamma] @ gap
    columns: dict[str, Any] = {"cause": fit.setting.outcome.causes[hazard.code - 1], "time": times}
    columns |= {"numerator": a.label, "denominator": b.label}
    for index in sorted({0, *used}):
        columns |= {f"{MEASURES[index]}_numerator": mean_a[index], f"{MEASURES[index]}_denominator": mean_b[index]}
    estimates = np.where(fit.free[hazard.alpha], alpha / spread, np.nan)
    columns |= {f"alpha_{link}": value for link, value in zip(fit.model.links, estimates, strict=True)}
    with np.errstate(over="ignore"):
        columns |= {
            "marker_hr": np.exp(by_marker),
            "covariate_hr": np.exp(by_covariates),
            "covariates_equal": not differing,
        }
    columns |= ratio_columns(by_marker + by_covariates, np.sqrt(variance), np.array(freedom(fit, hazard.alpha)))
    columns |= {"extrapolated": times > min(a.exit, b.exit)}
    return pd.DataFrame(columns), differing


def with_sentences(fit: Estimation, table: pd.DataFrame, differing: list[str], unit: str) -> pd.DataFrame:
    return table.assign(sentence=[_sentence(fit, row, differing, unit) for row in table.to_dict("records")])


def _covariate_gap(fit: Estimation, first: dict, second: dict) -> tuple[Floats, list[str]]:
    scaled = fit.setting.scaled["hazard"]
    gaps = [np.zeros(0)]
    differing = []
    for term in scaled.design.terms:
        values = [side[term.variable] for side in (first, second) if term.variable in side]
        columns = term.columns(pd.DataFrame({term.variable: values}, ["numerator", "denominator"][: len(values)]))
        gaps.append(columns[0] - columns[-1] if values else np.zeros(len(term.names)))
        if gaps[-1].any():
            shown = (f"{value:.4g}" if isinstance(value, float) else str(value) for value in values)
            differing.append(f"{term.variable} {' against '.join(shown)}")
    return np.concatenate(gaps) / scaled.spread, differing


def _sentence(fit: Estimation, row: dict, differing: list[str], unit: str) -> str:
    def versus(measure: str) -> str:
        return f"{row[f'{measure}_numerator']:.4g} against {row[f'{measure}_denominator']:.4g}"

    links = [link for link in fit.model.links if not np.isnan(row[f"alpha_{link}"])]
    names = {"value": "its value", "slope": "its slope", "area": "its area from time 0"}
    others = "".join(f", and {names[link]} is {versus(link)}" for link in links if link != "value")
    alphas = " and ".join(f"{row[f'alpha_{link}']:.4g} per unit of {names[link]}" for link in links)
    if len(links) < len(fit.model.links):
        alphas += ". The slope's α has no estimate, so the ratio leaves slopes out"
    covariates = "Covariates are held equal, so the whole ratio is the marker's."
    if differing:
        covariates = (
            f"Covariates are not held equal ({'; '.join(differing)}): the marker gives a factor of "
            f"{row['marker_hr']:.3g} and the covariates a factor of {row['covariate_hr']:.3g}."
        )
    if row["time"] == 1:
        unit = unit.removesuffix("s")
    when = f"{row['time']:g} {unit}" if unit else f"time {row['time']:g}"
    sentence = (
        f"At {when}, the conditional hazard ratio of {row['cause']} for {row['numerator']} (the numerator) against "
        f"{row['denominator']} is {row['hr']:.3g} (95% CI {row['ci_low']:.3g} to {row['ci_high']:.3g}). "
        f"Latent {fit.name} is {versus('value')}{others}; α is {alphas}. {covariates}"
    )
    if row["extrapolated"]:
        sentence += " A subject's follow-up had ended by then, so that trajectory is extrapolated."
    return sentence
