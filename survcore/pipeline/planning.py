"""Lists a study's jobs, each with its files and the hash of just the settings, data and code that it uses."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from survcore.analyses import KINDS, costs, grid_of
from survcore.analyses.costs import Cost
from survcore.analyses.steps import FITTING, IMPUTING, READING, Step
from survcore.errors import InputError
from survcore.pipeline import layout
from survcore.pipeline.code import code_hash, software, source_hash
from survcore.pipeline.folder import ALWAYS_REPORTED, written_files
from survcore.pipeline.plan import MANIFEST, Job, Plan, is_result
from survcore.pipeline.receipts import receipts_of_parts
from survcore.pipeline.settings import Settings
from survcore.report.outline import IN_FULL, searchable_rows, subjects
from survcore.results.digests import hash_of


def make_plan(settings: Settings, results: Path, shards: int | None = None, environment: str = "") -> Plan:
    """`environment` describes the software that jobs run in, if that is not this process's."""
    planner = _Planner(settings, results, shards, environment)
    jobs = _in_order(list(planner.jobs()))
    return Plan(
        results=results,
        folder=settings.folder,
        settings=settings.all,
        inputs=settings.inputs,
        known_digests=settings.digests.known,
        jobs=jobs,
        code=source_hash(),
        software=software(),
        written=written_files(results),
        shards=shards,
    )


def _in_order(jobs: list[Job]) -> dict[str, Job]:
    """Each after those that it reads."""
    writers = {name: job.id for job in jobs for name in job.outputs}
    by_id = {job.id: job for job in jobs}
    needs = {job.id: [writers[name] for name in job.files] for job in jobs}
    try:
        return {name: by_id[name] for name in TopologicalSorter(needs).static_order()}
    except CycleError as error:
        raise InputError(f"These jobs read each other's tables: {', '.join(error.args[1][1:])}.") from None


