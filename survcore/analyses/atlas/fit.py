"""Fits one chunk of the endpoints, and accounts for their samples."""

from collections import defaultdict
from itertools import chain

import pandas as pd

from survcore.analyses.atlas.endpoints import scans_of
from survcore.analyses.atlas.together import Together
from survcore.analyses.task import Task
from survcore.cohort.atlas import NOT_FITTED, EndpointCohort
from survcore.cohort.endpoints.for_each import ListedEndpoint
from survcore.cohort.records.code_counts import code_counts
from survcore.errors import InputError
from survcore.results.pieces import Content, joined
from survcore.study.atlas import Atlas

NO_FITS = pd.DataFrame(columns=["endpoint", "model", "cause", "status", "p"])


def run(task: Task[Atlas]) -> dict[str, Content]:
    shard = tuple(task.part["shard"])
    together = Together(task)
    accounts = defaultdict(list)
    endpoints = (ListedEndpoint(*endpoint) for endpoint in task.part["endpoints"])
    for listed, own, scan in scans_of(together.task, endpoints):
        try:
            if scan:
                together.add(listed.name, scan)
        except InputError as error:
            own.status = NOT_FITTED
            own.note = str(error)
        for name, table in _accounts(task, own).items():
            accounts[name].append(table.assign(endpoint=listed.name)[["endpoint", *table]])
    tables = {name: joined(own) for name, own in accounts.items()}
    if shard[0] > 0:  # every shard of the features has the same samples, so only the first accounts for them
        tables = {name: table[:0] for name, table in tables.items()}
    return {"fits": chain([NO_FITS], together.rows(shard)), **tables}


def _accounts(task: Task[Atlas], own: EndpointCohort) -> dict[str, pd.DataFrame]:
    exclusions = own.exclusions
    return {
        "listing": pd.DataFrame({"status": [own.status], "n": own.n, "cases": own.cases, "note": own.note}),
        "steps": own.flow.drop(columns="kind"),
        "left_out": exclusions.loc[~exclusions["id"].isin(task.cohort.exclusions["id"]), ["id", "reason"]],
        "found": code_counts(own.study.endpoints[task.analysis.endpoint], task.records),
        "doubts": pd.DataFrame(own.cautions, columns=["check", "message"]),
    }
