"""Lists a study's jobs, each with the hash of just the settings, data and code that it depends on."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from survcore.analyses import KINDS
from survcore.analyses.steps import FITTING, Step
from survcore.pipeline import layout
from survcore.pipeline.code import code_hash, software, source_hash
from survcore.pipeline.digests import Digests, hash_of
from survcore.pipeline.folder import written_files
from survcore.pipeline.plan import MANIFEST, REPORT, Job, Plan
from survcore.pipeline.receipts import is_current
from survcore.pipeline.settings import Settings
from survcore.report import METHODS, WORKBOOK
from survcore.report.outline import searchable_rows, subjects


def make_plan(settings: Settings, results: Path, digests: Digests, shards: int | None = None) -> Plan:
    jobs = _Jobs()
    for name in settings.study.analyses:
        _add_analysis(jobs, settings, name, shards)
    writers = {name: job for job in jobs.by_id.values() for name in job.outputs} if settings.study.grids else {}
    for name, cells in settings.study.grids.items():
        kind = settings.study.analyses[next(iter(cells))].kind
        needs = [
            writers[f"{cell}/{layout.grid_source(kind)}.parquet"] for cell in settings.study.analyses if cell in cells
        ]
        outputs = [file for table in layout.grid_tables(kind) for file in layout.grid_files(table)]
        jobs.add(
            "grid", {"grid": name}, "survcore.pipeline.grid:run", outputs, needs, [cells, [job.stamp for job in needs]]
        )
    _add_drawings(jobs, settings)
    code = hash_of([source_hash(), software()])
    everything = [
        settings.all,
        settings.inputs,
        list(settings.study.analyses),
        software(),
        [job.stamp for job in jobs.by_id.values()],
    ]
    for rule, outputs, used in (
        ("report", [REPORT, WORKBOOK, METHODS], everything),
        ("manifest", [MANIFEST], [everything, code]),
    ):
        jobs.add(rule, {}, f"survcore.pipeline.{rule}:run", outputs, list(jobs.by_id.values()), used)
    plan = Plan(results, settings.folder, settings.all, settings.inputs, digests.known, jobs.by_id, code, shards=shards)
    return replace(plan, written=written_files(results))


def _shard_names(settings: Settings, name: str, step: Step, asked: int | None) -> list[str]:
    features = settings.count_features(name)
    count = max(min(asked, features), 1) if asked else step.count_shards(settings.count_samples(name), features)
    return [f"{number}-of-{count}" for number in range(1, count + 1)]


def current_store(results: Path, digests: Digests, settings: Settings, assay: str) -> Path | None:
    """The assay's store, if an earlier run left it as this one would write it."""
    job = _add_ingest(_Jobs(), settings, assay)
    plan = Plan(results, settings.folder, {}, {}, {}, {job.id: job})
    return results.absolute() / job.outputs[0] if is_current(plan, job, digests) else None


def _add_ingest(jobs: "_Jobs", settings: Settings, assay: str) -> Job:
    used = settings.of_ingest(assay)
    return jobs.add(
        "ingest", {"assay": assay}, "survcore.pipeline.ingest:run", [layout.STORE], [], used, used["inputs"]
    )


def _add_analysis(jobs: "_Jobs", settings: Settings, name: str, shards: int | None) -> None:
    stores = [_add_ingest(jobs, settings, assay) for assay in settings.study.assays_of(name)]
    used = settings.of_analysis(name, (*FITTING, "endpoint.horizons"))
    wildcards = {"analysis": name}
    clean = jobs.add(
        "clean",
        wildcards,
        "survcore.pipeline.clean:run",
        layout.clean_outputs(),
        stores,
        used,
        settings.read_by_clean(name),
    )
    kind = settings.study.analyses[name].kind
    by_step: dict[str, list[Job]] = {}
    for step in KINDS[kind]:
        needs = [clean, *(job for earlier in step.reads for job in by_step[earlier])]
        parts = [{"shard": each} for each in _shard_names(settings, name, step, shards)] if step.sharded else [{}]
        by_step[step.name] = [
            jobs.add(
                layout.rule_name(kind, step),
                wildcards | shard,
                "survcore.pipeline.analyse:run",
                layout.step_outputs(step),
                needs,
                settings.of_analysis(name, step.ignores),
                calls=step.function,
            )
            for shard in parts
        ]


def _add_drawings(jobs: "_Jobs", settings: Settings) -> None:
    study, room, by_owner = settings.study, searchable_rows(settings.study), defaultdict(list)
    for job in jobs.by_id.values():
        by_owner[job.wildcards.get("analysis") or job.wildcards.get("grid")].append(job)
    for name, analyses in subjects(study).items():
        needs = [job for owner in dict.fromkeys([*analyses, name]) for job in by_owner[owner]]
        used = {
            "analyses": [settings.of_analysis(each, ()) for each in analyses],
            "endpoints": [settings.all["endpoints"][study.analyses[each].endpoint] for each in analyses],
            "tables": [job.stamp for job in needs],
            # Other analyses matter only if they leave its searchable table too little room.
            "room": min(room, max(map(settings.most_associations, analyses))),
            "software": software(),
        }
        wildcards = {"grid" if name in study.grids else "analysis": name}
        jobs.add("draw", wildcards, "survcore.pipeline.draw:run", [layout.FRAGMENTS.format(subject=name)], needs, used)


class _Jobs:
    def __init__(self) -> None:
        self.by_id: dict[str, Job] = {}

    def add(
        self,
        rule: str,
        wildcards: dict[str, str],
        function: str,
        patterns: list[str],
        needs: list[Job],
        settings: Any,
        sources: Iterable[str] = (),
        calls: str | None = None,
    ) -> Job:
        """Code and shards upstream enter the stamp, but not settings: a step may ignore one that its input used."""
        upstream = list(dict.fromkeys(name for job in needs for name in (*job.needs, job.id)))
        modules = [name.partition(":")[0] for name in (function, calls) if name]
        code = hash_of([[code_hash(module) for module in modules], sorted({job.code for job in needs})])
        outputs = [pattern.format(**wildcards) for pattern in patterns]
        stamp = hash_of([settings, code, outputs, sorted(upstream)])
        job = Job(rule, wildcards, function, outputs, upstream, sorted(sources), code, stamp)
        return self.by_id.setdefault(job.id, job)
