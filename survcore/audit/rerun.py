"""Computes a study again from its manifest, in another folder, and compares the results."""

import os
import subprocess
import sys
import tempfile
from enum import Enum, auto
from pathlib import Path

from survcore.audit.files import STAMPED, models_agree, same_but_for_stamp
from survcore.audit.released import revised_columns
from survcore.audit.results import NO_CHECKSUM, FinishedRun
from survcore.audit.settings import as_yaml, changed_settings
from survcore.audit.tables import OF_COLUMN, RELATIVE, compare_tables
from survcore.audit.verify import Findings, input_problems
from survcore.errors import InputError
from survcore.results.files import is_drawn, twin_of
from survcore.study.yaml_file import read_yaml

# What the software says about the results, which a later version may improve.
JUDGEMENTS = ("checks.parquet", "notes.parquet", "/censoring.parquet")


def rerun(
    results: FinishedRun, inputs: Path | None = None, cores: int | None = None, keep: Path | None = None
) -> Findings:
    if not results.seal_holds or any(input_problems(results, inputs)):
        return Findings(remarks=["Nothing was recomputed: that needs the manifest and the inputs as they were."])
    if keep and (os.path.lexists(keep) or keep.resolve().is_relative_to(results.folder.resolve())):
        raise InputError(f"--keep is {keep}. Name a new folder, outside the results.")
    manifest = results.manifest
    places = results.input_files(inputs)
    filters = read_yaml(places[manifest.filters]) if manifest.filters else None
    settings = results.study_at(places, filters).model_dump(mode="json", exclude_defaults=True)
    with tempfile.TemporaryDirectory(prefix="survcore-rerun-") as scratch:
        study = Path(scratch, "study.yaml")
        again = (keep or Path(scratch, "results")).absolute()
        study.write_text(as_yaml(settings), encoding="utf-8")
        command = [sys.executable, "-m", "survcore", "run", str(study), "--results", str(again)]
        command += ["--cores", str(cores)] if cores else []
        command += ["--", "--config", f"shards={manifest.shards}"] if manifest.shards else []
        if subprocess.run(command, cwd=scratch).returncode:
            raise InputError("The rerun failed, for the reasons above. --keep DIR keeps its logs.")
        return compare_runs(results, FinishedRun.open(again))


class _Verdict(Enum):
    IDENTICAL = auto()
    CLOSE = auto()  # within the tolerance, on another machine or with other software
    UNCHECKED = auto()  # only its checksum is at hand, and that differs
    REJUDGED = auto()
    REVISED = auto()
    DIFFERENT = auto()


def compare_runs(old: FinishedRun, new: FinishedRun) -> Findings:
    """Tables must be identical if the machine and the software are, and else agree within the tolerance."""
    changes = changed_settings(_conditions(old), _conditions(new))
    tables = _comparable_tables(old)
    only_new = [name for name in new.tables if name not in old.manifest.outputs]
    added = only_new if _across_versions(old, new) else []
    lines: dict[_Verdict, list[str]] = {verdict: [] for verdict in _Verdict}
    for name in tables if added else [*tables, *only_new]:
        verdict, line = _table_verdict(old, new, name, elsewhere=bool(changes))
        lines[verdict].append(line)

    found = Findings([f"not reproduced: {line}" for line in lines[_Verdict.DIFFERENT]])
    remarks = found.remarks
    for name in lines[_Verdict.REVISED]:
        remarks.append(f"{name} agrees but for its intervals, which this version computes in another way.")
    if changes:
        remarks += ["The rerun had other software or another machine:", *(f"  {line}" for line in changes)]
    remarks.append(f"The rerun gave {len(lines[_Verdict.IDENTICAL])} of {len(tables)} tables identically.")
    close = len(lines[_Verdict.CLOSE])
    if close:
        remarks.append(f"{close} more agree to {RELATIVE:g} of each number, or {OF_COLUMN:g} of its column's size.")
    if added:
        remarks.append(f"This version adds {len(added)} table(s), such as {added[0]}.")
    if lines[_Verdict.REJUDGED]:
        remarks.append("It words or judges these checks and notes in another way:")
        remarks += [f"  {line}" for line in lines[_Verdict.REJUDGED]]
    unchecked = len(lines[_Verdict.UNCHECKED])
    if unchecked:
        remarks.append(f"{unchecked} differ in their checksum, and are not here to be compared within tolerance.")
    unvouched = [name for name in old.tables if old.manifest.outputs[name] == NO_CHECKSUM]
    if unvouched:
        remarks.append(f"{len(unvouched)} private table(s) have no checksum in the bundle, such as {unvouched[0]}.")
    _compare_files(old, new, bool(changes), found)
    return found


