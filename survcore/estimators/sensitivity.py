"""One feature's ratio under other reasonable analyses, and whether its conclusion survives each."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from math import ceil
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from survcore.arrays import Floats
from survcore.engine.risk_sets import RiskSets
from survcore.errors import InputError
from survcore.estimators.comparisons import chi_squared, nested_test
from survcore.estimators.curve import just_after
from survcore.estimators.design import Design, varying
from survcore.estimators.effects import quartiles
from survcore.estimators.fit import Fit
from survcore.estimators.grouping import MOST_DISCRETE_VALUES, has_more_values
from survcore.estimators.imputation.tables import TableStack
from survcore.estimators.sample import Sample
from survcore.estimators.scanner import FeatureBlock, Options, Scanner
from survcore.estimators.terms import USUAL_KNOTS, quantile_knots
from survcore.estimators.wald import two_sided
from survcore.significance import LEVEL

COLUMNS = [
    *("variant", "detail", "verdict", "status", "n", "events"),
    *("beta", "se", "hr", "ci_low", "ci_high", "p", "p_linearity", "note"),
]
KEPT_SHARE = 0.5
EARLY_SHARE = 0.1


@dataclass(frozen=True)
class MainFit:
    """All that the variants need of the model that they vary."""

    status: str
    n: int
    events: int
    supremum: float
    influence: Floats  # each subject's, on the coefficient that is examined

    @classmethod
    def of(cls, fit: Fit, term: str) -> Self:
        influence = fit.influence_of_subjects(fit.design.places[term][0])
        return cls(fit.status, fit.n, fit.events, fit.supremum, influence)


@dataclass
class SensitivityFits:
    """`feature` is a covariate of `sample`. With a `modifier`, it is their product that is examined."""

    sample: Sample
    cause: Hashable
    model: str
    ties: str
    feature: str
    modifier: str | None = None
    scanned: Mapping[str, float] | None = None  # the scan's own ratio and p, whose weights may follow the feature
    # The log likelihoods of models without the feature. Several variants have the same, and so do other features.
    suprema: dict[bytes, float] = field(default_factory=dict)
    main: MainFit | None = None  # if the model was fitted before

    def table(self, adjustments: Mapping[str, pd.DataFrame], early: float | None, influential: float) -> pd.DataFrame:
        """Each of `adjustments` has other covariates for the sample's rows. `influential` is a share of samples."""
        rows = []
        for variant, detail, run in self._variants(adjustments, early, influential):
            try:
                rows.append({"variant": variant, "detail": detail, "note": "", **run()})
            except InputError as error:
                rows.append({"variant": variant, "detail": detail, "note": str(error)})
        return _with_verdicts(pd.DataFrame(rows, columns=COLUMNS))

    def _variants(
        self, adjustments: Mapping[str, pd.DataFrame], early: float | None, influential: float
    ) -> Iterator[tuple[str, str, Callable[[], dict[str, Any]]]]:
        sample = self.sample
        outcome = self.sample.outcome
        own = sample.covariates[[name for name in (self.modifier, self.feature) if name]]
        yield "main", "", self._main_row
        if own.shape != sample.covariates.shape:
            yield "unadjusted", "", partial(self._refitted, replace(sample, covariates=own))
        for name, others in adjustments.items():
            covariates = pd.concat([others.drop(columns=own.columns, errors="ignore"), own], axis=1)
            complete = np.flatnonzero(covariates.notna().all(axis=1))
            yield "adjusted", name, partial(self._refitted, replace(sample, covariates=covariates).take(complete))
        values = sample.covariates[self.feature]
        if has_more_values(values, 2):
            scores = ndtri((values.rank().to_numpy() - 0.5) / len(values))
            ranked = sample.covariates.assign(**{self.feature: scores * values.std() / scores.std(ddof=1)})
            yield "rank_normal", "", partial(self._refitted, replace(sample, covariates=ranked))
        if has_more_values(values, MOST_DISCRETE_VALUES):
            yield "spline", "", self._curved
        began = _first_at_risk(sample)
        if early is None:
            times = (outcome.time - began)[outcome.codes == outcome.code(self.cause)]
            early = float(np.quantile(times, EARLY_SHARE, method="inverted_cdf"))
        yield "without_early", f"{early:.4g}", partial(self._refitted, _after(sample, just_after(began + early)))
        # A rare feature's influence lies with its carriers, and a share of everyone would take all their events.
        carriers = pd.unique(sample.subject[values != values.mode().iloc[0]])
        count = ceil(influential * len(carriers))
        yield "without_influential", str(count), partial(self._without_influential, count)

    @property
    def _target(self) -> str:
        return f"{self.feature}*{self.modifier}" if self.modifier else self.feature

    @cached_property
    def _sets(self) -> RiskSets:
        return self.sample.risk_sets(self.cause, self.model, self.ties)

    @cached_property
    def _main(self) -> MainFit:
        return self.main or MainFit.of(self._fit(self.sample), self._target)

    def _fit(self, sample: Sample, knots: tuple[float, ...] = ()) -> Fit:
        """With `knots`, the feature is a spline."""
        if not len(sample.outcome):
            raise InputError("No sample is left.")
        covariates = varying(sample.covariates, kept=(self.feature, self.modifier))
        design = sample.design(covariates, interactions=[(self.feature, self.modifier)] if self.modifier else ())
        if knots:
            design = self._bent(design, knots)
        sets = self._sets if sample.outcome is self.sample.outcome else None
        return Fit(replace(sample, covariates=covariates), self.cause, self.model, self.ties, design, sets)

    def _bent(self, design: Design, knots: tuple[float, ...]) -> Design:
        return design.with_term(replace(design.term(self.feature), knots=knots))

    def _main_row(self) -> dict[str, Any]:
        if self.scanned is None:
            return self._refitted(self.sample)
        return {"status": self._main.status, "n": self._main.n, "events": self._main.events, **self.scanned}

    def _refitted(self, sample: Sample) -> dict[str, Any]:
        return self._row(self._fit(sample))

    def _row(self, fit: Fit) -> dict[str, Any]:
        """A spline's ratio is its mean slope between the quartiles."""
        low, high = quartiles(fit.sample.covariates[self.feature])
        ends = fit.design.term(self.feature).columns(pd.DataFrame({self.feature: [low, high]}))
        contrast = np.zeros((1, len(fit.beta)))
        contrast[0, fit.design.places[self._target]] = (ends[1] - ends[0]) / (high - low)
        sizes = {"status": fit.status, "n": fit.n, "events": fit.events}
        return {**fit.ratios(contrast).iloc[0], **sizes, "p": self._p(fit)}

    def _p(self, fit: Fit) -> float:
        """By the scan's own test. That takes one coefficient, so a spline has the test of nested models."""
        if (fit.likelihood_holds and fit.status == "ok") or fit.design.term(self.feature).knots:
            smaller = replace(fit.design, interactions=()) if self.modifier else fit.design.without(self.feature)
            if not (fit.likelihood_holds and smaller.names):
                return nested_test(fit, smaller).p
            key = fit.fingerprint(smaller)
            if key not in self.suprema:
                self.suprema[key] = fit.with_design(smaller).supremum
            return _likelihood_ratio(fit, smaller, self.suprema[key])
        others = replace(fit.sample, covariates=fit.sample.covariates.drop(columns=self.feature))
        options = Options(self.ties, min_events=1, ph_test=False, interaction=self.modifier, min_carriers=1)
        scanner = Scanner(others, self.cause, self.model, options)
        values = fit.sample.covariates[[self.feature]]
        estimates = scanner.estimate(FeatureBlock(values.to_numpy(float, copy=True), values.columns))
        return float(two_sided(estimates.deviate)[0])

    def _curved(self) -> dict[str, Any]:
        below = self._main.supremum
        curved = self._fit(self.sample, quantile_knots(self.sample.values(self.feature).to_numpy(float)))
        straight = self._bent(curved.design, ())
        p = _likelihood_ratio(curved, straight, below) if curved.likelihood_holds else nested_test(curved, straight).p
        return self._row(curved) | {"p_linearity": p}

    def _without_influential(self, count: int) -> dict[str, Any]:
        strongest = np.argsort(-np.abs(self._main.influence), kind="stable")[:count]
        fit = self._fit(self.sample.take(np.flatnonzero(~np.isin(self.sample.subject, strongest))))
        # A sandwich is a sum of squared influences, so it is far too small once the largest are picked out.
        fit.covariance = fit.cautious_covariance()
        return self._row(fit)


