"""The probability of each state, and the time spent in it, without any model."""

import numpy as np
import pandas as pd

from survcore.analyses.multistate.course import cohort_course, horizons_within
from survcore.analyses.multistate.settings import Multistate
from survcore.analyses.task import Task
from survcore.arrays import Floats
from survcore.estimators.incidence import samples_by_group
from survcore.estimators.multistate.course import Course
from survcore.estimators.multistate.occupancy import state_occupancy, time_in_state
from survcore.estimators.outcome import later
from survcore.study.wording import spelling


def run(task: Task[Multistate]) -> dict[str, pd.DataFrame]:
    cohort = task.cohort.eligible
    course = cohort_course(cohort, task.endpoint)
    design: dict = {"horizons": horizons_within(task, course), "weights": cohort.weights, "cluster": cohort.cluster}
    stated = {spelling(term): level for term, level in task.analysis.reference.items()}
    reference = None if cohort.groups is None else stated.get(spelling(str(task.analysis.group_by)))
    return {
        "occupancy": state_occupancy(course, cohort.groups, **design),
        "state_at_risk": _still_followed(course, cohort.groups, np.unique(task.table("at_risk")["time"])),
        "time_in_state": time_in_state(course, cohort.groups, reference=reference, **design),
    }


def _still_followed(course: Course, groups: pd.Series | None, times: Floats) -> pd.DataFrame:
    """The first time counts those at risk just after follow-up begins. A person's stays do not overlap."""
    at_risk = later(times, course.entry[:, None]) & ~later(times, course.time[:, None])
    at_risk[:, 0] = (course.entry <= times[0]) & (course.state == 0)
    tables = []
    for group, people in samples_by_group(course.whole(), groups, None, None).items():
        own = np.isin(course.subject, people.subject)
        tables.append(pd.DataFrame({"group": group, "time": times, "at_risk": at_risk[own].sum(axis=0)}))
    return pd.concat(tables, ignore_index=True)
