"""Dynamic predictions from the leading markers, and their apparent calibration."""

import warnings

import pandas as pd

from survcore.analyses.joint.fit import leading_markers, refit, stacked
from survcore.analyses.task import Task
from survcore.cohort.joint import landmarks_of
from survcore.estimators.calibration import COLUMNS
from survcore.estimators.risk import PastFollowUp
from survcore.study.joint import Joint


def run(task: Task[Joint]) -> dict[str, pd.DataFrame]:
    last, predictions, calibrations = task.cohort.outcome.time.max(), [], []
    landmarks = landmarks_of(task.analysis, task.endpoint, task.cohort)
    for marker in leading_markers(task) if landmarks else ():
        fit, labels = refit(task, marker), {"cohort": "apparent", "feature": marker, "model": "joint"}
        for landmark in landmarks:
            if horizons := sorted(horizon for horizon in task.endpoint.horizons if landmark < horizon <= last):
                with warnings.catch_warnings(action="ignore", category=PastFollowUp):  # its row stays, without a risk
                    risks = fit.predict(landmark, horizons)
                predictions += [risks.assign(**labels)] if len(risks) else []
                calibrations += [fit.calibration(risks).assign(**labels)] if len(risks) else []
    first = ["cohort", "feature", "model"]
    return {
        "predictions": stacked(predictions, [*first, "sample", "landmark", "horizon", "cause", "risk"]),
        "calibration": stacked(calibrations, [*first, "landmark", *COLUMNS]),
    }
