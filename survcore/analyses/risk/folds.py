"""Predicts each fold from models that were cleaned, tuned and fitted without it. Shards take the folds in turn."""

import numpy as np
import pandas as pd

from survcore.analyses.risk.learning import Learner, cleaned_like
from survcore.analyses.risk.predictor import COLUMNS, Predictor
from survcore.analyses.tables import stacked
from survcore.analyses.task import Task
from survcore.errors import InputError
from survcore.estimators.prediction.training import with_strata
from survcore.study.risk import Risk


def run(task: Task[Risk]) -> dict[str, pd.DataFrame]:
    learner = Learner(task)
    risks, chosen, failures = [], [], []
    shard, shards = task.shard
    for fold in range(shard, task.analysis.folds, shards):
        try:
            predictor = learner.train(np.flatnonzero(learner.fold != fold))[0]
            frame = with_strata(learner.derived_with(predictor.learned, np.flatnonzero(learner.fold == fold)))
        except InputError as error:
            failures.append(pd.DataFrame({"fold": [fold + 1], "reason": str(error)}))
            continue
        held_out = frame[predictor.models[0].knows(frame)]
        risks.append(predictor.risks(*cleaned_like(predictor, held_out, task.stores), predictor.horizons))
        chosen.append(signatures(predictor).assign(fold=fold + 1))
    return {
        "held_out": stacked(risks, COLUMNS),
        "fold_signatures": stacked(chosen, ["fold", "model", "cause", "feature", "beta"]),
        "fold_failures": stacked(failures, ["fold", "reason"]),
    }


def signatures(predictor: Predictor) -> pd.DataFrame:
    tables = [model.signature.assign(model=model.model) for model in predictor.models]
    return stacked(tables, ["model", "cause", "feature", "beta", "beta_unit"])
