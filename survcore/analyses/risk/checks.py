"""Verdicts on a risk model and its validation."""

from collections.abc import Hashable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import ndtri

from survcore.analyses.checks import Check
from survcore.analyses.risk.folds import failed
from survcore.analyses.task import Task
from survcore.cohort.cohort import Cohort
from survcore.cohort.external import ExternalCohort
from survcore.estimators.comparisons import ChiSquared, attempted, bent, continuous_terms, linearity_test
from survcore.estimators.empty_levels import left_out
from survcore.estimators.fit import Fit
from survcore.estimators.prediction.model import CLINICAL
from survcore.estimators.prediction.training import Training
from survcore.study.risk import APPARENT, BY_CENTRE, CROSS_VALIDATED, Risk
from survcore.study.wording import examples

FEWEST_EVENTS_TO_JUDGE = 100
NAMES = {"oe_ratio": "O/E", "calibration_slope": "the calibration slope"}
LARGEST_SHIFT = 1.0
LARGEST_SHARE_OUTSIDE = 0.05
MOST_BENT = 20
BEND_LEVEL = 0.01
LARGEST_FACTOR = 1.25  # by which O/E or the slope may miss 1


def model_checks(
    task: Task[Risk],
    trainings: dict[str, Training],
    predictions: pd.DataFrame,
    performance: pd.DataFrame,
    curves: pd.DataFrame,
) -> Iterator[Check]:
    models = task.analysis.models
    fits = [fit for model in models for training in trainings.values() for fit in training.fits(model)]
    penalised = [fit.cause for fit in fits if fit.status == "firth"]
    if penalised:
        message = f"A term separates the events of {examples(dict.fromkeys(penalised))}, so Firth's estimates are used."
        yield Check("Separation", True, f"{message} Merge rare levels.")
    yield from _unexposed_check(task, trainings)
    yield from _linearity_check([fit for fit in fits if fit.model == models[0]])
    yield _folds_check(task, predictions)
    yield from _named_features_check(task)
    # A model without predictors has no slope but that of its folds' chance differences.
    informed = performance if task.analysis.terms else performance[performance["predictors"] != CLINICAL]
    if len(task.endpoint.cause_names) == 1:  # Fine-Gray then repeats the Cox model
        informed = informed[informed["model"] == min(task.analysis.models)]
    yield _calibration_check(informed, task.endpoint.unit)
    yield _size_check(performance, task.endpoint.unit)
    profiles = curves.loc[curves["target"] == "profile", ["name", "outside"]].drop_duplicates()
    if len(profiles):
        far = "; ".join(f"{name!r} in {outside}" for name, outside in profiles.to_numpy() if outside)
        message = f"Outside the range of the data, so extrapolated: {far}."
        yield Check("Profiles", bool(far), message if far else "Every value lies within the range of the data.")


def _unexposed_check(task: Task[Risk], trainings: dict[str, Training]) -> Iterator[Check]:
    lost = [
        f"{name} for {fit.cause}"
        for training in trainings.values()
        for model in task.analysis.models
        for fit in training.fits(model)
        if fit.events >= task.analysis.min_events
        for name in left_out(training.design, fit.design)
    ]
    if lost:
        message = (
            f"Those at risk at the events say nothing about {examples(dict.fromkeys(lost), 8)}. The risks take that "
            "ratio to be 1, and their intervals do not allow for it. Merge such a level with another."
        )
        yield Check("Levels never at risk", True, message)


def _linearity_check(fits: list[Fit]) -> Iterator[Check]:
    """A wrong shape in any cause's hazard spoils the risks, and overall calibration need not show it."""
    lines = []
    for fit in fits:
        straight = [term.variable for term in continuous_terms(fit) if not term.knots]
        lines += [(fit, variable) for variable in straight[:MOST_BENT]]
    tested = []
    bending: dict[Hashable, list[Hashable]] = {}
    for fit, variable in lines:
        p = attempted(partial(_bend_test, fit, variable)).p
        if not np.isnan(p):
            tested.append(variable)
        if p < BEND_LEVEL / len(lines):
            bending.setdefault(fit.cause, []).append(variable)
    if bending:
        which = "; ".join(
            f"{examples(dict.fromkeys(names), 8)} in the model of {cause}" for cause, names in bending.items()
        )
        message = f"A curve fits better than a line for {which}. Name such a term in `splines`."
        yield Check("Linearity", True, message)
    elif tested:
        yield Check("Linearity", False, f"No clear bend in {examples(dict.fromkeys(tested), 8)}.")


def _bend_test(fit: Fit, variable: Hashable) -> ChiSquared:
    return linearity_test(fit, bent(fit, variable), variable)


def _named_features_check(task: Task[Risk]) -> Iterator[Check]:
    """The folds cannot repeat a choice that was made before the study file was written."""
    named = [term for term in task.analysis.covariates if task.study.split(term)[0]]
    named = [*named, *(task.analysis.scanned_features or [])]
    if named:
        message = (
            f"The study file names {examples(named)}, so no fold repeats that choice. If it rests on these samples' "
            "outcomes, as a scan's hits do, the cross-validated figures are still apparent, and too good. Let a "
            "`signature` choose from the whole assay, or validate in an `external` cohort."
        )
        yield Check("Named features", True, message)