class _Planner:
    def __init__(self, settings: Settings, results: Path, shards: int | None, environment: str) -> None:
        self.settings = settings
        self.results = results
        self.study = settings.study
        self.shards = shards
        self.environment = environment
        self.sizes = {name: settings.size(name) for name in self.study.analyses}
        self.ingests = {assay: self._ingest(assay) for assay in self.settings.sizes}
        self._parts = cache(self._split)

    def jobs(self) -> Iterator[Job]:
        ingests = self.ingests
        yield from ingests.values()
        if self.study.searches():
            yield self._records()
        tables: dict[str, list[str]] = defaultdict(list)
        for job in self._analyses(ingests):
            tables[job.subject] += [name for name in job.outputs if is_result(name) and name.endswith(".parquet")]
            yield job
        drawings = [self._draw(name, analyses, tables) for name, analyses in subjects(self.study).items()]
        yield from drawings
        yield from self._summaries(drawings)

    def _analyses(self, ingests: dict[str, Job]) -> Iterator[Job]:
        for name, analysis in self.study.analyses.items():
            stores = [ingests[assay] for assay in self.study.assays_of(name)]
            yield self._clean(name, stores)
            for step in KINDS[analysis.kind].steps:
                if step.runs_in(analysis):
                    yield from self._step(name, step, stores, self._parts(name, step))
        yield from map(self._grid, self.study.grids)

    def _ingest(self, assay: str) -> Job:
        cost = costs.ingestion(self._assay_size(assay))
        sources = self.settings.read_by_ingest(assay)
        inputs = {}
        derived = self.study.derived_assays.get(assay)
        if derived:
            inputs["assays"] = [layout.STORE.format(assay=derived.origin)]
            cost = costs.with_scores(cost, [self._assay_size(derived.origin)])
        used = self.settings.of_ingest(assay)
        return self._job("ingest", {"assay": assay}, [layout.STORE], inputs, used, cost, sources)

    def _assay_size(self, assay: str) -> costs.Size:
        samples, features = self.settings.sizes[assay]
        return costs.Size(samples, features)

    def _with_scores(self, name: str, cost: Cost) -> Cost:
        derived = filter(None, map(self.study.derived_assays.get, self.study.assays_of(name)))
        return costs.with_scores(cost, [self._assay_size(assay.origin) for assay in derived])

    def _records(self) -> Job:
        settings = self.settings
        searches = self.study.searches()
        names = sorted({name for search in searches for name, _ in search.codes})
        files = settings.checksums(table for name in names for table in self.study.records[name].tables())
        sources = settings.checksums(self.study.samples.tables()) | files | settings.lists_of(self.study.analyses)
        used = [settings.all["samples"], [settings.all["records"][name] for name in names], searches, sources]
        cost = costs.records([(settings.folder / name).stat().st_size for name in files])
        return self._job("records", {}, [layout.RECORDS], {}, used, cost, sources)

    def _clean(self, name: str, stores: list[Job]) -> Job:
        sources = self.settings.read_by_clean(name)
        analysis = self.study.analyses[name]
        fitting = [key for key in FITTING if not (analysis.imputer and key in IMPUTING)]
        used = [
            self.settings.of_analysis(name, (*fitting, "endpoint.horizons", "endpoint.time_axis")),
            sources,
            [job.recipe for job in stores],
        ]
        outputs = [file for table in layout.COHORT_TABLES for file in layout.cohort_files(table)]
        inputs = {"assays": [job.outputs[0] for job in stores]}
        if self.study.endpoints[self.study.analyses[name].endpoint].searches:
            inputs["records"] = [layout.RECORDS]
        calls = [*analysis.design_checks, *analysis.data_checks, analysis.imputer]
        cost = self._with_scores(name, costs.cleaning(self.sizes[name]))
        return self._job("clean", {"analysis": name}, outputs, inputs, used, cost, sources, calls)

    def _step(self, name: str, step: Step, stores: list[Job], parts: dict[str, Any]) -> Iterator[Job]:
        analysis = self.study.analyses[name]
        sources = self.settings.read_by_clean(name) if step.builds_cohorts else {}
        if step.reads_files:
            sources |= self.settings.checksums(analysis.own_sources) | self.settings.lists_of([name])
        reads = step.reads_files or step.builds_cohorts
        used = self.settings.of_analysis(name, step.ignores if reads else (*step.ignores, *READING))
        settings = hash_of([used, sources, *(job.recipe for job in stores if step.builds_cohorts)])
        cost = self._with_scores(name, step.cost(replace(self.sizes[name], parts=len(parts))))
        place = layout.part_files if step.parts else layout.result_files
        outputs = [file for table in step.tables for file in place(table)]
        apart = [role for role in layout.APART if f"analysis.{role}" not in step.ignores]
        cohort = ["samples", "visits", "intervals", "assays", *apart]
        if analysis.pools:
            cohort += ["imputations", "derived"]
        calls = [step.function, analysis.imputer if step.builds_cohorts else ""]
        for part, meaning in parts.items():
            inputs = {
                "assays": [job.outputs[0] for job in stores],
                "records": [layout.RECORDS] if step.builds_cohorts else [],
                "cohort": [layout.cohort_files(table)[0].format(analysis=name) for table in cohort],
                **{table: self._files(name, table, part) for table in step.reads},
                "other analyses": [self._files(*other.split("/", 1))[0] for other in step.borrows(analysis)],
            }
            wildcards = {"analysis": name, "part": part} if step.parts else {"analysis": name}
            yield self._job(step.rule, wildcards, outputs, inputs, settings, cost, sources, calls, meaning)

    def _split(self, name: str, step: Step) -> dict[str, Any]:
        """The step's parts by name, each with what it stands for. A step that is not split has one, named ""."""
        if not step.parts:
            return {"": None}
        finished = self._finished(name, step) if self.sizes[name].endpoints else ()
        return step.parts(replace(self.sizes[name], finished=finished), self.shards)

    def _finished(self, name: str, step: Step) -> list[Any]:
        """What the parts stood for that earlier runs finished, and that would be made in the same way now."""
        receipts = receipts_of_parts(self.results, step.rule, name)
        stores = [self.ingests[assay] for assay in self.study.assays_of(name)]
        jobs = self._step(name, step, stores, {part: receipt.get("part") for part, receipt in receipts.items()})
        return [job.part for job in jobs if job.recipe == receipts[job.wildcards["part"]].get("recipe")]

    def _files(self, name: str, table: str, part: str = "") -> list[str]:
        """Of a table in parts, a job reads the part of its own name if there is one, and otherwise all."""
        if table.startswith("cohort/"):
            return [layout.cohort_files(table.removeprefix("cohort/"))[0].format(analysis=name)]
        step = KINDS[self.study.analyses[name].kind].writer_of(table)
        if not step.parts:
            return layout.result_files(table, name)[:1]
        parts = self._parts(name, step)
        wanted = [part] if part in parts else parts
        return [layout.part_files(table)[0].format(analysis=name, part=each) for each in wanted]

    def _grid(self, name: str) -> Job:
        cells = {cell: self.study.grids[name][cell] for cell in self.study.analyses if cell in self.study.grids[name]}
        step = grid_of(self.settings.all, name).step
        inputs = {table: [file for cell in cells for file in self._files(cell, table)] for table in step.reads}
        outputs = [file for table in step.tables for file in layout.result_files(table, "{grid}")]
        used = [list(cells.items()), [self.study.analyses[cell].cause for cell in cells]]
        cost = costs.summary([self.sizes[cell] for cell in cells])
        return self._job(step.rule, {"grid": name}, outputs, inputs, used, cost, calls=[step.function])

    def _draw(self, name: str, analyses: list[str], tables: dict[str, list[str]]) -> Job:
        settings = self.settings
        used = {
            "analyses": [settings.of_analysis(each, ()) for each in analyses],
            "endpoints": [settings.all["endpoints"][self.study.analyses[each].endpoint] for each in analyses],
            "disclosure": settings.all["study"]["disclosure"],
            # Other analyses matter only if they leave its searchable table too little room.
            "room": min(searchable_rows(self.study), max(map(settings.most_associations, analyses))),
            "software": software(),
            "labels": settings.all["labels"],
            "paper": settings.all["paper"],
        }
        inputs = {
            "tables": [file for owner in dict.fromkeys([*analyses, name]) for file in tables[owner]],
            "samples": self._samples_of(analyses),
        }
        cost = costs.drawing([self.sizes[each] for each in analyses], IN_FULL)
        kind = KINDS[self.study.analyses[analyses[0]].kind]
        calls = [kind.section, kind.answers, kind.grid.section if kind.grid else ""]
        return self._job("draw", {"subject": name}, [layout.FRAGMENTS], inputs, used, cost, calls=calls)

    def _samples_of(self, analyses: Iterable[str]) -> list[str]:
        """For a published stamp. Without these in it, guesses at who was excluded could be tested against it."""
        return [self._files(name, "cohort/samples")[0] for name in analyses]

    def _summaries(self, drawings: list[Job]) -> Iterator[Job]:
        used = [self.settings.all, self.settings.inputs, list(self.study.analyses), software()]
        cost = costs.summary(list(self.sizes.values()))
        sections = [job.outputs[0] for job in drawings]
        inputs = {"sections": sections, "samples": self._samples_of(self.study.analyses)}
        report = list(ALWAYS_REPORTED)
        yield self._job("report", {}, report, inputs, used, cost)
        yield self._job("manifest", {}, [MANIFEST], {"report": report}, [used, source_hash()], Cost(0.5, 0))

    def _job(
        self,
        rule: str,
        wildcards: dict[str, str],
        patterns: list[str],
        inputs: dict[str, list[str]],
        settings: Any,
        cost: Cost,
        sources: Iterable[str] = (),
        calls: Iterable[str] = (),
        part: Any = None,
    ) -> Job:
        """`calls` are the functions of a kind that the job loads by name."""
        if "cohort" in inputs:  # any step of any kind
            module = "survcore.jobs.analyse"
        elif "grid" in wildcards:
            module = "survcore.jobs.grid"
        else:
            module = f"survcore.jobs.{rule}"
        modules = [module, *(name.partition(":")[0] for name in calls if name)]
        code = hash_of([list(map(code_hash, modules)), self.environment])
        outputs = [pattern.format(**wildcards) for pattern in patterns]
        inputs = {role: files for role, files in inputs.items() if files}
        recipe = hash_of([settings, part, code, outputs, inputs])
        return Job(rule, wildcards, f"{module}:run", outputs, inputs, sorted(sources), code, recipe, *cost, part)
