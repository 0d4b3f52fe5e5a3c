"""The leading features' models, fitted again in full for their residuals and baselines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from survcore.analyses.calibration import hazard_of
from survcore.analyses.imputation.tasks import completed
from survcore.analyses.scan.ranking import EXAMINED, top_features
from survcore.analyses.task import Task
from survcore.cohort import VISIT_ID, VISIT_TIME
from survcore.cohort.assays.features import CleanedBlock
from survcore.estimators.counting_process import Stretches
from survcore.estimators.design import Design, varying
from survcore.estimators.fit import Fit
from survcore.estimators.risk import Hazard
from survcore.estimators.sample import Sample
from survcore.estimators.sensitivity import MainFit
from survcore.study.analyses import Scan

FEATURE = "(feature)"


@dataclass
class Refit:
    task: Task[Scan]
    block: CleanedBlock
    feature: str
    scale: float
    scanned: dict[str, dict[str, float]]  # the scan's row by model, where it has an estimate for the cause of interest
    # By model, what is kept of the fits that were made already.
    hazards: dict[str, Hazard] = field(default_factory=dict)
    main_fits: dict[str, MainFit] = field(default_factory=dict)

    @property
    def models(self) -> list[str]:
        return list(self.scanned)

    @property
    def other_levels(self) -> pd.DataFrame:
        return self.task.cohort.other_levels(self.feature)

    @cached_property
    def values(self) -> pd.Series:
        """The feature for each of the cohort's samples; for a marker, its first measurement."""
        visits = self.task.cohort.visits
        if self.block.values is not None:
            return self.block.values[self.feature]
        assert visits is not None
        first = visits.sort_values(VISIT_TIME).groupby(VISIT_ID)[self.feature].first()
        return first.reindex(self.task.cohort.outcome.index)

    @cached_property
    def sample(self) -> Sample:
        """The rows where the feature is observed. The last covariate is the term that the scan reports."""
        sample, own = self._with_own_columns()
        observed = np.flatnonzero(own.notna().all(axis=1))
        sample = sample.take(observed)
        own = own.iloc[observed]
        partners = [*(f"feature in {assay}" for assay in self.task.analysis.feature_adjust), *self.other_levels]
        own = own.set_axis([*(f"({name})" for name in partners), FEATURE], axis=1)
        own[FEATURE] = (own[FEATURE] - own[FEATURE].mean()) / self.scale
        modifier = self.task.analysis.interaction
        if modifier:
            column = sample.covariates[[modifier]]
            codes = Design.of(column).matrix(column)[:, 0]
            own[f"{FEATURE}*{modifier}"] = own[FEATURE] * (codes - codes.mean())
        return replace(sample, covariates=varying(pd.concat([sample.covariates, own], axis=1)))

    def _with_own_columns(self) -> tuple[Sample, pd.DataFrame]:
        if self.block.values is None:
            stretches = Stretches(self.task.sample, self.task.time_varying)
            sample = stretches.sample
            return sample, pd.DataFrame(stretches.carried([self.feature])[0], sample.outcome.index)
        sample = self.task.stretches
        own = [*(matrix[self.feature] for matrix in self.block.adjust or []), self.other_levels, self.values]
        return sample, pd.DataFrame(np.column_stack(own)[sample.subject], sample.outcome.index, dtype=float)

    def imputed(self, most: int | None = None) -> list["Refit"]:
        """Itself in imputations that know the feature, if the scan pools any."""
        if not self.task.cohort.is_pooled:
            return [self]
        own = pd.DataFrame(np.column_stack([self.values, self.other_levels]), self.task.cohort.outcome.index)
        return [replace(self, task=task) for task in completed(self.task, own.fillna(own.mean()), most)]

    @cached_property
    def completed_sample(self) -> Sample:
        """`sample`, in the first of those imputations."""
        return self.imputed(1)[0].sample

    def fit(self, model: str) -> Fit:
        task = self.task
        fit = Fit(self.completed_sample, task.cause, model, task.analysis.ties)
        if predicts_risks(task):
            self.hazards[model] = hazard_of(fit)
        # Otherwise the sensitivity has other imputations, or forms the product in its own way.
        if not (task.cohort.is_pooled or task.analysis.interaction) and FEATURE in fit.design.places:
            self.main_fits[model] = MainFit.of(fit, FEATURE)
        return fit


def predicts_risks(task: Task[Scan]) -> bool:
    """Time-varying values are not known in advance, so their models predict no incidence."""
    cohort = task.cohort
    changes = task.analysis.markers or cohort.varying or cohort.outcome.gaps is not None
    return not changes and not cohort.outcome.withheld


def leading_refits(
    task: Task[Scan], associations: pd.DataFrame, count: int = EXAMINED, named: Sequence[str] = ()
) -> Iterator[Refit]:
    features = dict.fromkeys([*top_features(associations, task.cause, count), *named])
    return refits_of(task, associations, list(features))


def refits_of(task: Task[Scan], associations: pd.DataFrame, features: list[str]) -> Iterator[Refit]:
    """For those of the features that have an estimate."""
    cause = task.cause
    if not features:
        return
    block = task.feature_source.named(features)
    leading = associations[associations["feature"].isin(features)]
    for feature in features:
        rows = leading[
            (leading["feature"] == feature) & (leading["cause"] == cause) & leading["status"].isin(("ok", "firth"))
        ]
        if rows.empty:
            continue
        scanned = rows.set_index("model")[["beta", "se", "hr", "ci_low", "ci_high", "p"]].to_dict("index")
        yield Refit(task, block, feature, rows["scale"].iloc[0], scanned)
