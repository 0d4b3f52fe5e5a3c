"""What the scans of assays and of markers share: the covariate-only fit, the screen and the exact fits."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri
from threadpoolctl import ThreadpoolController

from survcore.engine import block
from survcore.engine.dispatch import Layout, is_readable, layout_of, scan_features, source_of, unfitted
from survcore.engine.influence import InfluenceFit
from survcore.engine.loading import FeatureSource
from survcore.engine.null_model import null_model, separated_groups, unfitted_null
from survcore.engine.projection import Projection, project
from survcore.engine.screen import LENIENCE, Screen
from survcore.errors import InputError
from survcore.estimators.associations import Estimates, Heading
from survcore.estimators.carriers import MIN_CARRIERS, count_carriers, few_off_the_median, too_rare
from survcore.estimators.design import Design, check_rank, group_codes
from survcore.estimators.sample import Codes, Sample
from survcore.estimators.subcohort import cohort_sd
from survcore.estimators.wald import Floats

_FIRST_PER_CARRIER = 20


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def one_blas_thread() -> Any:
    """BLAS's own threads would oversubscribe a job, and change the order of its sums."""
    return _thread_pools().limit(limits=1, user_api="blas")


def fewest_samples(n: int, max_missing: float) -> float:
    return max(n * (1 - max_missing - 1e-12), 1.0)


@dataclass(frozen=True)
class Options:
    ties: str = "efron"
    min_events: int = 5
    ph_test: bool = True
    threads: int = 1
    interaction: Hashable | None = None
    screen: float | None = None
    min_carriers: int = MIN_CARRIERS
    dosages: bool = False
    companions: int = 0  # how many other matrices have a column in each feature's model
    projected: bool = False  # whether approximate results are wanted even without a screen

    def __post_init__(self) -> None:
        if self.threads < 1:
            raise InputError(f"threads is {self.threads}. Give 1 or more.")
        if self.screen is not None and not 0 < self.screen <= 1:
            raise InputError(f"screen is {self.screen}. Give a p-value above 0 and at most 1.")


@dataclass(frozen=True)
class FeatureBlock:
    """Rows x features. Where a subject has several rows, `sd` replaces their SD, and `rare` marks too few carriers."""

    values: NDArray
    names: pd.Index
    companions: Sequence[NDArray] = ()
    max_missing: float = 1.0
    sd: Floats | None = None
    rare: NDArray[np.bool_] | bool = False


