"""The probability of each state, and the time spent in it, without any model."""

import pandas as pd

from survcore.analyses.multistate.course import cohort_course, horizons_within
from survcore.analyses.multistate.settings import Multistate
from survcore.analyses.task import Task
from survcore.estimators.multistate.occupancy import state_occupancy, time_in_state
from survcore.study.wording import spelling


def run(task: Task[Multistate]) -> dict[str, pd.DataFrame]:
    cohort = task.cohort.eligible
    course = cohort_course(cohort, task.endpoint)
    design: dict = {"horizons": horizons_within(task, course), "weights": cohort.weights, "cluster": cohort.cluster}
    stated = {spelling(term): level for term, level in task.analysis.reference.items()}
    reference = None if cohort.groups is None else stated.get(spelling(str(task.analysis.group_by)))
    return {
        "occupancy": state_occupancy(course, cohort.groups, **design),
        "time_in_state": time_in_state(course, cohort.groups, reference=reference, **design),
    }
