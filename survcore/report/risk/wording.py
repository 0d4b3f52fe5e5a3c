"""Sentences about a risk model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from survcore.report.formats import MISSING, counted, duration, listed, paragraph, sentences, telling_decimals
from survcore.report.methods import hazard_methods, spline_methods
from survcore.report.section import Cell, Results
from survcore.report.wording import Wording
from survcore.study.risk import APPARENT, CLINICAL, CROSS_VALIDATED, WITH_SIGNATURE, RiskGroups

MOST_PLOTTED = 6
METRICS = {
    "auc": "AUC",
    "c_index": "C-index",
    "brier": "Brier score",
    "scaled_brier": "Scaled Brier",
    "oe_ratio": "O/E",
    "calibration_intercept": "Calibration intercept",
    "calibration_slope": "Calibration slope",
}
# The values of no interest, beside the 0 of a difference.
NULLS: dict[str, list[float]] = {"auc": [0.5], "c_index": [0.5], "oe_ratio": [1], "calibration_slope": [1]}
MEANINGS = {
    "AUC and C-index": "The chance that one who has the event gets a higher risk than one who has not had it: by the "
    "horizon (AUC), or by that person's event time (C-index). Those with a competing event count as not having it. "
    "0.5 is chance.",
    "Brier score": "The mean squared error of the risks, so lower is better. The scaled score is the share of the "
    "error of giving everyone the same risk that the model removes.",
    "O/E, intercept and slope": "Observed over mean predicted risk is 1, and the intercept 0, if the risks are right "
    "on average. A slope below 1 means that they are too extreme, and above 1 too alike.",
    "Cross-validated and apparent": "A cross-validated risk comes from a model that was built without that sample. "
    "Apparent figures reuse the training samples, and flatter the model.",
}


def cohort_name(cohort: str) -> str:
    return {APPARENT: "Apparent", CROSS_VALIDATED: "Cross-validated"}.get(cohort, f"External: {cohort}")


def figure(value: float, metric: str, limits: Sequence[float] = ()) -> str:
    """With more digits if those of the interval's `limits` would hide whether it holds the value of no interest."""
    decimals = 2 if metric.startswith(("oe", "calibration")) else 3
    decimals = max(telling_decimals(decimals, limits, null) for null in (0, *NULLS.get(metric, ())))
    return MISSING if pd.isna(value) else f"{value:z.{decimals}f}".replace("-", "−")


def estimate(row: Any) -> str:
    return figure(row.estimate, row.metric, (row.ci_low, row.ci_high))


def interval(row: Any) -> str:
    limits = row.ci_low, row.ci_high
    return "" if pd.isna(row.ci_low) else " to ".join(figure(limit, row.metric, limits) for limit in limits)


def estimate_cell(row: Any, *, strong: bool = False) -> Cell:
    return Cell(MISSING) if row is None else Cell(estimate(row), interval(row), strong)


@dataclass(frozen=True)
class RiskWording(Wording):
    start: float  # the first entry
    label: str = ""  # the study's name for the model of the `terms`

    def when(self, horizon: float) -> str:
        return duration(horizon, self.endpoint.unit)

    @property
    def clock(self) -> str:
        """What every figure and table is about."""
        among = f", for those event-free at {self.when(self.start)}" if self.start else ""
        return f"in {self.endpoint.unit} since {self.endpoint.origin}{among}"

    @property
    def unseen(self) -> list[str]:
        """The cohorts whose samples the models had not seen."""
        return [CROSS_VALIDATED, *self.analysis.external]

    @property
    def further_predictors(self) -> list[str]:
        """Those that are compared with the clinical ones."""
        return [*([WITH_SIGNATURE] if self.analysis.signature else []), *self.analysis.compare]

    @property
    def informed(self) -> list[str]:
        """The predictors that can tell samples apart."""
        return [*([CLINICAL] if self.analysis.terms else []), *self.further_predictors]

    @property
    def reference(self) -> str:
        return self.label or ("the clinical model" if self.analysis.terms else "no predictors")

    @property
    def first_model(self) -> str:
        return f"the {self.model(self.analysis.models[0]).replace('Cause', 'cause')} model"

    def as_series(self, rows: pd.DataFrame) -> pd.DataFrame:
        """A line of a plot for each model or, if predictors are compared, for each of those in the first model."""
        if not self.further_predictors:
            return rows.assign(series=rows["model"].map(self.model))
        own = rows[rows["model"] == self.analysis.models[0]]
        return own.assign(series=own["predictors"].map(self.predictors))

    @property
    def series_note(self) -> str:
        return f"These are {self.first_model}s." if self.further_predictors else ""

    def predictors(self, predictors: str) -> str:
        if predictors == CLINICAL:
            return self.label or ("Clinical" if self.analysis.terms else "No predictors")
        return f"With {listed(self.analysis.scanned_assays)}" if predictors == WITH_SIGNATURE else predictors

    def question(self) -> str:
        assays = self.analysis.scanned_assays
        compared = list(self.analysis.compare)
        asked = sentences(
            f"How well can the risk of {self.analysis.cause} be predicted",
            assays and f"{'do' if len(assays) > 1 else 'does'} {listed(assays)} add anything",
            compared and f"how {'do' if len(compared) > 1 else 'does'} {listed(compared)} compare",
        )
        return f"{', '.join(asked[:-1])}, and {asked[-1]}?" if len(asked) > 1 else f"{asked[0]}?"

    def estimand(self) -> str:
        analysis = self.analysis
        horizons = listed(f"{horizon:g}" for horizon in sorted(self.endpoint.horizons))
        inputs = sentences(*analysis.terms, analysis.signature and f"a signature of {listed(analysis.scanned_assays)}")
        others = "".join(f"; or, in the model {name}, from {listed(terms)}" for name, terms in analysis.compare.items())
        when = f"{horizons} {self.clock.removeprefix('in ')}"
        return f"The probability of {analysis.cause} by {when}{self.rivals}, from {listed(inputs)}{others}."


