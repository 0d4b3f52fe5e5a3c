"""Says in plain words what a run will do, and why."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from functools import cache
from typing import Any

from survcore.pipeline.plan import Job, history_path
from survcore.pipeline.receipts import Receipts
from survcore.results.files import read_record

MOST_NAMED = 4


def explain(receipts: Receipts, due: Collection[str]) -> Iterator[str]:
    """A line for each analysis, assay or page with work to do. Those with the same work and reasons share one."""
    subjects: dict[str, list[Job]] = defaultdict(list)
    for name in due:
        job = receipts.plan.jobs[name]
        if job.rule != "manifest" or not subjects:
            subjects[job.subject].append(job)
    reasons = _Reasons(receipts)
    lines = defaultdict(list)
    for subject, jobs in subjects.items():
        why = list(dict.fromkeys(reason for job in jobs for reason in reasons.of(job)))
        templates = tuple(_as_template(reason, subject) for reason in why)
        lines[_work(jobs), templates].append(subject)
    for (work, causes), names in lines.items():
        because = "; ".join(_few(list(causes))).replace("{}", names[0] if len(names) == 1 else "each")
        yield f"{', '.join(_few(names))}: {work}" + (f", because {because}." if reasons.begun else ".")


def _as_template(reason: str, subject: str) -> str:
    """With {} for the subject's name, so that "adjust changed in a" and "adjust changed in b" are one reason."""
    return reason.removesuffix(subject) + "{}" if reason.endswith(f" {subject}") else reason


def _few(items: list[str]) -> list[str]:
    return items if len(items) <= MOST_NAMED + 1 else [*items[:MOST_NAMED], f"and {len(items) - MOST_NAMED} more"]


def in_words(job: Job) -> str:
    part = job.wildcards.get("part", "1-of-1")
    return f"{job.subject}: {_step(job)}" + ("" if part == "1-of-1" else f", part {part.replace('-', ' ')}")


def _step(job: Job) -> str:
    verbs = {
        "ingest": "read the assay",
        "records": "read",
        "grid": "summarise the grid",
        "report": "write",
        "manifest": "write",
    }
    name = job.rule.split("_", 1)[-1]
    return verbs.get(name) or name.replace("_", " ")


def _work(jobs: list[Job]) -> str:
    counts = Counter(map(_step, jobs))
    return ", ".join(step if count == 1 else f"{step} ({count} parts)" for step, count in counts.items())


class _Reasons:
    def __init__(self, receipts: Receipts) -> None:
        self.receipts = receipts
        plan = receipts.plan
        self.plan = plan
        self.earlier = cache(lambda key: read_record(history_path(plan.results, key)))
        self.begun = {job.subject for job in plan.jobs.values() if receipts.of(job)["stamp"]}

    def of(self, job: Job) -> list[str]:
        receipt = self.receipts.of(job)
        if job.id in self.plan.forced:
            return ["it was forced"]
        if receipt["stamp"] is None:
            return ["some of its work is not done yet" if job.subject in self.begun else "it has no results yet"]
        if receipt["recipe"] == job.recipe:
            states = {name: (self.plan.results / name).exists() for name in self.receipts.damaged(job)}
            wrong = [f"{name} {'was altered' if exists else 'is missing'}" for name, exists in states.items()]
            return wrong or ["a table that it reads changed"]
        then = self.earlier(receipt.get("plan", ""))
        found = list(self._changes(job, then)) if then else []
        if receipt.get("code") != job.code or (not found and then.get("code") != self.plan.history["code"]):
            found.append("survcore or a library changed")
        return found or ["its inputs changed"]

    def _changes(self, job: Job, then: dict[str, Any]) -> Iterator[str]:
        """What differs from `then`, the settings and inputs with which the job last ran."""
        old = then["settings"]
        new = self.plan.settings
        study = self.plan.study
        name = job.subject if "assay" not in job.wildcards and job.subject in study.analyses else None
        entries = self._entries_used(job, name)
        if entries is None:
            yield from self._overall_changes(job, then)
            return
        for section, entry in entries:
            if entry in old.get(section, ()):
                yield from (f"{key} changed in {entry}" for key in _differing(old[section][entry], new[section][entry]))
        yield from (f"{key} changed in samples" for key in _differing(old["samples"], new["samples"]))
        yield from (f"the {key} changed" for key in _differing(old["study"], new["study"]) if name and key != "title")
        stored = [source for each in self.plan.needs(job) if each.rule == "ingest" for source in each.sources]
        for file in sorted({*job.sources, *(stored if job.rule == "clean" else ())}):
            if then["inputs"].get(file) not in (None, self.plan.inputs[file]):
                yield f"{file} changed"

    def _entries_used(self, job: Job, analysis: str | None) -> list[tuple[str, str]] | None:
        """Each section and name in the study file that the job depends on. None if it sums up several analyses."""
        study = self.plan.study
        if analysis and job.wildcards:
            endpoint = study.analyses[analysis].endpoint
            entries = [("analyses", analysis), ("endpoints", endpoint)]
            entries += [("assays", each) for each in study.assays_of(analysis)]
            entries += [("markers", each) for each in study.markers_of(analysis)]
            return entries + [("records", each) for each in study.endpoints[endpoint].record_sources]
        if job.rule == "records":
            return [("records", each) for each in study.records] + [("endpoints", each) for each in study.endpoints]
        if "assay" in job.wildcards:
            return [("assays", job.wildcards["assay"])]
        return None

    def _overall_changes(self, job: Job, then: dict[str, Any]) -> Iterator[str]:
        old = then["settings"]
        new = self.plan.settings
        if not job.wildcards:
            yield from (f"the {key} changed" for key in _differing(old["study"], new["study"]))
        if list(old["analyses"]) != list(new["analyses"]):
            yield "the analyses are not the same"
        elif old | {"study": None} != new | {"study": None} or then["inputs"] != self.plan.inputs:
            yield "settings or data changed"


def _differing(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    return [key for key in old if key in new and old[key] != new[key]]  # a later version may have other keys
