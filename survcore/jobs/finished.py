"""A finished analysis, opened again with its stored assays and cohort, as its steps had it."""

from pathlib import Path

from survcore.analyses.task import Task
from survcore.cohort.records.store import RecordStore
from survcore.errors import InputError
from survcore.jobs.task import stored_task
from survcore.pipeline import layout
from survcore.pipeline.plan import MANIFEST, Plan
from survcore.pipeline.receipts import receipt_path
from survcore.results.files import WORK, read_record
from survcore.study.wording import suggestion

_RUN_AGAIN = "Run the study again, and then this command."


def finished_task(folder: Path) -> Task:
    """`folder` is the analysis's own, within a results folder."""
    results = folder.resolve().parent
    name = folder.resolve().name
    plan = _plan(folder, results, name)

    def files(role: str) -> list[Path]:
        own = role.removeprefix("cohort/")
        patterns = layout.result_files(own) if own == role else layout.cohort_files(own)
        path = results / patterns[0].format(analysis=name)
        if not path.exists():
            raise InputError(f"{results} is from another version of survcore, or lacks a file. {_RUN_AGAIN}")
        return [path]

    task = stored_task(plan, name, files)
    if (results / layout.RECORDS).exists():
        task.records = RecordStore(results / layout.RECORDS)
    return task


def _plan(folder: Path, results: Path, name: str) -> Plan:
    manifest = read_record(results / MANIFEST)
    if manifest.get("written_by") != "survcore":
        raise InputError(f"{folder} is not an analysis of a finished run. Name its folder, such as results/expression.")
    if not (results / WORK / "analyses").is_dir():
        raise InputError(f"{results} lacks the stored data in {WORK}, as a bundle does. {_RUN_AGAIN}")
    study_folder = (results / manifest["study_folder"]).resolve()
    plan = Plan(
        results=results,
        folder=study_folder,
        settings=manifest["settings"],
        inputs=manifest["inputs"],
        known_digests={},
        jobs={},
        code="",
        software={},
        written={},
    )
    if name not in plan.study.analyses:
        raise InputError(f"{results} has no analysis {name!r}. {suggestion(name, list(plan.study.analyses))}")
    for job in manifest["jobs"]:
        is_own = job["id"].split(".")[1:2] == [name]  # an ID is rule.subject.part
        is_used = is_own or job["rule"] in ("ingest", "records")
        if is_used and read_record(receipt_path(results, job["id"])).get("stamp") != job["settings_hash"]:
            raise InputError(f"A later run has changed {results}, and did not finish. {_RUN_AGAIN}")
        # An atlas reads the user's files again, to settle an endpoint's samples.
        if is_own and job["rule"] == "atlas_diagnostics":
            for file in job["inputs"]:
                if plan.digests.sha256(study_folder / file) != plan.inputs[file]:
                    raise InputError(f"{study_folder / file} has changed or moved since the run. {_RUN_AGAIN}")
    return plan
