"""Packs the jobs that must run into batches. A batch is one process, and one job of Snakemake or of the cluster."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from survcore.pipeline.costs import Cost
from survcore.pipeline.plan import Job

# A process takes a second or two to start, and a cluster job far longer.
SHORTEST_SECONDS, CLUSTER_SECONDS = 12, 300
# What a login node can be asked to do.
QUICK = Cost(seconds=30, megabytes=1200)
MOST_THREADS = 4


@dataclass(frozen=True)
class Batch:
    rule: str
    jobs: list[str]  # each after those that it needs
    needs: list[str]  # other batches
    seconds: float
    megabytes: float
    threads: int

    def mem_mb(self, attempt: int) -> int:
        return math.ceil(self.megabytes * 1.25 / 100) * 100 * 2 ** (attempt - 1)

    def runtime(self, attempt: int) -> int:
        """In minutes, for a node at a quarter of the expected speed that must also compile the kernels."""
        return math.ceil(10 + 4 * self.seconds / 60) * 2 ** (attempt - 1)


def stage(job: Job) -> str:
    """The rule that runs the job, unless it joins a batch of several stages."""
    if "analysis" not in job.wildcards:
        return "report" if job.needs else "ingest"
    return "fit" if "shard" in job.wildcards else "clean" if job.rule == "clean" else "analyse"


def batch_seconds(total: float, cores: int | None) -> float:
    """The work for one batch. A machine with a known number of cores gets enough batches to keep them busy."""
    if cores is None:
        return CLUSTER_SECONDS
    return min(CLUSTER_SECONDS, max(SHORTEST_SECONDS, total / (3 * cores - 2)))


def make_batches(jobs: Sequence[Job], costs: Mapping[str, Cost], seconds: float, run: str) -> dict[str, Batch]:
    """Batches of about `seconds` of work, by name. With 0, no jobs are merged, and all keep their stage."""
    batches: dict[str, Batch] = {}
    batch_of: dict[str, str] = {}
    for number, members in enumerate(_grouped(jobs, costs, seconds), 1):
        name, own = f"{number}-{run}", [costs[job.id] for job in members]
        needs = sorted({batch_of[earlier] for job in members for earlier in job.needs if earlier in batch_of})
        work, memory = sum(cost.seconds for cost in own), max(cost.megabytes for cost in own)
        stages = {stage(job) for job in members}
        rule: str = next(each for each in ("fit", "analyse", "clean", "ingest", "report") if each in stages)
        if rule != "fit" and seconds and work <= QUICK.seconds and memory <= QUICK.megabytes:
            rule = "quick"
        # Threads pay only for a job that is too long and cannot be split.
        longest = max(cost.seconds for cost in own) if rule in ("fit", "analyse") else 0
        threads = min(MOST_THREADS, max(1, round(longest / max(seconds, 60))))
        batches[name] = Batch(rule, [job.id for job in members], needs, work, memory, threads)
        batch_of |= dict.fromkeys(batches[name].jobs, name)
    return batches


def _grouped(jobs: Sequence[Job], costs: Mapping[str, Cost], limit: float) -> Iterator[list[Job]]:
    """Groups in an order in which none needs a later one."""

    def work(members: Sequence[Job]) -> float:
        return sum(costs[job.id].seconds for job in members)

    if not limit or work(jobs) <= limit:
        yield from ([list(jobs)] if limit and jobs else ([job] for job in jobs))
        return
    analyses, rounds = defaultdict(list), defaultdict(list)
    for job in jobs:
        if stage(job) == "ingest":
            rounds[-1, False].append([job])
        elif stage(job) != "report":
            analyses[job.wildcards["analysis"]].append(job)
    for members in analyses.values():
        if work(members) <= limit:
            rounds[0, True].append(members)
            continue
        # Analyses do not need each other, nor do the shards of one step.
        for place, (step, run) in enumerate(groupby(members, lambda job: "shard" in job.wildcards and job.rule)):
            rounds[place, bool(step)] += [[job] for job in run] if step else [list(run)]
    for _, units in sorted(rounds.items()):
        group: list[Job] = []
        filled, total = 0.0, sum(map(work, units))
        share = total / math.ceil(total / limit)  # even batches, and no small one at the end
        for unit in units:
            if group and filled + work(unit) / 2 > share:
                yield group
                group, filled = [], 0.0
            group += unit
            filled += work(unit)
        yield group
    if closing := [job for job in jobs if stage(job) == "report"]:
        yield closing
