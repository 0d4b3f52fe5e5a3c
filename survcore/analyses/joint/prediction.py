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
    last = task.cohort.outcome.time.max()
    predictions = []
    calibrations = []
    landmarks = landmarks_of(task.analysis, task.endpoint, task.cohort)
    markers = leading_markers(task) if landmarks else []
    for marker in markers:
        fit = refit(task, marker)
        labels = {"cohort": "apparent", "feature": marker, "model": "joint"}
        for landmark in landmarks:
            horizons = sorted(horizon for horizon in task.endpoint.horizons if landmark < horizon <= last)
            if horizons:
                with warnings.catch_warnings(action="ignore", category=PastFollowUp):  # its row stays, without a risk
                    risks = fit.predict(landmark, horizons)
                if len(risks):
                    predictions.append(risks.assign(**labels))
                    calibrations.append(fit.calibration(risks).assign(**labels))
    first = ["cohort", "feature", "model"]
    return {
        "predictions": stacked(predictions, [*first, "sample", "landmark", "horizon", "cause", "risk"]),
        "calibration": stacked(calibrations, [*first, "landmark", *COLUMNS]),
    }
