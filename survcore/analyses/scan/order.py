"""Which models a scan fits."""

from collections.abc import Iterator

from survcore.analyses.task import Task


def models_and_causes(task: Task) -> Iterator[tuple[str, str]]:
    """The fits of each feature, in the order of the results: the cause of interest comes first."""
    cause = task.analysis.cause
    if "cause_specific" in task.analysis.models:
        others = (other for other in task.endpoint.cause_names if other != cause)
        yield from (("cause_specific", each) for each in (cause, *others))
    if "fine_gray" in task.analysis.models:
        yield "fine_gray", cause
