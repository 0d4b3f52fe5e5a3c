"""The study's contrasts, at its chosen times and as curves."""

from collections.abc import Hashable
from functools import cache, partial

import numpy as np
import pandas as pd

from survcore.analyses.checks import Check, checks_table
from survcore.analyses.joint.fit import leading_markers, refit, stacked
from survcore.analyses.task import Task
from survcore.cohort.joint import contrast_markers
from survcore.errors import InputError
from survcore.estimators.joint.contrasts import Stated
from survcore.estimators.joint.fit import JointFit
from survcore.study.joint import Contrast, Joint, Side

DEFAULT = "one_sd_above_mean"
CURVE_POINTS = 41
KEYS = ["contrast", "feature", "cause", "time"]


def run(task: Task[Joint]) -> dict[str, pd.DataFrame]:
    outcome = task.cohort.outcome
    joint = task.analysis
    fit_of = cache(partial(refit, task))
    first = outcome.first_entry
    last = outcome.time.max()
    horizons = sorted(time for time in task.endpoint.horizons if first <= time <= last)
    horizons = horizons or [float(f"{(first + last) / 2:.4g}")]
    stated = []
    curves = []
    failures = []
    for name, contrast in joint.contrasts.items() or [(DEFAULT, None)]:
        named = contrast_markers(contrast, task.cohort.visits) if contrast else []
        stated_times = contrast.times if contrast and contrast.times else horizons
        times = [*stated_times, *np.linspace(first, last, CURVE_POINTS)]
        for marker in named or leading_markers(task):
            try:
                for table in _by_cause(task, fit_of(marker), contrast, times):
                    stated.append(table[:-CURVE_POINTS].assign(contrast=name, feature=marker))
                    curves.append(table[-CURVE_POINTS:].assign(contrast=name, feature=marker).drop(columns="sentence"))
            except InputError as error:
                failures.append(
                    Check("Contrast", True, f"{name} has no result for {marker!r}. {_unnamed(str(error), contrast)}")
                )
    if joint.contrasts and not stated and not failures:
        failures.append(Check("Contrast", True, f"No marker has an estimate for {joint.cause}, so none is computed."))
    tables = {"contrasts": stacked(stated, KEYS), "contrast_curves": stacked(curves, KEYS)}
    return tables | {"contrast_checks": checks_table(failures)}


def _by_cause(task: Task[Joint], fit: JointFit, contrast: Contrast | None, times: list[float]) -> list[pd.DataFrame]:
    a, b = map(_side, contrast.sides.values()) if contrast else (fit.typical(1), fit.typical(0))
    hold = bool(contrast and contrast.hold_covariates)
    cause = task.cause
    causes = [cause, *(other for other in fit.causes if other != cause)]
    tables = [fit.contrast(a, b, times, cause=c, hold_covariates=hold, unit=task.endpoint.unit) for c in causes]
    for table in tables:
        for column in ("numerator", "denominator", "sentence"):
            table[column] = table[column].map(partial(_unnamed, contrast=contrast))
    return tables


def _unnamed(text: str, contrast: Contrast | None) -> str:
    """These tables are shared, so the subjects are A and B."""
    samples = [side.sample for side in contrast.sides.values()] if contrast else []
    named = [(sample, letter) for sample, letter in zip(samples, "AB", strict=False) if sample]
    for sample, letter in sorted(named, key=lambda pair: -len(pair[0])):
        text = text.replace(f"sample {sample}", f"subject {letter}").replace(f"Sample {sample!r}", f"Subject {letter}")
    return text


def _side(side: Side) -> Hashable | Stated:
    return side.sample if side.intercept is None else Stated(side.intercept, side.slope, side.covariates)
