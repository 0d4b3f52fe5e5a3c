"""What the model says about absolute risk: adjusted curves, their contrasts, and calibration."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd

from survcore.analyses.calibration import apparent_calibration, fits_for_risks
from survcore.analyses.tables import stacked
from survcore.analyses.task import Task
from survcore.errors import InputError
from survcore.estimators.adjusted import CONTRAST_COLUMNS, CURVE_COLUMNS, adjusted_curves
from survcore.estimators.calibration import COLUMNS
from survcore.estimators.design import Design
from survcore.estimators.grouping import EVERYONE
from survcore.estimators.sample import Sample
from survcore.estimators.terms import Term
from survcore.study.wording import spelling


def run(task: Task) -> dict[str, pd.DataFrame]:
    analysis, horizons = task.analysis, task.endpoint.horizons
    sample, design = task.sample, Design.of(task.cohort.covariates, **task.term_options)
    fits = cache(partial(fits_for_risks, analysis, sample, design))
    own = (
        name for name in (*sample.covariates, *analysis.strata) if spelling(name) == spelling(analysis.group_by or "")
    )
    by, curves, contrasts = next(own, None), [], []
    for model in analysis.models:
        try:
            if analysis.group_by and not by:
                found = adjusted_curves(
                    fits_for_risks(analysis, *_with_group(task, sample, design), model), analysis.group_by, horizons
                )
            else:
                found = adjusted_curves(fits(model), by, horizons)
        except InputError as error:
            found = pd.DataFrame({"group": [EVERYONE], "cause": analysis.cause, "note": str(error)}), pd.DataFrame()
        curves.append(found[0].assign(model=model))
        contrasts.append(found[1].assign(model=model))
    calibration = apparent_calibration(sample, fits, analysis.models, analysis.cause, horizons) if horizons else ()
    return {
        "adjusted": stacked(curves, ["model", *CURVE_COLUMNS]),
        "contrasts": stacked(contrasts, ["model", *CONTRAST_COLUMNS]),
        "calibration": stacked(
            [table.assign(cohort="apparent") for table in calibration], ["cohort", "model", *COLUMNS]
        ),
    }


def _with_group(task: Task, sample: Sample, design: Design) -> tuple[Sample, Design]:
    """A group that the model lacks joins it, among the samples that have one.

    As strata it needs no constant ratio, which nothing would test. But other strata seldom hold every group for long.
    """
    assert task.cohort.groups is not None
    groups = task.cohort.groups.iloc[sample.subject]
    if groups.nunique() < 2:
        raise InputError(f"{groups.name!r} has fewer than two groups to compare.")
    if sample.strata is None:
        wider = replace(sample, strata=groups.cat.codes.to_numpy(np.int64), strata_values=task.cohort.groups.to_frame())
    else:
        wider, design = replace(sample, covariates=sample.covariates.join(groups)), design.with_term(Term.of(groups))
    return wider.take(np.flatnonzero(groups.notna())), design