def _table_verdict(old: FinishedRun, new: FinishedRun, name: str, *, elsewhere: bool) -> tuple[_Verdict, str]:
    """How the rerun's table compares, and the file's name with what differs."""
    if name not in new.manifest.outputs or name not in old.manifest.outputs:
        return _Verdict.DIFFERENT, f"{name}: only the {'rerun' if new.has(name) else 'original'} has it"
    # A twin holds no stamp, so its checksum vouches even for a table that a bundle leaves out.
    twin = twin_of(name)
    same_twin = old.manifest.outputs.get(twin) == new.manifest.outputs.get(twin)
    if not old.has(name) or old.fault(name):
        if same_twin and twin in old.manifest.outputs:
            return _Verdict.IDENTICAL, name
        if elsewhere:
            return _Verdict.UNCHECKED, name
        return _Verdict.DIFFERENT, f"{name}: its twin has another checksum"

    across_versions = _across_versions(old, new)
    difference = compare_tables(old.folder / name, new.folder / name, across_versions=across_versions)
    if not difference:
        if same_twin or elsewhere:
            return _Verdict.IDENTICAL, name
        return _Verdict.DIFFERENT, f"{twin}: it is not the twin of its Parquet file"
    if elsewhere and difference.tolerable:
        return _Verdict.CLOSE, name
    if across_versions and name.endswith(JUDGEMENTS):
        return _Verdict.REJUDGED, f"{name}: {difference.what}"
    if across_versions and _agrees_but_for_revisions(old, new, name):
        return _Verdict.REVISED, name
    return _Verdict.DIFFERENT, f"{name}: {difference.what}"


def _across_versions(old: FinishedRun, new: FinishedRun) -> bool:
    return old.manifest.code.get("source_hash") != new.manifest.code.get("source_hash")


def _comparable_tables(run: FinishedRun) -> list[str]:
    """A bundle under `disclosure` has not even a checksum of the exact tables, so their masked copies stand in."""
    outputs = run.manifest.outputs
    exact = [name for name in run.tables if outputs[name] != NO_CHECKSUM]
    return exact or [name for name in outputs if name.endswith(".parquet") and is_drawn(name)]


def _agrees_but_for_revisions(old: FinishedRun, new: FinishedRun, name: str) -> bool:
    revised = revised_columns(name, old.manifest.outputs)
    if not revised:
        return False
    difference = compare_tables(old.folder / name, new.folder / name, across_versions=True, ignoring=revised)
    return difference is None or difference.tolerable


def _compare_files(old: FinishedRun, new: FinishedRun, elsewhere: bool, found: Findings) -> None:
    """A model must agree as tables do. What is drawn can be compared only if every package is the same."""
    ours = old.manifest.outputs
    theirs = new.manifest.outputs
    twins = {twin_of(name) for name in (*old.tables, *new.tables, *_comparable_tables(old))}
    names = [name for name in ours | theirs if not name.endswith(".parquet") and name not in twins]
    names = [name for name in names if ours.get(name) != NO_CHECKSUM]
    alike = not elsewhere and old.manifest.packages == new.manifest.packages
    same = 0
    unchecked = []
    for name in names:
        is_model = name.endswith(".json")
        at_hand = old.has(name) and new.has(name) and not old.fault(name)
        is_stamped = name.endswith(STAMPED)
        # Checksums alone cannot tell a fault from rounding on another machine, or from another stamp.
        model_must_agree = is_model and (at_hand or not elsewhere)
        file_must_agree = alike and (at_hand or not is_stamped)
        if (
            ours.get(name) == theirs.get(name)
            or (at_hand and is_model and elsewhere and models_agree(old.folder / name, new.folder / name))
            or (at_hand and is_stamped and same_but_for_stamp(old, new, name))
        ):
            same += 1
        elif model_must_agree or file_must_agree:
            found.problems.append(f"not reproduced: {name}")
        else:
            unchecked.append(name)
    found.remarks.append(f"It also gave {same} of {len(names)} other files: models, figures and the report.")
    if unchecked:
        found.remarks.append(
            f"{len(unchecked)} cannot be compared here, such as {unchecked[-1]}. --keep DIR keeps the rerun's, to read."
        )


def _conditions(results: FinishedRun) -> dict[str, object]:
    manifest = results.manifest
    return {"software": manifest.software, "source": manifest.code.get("source_hash"), "platform": manifest.platform}
