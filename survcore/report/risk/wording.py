"""Sentences about a risk model."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from survcore.report.formats import MISSING, counted, duration, listed, paragraph, sentences
from survcore.report.methods import hazard_methods
from survcore.report.section import Results
from survcore.report.wording import Wording
from survcore.study.risk import APPARENT, CROSS_VALIDATED

METRICS = {
    "auc": "AUC",
    "c_index": "C-index",
    "brier": "Brier score",
    "scaled_brier": "Scaled Brier",
    "oe_ratio": "O/E",
    "calibration_intercept": "Calibration intercept",
    "calibration_slope": "Calibration slope",
}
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


def figure(value: float, metric: str) -> str:
    decimals = 2 if metric.startswith(("oe", "calibration")) else 3
    return MISSING if pd.isna(value) else f"{value:z.{decimals}f}".replace("-", "−")


def interval(row: Any) -> str:
    return "" if pd.isna(row.ci_low) else f"{figure(row.ci_low, row.metric)} to {figure(row.ci_high, row.metric)}"


@dataclass(frozen=True)
class RiskWording(Wording):
    start: float  # the first entry

    def when(self, horizon: float) -> str:
        return duration(horizon, self.endpoint.unit)

    @property
    def clock(self) -> str:
        """What every figure and table is about."""
        among = f", for those event-free at {self.when(self.start)}" if self.start else ""
        return f"in {self.endpoint.unit} since {self.endpoint.origin}{among}"

    def predictors(self, predictors: str) -> str:
        if predictors == "clinical":
            return "Clinical" if self.analysis.terms else "No predictors"
        return f"With {self.analysis.signature.assay}"

    def question(self) -> str:
        added = f", and does {self.analysis.signature.assay} add anything" if self.analysis.signature else ""
        return f"How well can the risk of {self.analysis.cause} be predicted{added}?"

    def estimand(self) -> str:
        analysis, horizons = self.analysis, listed(f"{horizon:g}" for horizon in sorted(self.endpoint.horizons))
        inputs = [*analysis.terms, *(f"a signature of {assay}" for assay in analysis.scanned_assays)]
        when = f"{horizons} {self.clock.removeprefix('in ')}"
        return f"The probability of {analysis.cause} by {when}{self.rivals}, from {listed(inputs)}."


def methods(results: Results) -> list[str]:
    analysis, endpoint, signature = results.analysis, results.endpoint, results.analysis.signature
    delayed = endpoint.entry or endpoint.entry_age
    followed = results.table("performance")["note"].str.contains("weights follow").any()
    weighted = delayed or analysis.weights or analysis.censoring_groups or followed
    return sentences(
        paragraph(
            hazard_methods(results),
            analysis.terms and f"The predictors were {listed(analysis.terms, 100)}.",
            analysis.splines and f"Restricted cubic splines were used for {listed(analysis.splines, 100)}.",
            analysis.interactions
            and f"The models had the interactions {listed(map('*'.join, analysis.interactions))}.",
            "cause_specific" in analysis.models
            and len(endpoint.cause_names) > 1
            and "Absolute risk from the cause-specific models combined the hazards of all causes.",
        ),
        signature
        and paragraph(
            f"For each hazard, an elastic-net signature [@zou2005] (alpha {signature.alpha:g}) was chosen among the "
            f"standardised features of {signature.assay}, with any other predictors unpenalised.",
            "A missing value counted as the feature's training mean.",
            f"The penalty maximised the partial likelihood in {signature.inner_folds}-fold cross-validation.",
        ),
        paragraph(
            f"The models were validated by {analysis.folds}-fold cross-validation, stratified by status and time"
            + (f" and with each {analysis.cluster} kept whole." if analysis.cluster else "."),
            "Cleaning, scaling, selection, tuning and fitting were repeated within each training set.",
            (analysis.scanned_features or any(results.study.split(term)[0] for term in analysis.terms))
            and "The choice of the named features was made beforehand, and was not repeated.",
            analysis.external
            and f"The final models were applied unchanged to {counted(len(analysis.external), 'external cohort')}.",
            "Calibration, discrimination, prediction error and net benefit were measured as van Geloven and others "
            "describe [@vangeloven2022], with inverse-probability weights for censoring"
            + (" and delayed entry." if delayed else "."),
            "The calibration intercept, slope and spline were fitted on the complementary log-log scale to "
            + ("the weighted statuses at the horizon." if weighted else "jackknife pseudo-values."),
            "The cross-validated AUC and C-index compared only samples of the same fold.",
            "Intervals came from influence functions, with the predicted risks taken as fixed.",
            signature and "The variance of a cross-validated gain was widened, since the folds are not independent.",
        ),
    )
