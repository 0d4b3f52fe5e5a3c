"""Care of the results folder. A file is survcore's to replace or delete only if a record vouches for its bytes."""

import logging
import os
import shutil
import time
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from survcore.errors import InputError
from survcore.pipeline.plan import MANIFEST, REMOVED, RUNS, Job, Plan, history_path, is_result
from survcore.pipeline.receipts import Receipts, read_receipt, receipt_path
from survcore.report import MANUSCRIPT, METHODS, PAGE, WORKBOOK
from survcore.results.digests import Digests, is_sealed
from survcore.results.files import WORK, atomic, is_drawn, is_writable, read_record, write_json

logger = logging.getLogger("survcore")

ALWAYS_REPORTED = (PAGE, WORKBOOK, METHODS)
SUMMARIES = (*ALWAYS_REPORTED, MANUSCRIPT)
SPARES = "spares"
LOG_OPENING = "started, with settings hash"


def written_files(results: Path) -> dict[str, list[str]]:
    """What earlier runs wrote. The manifest still tells if the hidden folder was lost in a copy."""
    records = [read_record(path) for path in (results / WORK / "receipts").glob("*.json")]
    written = defaultdict(list)
    manifest = read_record(results / MANIFEST)
    if manifest.get("written_by") == "survcore":
        records.append(manifest)
        written[MANIFEST] = [Digests().sha256(results / MANIFEST) or ""] if is_sealed(manifest) else []
    for record in records:
        for name, sha256 in _vouched_for(record):
            written[name].append(sha256)
    return dict(written)


def _vouched_for(record: dict[str, Any]) -> list[tuple[str, str]]:
    """The name and checksum of each result that a receipt or manifest lists."""
    listed = [record.get(key) for key in ("outputs", "replaced")]
    return [pair for files in listed if isinstance(files, dict) for pair in files.items() if is_result(pair[0])]


def refuse_foreign_files(plan: Plan) -> None:
    """Refuse a run that would replace a file which no earlier run wrote."""
    remedy = "Move it, or choose another results folder."
    outputs = {name for job in plan.jobs.values() for name in job.outputs if is_result(name)}
    logs = {job.log for job in plan.jobs.values()}
    for folder in sorted({parent for name in outputs | logs for parent in (plan.results / name).parents}):
        if os.path.lexists(folder) and not folder.is_dir():
            raise InputError(f"{folder} is a file, where the results need a folder. {remedy}")
    if not is_writable(plan.results):
        raise InputError(f"{plan.results} is not writable. Choose another results folder.")
    unknown = [*(outputs - plan.written.keys()), *(name for name in logs if not _is_log(plan.results / name))]
    foreign = [name for name in sorted(unknown) if os.path.lexists(plan.results / name)]
    if foreign:
        raise InputError(*(f"{plan.results / name} was not written by survcore. {remedy}" for name in foreign))


