"""A fitted model: its coefficients, baseline hazard, residuals and test of proportional hazards."""

import hashlib
import pickle
from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, stdtr

from survcore.arrays import Floats
from survcore.engine.influence import InfluenceFit
from survcore.engine.linear_predictor import Likelihood
from survcore.engine.risk_sets import RiskSets
from survcore.errors import InputError
from survcore.estimators.design import Design, check_rank
from survcore.estimators.empty_levels import at_risk, unexposed_levels
from survcore.estimators.grouping import FEWEST_CLUSTERS_IN_GROUP
from survcore.estimators.sample import Sample, aligned
from survcore.estimators.separation import escaping, explain_separation, held_at_zero
from survcore.estimators.wald import LEAST_FREEDOM, held_at_one, ratio_columns, sandwich_bias, two_sided

_NO_INFORMATION = 1e-9
_UNINFORMED = 1e-6  # a column's part in the directions without information
_ENOUGH_CLUSTERS = 10  # for the normal distribution of a sandwich Wald test


class Fit:
    """`status` is `ok`, or `firth` where the likelihood has no finite maximum and the estimates are penalised."""

    def __init__(
        self,
        sample: Sample,
        cause: Hashable | None,
        model: str,
        ties: str,
        design: Design | None = None,
        sets: RiskSets | None = None,
    ) -> None:
        self.sample = sample
        self.model = model
        self.ties = "breslow" if model == "fine_gray" else ties
        sets = sets or sample.risk_sets(cause, model, self.ties)
        self._sets = sets
        self.cause = sample.outcome.causes[sample.outcome.code(cause) - 1]
        self.n = int(np.count_nonzero(np.bincount(sample.subject)))
        self.events = len(sets.event_row)
        if not self.events:
            raise InputError(f"No sample has the event {self.cause!r}, so its hazard cannot be modelled.")
        self.design, columns = check_rank(sample.covariates, sample.strata, design or sample.design())
        self.sandwich = sample.sampled or sets.fine_gray
        self.likelihood_holds = sample.likelihood_holds(sets)

        columns = columns[sets.order]
        self._fit = InfluenceFit(sets, columns)
        self.status = "ok"
        if self._fit.basis.shape[1] < columns.shape[1]:
            raise InputError(self._why_uninformed())
        reached = self._fit.loglik
        self._unbounded = self._fit.unbounded
        self._unpenalised = self._fit.coefficients
        if self._fit.diverges or not self._fit.converged:
            self._fit = InfluenceFit(sets, columns, firth=True)
            self.status = "firth"
        if self._fit.diverges or not self._fit.converged:
            raise InputError(
                f"The model for {self.cause!r} did not converge. Use fewer covariates, or transform outliers."
            )
        self.loglik = self._fit.loglik
        self.null_loglik = self._fit.null_loglik
        self.supremum = float(np.fmax(reached, self.loglik))  # of the likelihood, which a Firth estimate is short of
        self.beta = self._fit.coefficients
        self.centre = self._fit.centre

    def _why_uninformed(self) -> str:
        """Names the levels, or else the columns, that the likelihood does not depend on."""
        exposed = self.sample.covariates.iloc[at_risk(self._sets)]
        levels = [
            f"{term.variable}={term.levels[place]}"
            for term in self.design.terms
            if term.levels
            for place in unexposed_levels(term, exposed)
            if place not in term.unexposed
        ]
        if levels:
            return (
                f"Nobody with {' or '.join(levels)} is at risk at any event of {self.cause!r}. "
                "Merge such a level with another, or if it is the reference, name another `reference`."
            )
        informed = np.linalg.qr(self._fit.basis * self._fit.columns.std(axis=0)[:, None])[0]
        names = np.array(self.design.names)[(informed**2).sum(axis=1) < 1 - _UNINFORMED]
        return (
            f"The events of {self.cause!r} say nothing about {', '.join(names)}: among those at risk "
            "at each event they are constant or collinear. Leave a covariate out, or merge a factor's levels."
        )

    def with_design(self, design: Design, covariates: pd.DataFrame | None = None) -> "Fit":
        """Other terms on the same rows."""
        sample = self.sample if covariates is None else replace(self.sample, covariates=covariates)
        return Fit(sample, self.cause, self.model, self.ties, design, self._sets)

    def fingerprint(self, design: Design) -> bytes:
        """The same wherever `with_design` would fit the same columns on the same risk sets."""
        digest = hashlib.sha256()
        parts = [self._sets, design.matrix(self.sample.covariates)]
        # Pickle hands each array's own memory to the callback, so none is copied to be hashed.
        digest.update(pickle.dumps(parts, protocol=5, buffer_callback=lambda array: digest.update(array.raw())))
        return digest.digest()

    def __repr__(self) -> str:
        title = "Fine-Gray" if self.model == "fine_gray" else "Cause-specific Cox"
        penalty = f", with Firth's penalty. {self.separation}" if self.status == "firth" else ""
        table = self.coefficients.to_string(index=False, float_format="{:.4g}".format) if self.design.names else ""
        return f"{title} model for {self.cause}: {self.n} samples, {self.events} events{penalty}\n{table}".strip()

    @property
    def separation(self) -> str:
        """Why the likelihood has no finite maximum; empty if it has one."""
        if self.status != "firth":
            return ""
        event = self.sample.outcome.codes == self.sample.outcome.code(self.cause)
        return explain_separation(self.design, self.sample.covariates, event, self._escaping(np.eye(len(self.beta))))

    def _escaping(self, contrasts: Floats) -> np.ndarray:
        """Which contrasts are infinite at the supremum of the likelihood."""
        if not self._unbounded.size:
            return np.zeros(len(contrasts), bool)
        return escaping(contrasts, self._unbounded, self._fit.columns.std(axis=0))

    @property
    def weighted_sample(self) -> Sample:
        """With the censoring groups that this fit chose, for refits that must keep its weights."""
        return self.sample.within(self.sample.weighting) if self.model == "fine_gray" else self.sample

    @property
    def censoring_weights(self) -> str | None:
        """The variables that Fine-Gray's weights follow, or `pooled`."""
        if self.model != "fine_gray":
            return None
        return ", ".join(self.sample.weighting.variables if len(self._sets.weighted.rows) else ()) or "pooled"

    @cached_property
    def _inverse_information(self) -> Floats:
        return self._fit.basis @ np.linalg.solve(self._fit.white_information, self._fit.basis.T)

    @cached_property
    def _row_influence(self) -> Floats:
        return self._fit.score_residuals(self._fit.columns @ self._inverse_information)

    @cached_property
    def _influence(self) -> Floats:
        """Each cluster's, or else each sample's, influence on the coefficients."""
        return self._independent(self._row_influence)

    def dfbeta(self) -> Floats:
        """Rows of `sample` x coefficients: about how much lower each would be without the row."""
        return self._in_sample_order(self._row_influence)

    def influence_of_subjects(self, place: int) -> Floats:
        """As `dfbeta` for one coefficient, summed within each subject."""
        by_row = self._fit.score_residuals(self._fit.columns @ self._inverse_information[:, [place]])
        return np.bincount(self.sample.subject[self._sets.order], by_row[:, 0]).astype(float)

    def influence_on(self, by_coefficient: Floats, by_jump: Floats) -> tuple[Floats, Floats]:
        """Rows x statistics: the influence on functions of this fit, given their derivatives.

        Those are in the coefficients, and in the baseline's jump at each of `event_rows`. The second result has rows
        of further error, for the directions in which a Firth estimate is less sure than any row's influence shows.
        """
        direct, exposure = self._fit.on_baseline(by_jump)
        gradient = by_coefficient - self._fit.columns.T @ exposure
        return self._in_sample_order(direct + self._row_influence @ gradient), self._shortfall @ gradient

    @cached_property
    def _shortfall(self) -> Floats:
        """Rows whose squares raise a Firth fit's sandwich to at least the inverse information."""
        if self.status != "firth":
            return np.zeros((0, len(self.beta)))
        sandwich = self._influence.T @ self._influence
        values, vectors = np.linalg.eigh(_at_least(sandwich, self._inverse_information) - sandwich)
        return (vectors * np.sqrt(values.clip(0))).T

    def _in_sample_order(self, values: Floats) -> Floats:
        ordered = np.empty_like(values)
        ordered[self._sets.order] = values
        return ordered

    @cached_property
    def covariance(self) -> pd.DataFrame:
        """The inverse information; for Fine-Gray, and with weights or clusters, the sandwich."""
        matrix = self._inverse_information
        if self.sandwich:
            sandwich = self._influence.T @ self._influence
            # Under separation the sandwich stays small however little the data say.
            matrix = _at_least(sandwich, matrix) if self.status == "firth" else sandwich
        return pd.DataFrame(matrix, index=self.design.names, columns=self.design.names)

    def cautious_covariance(self) -> pd.DataFrame:
        """In every direction, at least the inverse information."""
        if not self.sandwich:
            return self.covariance
        matrix = _at_least(self.covariance.to_numpy(), self._inverse_information)
        return pd.DataFrame(matrix, index=self.design.names, columns=self.design.names)

    @property
    def coefficients(self) -> pd.DataFrame:
        return pd.DataFrame({"term": self.design.names, **self.ratios(np.eye(len(self.beta)))})

    def ratios(self, contrasts: Floats) -> pd.DataFrame:
        """For each row of `contrasts`, that combination of the coefficients: beta, se, hr, its interval and p_wald."""
        beta = contrasts @ self.beta
        se = np.sqrt(((contrasts @ self.covariance.to_numpy()) * contrasts).sum(axis=1))
        contrary = self._escaping(contrasts) & (beta * (contrasts @ self._unpenalised) < 0)
        with np.errstate(invalid="ignore", divide="ignore"):  # a row of zeros has no error
            deviate = np.where(contrary, 0, beta) / se
            freedom = None
            p = two_sided(deviate)
            if self.sandwich:
                freedom, thin = self.freedom(contrasts)
                p = np.where(thin, 2 * stdtr(freedom, -np.abs(deviate) / sandwich_bias(freedom)), p)
            return pd.DataFrame({**held_at_one(ratio_columns(beta, se, freedom), contrary), "p_wald": p})

    def freedom(self, contrasts: Floats) -> tuple[Floats, np.ndarray]:
        """Each sandwich's degrees of freedom, and whether it rests on so few clusters or samples as to change p."""
        # A row's part in a contrast's information is its expected events times its squared distance from the mean.
        parts = self._information_by_row @ (self._inverse_information @ contrasts.T)
        shares = self._by_cluster(parts**2)
        # Kish's effective number of units: (Σ share)² / Σ share²
        units = np.nan_to_num(shares.sum(axis=0) ** 2 / (shares**2).sum(axis=0), nan=np.inf)
        thin = units < (FEWEST_CLUSTERS_IN_GROUP if self.sample.cluster is None else _ENOUGH_CLUSTERS)
        if not self.sample.sampled:
            return np.where(thin, np.maximum(units - 1, LEAST_FREEDOM), np.inf), thin
        influence = self._influence @ contrasts.T
        # 3 (Σ u²)² / Σ u⁴ is about the number of influences u if they are normal, and less if a few dominate.
        steadiness = 3 / ((influence / np.linalg.norm(influence, axis=0)) ** 4).sum(axis=0)
        return np.maximum(np.fmin(units - 1, steadiness), LEAST_FREEDOM), thin

    @cached_property
    def _information_by_row(self) -> Floats:
        expected = self._fit.expected
        return self._fit.curvature(self._fit.columns) / np.sqrt(np.where(expected > 0, expected, np.inf))[:, None]

    def score_statistic(self) -> float:
        """For the hypothesis that every coefficient is zero, with the sandwich variance where `covariance` has it."""
        null = InfluenceFit(self._sets, self._fit.columns[:, :0])
        columns = self._fit.columns @ self._fit.basis
        score = (null.observed - null.expected) @ columns
        if self.sandwich:
            residuals = self._independent(null.score_residuals(columns))
            return float(score @ np.linalg.pinv(residuals.T @ residuals, hermitian=True) @ score)
        return float(score @ np.linalg.solve(columns.T @ null.curvature(columns), score))

    @cached_property
    def risk_beta(self) -> Floats:
        """The coefficients behind predictions. As in `ratios`, Firth's penalty carries no ratio past 1."""
        if not self._unbounded.size:
            return self.beta
        return held_at_zero(self.beta, self._unpenalised, self._unbounded, self._fit.columns.std(axis=0))

    def linear_predictor(self, covariates: Any) -> Floats:
        """For new samples; 0 at the means of the fitted ones."""
        return (self.design.matrix(pd.DataFrame(covariates)) - self.centre) @ self.risk_beta

    def baseline(self) -> pd.DataFrame:
        """The jumps of the cumulative hazard at a linear predictor of 0, by stratum code and time."""
        rows = self.event_rows
        stratum = np.zeros(len(rows), int) if self.sample.strata is None else self.sample.strata[rows]
        hazard = self._fit.hazard
        if not np.array_equal(self.risk_beta, self.beta):
            hazard = Likelihood(self._sets).jumps(self._fit.columns @ self.risk_beta)
        jumps = pd.DataFrame({"stratum": stratum, "time": self.sample.outcome.time[rows], "hazard": hazard})
        return jumps.groupby(["stratum", "time"], as_index=False).sum()

    def schoenfeld(self) -> pd.DataFrame:
        """Scaled Schoenfeld residuals plus the coefficient, by event: their local mean estimates β(t)."""
        fit = self._fit
        residuals = fit.columns[self._sets.event_row] - fit.means(fit.columns)
        scaled = fit.observed.sum() * residuals @ self._inverse_information + self.beta
        table = pd.DataFrame(scaled, columns=self.design.names)
        table.insert(0, "time", self.sample.outcome.time[self.event_rows], allow_duplicates=True)
        return table.iloc[self._by_time].reset_index(drop=True)

    @property
    def schoenfeld_sample(self) -> Sample:
        """The rows behind `schoenfeld`, in its order."""
        return self.sample.take(self.event_rows[self._by_time])

    @property
    def _by_time(self) -> np.ndarray:
        return np.argsort(self.sample.outcome.time[self.event_rows], kind="stable")

    def ph_test(self) -> pd.DataFrame:
        """The score test for a trend in each variable's coefficients over time, and in all of them (`global`).

        With β(t) = β + θ clock(t), the score U for θ at 0 has the variance V = I_θθ - I_θβ I_ββ⁻¹ I_βθ, and the
        statistic is U′ V⁻¹ U. Below, I_θθ is `timed` and I_θβ is `cross`.
        """
        fit = self._fit
        clock = self._fit.clock
        columns = fit.columns / fit.columns.std(axis=0)
        timed = columns.T @ fit.curvature(columns, clock**2)
        cross = fit.curvature(columns, clock).T @ fit.columns
        explained = fit.columns @ (self._inverse_information @ cross.T)
        variance = timed - cross @ self._inverse_information @ cross.T
        events = self._sets.event_row
        score = (fit.observed[events] * clock) @ (columns[events] - fit.means(columns))
        score -= (fit.observed - fit.expected) @ explained
        meat = variance
        if self.sandwich:
            residuals = self._independent(fit.score_residuals(columns, clock) - fit.score_residuals(explained))
            meat = residuals.T @ residuals
        tests = []
        tested = [*self.design.places.items(), ("global", np.arange(len(score)))] if len(score) else []
        for term, places in tested:
            block = np.ix_(places, places)
            testable = np.linalg.eigvalsh(variance[block]).min() > _NO_INFORMATION * np.diag(timed[block]).max()
            statistic = np.nan
            if testable:
                statistic = score[places] @ np.linalg.pinv(meat[block], hermitian=True) @ score[places]
            tests.append((term, statistic, len(places), chdtrc(len(places), statistic)))
        return pd.DataFrame(tests, columns=["term", "statistic", "df", "p"])

    def martingale_residuals(self) -> pd.Series:
        """Each sample's observed less its expected number of events, without its case weight."""
        residuals = (self._fit.observed - self._fit.expected) / self._sets.weight
        _, first, subject = np.unique(self.sample.subject, return_index=True, return_inverse=True)
        by_subject = np.bincount(subject[self._sets.order], residuals)
        return pd.Series(by_subject, self.sample.outcome.index[first], name="martingale")

    def observed_expected(self, groups: Any = None) -> pd.DataFrame:
        """Cumulative events, observed and as the model expects them, in each group at each event time."""
        fit = self._fit
        sets = self._sets
        outcome = self.sample.outcome
        labels = np.full(len(outcome), "all") if groups is None else self._labels(groups)
        codes, levels = pd.factorize(labels, sort=True, use_na_sentinel=False)
        times, time = np.unique(outcome.time[self.event_rows], return_inverse=True)
        weight = fit.observed[sets.event_row] * (1 if self.sample.weights is None else self.sample.weights.mean())
        tables = []
        for code, level in enumerate(levels):
            member = (codes == code)[sets.order].astype(float)
            counts = {"observed": member[sets.event_row], "expected": fit.means(member[:, None])[:, 0]}
            totals = {name: np.bincount(time, weight * values).cumsum() for name, values in counts.items()}
            tables.append(pd.DataFrame({"group": level, "time": times, **totals}))
        return pd.concat(tables, ignore_index=True)

    def _labels(self, groups: Any) -> Any:
        if isinstance(groups, pd.Series) and self.sample.outcome.labelled:
            return aligned(self.sample.outcome, groups, "groups").iloc[:, 0]
        return pd.Series(groups).iloc[self.sample.subject]

    @property
    def event_rows(self) -> np.ndarray:
        """The row of `sample` that had each event, in the engine's order."""
        return self._sets.order[self._sets.event_row]

    def _independent(self, residuals: Floats) -> Floats:
        return self.sample.independent(self._in_sample_order(residuals))

    def _by_cluster(self, residuals: Floats) -> Floats:
        if not self._sets.cluster_count:
            return residuals
        return pd.DataFrame(residuals).groupby(self._sets.cluster).sum().to_numpy()


def _at_least(matrix: Floats, floor: Floats) -> Floats:
    """The covariance `matrix`, raised to `floor` in each direction where it is smaller."""
    root = np.linalg.cholesky(floor)
    values, vectors = np.linalg.eigh(np.linalg.solve(root, np.linalg.solve(root, matrix).T))
    return root @ (vectors * np.maximum(values, 1)) @ vectors.T @ root.T