class Scanner:
    """One outcome's covariate-only fit, from which its features are fitted.

    The features have a row for each of the sample's. Or `rows` gives each one's place among their `size` rows,
    which a subject's stretches of follow-up may share.
    """

    def __init__(
        self,
        sample: Sample,
        cause: Hashable | None,
        model: str,
        options: Options,
        rows: Codes | None = None,
        size: int | None = None,
    ) -> None:
        self.options = options
        self.rows = np.arange(len(sample.outcome)) if rows is None else rows
        self.size = size or len(self.rows)
        self.sets = sample.risk_sets(cause, model, options.ties)
        self.cause = sample.outcome.causes[sample.outcome.code(cause) - 1]
        self.subject = sample.subject
        self.modifier = np.zeros(0)  # by row of the sample
        self.subgroups: dict[str, float] = {}
        self._design_weights = sample.design_weights
        self.projection: Projection | None = None
        adaptive = sample.censored_by is None
        if self.sets.fine_gray and len(self.sets.weighted.rows):
            sample = sample.within(sample.weighting)
        by_saddlepoint = not sample.likelihood_holds(self.sets)
        with one_blas_thread():
            design, covariates = check_rank(sample.covariates, sample.strata, sample.design())
            if options.interaction is not None:
                self.modifier, self.subgroups = _modifier(design, sample, options.interaction)
            self.null = unfitted_null(self.sets)
            self.coefficients = np.zeros(covariates.shape[1])
            if len(self.sets.event_row) >= max(options.min_events, 1):
                self._fit_covariates(sample, covariates, model, adaptive, by_saddlepoint)
        self.heading = Heading(
            model=model,
            cause=self.cause,
            sampled=sample.sampled,
            by_saddlepoint=by_saddlepoint,
            dosages=options.dosages,
            censored_by=sample.censored_by or (),
            interaction=options.interaction,
            subgroups=tuple(self.subgroups),
        )

    def _fit_covariates(
        self, sample: Sample, covariates: Floats, model: str, adaptive: bool, by_saddlepoint: bool
    ) -> None:
        options = self.options
        fit = InfluenceFit(self.sets, covariates[self.sets.order])
        limits = separated_groups(fit)
        if limits.size:
            groups = [limits[np.argsort(self.sets.order)], *([] if sample.strata is None else [sample.strata])]
            sample = replace(sample, strata=group_codes(np.column_stack(groups)))
            self.sets = sample.risk_sets(self.cause, model, options.ties)
            fit = InfluenceFit(self.sets, covariates[self.sets.order])
        several = options.interaction is not None or options.companions
        # With several own columns only the saddlepoint screens, and only where it is also the final test.
        pool_by = _circumstances(sample, self.cause)[self.sets.order] if by_saddlepoint else None
        self.null = null_model(fit, pool_by, adaptive=adaptive)
        self.coefficients = fit.coefficients
        # The screen's sandwich takes each row of the features for one row of follow-up.
        projectable = not several and not (by_saddlepoint and len(self._layout.counted) < len(self.rows))
        if (options.screen or options.projected) and self.null.converged and projectable:
            self.projection = project(fit, self.null, self.rows[self.sets.order], self.size)

    @cached_property
    def _layout(self) -> Layout:
        order = self.sets.order
        return layout_of(self.rows[order], self.modifier[order] if len(self.modifier) else self.modifier)

    def plan(self, max_missing: float) -> block.BlockPlan:
        options = self.options
        contrasts = [[1.0]] if options.interaction is None else [[0, 1.0], *([1, at] for at in self.subgroups.values())]
        return block.BlockPlan(
            contrasts=np.pad(contrasts, ((0, 0), (options.companions, 0))),
            feature=options.companions,
            fewest_samples=fewest_samples(len(self._layout.counted), max_missing),
            fewest_events=float(max(options.min_events, 1)),
            fewest_carriers=float(options.min_carriers if options.min_carriers > 1 else 0),
            dosages=options.dosages,
            sandwich=self.heading.sampled or self.sets.fine_gray,
            sampled=self.heading.sampled,
            trend=bool(options.ph_test),
            screen=float(-LENIENCE * ndtri(options.screen / 2)) if options.screen else 0.0,
        )

    @cached_property
    def _alone(self) -> "Scanners":
        return Scanners([self])

    def estimate(self, features: FeatureBlock) -> Estimates:
        return self._alone.estimate(features)[0]

    def fit_exactly(self, features: FeatureBlock, results: Floats | None = None) -> Estimates:
        """Every feature, or those that a screen's `results` leave to be fitted."""
        plan = self.plan(features.max_missing)
        values = features.values
        results = unfitted(plan, len(features.names)) if results is None else results
        layout = self._layout
        once = self.sets.order[layout.counted]

        def fetch(chosen: Codes) -> FeatureSource:
            if not features.companions and is_readable(values):
                return source_of(values[:, :, None], chosen, layout)
            return source_of(_own_columns([*features.companions, values], chosen), np.arange(len(chosen)), layout)

        scan_features(self.sets, self.null, plan, fetch, self.options.threads, results)
        infinite = results[block.STATUS] == block.INFINITE
        if infinite.any():
            name = features.names[infinite][0]
            raise InputError(f"Feature {name!r} has an infinite value. Correct it, or make it missing.")
        if features.sd is not None:
            results[block.SD] = features.sd
        elif self._design_weights is not None:
            results[block.SD] = cohort_sd(values[self.rows[once]], self._design_weights[once])
        tested = np.isin(results[block.STATUS], (block.OK, block.PENALISED, block.SCREENED_OUT))
        rare = features.rare | self._rare_in_a_subgroup(values)
        if not self.options.dosages:
            rare = rare | few_off_the_median(values.T, self.options.min_carriers, self.rows[once])
        results[block.STATUS, tested & rare] = block.FILTERED
        return Estimates(self.heading, results)

    def _rare_in_a_subgroup(self, values: NDArray) -> NDArray[np.bool_] | bool:
        """Each of two subgroups' ratios needs its own carriers."""
        levels = np.unique(self.modifier)
        if len(levels) != 2:
            return False
        least = self.options.min_carriers
        rare = np.zeros(values.shape[1], bool)
        for level in levels:
            members = np.flatnonzero(self.modifier == level)
            members = members[np.sort(np.unique(self.rows[members], return_index=True)[1])]
            rows = self.rows[members]
            subject = self.subject[members]
            repeated = (np.diff(subject) == 0).any()
            # Most features have their carriers among the first few samples, and the others are then not read.
            first = rows[: 0 if repeated else _FIRST_PER_CARRIER * least]
            doubtful = np.flatnonzero(count_carriers(values[first].T.astype(float, copy=False)) < least)
            own = values[np.ix_(rows, doubtful)].T.astype(float, copy=False)
            rare[doubtful] |= too_rare(own, least, subject if repeated else None)
        return rare


