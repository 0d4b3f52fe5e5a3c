"""What the model says about absolute risk: adjusted curves, their contrasts, and calibration."""

from collections.abc import Hashable
from dataclasses import replace
from functools import cache, partial, reduce

import numpy as np
import pandas as pd

from survcore.analyses.calibration import apparent_calibration, fits_for_risks, hazard_of
from survcore.analyses.imputation.tasks import completed
from survcore.analyses.tables import stacked
from survcore.analyses.task import Task
from survcore.errors import InputError
from survcore.estimators.adjusted import CONTRAST_COLUMNS, CURVE_COLUMNS, adjusted_curves
from survcore.estimators.baselines import moves_with_groups, own_baselines
from survcore.estimators.calibration import COLUMNS
from survcore.estimators.design import Design
from survcore.estimators.grouping import EVERYONE, NOT_ADJUSTED
from survcore.estimators.imputation.tables import pooled_calibration, pooled_contrasts, pooled_curves
from survcore.estimators.risk import Hazard
from survcore.estimators.sample import Sample
from survcore.estimators.terms import Term
from survcore.study.model import ModelAnalysis
from survcore.study.wording import examples, spelling


def run(task: Task[ModelAnalysis]) -> dict[str, pd.DataFrame]:
    design = task.stretches.design(**task.term_options)
    groups = task.cohort.groups
    inseparable = _inseparable(task, design)
    if not task.cohort.is_pooled or task.stretches.varying or task.stretches.interrupted:
        return _tables(task, design, inseparable)
    # Groups that are no term join the model behind the curves, so its imputations must know them.
    joins = groups is not None and _named_in_model(task, task.sample) is None
    found = [_tables(each, design, inseparable) for each in completed(task, pd.DataFrame(groups) if joins else None)]
    return {
        "adjusted": pooled_curves([each["adjusted"] for each in found]),
        "contrasts": pooled_contrasts([each["contrasts"] for each in found]),
        "calibration": pooled_calibration([each["calibration"] for each in found], ["model"]),
    }


def _inseparable(task: Task[ModelAnalysis], design: Design) -> list[str]:
    """The terms that move with `group_by`. Adjusting for one would leave only a part of the groups' difference."""
    groups = task.cohort.groups
    if groups is None:
        return []
    recorded = task.cohort.recorded_covariates
    others = {term.variable for term in design.terms} - {_named_in_model(task, task.sample)}
    return [str(name) for name, values in recorded.items() if name in others and moves_with_groups(values, groups)]


def _tables(task: Task[ModelAnalysis], design: Design, inseparable: list[str]) -> dict[str, pd.DataFrame]:
    analysis = task.analysis
    horizons = task.endpoint.horizons
    sample = task.stretches
    fits = cache(partial(fits_for_risks, analysis, sample, design))
    curves = []
    contrasts = []
    for model in analysis.models:
        try:
            sample.refuse_risks()
            grouped, terms, by = _with_groups(task, sample, reduce(Design.without, inseparable, design))
            is_same = grouped is sample and terms is design
            refitted = fits(model) if is_same else fits_for_risks(analysis, grouped, terms, model)
            own_curves, own_contrasts = adjusted_curves(refitted, by, horizons)
        except InputError as error:
            own_curves = pd.DataFrame({"group": [EVERYONE], "cause": task.cause, "note": str(error)})
            own_contrasts = pd.DataFrame()
        curves.append(own_curves.assign(model=model))
        contrasts.append(own_contrasts.assign(model=model))

    def hazards(model: str) -> dict[Hashable, Hazard]:
        return {fit.cause: hazard_of(fit) for fit in fits(model)}

    predicts = horizons and not (sample.varying or sample.interrupted)
    calibration = apparent_calibration(sample, hazards, analysis.models, task.cause, horizons) if predicts else ()
    adjusted = stacked(curves, ["model", *CURVE_COLUMNS])
    if inseparable:
        has_no_note = adjusted["note"] == ""
        adjusted.loc[has_no_note, "note"] = f"{examples(inseparable)} {NOT_ADJUSTED}"
    return {
        "adjusted": adjusted,
        "contrasts": stacked(contrasts, ["model", *CONTRAST_COLUMNS]),
        "calibration": stacked(
            [table.assign(cohort="apparent") for table in calibration], ["cohort", "model", *COLUMNS]
        ),
    }


def _named_in_model(task: Task[ModelAnalysis], sample: Sample) -> str | None:
    """The stratum or term that `group_by` is."""
    names = [*task.analysis.strata, *sample.covariates]
    return next((name for name in names if spelling(name) == spelling(task.analysis.group_by)), None)


def _with_groups(task: Task[ModelAnalysis], sample: Sample, design: Design) -> tuple[Sample, Design, str | None]:
    """The model behind the curves, and its name for `group_by`. One that it lacks joins it, where it is known."""
    analysis = task.analysis
    groups = task.cohort.groups
    if groups is None:
        return sample, design, None
    by = _named_in_model(task, sample) or analysis.group_by
    if by in analysis.strata:
        return sample, design, by
    if by not in sample.covariates:
        groups = groups.iloc[sample.subject]
        if groups.nunique() < 2:
            raise InputError(f"{by!r} has fewer than two groups to compare.")
        sample = replace(sample, covariates=sample.covariates.join(groups)).take(np.flatnonzero(groups.notna()))
        design = design.with_term(Term.of(groups))
    if not analysis.constant_ratio:
        sample, design = own_baselines(sample, design, by)
    return sample, design, by
