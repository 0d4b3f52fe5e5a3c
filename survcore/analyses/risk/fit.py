"""The final models: their coefficients, curves and predictions, and the validation in every cohort."""

from typing import Any

import numpy as np
import pandas as pd

from survcore.analyses.checks import checks_table
from survcore.analyses.design import design_checks
from survcore.analyses.risk import checks
from survcore.analyses.risk.folds import signatures
from survcore.analyses.risk.learning import Learner, cleaned_like
from survcore.analyses.risk.predictor import COLUMNS, Predictor
from survcore.analyses.risk.scoring import INTERVAL, score
from survcore.analyses.risk.sharing import with_shared_settings
from survcore.analyses.tables import stacked
from survcore.analyses.task import Task, sample_of
from survcore.cohort.external import ExternalCohort
from survcore.cohort.flow import feature_flow
from survcore.cohort.newcomers import raw_values, refuse_empty
from survcore.cohort.risk import read_profiles
from survcore.estimators.comparisons import ratio_table
from survcore.estimators.curve import cloglog_interval
from survcore.estimators.prediction.intervals import risk_errors
from survcore.estimators.prediction.library import curves_for
from survcore.estimators.prediction.model import CLINICAL
from survcore.estimators.prediction.training import Training, with_strata
from survcore.study.risk import APPARENT, CROSS_VALIDATED, PROFILES, Risk

_KEYS = ["sample", "model", "predictors", "cause", "horizon"]


def run(task: Task[Risk]) -> dict[str, Any]:
    learner, analysis = Learner(task), task.analysis
    predictor, training, removed = learner.train(np.arange(len(learner.fold)))
    frame = with_strata(learner.sample)
    apparent = predictor.risks(*cleaned_like(predictor, frame, task.stores), predictor.horizons)
    held_out = apparent[_KEYS].merge(task.table("held_out").astype(apparent.dtypes), "left", _KEYS)
    held_out["fold"] = held_out["sample"].map(pd.Series(learner.fold + 1, frame.index))
    predictions = {CROSS_VALIDATED: held_out, APPARENT: _with_intervals(apparent, training)}
    samples = dict.fromkeys(predictions, learner.sample)
    targets: list[tuple[str, str, pd.DataFrame | None, Any]] = [("population", APPARENT, None, None)]
    left_out, verdicts = [], []
    for label in analysis.external:
        chosen = [recipe.feature for recipe in predictor.signature_recipes]
        external = ExternalCohort(task.study, task.name, label, task.stores, chosen, predictor.learned)
        samples[label], variables = sample_of(external.cohort), external.variables(task.cohort)
        for assay, features in predictor.needed.items():
            refuse_empty(raw_values(external.stores[assay], features, variables.index), external.stores[assay].file)
        covariates, features = cleaned_like(predictor, variables, external.stores, external.same_batches)
        predictions[label] = predictor.risks(covariates, features, predictor.horizons)
        targets.append(("population", label, covariates, samples[label].weights))
        left_out.append(external.cohort.exclusions.assign(cohort=label))
        outside = predictor.models[0].outside(covariates)
        verdicts.append(checks.external_check(label, external, task.cohort, outside, features, training))
    profiles = read_profiles(analysis, task.cohort)
    targets += [("profile", name, profiles.loc[[name]], None) for name in profiles.index]
    curves = _curves(task, training, targets)
    predictions[PROFILES] = _of_profiles(curves, profiles, predictor)

    listed = [table.assign(cohort=name) for name, table in predictions.items()]
    table = stacked(listed, ["cohort", *COLUMNS[:-1], *INTERVAL, "outside", "fold"])
    table = table.astype({"fold": "Int64"}).fillna({"outside": ""})
    scores = score(samples, table, task.cause)
    general, design = design_checks(task, max(len(training.design.names), 1), validated=True)
    verdicts = [*general, *checks.model_checks(task, training, table, scores["performance"], curves), *verdicts]
    features_left_out = pd.DataFrame({"kind": "feature", "id": removed.index, "reason": removed.array}, dtype="str")
    flows = [task.cohort.flow, *([feature_flow(removed, len(learner.candidates))] if analysis.signature else [])]
    cleared = task.cohort_table("cleared_settings")["setting"].tolist()
    return scores | {
        "model.json": with_shared_settings(predictor, task.study, cleared).to_json(),
        "coefficients": _coefficients(task, training),
        "signature": _annotated(_with_carriers(_signature(task, predictor), task, training), task),
        "tuning": stacked(training.searches, ["model", "cause", "penalty", "features", "loglik_gain", "chosen"]),
        "predictions": table,
        "risk_curves": curves,
        "cohorts": pd.DataFrame(
            {"cohort": name, "status": status, "count": np.count_nonzero(sample.outcome.codes == code)}
            for name, sample in samples.items()
            for code, status in enumerate(["censored", *sample.outcome.causes])
        ),
        "checks": checks_table(verdicts),
        "censoring": design["censoring"],
        "exclusions": stacked([task.cohort.exclusions, features_left_out], ["kind", "id", "reason"]),
        "external_exclusions": stacked(left_out, ["cohort", "kind", "id", "reason"]),
        "flow": pd.concat(flows, ignore_index=True),
    }