def _own_columns(matrices: Sequence[NDArray], features: Codes) -> Floats:
    """Rows x features x matrices. A gap in one matrix is a gap in all."""
    consecutive = features[-1] - features[0] + 1 == len(features)
    chosen = slice(features[0], features[-1] + 1) if consecutive else features
    shape = len(matrices[0]), len(features), len(matrices)
    own = np.empty(shape, order="F" if matrices[-1].flags.f_contiguous else "C")
    for column, matrix in enumerate(matrices):
        own[:, :, column] = matrix[:, chosen]
    if len(matrices) > 1:
        own[np.isnan(own).any(axis=2)] = np.nan
    return own


class Scanners:
    """Several outcomes that meet the same features, so that one matrix product screens them all."""

    def __init__(self, scanners: Sequence[Scanner]) -> None:
        self.scanners = scanners
        self._projected = [scanner for scanner in scanners if scanner.projection is not None]
        projections = [scanner.projection for scanner in scanners if scanner.projection is not None]
        self._screen = Screen(projections) if projections else None

    def screen(self, features: FeatureBlock) -> list[Floats | None]:
        """Each scanner's approximate results, if it has any."""
        if self._screen is None:
            return [None] * len(self.scanners)
        plans = [scanner.plan(features.max_missing) for scanner in self._projected]
        with one_blas_thread():
            results = iter(self._screen.test(features.values.T, plans))
        return [None if scanner.projection is None else next(results) for scanner in self.scanners]

    def estimate(self, features: FeatureBlock) -> list[Estimates]:
        screened = zip(self.scanners, self.screen(features), strict=True)
        return [scanner.fit_exactly(features, results) for scanner, results in screened]


def _modifier(design: Design, sample: Sample, name: Hashable) -> tuple[Floats, dict[str, float]]:
    """The column that multiplies the feature, and its value in the two subgroups to report."""
    covariates = sample.covariates
    term = next((term for term in design.terms if term.variable == name), None)
    if term is None:
        raise InputError(f"interaction is {name!r}. Name one of the covariates in adjust: {list(covariates)}.")
    if term.knots:
        raise InputError(f"interaction {name!r} is a spline, which has no one product with a feature. Make it linear.")
    if len(term.names) > 1:
        raise InputError(f"interaction {name!r} has {len(term.names) + 1} levels. Merge them into two, or compare two.")
    values = term.columns(covariates)[:, 0]
    if term.levels:
        return values, {str(term.levels[term.reference]): 0.0, str(term.levels[term.compared[0]]): 1.0}
    by_subject = term.columns(sample.values(name).to_frame())[:, 0]
    mean = by_subject.mean()
    distinct = np.unique(values)
    points = distinct if len(distinct) == 2 else mean + np.array([-1, 1]) * by_subject.std(ddof=1)
    return values - mean, {f"{point:.6g}": point - mean for point in points}


def _circumstances(sample: Sample, cause: Hashable) -> Floats:
    """Besides the covariates, what makes a sample's event likelier to be seen: its entry and its groups.

    Its residual also grows with its weight.
    """
    outcome = sample.outcome
    seen = outcome.codes == outcome.code(cause)
    columns = [np.zeros(len(outcome)) if outcome.entry is None else outcome.entry - outcome.entry.mean()]
    columns.append(columns[0] ** 2)
    for codes in (sample.strata, sample.censoring_groups):
        if codes is not None:
            columns.append(np.bincount(codes, seen)[codes] / np.bincount(codes)[codes])
    if sample.subcohort:  # a sample's own weight would give its outcome away
        columns.append(sample.subcohort.weight[sample.subcohort.stratum])
    elif sample.weights is not None:
        columns.append(sample.weights**2)
    return np.column_stack(columns)