def methods(results: Results) -> list[str]:
    analysis = results.analysis
    endpoint = results.endpoint
    signature = results.analysis.signature
    delayed = endpoint.enters_late
    followed = results.table("performance")["note"].str.contains("weights follow").any()
    weighted = delayed or analysis.weights or analysis.censoring_groups or followed
    terms = results.study.analyses[results.name].covariates  # without their labels, which hide an assay's name
    names_features = analysis.scanned_features or any(results.study.split(term)[0] for term in terms)
    return sentences(
        paragraph(
            hazard_methods(results),
            analysis.terms and f"The predictors were {listed(analysis.terms, 100)}.",
            *(f"The model {name} had {listed(terms, 100)} instead." for name, terms in analysis.compare.items()),
            spline_methods(results),
            analysis.interactions
            and f"The models had the interactions {listed(map('*'.join, analysis.interactions))}.",
            "cause_specific" in analysis.models
            and len(endpoint.cause_names) > 1
            and "Absolute risk from the cause-specific models combined the hazards of all causes.",
        ),
        signature
        and paragraph(
            f"For each hazard, an elastic-net signature [@zou2005] (alpha {signature.alpha:g}) was chosen among the "
            f"standardised features of the {listed(signature.assay)} data, with any other predictors unpenalised.",
            len(signature.assay) > 1
            and "The assays' penalties were in the ratio of those that were best for each alone.",
            signature.max_features
            and f"It was limited to {counted(signature.max_features, 'feature')}, chosen for {analysis.cause}, and the "
            "same cross-validation chose how far to relax their shrinkage.",
            "A missing value counted as the feature's training mean.",
            f"The penalty maximised the partial likelihood in {signature.inner_folds}-fold cross-validation.",
        ),
        paragraph(
            f"The models were validated by {analysis.folds}-fold cross-validation, stratified by status and time"
            + (f" and with each {analysis.cluster} kept whole." if analysis.cluster else "."),
            "Cleaning, scaling, selection, tuning and fitting were repeated within each training set.",
            names_features and "The choice of the named features was made beforehand, and was not repeated.",
            analysis.external and f"The final models were applied unchanged to {_external_cohorts(results)}.",
            "Calibration, discrimination, prediction error and net benefit were measured as van Geloven and others "
            "describe [@vangeloven2022], with inverse-probability weights for censoring"
            + (" and delayed entry." if delayed else "."),
            "The calibration intercept, slope and spline were fitted on the complementary log-log scale to "
            + ("the weighted statuses at the horizon." if weighted else "jackknife pseudo-values."),
            "The cross-validated AUC and C-index compared only samples of the same fold.",
            "Intervals came from influence functions. Since the folds are not independent, the cross-validated "
            "variances of the AUC, C-index, Brier scores and slope were widened by how much their models differed.",
        ),
        (signature or analysis.compare)
        and "Models were compared on the same samples and folds, by paired differences that were averaged over the "
        "horizons.",
        analysis.risk_groups and _grouping(analysis.risk_groups),
        analysis.validate_by
        and f"Each {analysis.validate_by} was also held out in turn, with all of the training repeated, and the "
        "figures were combined by a random-effects model.",
    )


def _external_cohorts(results: Results) -> str:
    names = results.analysis.external
    sizes = results.table("performance").groupby("cohort")["n"].max()
    described = [f"{name} ({counted(sizes[name], 'sample')})" if name in sizes else name for name in names]
    return f"the external {'cohorts' if len(names) > 1 else 'cohort'} {listed(described, 20)}"


def _grouping(groups: RiskGroups) -> str:
    shares = listed(f"{100 * share:.3g}%" for share in groups.quantiles or groups.risks)
    cuts = (
        f"the {shares} quantiles of each training set's predicted risks" if groups.quantiles else f"risks of {shares}"
    )
    return (
        f"Risk groups were cut at {cuts}. Their incidence was estimated only in samples that the model had not seen, "
        "and compared by Gray's test [@gray1988]. In cross-validation its statistic was halved, since the folds help "
        "to predict each other."
    )