def _folds_check(task: Task[Risk], predictions: pd.DataFrame) -> Check:
    def lacking(cohort: str) -> int:
        own = predictions[(predictions["cohort"] == cohort) & (predictions["cause"] == task.cause)]
        return own.loc[own["risk"].isna(), "sample"].nunique()

    failures = failed(task, CROSS_VALIDATED)
    unpredicted = lacking(CROSS_VALIDATED)
    message = f"Each of the {task.analysis.folds} folds was predicted by models that never saw it."
    if len(failures):
        message = f"{len(failures)} of {task.analysis.folds} folds have no model. {failures['reason'].iloc[0]}"
    elif unpredicted:
        message = "A training set can lack a sample's level or stratum, or not follow it to a horizon."
    if unpredicted:
        message += (
            f" So {unpredicted:,} samples lack a cross-validated risk at some horizon, and {lacking(APPARENT):,} "
            "an apparent one. The figures describe the others."
        )
    return Check("Cross-validation", bool(unpredicted), message)


def centres_check(task: Task[Risk], predictions: pd.DataFrame, figures: pd.DataFrame) -> Check:
    name = task.analysis.validate_by
    cautions = []
    failures = failed(task, BY_CENTRE)
    if len(failures):
        cautions.append(f"No model could be fitted without {examples(failures['part'])}. {failures['reason'].iloc[0]}")
    lacking = predictions.loc[predictions["risk"].isna(), "sample"].nunique()
    if lacking:
        cautions.append(
            f"{lacking:,} samples lack a risk at some horizon: the others may not have their level or stratum, or "
            "be followed for as long."
        )
    unjudged = figures.loc[figures["events"] == 0, "centre"].unique()
    if len(unjudged):
        cautions.append(f"{examples(unjudged)} could not be judged at some horizon, and the spread is of the others.")
    message = " ".join(cautions) or f"Each {name} was predicted by models that saw only the others."
    return Check(f"Validation by {name}", bool(cautions), message)


def _calibration_check(performance: pd.DataFrame, unit: str) -> Check:
    held_out = performance[performance["cohort"] != APPARENT]
    rows = held_out[held_out["metric"].isin(list(NAMES))].dropna(subset="se")
    if rows.empty:
        return Check("Calibration", True, "It could not be judged at any horizon.")
    excess = (rows["estimate"] - 1).abs() / rows["se"]
    excludes_one = (rows["ci_low"] > 1) | (rows["ci_high"] < 1)
    large = excludes_one & ~rows["estimate"].between(1 / LARGEST_FACTOR, LARGEST_FACTOR)
    # For a small departure, the limit allows for the number of figures looked at.
    clear = large | (excess > ndtri(1 - 0.025 / len(rows)))
    if not clear.any():
        return Check("Calibration", False, "In held-out samples, neither O/E nor the slope clearly differs from 1.")
    worst = rows.loc[excess[clear].idxmax()]
    model = "Fine–Gray" if worst.model == "fine_gray" else "cause-specific"
    return Check(
        "Calibration",
        True,
        f"In {_where(worst, unit)}, {NAMES[worst.metric]} of the {model} model "
        f"({worst.predictors}) is {worst.estimate:.2f} ({worst.ci_low:.2f} to {worst.ci_high:.2f}), where 1 is ideal. "
        "See the calibration plots before using these risks.",
    )


def _where(row: pd.Series, unit: str) -> str:
    known = {CROSS_VALIDATED: "cross-validation", APPARENT: "the training samples"}
    cohort = known.get(row.cohort, f"the external cohort {row.cohort}")
    return f"{cohort} at {row.horizon:g} {unit.removesuffix('s') if row.horizon == 1 else unit}"


def _size_check(performance: pd.DataFrame, unit: str) -> Check:
    least = performance.loc[performance["events"].idxmin()]
    message = f"The smallest validation, in {_where(least, unit)}, has {least.events:,} events."
    few = least.events < FEWEST_EVENTS_TO_JUDGE
    advice = least.note or f"With under {FEWEST_EVENTS_TO_JUDGE}, the figures are rough: read the intervals."
    return Check("Events for validation", few, f"{message} {advice}" if few else message)


def external_check(
    label: str, external: ExternalCohort, ours: Cohort, outside: pd.Series, features: pd.DataFrame, training: Training
) -> Check:
    theirs = external.cohort.outcome
    cautions = external.cohort.cautions
    same = ours.outcome.index.get_indexer(theirs.index)
    repeated = np.count_nonzero((same >= 0) & (ours.outcome.time[same] == theirs.time))
    if repeated > 0.9 * np.count_nonzero(same >= 0):
        cautions.append(f"{repeated:,} samples have the ID and time of a training sample, so it is not independent.")
    share = (outside != "").mean()
    if share > LARGEST_SHARE_OUTSIDE:
        cautions.append(
            f"{share:.0%} of its samples lie outside the training range, mostly in {outside[outside != ''].mode()[0]}."
        )
    if training.features is not None and features.shape[1]:
        trained = training.features[features.columns]
        shift = ((features.mean() - trained.mean()) / trained.std()).abs().median()
        if shift > LARGEST_SHIFT:
            cautions.append(
                f"The signature's features lie a median of {shift:.1f} SD from their training means: check the scale."
            )
    remarks = [f"It lacks the column for `{key}`, so its validation does without." for key in external.unused]
    gaps = int(features.isna().to_numpy().sum())
    if gaps:
        remarks.append(f"{gaps:,} missing values of the signature's features count as their training means.")
    remarks += external.cohort.tables()["shared_notes"]["message"].tolist()
    counts = f"{len(theirs):,} samples were used."
    return Check(f"External cohort {label}", bool(cautions), " ".join([counts, *cautions, *remarks, *external.notes]))
