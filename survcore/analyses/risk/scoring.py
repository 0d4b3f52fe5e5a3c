"""Validates each cohort's predictions, for every model and horizon."""

from collections import defaultdict
from collections.abc import Hashable

import pandas as pd

from survcore.analyses.tables import stacked
from survcore.errors import InputError
from survcore.estimators.calibration import COLUMNS
from survcore.estimators.prediction.model import CLINICAL, WITH_SIGNATURE
from survcore.estimators.sample import Sample
from survcore.estimators.validation.validate import RANGES, Validation
from survcore.study.risk import APPARENT, CROSS_VALIDATED

KEYS, INTERVAL = ["cohort", "model", "predictors", "cause", "horizon"], ["ci_low", "ci_high"]
TABLES = {
    "performance": [*KEYS, "metric", "estimate", "se", *INTERVAL, "n", "events", "note"],
    "gain": ["cohort", "model", "cause", "horizon", "metric", "estimate", "se", *INTERVAL],
    "calibration": [*KEYS[:3], *COLUMNS],
    "calibration_curve": [*KEYS, "predicted", "observed", *INTERVAL],
    "decision_curve": [*KEYS, "threshold", "net_benefit", "se", *INTERVAL, "treat_all"],
}


def score(samples: dict[str, Sample], predictions: pd.DataFrame, cause: str) -> dict[str, pd.DataFrame]:
    """A horizon that cannot be judged keeps its rows of `performance`, with the reason."""
    parts, rows = defaultdict(list), predictions[predictions["cohort"].isin(samples) & (predictions["cause"] == cause)]
    clinical: dict[Hashable, Validation] = {}
    # The models of one cohort and horizon get the same censoring groups, so that their figures can be compared.
    rivals = {
        key: own.pivot(index="sample", columns=["model", "predictors"], values="risk")
        for key, own in rows.groupby(["cohort", "horizon"])
    }
    for key, own in rows.groupby(KEYS, sort=False):
        cohort, model, predictors, _, horizon = key
        labels, sample = dict(zip(KEYS, key, strict=True)), samples[cohort]
        own = own.set_index("sample").reindex(sample.outcome.index)
        fold = own["fold"].to_numpy(int) if cohort == CROSS_VALIDATED else None
        risks = rivals[cohort, horizon].reindex(sample.outcome.index).to_numpy()
        try:
            found = Validation(sample, own["risk"].to_numpy(), cause, horizon, fold, risks)
        except InputError as error:
            unjudged = {"metric": list(RANGES), "n": 0, "events": 0, "note": str(error)}
            parts["performance"].append(pd.DataFrame(unjudged | labels))
            continue
        tables = {
            "performance": found.performance.assign(n=found.n, events=found.events, note=found.note),
            "calibration": found.calibration(),
            "calibration_curve": found.calibration_curve(),
            "decision_curve": found.decision_curve(),
        }
        if predictors == CLINICAL:
            clinical[cohort, model, horizon] = found
        elif predictors == WITH_SIGNATURE:
            tables["gain"] = found.gain_over(clinical.pop((cohort, model, horizon)))
            if cohort == APPARENT:  # noise alone gives an apparent gain, so an interval would mislead
                tables["gain"][["se", *INTERVAL]] = float("nan")
        for name, table in tables.items():
            parts[name].append(table.assign(**labels))
    return {name: stacked(parts[name], columns) for name, columns in TABLES.items()}