def _likelihood_ratio(fit: Fit, smaller: Design, supremum: float) -> float:
    """The p against a smaller model, whose log likelihood is known."""
    extra = len(fit.design.names) - len(smaller.names)
    return chi_squared(2 * (fit.supremum - supremum), extra, "likelihood_ratio").p


def _with_verdicts(table: pd.DataFrame) -> pd.DataFrame:
    """Compare each variant with the main analysis in the first row. The first verdict that applies is given."""
    kept = table["beta"] / (table["beta"].iloc[0] or np.nan)
    main_is_significant = np.full(len(table), table["p"].iloc[0] < LEVEL)
    verdicts = {
        "not_fitted": table["p"].isna(),
        "no_association": (table["p"] >= LEVEL) & ~main_is_significant,
        "lost": table["p"] >= LEVEL,
        "appears": ~main_is_significant,
        "reversed": (kept < 0) & (table["variant"] != "spline"),
        "weakened": kept < KEPT_SHARE,
    }
    return table.assign(verdict=np.select(list(verdicts.values()), list(verdicts), "holds"))


def pooled_variants(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Pool each imputation's `SensitivityFits.table`. The first row is the scan's own, which is pooled already."""
    if len(tables) == 1:
        return tables[0]
    stack = TableStack([table[1:] for table in tables], ["variant", "detail"])
    stack.ratios()
    stack.worst_status()
    stack.signed_test("p")
    curved = stack.table["variant"] == "spline"
    stack.table["p"] = stack.table["p"].mask(curved, stack.unsigned_test("p", USUAL_KNOTS - 1))
    stack.table["p_linearity"] = stack.unsigned_test("p_linearity", USUAL_KNOTS - 2)
    return _with_verdicts(pd.concat([tables[0][:1], stack.table], ignore_index=True))


def _first_at_risk(sample: Sample) -> Floats:
    """For each row, its subject's entry. On an age scale, early events are those soon after it, not the youngest."""
    if sample.outcome.entry is None:
        return np.zeros(len(sample.outcome))
    return pd.Series(sample.outcome.entry).groupby(sample.subject).transform("min").to_numpy().clip(0)


def _after(sample: Sample, times: Floats) -> Sample:
    """The follow-up of each row past its own time."""
    rows = np.flatnonzero(sample.outcome.time > times)
    late = sample.take(rows)
    if late.outcome.entry is not None:
        late.outcome.entry = np.maximum(late.outcome.entry, times[rows])
    return late
