"""Combines a scan with others of the same study, as `survcore replicate` does."""

import pandas as pd

from survcore.analyses.task import Task
from survcore.cohort.clinical.samples import SampleTable
from survcore.cohort.quality.overlap import refuse_shared_people
from survcore.errors import Problems
from survcore.estimators.meta import agreement, meta_analysis
from survcore.study.analyses import Scan


def run(task: Task[Scan]) -> dict[str, pd.DataFrame]:
    others = task.analysis.replicate_in
    if not others:
        return {"meta_analysis": pd.DataFrame(), "agreement": pd.DataFrame()}
    ids = {task.name: task.cohort.people}
    scans = {task.name: task.table("associations")}
    for name in others:
        samples = task.table(f"{name}/cohort/samples")
        ids[name] = pd.Index(samples.get("matched:person", samples["sample"]))
        scans[name] = task.table(f"{name}/associations")
    problems = Problems()
    with problems.collect(f"analyses.{task.name}.replicate_in"):
        refuse_shared_people(ids, SampleTable(task.study.samples))
        combined = meta_analysis(scans)
    problems.raise_if_any()
    return {"meta_analysis": combined, "agreement": agreement(combined)}
