"""Cause-specific models with repeatedly measured markers, each at its last value strictly before t."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from survcore.estimators.associations import in_parts
from survcore.estimators.carriers import MIN_CARRIERS, count_carriers
from survcore.estimators.counting_process import Stretches, TimeVarying
from survcore.estimators.imputation.covariates import IMPUTATIONS, imputed_covariates
from survcore.estimators.imputation.scanner import PooledScanner, scanner_for
from survcore.estimators.outcome import Outcome
from survcore.estimators.sample import Sample, refuse_fine_gray
from survcore.estimators.scanner import FeatureBlock, Options, Scanner


def scan_markers(
    outcome: Outcome,
    visits: pd.DataFrame,
    *,
    cause: Hashable | None = None,
    model: str = "cause_specific",
    id: Hashable = "sample",
    time: Hashable = "time",
    features: Sequence[Hashable] | None = None,
    adjust: Any = None,
    splines: Any = None,
    adjust_markers: Sequence[Hashable] = (),
    onsets: Any = None,
    strata: Any = None,
    weights: Any = None,
    cluster: Any = None,
    ties: str = "efron",
    per: str = "unit",
    min_events: int = 5,
    ph_test: bool = True,
    threads: int = 1,
    interaction: Hashable | None = None,
    screen: float | None = None,
    min_carriers: int = MIN_CARRIERS,
    missing_covariates: str = "refuse",
    imputations: int | Sequence[pd.DataFrame] = IMPUTATIONS,
    auxiliary: Any = None,
    seed: int = 1,
) -> pd.DataFrame:
    """One model for each marker. `visits` has a row for each sample and time; `id` matches the outcome's index.

    A sample is at risk from its first value of the marker, and of every covariate in `adjust_markers`.
    """
    refuse_fine_gray(model)
    names = pd.Index([c for c in visits if c not in (id, time, *adjust_markers)] if features is None else features)
    sample = Sample.of(outcome, adjust, strata, weights, cluster, allow_gaps=True).with_splines(splines)
    varying = TimeVarying.of(outcome, None, onsets)
    stretches = Stretches(sample, replace(varying, visits=visits, id=id, time=time, covariates=adjust_markers))
    options = Options(ties, min_events, ph_test, threads, interaction, screen, min_carriers)
    imputed = imputed_covariates(outcome, sample, missing_covariates, imputations, auxiliary, seed)
    return marker_table(stretches, names, scanner_for(stretches.sample, imputed, cause, model, options), per)


def marker_table(stretches: Stretches, names: pd.Index, scanner: Scanner | PooledScanner, per: str) -> pd.DataFrame:

    def fit(part: slice) -> dict[str, Any]:
        values, sd = stretches.carried(names[part])
        subject = stretches.sample.subject
        rare = count_carriers(values.T, subject=subject) < scanner.options.min_carriers
        highest = pd.DataFrame(values).groupby(subject).max()
        above = (highest > np.fmin.reduce(values)).sum()
        columns = scanner.estimate(FeatureBlock(values, names[part], sd=sd, rare=rare)).columns(names[part], per)
        carriers = above.astype("Int64").mask(columns["carriers"].isna()).array
        return columns | {"n": stretches.count_subjects(values), "carriers": carriers}

    return in_parts(fit, len(names), len(stretches.sample.outcome))
