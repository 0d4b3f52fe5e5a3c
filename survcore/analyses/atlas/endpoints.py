"""Each endpoint of an atlas as a scan of its own."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from survcore.analyses.task import Task
from survcore.cohort.atlas import EndpointCohort, endpoint_cohort
from survcore.cohort.clinical.samples import SampleTable
from survcore.cohort.endpoints.for_each import ListedEndpoint


def scans_of(
    task: Task, endpoints: Iterable[ListedEndpoint]
) -> Iterator[tuple[ListedEndpoint, EndpointCohort, Task | None]]:
    """An endpoint that cannot be fitted has no task."""
    table = SampleTable(task.study.samples)
    for listed in endpoints:
        own = endpoint_cohort(task.study, task.name, listed, table, task.stores, task.records)
        scan = None
        if own.cohort:
            scan = replace(task, study=own.study, part=task.part and tuple(task.part["shard"]))
            scan.cohort = own.cohort
        yield listed, own, scan
