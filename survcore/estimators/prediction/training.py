"""Everything that a risk model learns from its samples, so that cross-validation can repeat all of it."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from survcore.arrays import Floats
from survcore.engine.linear_predictor import Likelihood
from survcore.errors import InputError
from survcore.estimators.carriers import MIN_CARRIERS
from survcore.estimators.curve import just_after
from survcore.estimators.design import Design
from survcore.estimators.fit import Fit
from survcore.estimators.imputation.fits import AnyFit
from survcore.estimators.penalised.elastic_net import feature_values, without_rare
from survcore.estimators.penalised.path import Rows, Standardised
from survcore.estimators.penalised.tuning import Problem, tune_by_assay, weighted_for
from survcore.estimators.prediction.imputer import Imputer
from survcore.estimators.prediction.model import CLINICAL, WITH_SIGNATURE, CauseModel, RiskModel, Stratum, Weight
from survcore.estimators.prediction.risk_groups import Grouping
from survcore.estimators.regression import fit_every_cause, fit_for_risks
from survcore.estimators.sample import MODELS, Sample, choose
from survcore.estimators.terms import Term


@dataclass(frozen=True)
class Method:
    cause: Hashable
    ties: str = "efron"
    min_events: int = 5
    terms: Mapping[str, Any] = field(default_factory=dict)  # the keywords of `Design.of`
    alpha: float = 0.5
    inner_folds: int = 5
    seed: int = 1
    min_carriers: int = MIN_CARRIERS
    max_features: int | None = None
    grouping: Grouping | None = None

    def design(self, covariates: pd.DataFrame) -> Design:
        return Design.of(covariates, **self.terms)

    def relearned(self, design: Design, covariates: pd.DataFrame) -> Design:
        """The design for a part of the samples, with their own levels and knots, less what is constant among them."""
        splines = self.terms.get("splines")
        for term in design.terms:
            values = covariates[term.variable]
            placed = isinstance(splines, Mapping) and np.ndim(splines.get(term.variable, 0)) > 0
            if values.nunique() < 2:
                design = design.without(term.variable)
            elif not placed:
                design = design.with_term(Term.of(values, spline=len(term.knots) or None))
        return design


def strata_of(sample: Sample) -> pd.DataFrame:
    """The strata's labels, with a row for each of the sample's."""
    return sample.covariates[[]] if sample.strata_values is None else sample.strata_values.iloc[sample.subject]


def with_strata(sample: Sample) -> pd.DataFrame:
    return pd.concat([sample.covariates, strata_of(sample)], axis=1)


class Training:
    """`features`, the candidates for a signature, has a row for each of the sample's.

    If they are of several assays, those of each stand together, and `assays` gives each one's by its name.
    """

    def __init__(
        self,
        method: Method,
        sample: Sample,
        design: Design,
        features: pd.DataFrame | None = None,
        assays: pd.Series | None = None,
    ) -> None:
        self.assays = assays
        self.method = method
        self.sample = sample
        self.design = design
        self.features = None if features is None else without_rare(features, method.min_carriers)
        self.searches: list[pd.DataFrame] = []
        self._fits: dict[str, list[Fit]] = {}
        codes = np.zeros(len(sample.outcome), int) if sample.strata is None else sample.strata
        _, self._stratum_rows, self._stratum = np.unique(codes, return_index=True, return_inverse=True)

    def fits(self, model: str) -> list[Fit]:
        """Without the signature: the cause-specific model of every cause that occurs, or the Fine-Gray model."""
        choose("model", model, MODELS)
        method = self.method
        outcome = self.sample.outcome
        events = np.count_nonzero(outcome.codes == outcome.code(method.cause))
        if not events:
            raise InputError(f"No sample has the event {method.cause!r}, so its risk cannot be modelled.")
        if model not in self._fits:
            design = self.design if events >= method.min_events else Design(())
            self._fits[model] = (
                [fit_for_risks(self.sample, method.cause, model, method.ties, design)]
                if model == "fine_gray"
                else list(fit_every_cause(self.sample, method.ties, self.design, method.min_events).values())
            )
        return self._fits[model]

    def imputations(self) -> Iterator["Training"]:
        """A training for each imputation of the samples. Without gaps there is only this one."""
        yield self

    def pooled(self, fit: Fit) -> AnyFit:
        """One of `fits`, over all the imputations."""
        return fit

    @cached_property
    def imputer(self) -> Imputer | None:
        return None

    def _as_recorded(self) -> pd.DataFrame:
        return with_strata(self.sample)

    def model(self, model: Any, *, signature: bool) -> RiskModel:
        fits = self.fits(model)
        covariates = self.sample.covariates
        labels = strata_of(self.sample)
        numeric = [term.variable for term in self.design.terms if term.levels is None]
        ends = just_after(pd.Series(self.sample.outcome.time).groupby(self._stratum).max()).tolist()
        levels = labels.iloc[self._stratum_rows].astype(str).to_numpy().tolist()
        fitted = RiskModel(
            model,
            WITH_SIGNATURE if signature else CLINICAL,
            self.method.cause,
            self.design,
            tuple((name, float(covariates[name].min()), float(covariates[name].max())) for name in numeric),
            tuple(labels.columns),
            tuple(Stratum(tuple(row), end) for row, end in zip(levels, ends, strict=True)),
            self._cause_models(fits, signature),
            imputer=self.imputer,
        )
        grouping = self.method.grouping
        if grouping is None:
            return fitted
        frame = self._as_recorded()
        features = None if self.features is None else self.features[fitted.features].set_axis(frame.index)
        risks = fitted.known_risks(frame, [grouping.horizon], features=features).to_numpy()[:, 0]
        return replace(fitted, cut_points=grouping.cut_points(risks, self.sample.weights))

    @cached_property
    def _standardised(self) -> Standardised:
        assert self.features is not None
        return Standardised(feature_values(self.features), self.sample.weights)

    def _cause_models(self, fits: list[Fit], signature: bool) -> tuple[CauseModel, ...]:
        """A panel is chosen for the cause of interest, and the other hazards choose within it."""
        if not signature or self.features is None:
            return tuple(self._cause_model(fit, slice(0)) for fit in fits)
        if not self.method.max_features:
            return tuple(self._cause_model(fit, slice(None)) for fit in fits)
        (main,) = (fit for fit in fits if fit.cause == self.method.cause)
        first = self._cause_model(main, slice(None))
        panel = np.flatnonzero(self.features.columns.isin([weight.feature for weight in first.signature]))
        return tuple(first if fit is main else self._cause_model(fit, panel) for fit in fits)

    def _runs_of_assays(self, names: pd.Index) -> dict[str, slice]:
        if self.assays is None:
            return {}
        places = pd.Series(range(len(names))).groupby(self.assays[names].to_numpy(), sort=False)
        return {str(assay): slice(own.min(), own.max() + 1) for assay, own in places}

    def _cause_model(self, fit: Fit, candidates: Rows | slice) -> CauseModel:
        method = self.method
        sample = self.sample
        signature = []
        columns = fit.design.matrix(sample.covariates)
        beta = fit.risk_beta
        predictor = columns @ beta
        names = pd.Index([]) if self.features is None else self.features.columns[candidates]
        if len(names) and fit.events >= method.min_events:
            scaled = self._standardised.take(candidates)
            sample = weighted_for(sample, fit.model, scaled)
            problem = Problem(sample, fit.cause, fit.model, fit.ties, columns, scaled, method.alpha)
            assays = self._runs_of_assays(names)
            solution, search = tune_by_assay(problem, assays, method.inner_folds, method.seed, method.max_features)
            self.searches.append(search.assign(model=fit.model, cause=fit.cause))
            beta = solution.clinical + fit.risk_beta - fit.beta
            predictor = problem.predictor(replace(solution, clinical=beta))
            chosen = solution.features
            for name, feature, per_sd in zip(names[chosen].tolist(), chosen, solution.beta, strict=True):
                sd = float(scaled.scale[feature])
                signature.append(Weight(name, beta=float(per_sd) / sd, mean=float(scaled.centre[feature]), sd=sd))
        sets = sample.risk_sets(fit.cause, fit.model, fit.ties)
        rows = sets.order[sets.event_row]
        beta, centre, jumps = self._hazard(fit, Likelihood(sets), sets.order, self._in_full(fit, beta), predictor)
        baseline = pd.Series(jumps).groupby([self._stratum[rows], sample.outcome.time[rows]]).sum().reset_index()
        strata, times, sizes = (tuple(values.tolist()) for _, values in baseline.items())
        return CauseModel(fit.cause, float(-centre), tuple(beta.tolist()), tuple(signature), strata, times, sizes)

    def _in_full(self, fit: AnyFit, beta: Floats) -> Floats:
        """A fit's coefficients, with 0 for each of the design's that it lacks."""
        known = dict(zip(fit.design.names, beta, strict=True))
        return np.array([known.get(name, 0.0) for name in self.design.names])

    def _hazard(self, fit: Fit, likelihood: Likelihood, order: np.ndarray, beta: Floats, predictor: Floats) -> tuple:
        """The terms' coefficients, the mean linear predictor, and the baseline's jumps there."""
        centre = predictor.mean()
        return beta, centre, likelihood.jumps((predictor - centre)[order])
