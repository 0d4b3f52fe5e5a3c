"""Care of the results folder: no harm to anything that the user put there."""

import os
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from survcore.errors import InputError
from survcore.pipeline.digests import Digests
from survcore.pipeline.plan import MANIFEST, REMOVED, WORK, Plan, history_path, is_result
from survcore.pipeline.receipts import read_receipt, receipt_path
from survcore.results.files import read_record, write_json

CLAIMS, FIGURE_CLAIMS = f"{WORK}/claims.json", f"{WORK}/claims"


def refuse_foreign_files(plan: Plan) -> None:
    """Refuse a run that would replace a file which no earlier run wrote."""
    remedy = "Move it, or choose another results folder."
    planned, ours = _visible_files(plan), _claimed(plan.results)
    for folder in sorted({parent for name in planned for parent in (plan.results / name).parents}):
        if os.path.lexists(folder) and not folder.is_dir():
            raise InputError(f"{folder} is a file, where the results need a folder. {remedy}")
    nearest = next(folder for folder in (plan.results, *plan.results.parents) if folder.exists())
    if not os.access(nearest, os.W_OK):
        raise InputError(f"{nearest} is not writable. Choose another results folder.")
    if foreign := [name for name in sorted(planned - ours) if os.path.lexists(plan.results / name)]:
        raise InputError(*(f"{plan.results / name} was not written by survcore. {remedy}" for name in foreign))


def claim(plan: Plan) -> None:
    write_json({"files": sorted(_claimed(plan.results) | _visible_files(plan))}, plan.results / CLAIMS)


def make_way_for_figures(plan: Plan, subject: str, figures: set[str]) -> None:
    """Claim the figures that an analysis or grid is about to write, and remove the earlier ones that it dropped.

    Each has its own file of claims, since they are drawn at the same time.
    """
    ours = _claimed(plan.results)
    if foreign := [name for name in sorted(figures - ours) if os.path.lexists(plan.results / name)]:
        raise InputError(f"{plan.results / foreign[0]} was not written by survcore. Move it, and run again.")
    folders = {f"{name}/figures" for name in (subject, *plan.study.grids.get(subject, ()))}
    for name in ours - figures:
        if name.rpartition("/")[0] in folders:
            (plan.results / name).unlink(missing_ok=True)
    write_json({"files": sorted(figures)}, plan.results / FIGURE_CLAIMS / f"{subject}.json")


def keep_edited_results(plan: Plan, stale: set[str], digests: Digests) -> list[Path]:
    """Copy aside each result that was changed by hand and is about to be written again."""
    copies = []
    for job in (plan.jobs[name] for name in sorted(stale)):
        for name, written in read_receipt(plan, job)["outputs"].items():
            path = plan.results / name
            if is_result(name) and (found := digests.sha256(path)) and found != written:
                copies.append(Path(shutil.copy2(path, path.with_stem(f"{path.stem}.edited-{found[:8]}"))))
    return copies


def remove_unused_intermediates(plan: Plan) -> None:
    """Old shards and stores can be large, and a killed job leaves its partial file."""
    used = {plan.results / name for job in plan.jobs.values() for name in job.outputs}
    used |= {receipt_path(plan.results, name) for name in plan.jobs}
    used |= {history_path(plan.results, read_receipt(plan, job).get("plan", "")) for job in plan.jobs.values()}
    parts = ("assays", "analyses", "receipts", "history")
    found = [file for part in parts for file in (plan.results / WORK / part).rglob("*")]
    found += (plan.results / WORK).glob(".*.partial")
    ours = {plan.results / name for name in _visible_files(plan) | _claimed(plan.results)}
    for folder in {file.parent for file in ours}:
        partials = folder.glob(".*.????????.partial")
        found += [file for file in partials if folder / file.name[1:].rsplit(".", 2)[0] in ours]
    for file in found:
        if file not in used and file.is_file():
            file.unlink(missing_ok=True)


def retire_results(plan: Plan, outputs: Collection[str]) -> list[str]:
    """Move aside what earlier runs wrote and this study does not, and name the analyses that it belonged to."""
    current, root = _visible_files(plan) | set(outputs), plan.results.resolve()
    spelt = {name.lower(): plan.results / name for name in current}
    retired = set()
    for name in sorted(_claimed(plan.results) - current):
        path, target = plan.results / name, plan.results / REMOVED / name
        if not path.is_file() or path.resolve() != root / name or Path(name).is_absolute():  # a link, or a way out
            continue
        if (
            (other := spelt.get(name.lower())) and other.exists() and other.samefile(path)
        ):  # a file system blind to case
            continue
        if target.exists():
            target = target.with_stem(f"{path.stem}.{(Digests().sha256(path) or '')[:8]}")
        target.parent.mkdir(parents=True, exist_ok=True)
        path.replace(target)
        for parent in Path(name).parents[:-1]:
            with suppress(OSError):  # it still holds something
                (plan.results / parent).rmdir()
        retired.add(Path(name).parts[0])
    write_json({"files": sorted(current)}, plan.results / CLAIMS)
    shutil.rmtree(plan.results / FIGURE_CLAIMS, ignore_errors=True)
    return sorted(retired - {"logs"})


def _visible_files(plan: Plan) -> set[str]:
    return {name for job in plan.jobs.values() for name in (*job.outputs, job.log) if is_result(name)}


def _claimed(results: Path) -> set[str]:
    """The files that earlier runs wrote. The manifest still tells if the hidden folder was lost in a copy."""
    records = map(read_record, [results / CLAIMS, *(results / FIGURE_CLAIMS).glob("*.json")])
    claimed = {name for record in records for name in record.get("files", [])}
    manifest = read_record(results / MANIFEST)
    if manifest.get("written_by") == "survcore":
        claimed |= {MANIFEST, *manifest.get("outputs", []), *(job["log"] for job in manifest.get("jobs", []))}
    return claimed
