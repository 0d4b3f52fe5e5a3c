"""Care of the results folder. A file is survcore's to replace or delete only if a record vouches for its bytes."""

import logging
import os
import shutil
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from survcore.errors import InputError
from survcore.pipeline.digests import Digests, is_sealed
from survcore.pipeline.plan import MANIFEST, REMOVED, WORK, Job, Plan, history_path, is_result
from survcore.pipeline.receipts import read_receipt, receipt_path
from survcore.report import METHODS, PAGE, WORKBOOK
from survcore.results.files import read_record, write_json

logger = logging.getLogger("survcore")

Written = Mapping[str, Collection[str]]  # by result, the checksums that survcore gave it
SUMMARIES = (PAGE, WORKBOOK, METHODS)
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
    nearest = next(folder for folder in (plan.results, *plan.results.parents) if folder.exists())
    if not os.access(nearest, os.W_OK):
        raise InputError(f"{nearest} is not writable. Choose another results folder.")
    unknown = [*(outputs - plan.written.keys()), *(name for name in logs if not _is_log(plan.results / name))]
    if foreign := [name for name in sorted(unknown) if os.path.lexists(plan.results / name)]:
        raise InputError(*(f"{plan.results / name} was not written by survcore. {remedy}" for name in foreign))


def _is_log(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open(encoding="utf-8", errors="replace") as file:
        first = file.readline(1000)
    return not first or LOG_OPENING in first


def publish(plan: Plan, job: Job, staging: Path, receipt: dict[str, Any]) -> None:
    """Move a job's finished files into place.

    The receipt goes first and lists the old checksums too, so that no kill leaves a file that nothing vouches for.
    """
    results, earlier = plan.results, read_receipt(plan, job)
    ours = {
        *_vouched_for(earlier),
        *((name, sha256) for name in receipt["outputs"] for sha256 in plan.written.get(name, ())),
    }
    dropped = [name for name, _ in _vouched_for(earlier) if "/figures/" in name and name not in receipt["outputs"]]
    names = [name for name in (*receipt["outputs"], *dropped) if is_result(name) and _is_inside(name)]
    found = {name: plan.digests.sha256(results / name) for name in names}
    for name, sha256 in found.items():
        if sha256 and (name, sha256) not in ours and sha256 != receipt["outputs"].get(name):
            _keep_edited(results / name)
    if job.rule not in ("report", "manifest") and any(found[name] != receipt["outputs"].get(name) for name in found):
        _mark_outdated(plan)
    replaced = {name: sha256 for name, sha256 in found.items() if (name, sha256) in ours}
    write_json(receipt | {"replaced": replaced}, receipt_path(results, job.id))
    for name in receipt["outputs"]:
        (results / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(staging / name, results / name)
    for name in found.keys() - receipt["outputs"].keys():
        (results / name).unlink(missing_ok=True)
    for name in found.keys() & SUMMARIES:
        if (name, Digests().sha256(_outdated(results / name))) in ours:
            _outdated(results / name).unlink()


def _keep_edited(path: Path) -> None:
    copy = path.with_stem(f"{path.stem}.edited-{(Digests().sha256(path) or '')[:8]}")
    path.replace(copy)
    logger.warning("%s was not as survcore wrote it, so it is kept as %s.", path.name, copy)


def _outdated(path: Path) -> Path:
    return path.with_stem(f"{path.stem}.outdated")


def _mark_outdated(plan: Plan) -> None:
    """Once a table changes, the report must not pass for its summary, whether or not the run gets to write another."""
    for name in SUMMARIES:
        path = plan.results / name
        with suppress(FileNotFoundError):  # another job was first
            for candidate in (path, _outdated(path)) if path.exists() else ():
                if Digests().sha256(candidate) not in (None, *plan.written.get(name, ())):
                    _keep_edited(candidate)
            path.replace(_outdated(path))


def remove_unused_intermediates(plan: Plan) -> None:
    """Old shards and stores can be large."""
    used = {plan.results / name for job in plan.jobs.values() for name in job.outputs}
    used |= {history_path(plan.results, read_receipt(plan, job).get("plan", "")) for job in plan.jobs.values()}
    for part in ("assays", "analyses", "history"):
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
        if not _is_inside(name) or not path.is_file() or path.resolve() != plan.results.resolve() / name:  # a link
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


def _is_inside(name: str) -> bool:
    """The records may be a stranger's."""
    return not Path(name).is_absolute() and ".." not in Path(name).parts
