"""The final models: their coefficients, curves and predictions, and the validation in every cohort."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from survcore.analyses.checks import Check, checks_table
from survcore.analyses.design_checks import design_checks
from survcore.analyses.imputation.tasks import pooled_ratio_table
from survcore.analyses.risk import checks
from survcore.analyses.risk.centres import by_centre
from survcore.analyses.risk.folds import with_shifts
from survcore.analyses.risk.groups import risk_groups
from survcore.analyses.risk.intervals import with_intervals
from survcore.analyses.risk.predictor import COLUMNS, Predictor
from survcore.analyses.risk.scoring import INTERVAL, score
from survcore.analyses.risk.sharing import with_shared_settings
from survcore.analyses.risk.signature import score_tables, signature_table
from survcore.analyses.risk.tables import TUNING
from survcore.analyses.risk.training import Learner, cleaned_like
from survcore.analyses.tables import stacked
from survcore.analyses.task import Task, sample_of
from survcore.cohort.clinical.new_samples import raw_values, refuse_empty
from survcore.cohort.cohort import Cohort
from survcore.cohort.external import ExternalCohort
from survcore.cohort.flow import feature_flow
from survcore.cohort.risk import read_profiles
from survcore.estimators.prediction.curves import curves_for
from survcore.estimators.prediction.model import CLINICAL
from survcore.estimators.prediction.training import Training, with_strata
from survcore.estimators.sample import Sample
from survcore.study.risk import APPARENT, BY_CENTRE, CROSS_VALIDATED, PROFILES, Risk
from survcore.text import STR

_KEYS = ["sample", "model", "predictors", "cause", "horizon"]


@dataclass(frozen=True)
class _External:
    """An external cohort, with the final models applied to it."""

    cohort: Cohort
    sample: Sample
    covariates: pd.DataFrame
    predictions: pd.DataFrame
    verdict: Check


def run(task: Task[Risk]) -> dict[str, Any]:
    learner = Learner(task)
    predictor, trainings, removed = learner.train(np.arange(len(learner.fold)))
    training = trainings[CLINICAL]
    predictions = _own_predictions(learner, predictor, trainings)
    externals = {label: _external(task, label, predictor, training) for label in task.analysis.external}
    samples = dict.fromkeys(predictions, _judged(learner.sample))
    samples |= {label: each.sample for label, each in externals.items()}
    predictions |= {label: each.predictions for label, each in externals.items()}
    verdicts = [each.verdict for each in externals.values()]

    profiles = read_profiles(task.analysis.profiles, task.cohort)
    curves = _curves(task, training, externals, profiles)
    predictions[PROFILES] = _of_profiles(curves, profiles, predictor)

    centres = predictions[APPARENT][:0]
    if task.analysis.validate_by:
        centres = _held_out(task, predictions[APPARENT], BY_CENTRE)
        predictions[BY_CENTRE] = centres
    spread = by_centre(samples[APPARENT], task.cohort.centres, centres[centres["cause"] == task.cause])
    if task.analysis.validate_by:
        verdicts.append(checks.centres_check(task, centres, spread["centres"]))

    table = _joined(task, predictions)
    scores = score(samples, table, task.cause)
    coefficients = max(len(each.design.names) for each in trainings.values())
    general, design = design_checks(task, max(coefficients, 1), validated=True)
    verdicts = [*general, *checks.model_checks(task, trainings, table, scores["performance"], curves), *verdicts]
    unseen = {CROSS_VALIDATED: task.cohort} | {label: each.cohort for label, each in externals.items()}
    return {
        **scores,
        **spread,
        **risk_groups(unseen, table, predictor, task.endpoint),
        **_model_tables(task, predictor, trainings),
        **_accounts(learner, removed, externals),
        "predictions": table.drop(columns="shift"),
        "risk_curves": curves,
        "cohorts": _outcome_counts(samples),
        "checks": checks_table(verdicts),
        "censoring": design["censoring"],
    }


def _own_predictions(learner: Learner, predictor: Predictor, trainings: dict[str, Training]) -> dict[str, pd.DataFrame]:
    task = learner.task
    frame = with_strata(learner.sample)
    apparent = predictor.risks(*cleaned_like(predictor, frame, task.stores), predictor.horizons)
    held_out = with_shifts(task, _held_out(task, apparent, CROSS_VALIDATED))
    held_out["fold"] = held_out["sample"].map(pd.Series(learner.fold + 1, frame.index))
    return {CROSS_VALIDATED: held_out, APPARENT: with_intervals(apparent, trainings)}


def _external(task: Task[Risk], label: str, predictor: Predictor, training: Training) -> _External:
    chosen = [predictor.label(recipe) for recipe in predictor.signature_recipes]
    external = ExternalCohort(task.study, task.name, label, task.stores, chosen, predictor.learned, predictor.scorings)
    sample = _judged(sample_of(external.cohort))
    variables = external.variables(task.cohort)
    for assay, needed in predictor.needed.items():
        refuse_empty(raw_values(external.stores[assay], needed, variables.index), external.stores[assay].file)
    covariates, features = cleaned_like(predictor, variables, external.stores, external.same_batches)
    predictions = predictor.risks(covariates, features, predictor.horizons)
    verdict = checks.external_check(label, external, task.cohort, predictor.outside(covariates), features, training)
    return _External(external.cohort, sample, covariates, predictions, verdict)


def _joined(task: Task[Risk], predictions: dict[str, pd.DataFrame]) -> pd.DataFrame:
    listed = [table.assign(cohort=name) for name, table in predictions.items()]
    numbered = ["fold", "group"] if task.analysis.risk_groups else ["fold"]
    table = stacked(listed, ["cohort", *COLUMNS[:-1], *INTERVAL, "outside", *numbered, "shift"])
    return table.astype({"sample": STR} | dict.fromkeys(numbered, "Int64")).fillna({"outside": ""})


def _model_tables(task: Task[Risk], predictor: Predictor, trainings: dict[str, Training]) -> dict[str, Any]:
    training = trainings[CLINICAL]
    cleared = task.cohort_table("cleared_settings")["setting"].tolist()
    units = task.cohort_table("units").set_index("column")["unit"].to_dict()
    return {
        **score_tables(task, predictor),
        "model.json": with_shared_settings(replace(predictor, units=units), task.study, cleared).to_json(),
        "coefficients": _coefficients(task, trainings),
        "signature": signature_table(task, predictor, training),
        "tuning": stacked(training.searches, TUNING.columns.split()).astype({"assay": STR}),
    }


def _accounts(learner: Learner, removed: pd.Series, externals: dict[str, _External]) -> dict[str, pd.DataFrame]:
    """Who and what was left out."""
    cohort = learner.task.cohort
    features = pd.DataFrame({"kind": "feature", "id": removed.index, "reason": removed.array}, dtype=STR)
    elsewhere = [each.cohort.exclusions.assign(cohort=label) for label, each in externals.items()]
    flows = [cohort.flow]
    if learner.task.analysis.signature:
        flows.append(feature_flow(removed, sum(map(len, learner.candidates.values()))))
    return {
        "exclusions": stacked([cohort.exclusions, features], ["kind", "id", "reason"]),
        "external_exclusions": stacked(elsewhere, ["cohort", "kind", "id", "reason"]),
        "flow": pd.concat(flows, ignore_index=True),
    }


def _outcome_counts(samples: dict[str, Sample]) -> pd.DataFrame:
    return pd.DataFrame(
        {"cohort": name, "status": status, "count": np.count_nonzero(sample.outcome.codes == code)}
        for name, sample in samples.items()
        for code, status in enumerate(["censored", *sample.outcome.causes])
    )


def _judged(sample: Sample) -> Sample:
    """The censoring weights of a validation follow only the terms that everyone has, and the risks."""
    return replace(sample, covariates=sample.covariates.dropna(axis=1))


def _held_out(task: Task[Risk], apparent: pd.DataFrame, cohort: str) -> pd.DataFrame:
    """A row for each of the apparent ones, also where the sample got no risk."""
    rows = task.table("held_out")
    apparent = apparent.drop(columns=INTERVAL, errors="ignore")
    rows = rows.loc[rows["cohort"] == cohort, apparent.columns].astype(apparent.dtypes)
    return apparent[_KEYS].merge(rows, "left", _KEYS)


def _curves(
    task: Task[Risk], training: Training, externals: dict[str, _External], profiles: pd.DataFrame
) -> pd.DataFrame:
    targets: list[tuple[str, str, pd.DataFrame | None, Any]] = [("population", APPARENT, None, None)]
    targets += [("population", label, each.covariates, each.sample.weights) for label, each in externals.items()]
    targets += [("profile", name, profiles.loc[[name]], None) for name in profiles.index]
    endpoint = task.endpoint
    keys = ["target", "name", "model"]
    tables = [
        curves_for(training, model, rows, endpoint.horizons, weights).assign(target=target, name=name, model=model)
        for target, name, rows, weights in targets
        for model in task.analysis.models
    ]
    table = pd.concat(tables).set_index(keys).reset_index()
    return table.assign(unit=endpoint.unit, origin=endpoint.origin, start=training.sample.outcome.first_entry)


def _of_profiles(curves: pd.DataFrame, profiles: pd.DataFrame, predictor: Predictor) -> pd.DataFrame:
    """A row at every horizon, also where the curve has ended."""
    if profiles.empty:
        return profiles
    clinical = Predictor(models=tuple(model for model in predictor.models if model.predictors == CLINICAL))
    limits = curves[curves["target"] == "profile"].rename(columns={"name": "sample", "time": "horizon"})
    keys = ["sample", "model", "cause", "horizon"]
    return clinical.risks(profiles, profiles[[]], predictor.horizons).merge(limits[[*keys, *INTERVAL]], "left", keys)


def _coefficients(task: Task[Risk], trainings: dict[str, Training]) -> pd.DataFrame:
    keys = ["model", "predictors", "cause"]
    tables = [
        pooled_ratio_table(task, training.pooled(fit)).assign(model=model, predictors=name, cause=fit.cause)
        for name, training in trainings.items()
        for model in task.analysis.models
        for fit in training.fits(model)
    ]
    return stacked(tables, list(dict.fromkeys([*keys, *(column for table in tables for column in table)])))
