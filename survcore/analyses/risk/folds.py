"""Predicts each fold, and each centre, from models that were cleaned, tuned and fitted without it.

Shards take them in turn.
"""

import numpy as np
import pandas as pd

from survcore.analyses.risk.predictor import COLUMNS, Predictor
from survcore.analyses.risk.training import Learner, cleaned_like
from survcore.analyses.tables import stacked
from survcore.analyses.task import Task
from survcore.errors import InputError
from survcore.estimators.prediction.training import with_strata
from survcore.study.risk import BY_CENTRE, CROSS_VALIDATED, Risk


def run(task: Task[Risk]) -> dict[str, pd.DataFrame]:
    learner = Learner(task)
    parts = [(CROSS_VALIDATED, str(fold + 1), learner.fold == fold) for fold in range(task.analysis.folds)]
    centres = task.cohort.centres
    if centres is not None:
        centres = centres.loc[learner.sample.outcome.index]
        parts += [(BY_CENTRE, str(centre), (centres == centre).to_numpy()) for centre in centres.cat.categories]
    risks = []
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
    return {
        "held_out": stacked(risks, ["cohort", *COLUMNS, "group"]).astype({"group": "Int64"}),
        "fold_signatures": stacked(chosen, ["fold", "model", "cause", "feature", "beta"]),
        "fold_failures": stacked(failures, ["cohort", "part", "reason"]),
    }


def failed(task: Task[Risk], cohort: str) -> pd.DataFrame:
    """The folds, or the centres, without which no model could be fitted."""
    failures = task.table("fold_failures")
    return failures[failures["cohort"] == cohort]


def signatures(predictor: Predictor) -> pd.DataFrame:
    tables = [model.signature.assign(model=model.model) for model in predictor.models]
    return stacked(tables, ["model", "cause", "feature", "beta", "beta_unit"])