def _with_intervals(apparent: pd.DataFrame, training: Training) -> pd.DataFrame:
    """A penalised model's risks get none, since its selection has no valid standard error."""
    se = np.full(len(apparent), np.nan)
    for (model, predictors, horizon), rows in apparent.groupby(["model", "predictors", "horizon"]).indices.items():
        if predictors == CLINICAL:
            se[rows] = risk_errors(training.fits(model), horizon).ravel()
    low, high = np.where(np.isnan(se), np.nan, cloglog_interval(apparent["risk"].to_numpy(), se))
    return apparent.assign(ci_low=low, ci_high=high)


def _curves(
    task: Task[Risk], training: Training, targets: list[tuple[str, str, pd.DataFrame | None, Any]]
) -> pd.DataFrame:
    endpoint, keys = task.endpoint, ["target", "name", "model"]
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


def _coefficients(task: Task[Risk], training: Training) -> pd.DataFrame:
    fits = [fit for model in task.analysis.models for fit in training.fits(model)]
    tables = [ratio_table(fit).assign(model=fit.model, cause=fit.cause) for fit in fits]
    return stacked(tables, ["model", "cause", *tables[0].columns.drop(["model", "cause"])])


def _signature(task: Task[Risk], predictor: Predictor) -> pd.DataFrame:
    """Every feature that the final model or some fold chose. `beta` is the final model's, per SD."""
    keys, fitted = ["model", "cause", "feature"], task.analysis.folds - len(task.table("fold_failures"))
    counts = task.table("fold_signatures").groupby(keys).size().rename("folds").reset_index()
    final, counts = (part.astype(dict.fromkeys(keys, "str")) for part in (signatures(predictor), counts))
    table = final.merge(counts, "outer", keys).fillna({"beta": 0.0, "beta_unit": 0.0, "folds": 0})
    table = table.astype({"folds": int})
    table = table.assign(frequency=table["folds"] / max(fitted, 1), size=table["beta"].abs())
    order = table.sort_values([*keys[:2], "folds", "size"], ascending=[True, True, False, False], kind="stable")
    return order.drop(columns="size")


def _annotated(signature: pd.DataFrame, task: Task[Risk]) -> pd.DataFrame:
    if not task.analysis.signature:
        return signature
    assay = task.feature_source.assays[0]
    annotations = assay.annotations(assay.store.find(signature["feature"].tolist())).set_axis(signature.index)
    return signature.join(annotations.rename(columns={name: f"annotation_{name}" for name in signature}))


def _with_carriers(signature: pd.DataFrame, task: Task[Risk], training: Training) -> pd.DataFrame:
    """For 0/1 features and genotypes, the samples that carry each, and their events of the row's cause."""
    outcome, features = training.sample.outcome, training.features
    dosages = any(assay.dosages for assay in task.feature_source.assays)
    counts = []
    for feature, cause in zip(signature["feature"], signature["cause"], strict=True):
        values = None if features is None else features.get(feature)
        if values is None or not (dosages or values.dropna().isin((0, 1, 2)).all()):
            counts.append((None, None))
            continue
        carries = (values.round() > values.round().min()).to_numpy()
        counts.append((carries.sum(), (outcome.codes[carries] == outcome.code(cause)).sum()))
    return signature.join(pd.DataFrame(counts, signature.index, ["carriers", "carrier_events"], "Int64"))
