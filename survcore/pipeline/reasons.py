"""Says in plain words what a run will do, and why."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from functools import cache
from typing import Any

from survcore.pipeline.plan import Job, Plan, history_path
from survcore.pipeline.receipts import read_receipt
from survcore.results.files import read_record

MOST_NAMED = 4
_MISSING = object()


def explain(plan: Plan, stale: Collection[str], forced: Collection[str] = ()) -> Iterator[str]:
    """A line for each analysis, assay or page with work to do. Those with the same work and reasons share one."""
    subjects: dict[str, list[Job]] = defaultdict(list)
    for job in plan.jobs.values():
        if job.id in stale and (job.rule != "manifest" or not subjects):
            subjects[_subject(job)].append(job)
    reasons, lines = _Reasons(plan, forced), defaultdict(list)
    for subject, jobs in subjects.items():
        why = list(dict.fromkeys(reason for job in jobs for reason in reasons.of(job)))
        shared = tuple(
            reason.removesuffix(subject) + "{}" if reason.endswith(f" {subject}") else reason for reason in why
        )
        lines[_work(jobs), shared].append(subject)
    for (work, causes), names in lines.items():
        because = "; ".join(_few(list(causes))).replace("{}", names[0] if len(names) == 1 else "each")
        yield f"{', '.join(_few(names))}: {work}" + (f", because {because}." if reasons.begun or forced else ".")


def _few(items: list[str]) -> list[str]:
    return items if len(items) <= MOST_NAMED + 1 else [*items[:MOST_NAMED], f"and {len(items) - MOST_NAMED} more"]


def _subject(job: Job) -> str:
    return job.wildcards.get("analysis") or next(iter(job.wildcards.values()), job.rule)


def in_words(job: Job) -> str:
    number, count = job.shard
    return f"{_subject(job)}: {_step(job)}" + f", shard {number} of {count}" * (count > 1)


def _step(job: Job) -> str:
    verbs = {"ingest": "read the assay", "grid": "summarise the grid", "report": "write", "manifest": "write"}
    return verbs.get(job.rule) or job.rule.split("_", 1)[-1].replace("_", " ")


def _work(jobs: list[Job]) -> str:
    counts = Counter(map(_step, jobs))
    return ", ".join(step if count == 1 else f"{step} ({count} shards)" for step, count in counts.items())


class _Reasons:
    def __init__(self, plan: Plan, forced: Collection[str]) -> None:
        self.plan, self.forced = plan, forced
        self.earlier = cache(lambda stamp: read_record(history_path(plan.results, stamp)))
        self.begun = {_subject(job) for job in plan.jobs.values() if read_receipt(plan, job)["stamp"]}

    def of(self, job: Job) -> list[str]:
        receipt = read_receipt(self.plan, job)
        if job.id in self.forced:
            return ["it was forced"]
        if receipt["stamp"] is None:
            return ["some of its work is not done yet" if _subject(job) in self.begun else "it has no results yet"]
        if receipt["stamp"] == job.stamp:
            files = receipt["outputs"].items()
            wrong = [name for name, sha256 in files if self.plan.digests.sha256(self.plan.results / name) != sha256]
            states = {name: "was altered" if (self.plan.results / name).exists() else "is missing" for name in wrong}
            return [f"{name} {state}" for name, state in states.items()] or ["the results changed"]
        then = self.earlier(receipt.get("plan", ""))
        found = list(self._changes(job, then)) if then else []
        # A job's code also changes when it needs other jobs than before.
        if then.get("code") != self.plan.code and (receipt.get("code") != job.code or not found):
            found.append("survcore or a library changed")
        return found or ["its inputs changed"]

    def _changes(self, job: Job, then: dict[str, Any]) -> Iterator[str]:
        old, new, study = then["settings"], self.plan.settings, self.plan.study
        entries: list[tuple[str, str]] = []
        if name := job.wildcards.get("analysis"):
            entries = [("analyses", name), ("endpoints", study.analyses[name].endpoint)]
            entries += [("assays", each) for each in study.assays_of(name)]
            entries += [("markers", each) for each in study.markers_of(name)]
        elif "assay" in job.wildcards:
            entries = [("assays", job.wildcards["assay"])]
        else:
            yield from (f"the {key} changed" for key in _differing(old["study"], new["study"]) if job.rule != "grid")
            if list(old["analyses"]) != list(new["analyses"]):
                yield "the analyses are not the same"
            elif old | {"study": None} != new | {"study": None} or then["inputs"] != self.plan.inputs:
                yield "settings or data changed"
            return
        for section, entry in entries:
            if entry in old[section]:
                yield from (f"{key} changed in {entry}" for key in _differing(old[section][entry], new[section][entry]))
        yield from (f"{key} changed in samples" for key in _differing(old["samples"], new["samples"]))
        yield from (f"the {key} changed" for key in _differing(old["study"], new["study"]) if name and key != "title")
        read = sorted({source for each in (*self.plan.upstream(job), job) for source in each.sources})
        yield from (
            f"{file} changed" for file in read if then["inputs"].get(file) not in (None, self.plan.inputs[file])
        )


def _differing(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    return [key for key in old | new if old.get(key, _MISSING) != new.get(key, _MISSING)]
