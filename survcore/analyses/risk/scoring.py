"""Validates each cohort's predictions, for every model and horizon, and compares the models with the clinical one."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from survcore.analyses.risk import tables
from survcore.analyses.tables import stacked
from survcore.errors import InputError
from survcore.estimators.calibration import COLUMNS
from survcore.estimators.prediction.model import CLINICAL
from survcore.estimators.sample import Sample
from survcore.estimators.validation.validate import RANGES, Risks, Validation, mean_gain
from survcore.study.risk import APPARENT, CROSS_VALIDATED

KEYS = ["model", "predictors", "cause", "horizon"]
INTERVAL = ["ci_low", "ci_high"]
DECLARED = (
    tables.PERFORMANCE,
    tables.GAIN,
    tables.COMPARISON,
    tables.CALIBRATION_CURVE,
    tables.DECISION_CURVE,
    tables.ROC_CURVE,
)
TABLES = {table.name: table.columns.split() for table in DECLARED} | {"calibration": ["cohort", *KEYS[:2], *COLUMNS]}

Labelled = tuple[dict[str, Any], Validation | InputError]


def score(samples: dict[str, Sample], predictions: pd.DataFrame, cause: str) -> dict[str, pd.DataFrame]:
    parts: dict[str, list[pd.DataFrame]] = defaultdict(list)
    for cohort, sample in samples.items():
        rows = predictions[(predictions["cohort"] == cohort) & (predictions["cause"] == cause)]
        judged = list(validations(sample, rows, folds=cohort == CROSS_VALIDATED))
        found = {"performance": [performance(judged)], "gain": [gains(judged)], "comparison": [comparison(judged)]}
        if cohort == APPARENT:  # noise alone gives an apparent gain, so an interval would mislead
            found["gain"][0][["se", *INTERVAL]] = np.nan
            del found["comparison"]
        for curve in ("calibration", "calibration_curve", "decision_curve", "roc_curve"):
            found[curve] = [
                getattr(each, curve)().assign(**labels) for labels, each in judged if isinstance(each, Validation)
            ]
        for name, pieces in found.items():
            parts[name] += [piece.assign(cohort=cohort) for piece in pieces]
    return {name: stacked(parts[name], columns) for name, columns in TABLES.items()}


def validations(sample: Sample, predictions: pd.DataFrame, *, folds: bool = False) -> Iterator[Labelled]:
    """For each model and horizon of one cause's predictions: its validation, or why there is none."""
    ids = sample.outcome.index
    # The models of one horizon get the same censoring groups, so that their figures can be compared.
    rivals = {
        horizon: own.pivot(index="sample", columns=["model", "predictors"], values="risk").reindex(ids).to_numpy()
        for horizon, own in predictions.groupby("horizon")
    }
    for key, rows in predictions.groupby(KEYS, sort=False):
        labels = dict(zip(KEYS, key, strict=True))
        own = rows.set_index("sample").reindex(ids)
        risks = Risks(own["risk"].to_numpy())
        if folds:
            risks = Risks(risks.values, own["fold"].to_numpy(int), own["shift"].to_numpy(float))
        horizon = labels["horizon"]
        try:
            yield labels, Validation(sample, risks, labels["cause"], horizon, rivals[horizon])
        except InputError as error:
            yield labels, error


def performance(judged: list[Labelled]) -> pd.DataFrame:
    """A horizon that cannot be judged keeps its rows, with the reason."""
    pieces = [
        each.performance.assign(n=each.n, events=each.events, note=each.note, **labels)
        if isinstance(each, Validation)
        else pd.DataFrame({"metric": list(RANGES), "n": 0, "events": 0, "note": str(each), **labels})
        for labels, each in judged
    ]
    return stacked(pieces, TABLES["performance"][1:])


def gains(judged: list[Labelled]) -> pd.DataFrame:
    pieces = [ours.gain_over(clinical).assign(**labels) for labels, ours, clinical in _pairs(judged)]
    return stacked(pieces, TABLES["gain"][1:])


def comparison(judged: list[Labelled]) -> pd.DataFrame:
    """Each model's gain, averaged over the horizons that could be judged."""
    by_model = defaultdict(list)
    for labels, ours, clinical in _pairs(judged):
        by_model[labels["model"], labels["predictors"], labels["cause"]].append((ours, clinical))
    pieces = []
    for key, pairs in by_model.items():
        models, references = zip(*pairs, strict=True)
        horizons = ", ".join(f"{each.horizon:g}" for each in models)
        pieces.append(mean_gain(models, references).assign(**dict(zip(KEYS[:3], key, strict=True)), horizons=horizons))
    table = stacked(pieces, TABLES["comparison"][1:])
    return table.assign(p_bonferroni=np.minimum(table["p"] * table["predictors"].nunique(), 1))


def _pairs(judged: list[Labelled]) -> Iterator[tuple[dict[str, Any], Validation, Validation]]:
    clinical = {
        (labels["model"], labels["horizon"]): each for labels, each in judged if labels["predictors"] == CLINICAL
    }
    for labels, each in judged:
        reference = clinical[labels["model"], labels["horizon"]]
        if labels["predictors"] != CLINICAL and isinstance(each, Validation) and isinstance(reference, Validation):
            yield labels, each, reference
