"""A cohort's paths, as the estimators take them."""

from survcore.analyses.multistate.settings import Multistate
from survcore.analyses.task import Task
from survcore.cohort.cohort import Cohort
from survcore.estimators.multistate.course import Course
from survcore.study.endpoints import Endpoint


def course_of(task: Task[Multistate]) -> Course:
    return cohort_course(task.cohort, task.endpoint)


def cohort_course(cohort: Cohort, endpoint: Endpoint) -> Course:
    arrivals, followed = cohort.path
    order = [cause for cause in endpoint.tie_order if cause in arrivals]
    transitions: dict = cohort.analysis.followed_transitions
    return Course.from_events(arrivals, followed, transitions, entry=cohort.outcome.entry, tie_order=order)


def horizons_within(task: Task[Multistate], course: Course) -> list[float]:
    """The horizons within this cohort's follow-up. A later one has its row, and its reason, in the incidence table."""
    return [horizon for horizon in task.endpoint.horizons if horizon <= course.recorded.max()]