def _is_log(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open(encoding="utf-8", errors="replace") as file:
        first = file.readline(1000)
    return not first or LOG_OPENING in first


def publish(plan: Plan, job: Job, receipt: dict[str, Any]) -> None:
    """Move a job's finished files into place.

    The receipt goes first and lists the old checksums too, so that no kill leaves a file that nothing vouches for.
    """
    results = plan.results
    outputs = receipt["outputs"]
    earlier = _vouched_for(read_receipt(plan, job))
    ours = {*earlier, *((name, sha256) for name in outputs for sha256 in plan.written.get(name, ()))}
    optional = (name for name, _ in earlier if is_drawn(name) or name == MANUSCRIPT)
    dropped = [name for name in optional if name not in outputs]
    names = [name for name in (*outputs, *dropped) if is_result(name) and is_inside(name)]
    found = {name: plan.digests.sha256(results / name) for name in names}
    for name, sha256 in found.items():
        if sha256 and (name, sha256) not in ours and sha256 != outputs.get(name):
            _keep_edited(results / name)
    changes_results = any(found[name] != outputs.get(name) for name in found)
    if changes_results and job.rule not in ("report", "manifest"):
        _mark_outdated(plan)
    replaced = {name: sha256 for name, sha256 in found.items() if (name, sha256) in ours}
    write_json(receipt | {"replaced": replaced}, receipt_path(results, job.id))
    for name in outputs:
        (results / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(plan.staging(job) / name, results / name)
    for name in found.keys() - outputs.keys():
        (results / name).unlink(missing_ok=True)
    for name in found.keys() & SUMMARIES:
        if (name, Digests().sha256(outdated(results / name))) in ours:
            outdated(results / name).unlink()


def _keep_edited(path: Path) -> None:
    copy = path.with_stem(f"{path.stem}.edited-{(Digests().sha256(path) or '')[:8]}")
    path.replace(copy)
    logger.warning("%s was not as survcore wrote it, so it is kept as %s.", path.name, copy)


def outdated(path: Path) -> Path:
    return path.with_stem(f"{path.stem}.outdated")


def _mark_outdated(plan: Plan) -> None:
    """Once a table changes, the report must not pass for its summary, whether or not the run gets to write another."""
    for name in SUMMARIES:
        path = plan.results / name
        with suppress(FileNotFoundError):  # another job was first
            if path.exists():
                for candidate in (path, outdated(path)):
                    if Digests().sha256(candidate) not in (None, *plan.written.get(name, ())):
                        _keep_edited(candidate)
            (plan.run_folder / SPARES / name).unlink(missing_ok=True)
            if path.exists():
                path.replace(outdated(path))


def prepare(receipts: Receipts, due: list[Job]) -> None:
    """Make the folder ready for Snakemake, which goes by dates, and deletes a job's outputs before it starts.

    So each such file gets a second name, from which `put_back` restores it. Snakemake's own `update` would copy it,
    and into the working folder.
    """
    plan = receipts.plan
    end_killed_runs(plan.results)
    before = time.time() - 2  # some file systems keep whole seconds
    for name in (name for job in due for name in job.outputs):
        path = plan.results / name
        spare = plan.run_folder / SPARES / name
        if path.is_file():
            if path.stat().st_mtime > before:
                os.utime(path, (before, before))
            _link(path, spare)
    for name in {name for job in due for name in job.files}:  # Snakemake fails a job that reads from the future
        with suppress(FileNotFoundError):
            if (plan.results / name).stat().st_mtime > time.time():
                os.utime(plan.results / name)
    if due:
        _remove_unused_intermediates(receipts)


def end_killed_runs(results: Path) -> None:
    for killed in (results / RUNS).glob("*"):
        end_run(results, killed)


def put_back(results: Path, run_folder: Path, names: Iterable[str]) -> None:
    """Restore those of these files that Snakemake deleted, from the spares that `prepare` made."""
    for name in names:
        spare = run_folder / SPARES / name
        if spare.is_file() and not os.path.lexists(results / name):
            _link(spare, results / name)


def end_run(results: Path, run_folder: Path) -> None:
    """Without its folder, whatever is left of a run stops."""
    spares = run_folder / SPARES
    put_back(results, run_folder, (path.relative_to(spares).as_posix() for path in spares.rglob("*")))
    shutil.rmtree(run_folder, ignore_errors=True)


def _link(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        target.hardlink_to(source)
    except OSError:  # a file system without links
        with atomic(target) as partial:
            shutil.copy2(source, partial)


def _remove_unused_intermediates(receipts: Receipts) -> None:
    """Old shards and stores can be large."""
    plan = receipts.plan
    used = {plan.results / name for name in plan.writers}
    used |= {history_path(plan.results, receipts.of(job).get("plan", "")) for job in plan.jobs.values()}
    for part in ("assays", "records", "analyses", "history"):
        for file in (plan.results / WORK / part).rglob("*"):
            if file not in used and file.is_file():
                file.unlink(missing_ok=True)


def retire_results(plan: Plan, outputs: Collection[str]) -> list[str]:
    """Move aside what earlier runs wrote and this study does not, and name the analyses that it belonged to."""
    current = {MANIFEST, *outputs, *(job.log for job in plan.jobs.values())}
    logs = {f"logs/{path.name}" for path in plan.results.glob("logs/*.log") if path.stat().st_size and _is_log(path)}
    spelt = {name.lower(): plan.results / name for name in current}
    retired = set()
    for name in sorted((plan.written.keys() | logs) - current):
        path = plan.results / name
        if not is_inside(name) or not path.is_file() or path.resolve() != plan.results.resolve() / name:  # a link
            continue
        other = spelt.get(name.lower())
        if other and other.exists() and other.samefile(path):  # a file system blind to case
            continue
        target = plan.results / REMOVED / name
        if target.exists():
            target = target.with_stem(f"{path.stem}.{(Digests().sha256(path) or '')[:8]}")
        target.parent.mkdir(parents=True, exist_ok=True)
        path.replace(target)
        for parent in Path(name).parents[:-1]:
            with suppress(OSError):  # it still holds something
                (plan.results / parent).rmdir()
        retired.add(Path(name).parts[0])
    for receipt in (plan.results / WORK / "receipts").glob("*.json"):
        if receipt.stem not in plan.jobs:
            receipt.unlink()
    return sorted(retired - {"logs"})


def is_inside(name: str) -> bool:
    """Whether a recorded name stays within the results folder. The records may be a stranger's."""
    return not Path(name).is_absolute() and ".." not in Path(name).parts
