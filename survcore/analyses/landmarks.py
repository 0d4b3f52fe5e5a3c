"""The descriptive curves by a `group_by` that changes during follow-up."""

import numpy as np
import pandas as pd

from survcore.analyses.task import Task
from survcore.cohort import VISIT_ID, VISIT_TIME
from survcore.errors import InputError
from survcore.estimators.counting_process import TimeVarying, stretched
from survcore.estimators.landmarks import CURVE_COLUMNS, GROUP_COLUMNS, curves_from_landmarks
from survcore.estimators.sample import Sample


def landmark_tables(task: Task, round_times: np.ndarray) -> dict[str, pd.DataFrame]:
    """The curves are also read at the `round_times`, for their numbers at risk."""
    curves = pd.DataFrame(columns=CURVE_COLUMNS)
    groups = pd.DataFrame(columns=GROUP_COLUMNS)
    cohort = task.cohort
    changes = task.cohort.changing_groups
    if changes is not None:
        name = changes.columns[-1]
        varying = (
            TimeVarying(changes, [name], VISIT_ID, VISIT_TIME) if VISIT_ID in changes else TimeVarying(onsets=changes)
        )
        people = Sample.of(cohort.outcome, weights=cohort.weights, cluster=cohort.cluster, allow_gaps=True)
        times = np.union1d(task.endpoint.horizons, round_times)
        try:
            curves, groups = curves_from_landmarks(
                stretched(people, varying), name, task.endpoint.landmarks or None, times
            )
        except InputError as error:
            groups = pd.DataFrame({"note": [str(error)]}).reindex(columns=GROUP_COLUMNS)
    return {"landmark_curves": curves, "landmark_groups": groups}
