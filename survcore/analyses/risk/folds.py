"""Predicts each fold, and each centre, from models that were cleaned, tuned and fitted without it.

Shards take them in turn.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from survcore.analyses.risk.predictor import COLUMNS, Predictor
from survcore.analyses.risk.training import Learner, cleaned_like
from survcore.analyses.tables import stacked
from survcore.analyses.task import Task
from survcore.errors import InputError
from survcore.estimators.prediction.training import with_strata
from survcore.estimators.validation.stability import shift_weights
from survcore.study.risk import BY_CENTRE, CROSS_VALIDATED, Risk

SHIFT_KEYS = ["sample", "model", "predictors", "horizon"]


def run(task: Task[Risk]) -> dict[str, pd.DataFrame]:
    learner = Learner(task)
    parts = [(CROSS_VALIDATED, str(fold + 1), learner.fold == fold) for fold in range(task.analysis.folds)]
    centres = task.cohort.centres
    if centres is not None:
        centres = centres.loc[learner.sample.outcome.index]
        parts += [(BY_CENTRE, str(centre), (centres == centre).to_numpy()) for centre in centres.cat.categories]
    risks = []
    shift_parts: list[pd.DataFrame] = []
    chosen = []
    failures = []
    shard, shards = task.shard
    for cohort, part, held_out in parts[shard::shards]:
        try:
            predictor = learner.train(np.flatnonzero(~held_out)).predictor
            frame = with_strata(learner.derived_with(predictor.learned, np.flatnonzero(held_out)))
        except InputError as error:
            failures.append(pd.DataFrame({"cohort": [cohort], "part": part, "reason": str(error)}))
            continue
        covariates, features = cleaned_like(predictor, frame[predictor.knows(frame)], task.stores)
        risks.append(predictor.risks(covariates, features, predictor.horizons).assign(cohort=cohort))
        if cohort == CROSS_VALIDATED:
            chosen.append(signatures(predictor).assign(fold=int(part)))
            shift_parts += _shift_parts(learner, predictor, int(part) - 1)
    return {
        "held_out": stacked(risks, ["cohort", *COLUMNS, "group"]).astype({"group": "Int64"}),
        "fold_shifts": stacked(shift_parts, [*SHIFT_KEYS, "shift"]),
        "fold_signatures": stacked(chosen, ["fold", "model", "cause", "feature", "beta"]),
        "fold_failures": stacked(failures, ["cohort", "part", "reason"]),
    }


def _shift_parts(learner: Learner, predictor: Predictor, left_out: int) -> Iterator[pd.DataFrame]:
    """One fold's models' parts in the shifts of two other folds' samples."""
    task = learner.task
    weights = shift_weights(learner.fold, left_out, task.analysis.folds)
    frame = with_strata(learner.derived_with(predictor.learned, np.flatnonzero(weights)))
    covariates, features = cleaned_like(predictor, frame[predictor.knows(frame)], task.stores)
    by_sample = pd.Series(weights, learner.sample.outcome.index)[covariates.index].to_numpy()
    for model in predictor.models:
        rows = pd.DataFrame({"sample": covariates.index, "model": model.model, "predictors": model.predictors})
        for horizon, risk in model.known_risks(covariates, predictor.horizons, features=features).items():
            yield rows.assign(horizon=horizon, shift=by_sample * risk.to_numpy())


def with_shifts(task: Task[Risk], held_out: pd.DataFrame) -> pd.DataFrame:
    """With each sample's `shift` for the cause of interest; missing unless both of its models gave a risk."""
    parts = task.table("fold_shifts").astype(held_out.dtypes[SHIFT_KEYS].to_dict() | {"shift": float})
    shifts = parts.groupby(SHIFT_KEYS, as_index=False)["shift"].sum(min_count=2)
    return held_out.merge(shifts, "left", SHIFT_KEYS)


def failed(task: Task[Risk], cohort: str) -> pd.DataFrame:
    """The folds, or the centres, without which no model could be fitted."""
    failures = task.table("fold_failures")
    return failures[failures["cohort"] == cohort]


def signatures(predictor: Predictor) -> pd.DataFrame:
    tables = [model.signature.assign(model=model.model) for model in predictor.models]
    return stacked(tables, ["model", "cause", "feature", "beta", "beta_unit"])
