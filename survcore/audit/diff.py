"""Says what changed between two runs: inputs, settings, software, conclusions and tables."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa

from survcore.audit.conclusions import (
    COLUMNS,
    changed_findings,
    changed_size,
    changed_verdicts,
    described,
)
from survcore.audit.results import NO_CHECKSUM, FinishedRun
from survcore.audit.settings import changed_settings
from survcore.audit.tables import compare_tables
from survcore.errors import InputError
from survcore.results.files import twin_of
from survcore.results.tables import write_twin
from survcore.significance import LEVEL

MOST_NAMED = 10


@dataclass(frozen=True)
class Diff:
    sections: dict[str, list[str]]
    findings: pd.DataFrame  # every row that gained or lost significance

    def lines(self) -> Iterator[str]:
        for title, changes in self.sections.items():
            yield f"{title}:" if changes else f"{title}: no change."
            yield from (f"  {line}" for line in changes)

    def write(self, path: Path) -> None:
        if os.path.lexists(path):
            raise InputError(f"{path} exists. Move it, or choose another name with --output.")
        write_twin(pa.Table.from_pandas(self.findings, preserve_index=False), path)


def diff(old: FinishedRun, new: FinishedRun, level: float = LEVEL) -> Diff:
    if not 0 < level < 1:
        raise InputError(f"--level is {level:g}. Give a number between 0 and 1, such as 0.05.")
    shared = [name for name in old.tables if name in new.manifest.outputs]
    _refuse_altered(old, shared)
    _refuse_altered(new, shared)
    conclusions: dict[str, list[str]] = defaultdict(list)
    tables = list(_unshared(old, new))
    found = []
    for name in shared:
        first = old.folder / name
        second = new.folder / name
        table = Path(name)
        if not (old.has(name) and new.has(name)):
            twin = twin_of(name)
            checksums = {old.manifest.outputs.get(twin), new.manifest.outputs.get(twin)}
            if NO_CHECKSUM in checksums:
                tables.append(f"{name}: not compared (a bundle has no checksum of it)")
            elif len(checksums) > 1:
                tables.append(f"{name}: another checksum (a bundle leaves this table out)")
            continue
        difference = compare_tables(first, second)
        if difference:
            tables.append(f"{name}: {'only by rounding' if difference.tolerable else difference.what}")
            lines = conclusions[table.parent.name]
            measure = new.declaration(name).decided_by
            if measure:
                found.append(changed_findings(name, first, second, measure, level))
                lines += described(found[-1], MOST_NAMED)
            elif table.stem == "flow":
                lines[:0] = changed_size(first, second)
            elif table.stem.endswith("checks"):
                lines += changed_verdicts(first, second)
    sections = {
        "Inputs": list(_changed_inputs(old.manifest.inputs, new.manifest.inputs)),
        "Settings": changed_settings(_settings(old), _settings(new)),
        "Software": changed_settings(_software(old), _software(new)),
        f"Conclusions, at {level:g}": [
            line for name, lines in conclusions.items() if lines for line in (name, *(f"  {each}" for each in lines))
        ],
        "Tables": tables,
    }
    return Diff(sections, pd.concat(found, ignore_index=True) if found else pd.DataFrame(columns=COLUMNS))


def _refuse_altered(results: FinishedRun, tables: list[str]) -> None:
    wrong = [name for name in tables if results.fault(name)]
    if not results.seal_holds:
        wrong.append("manifest.json")
    if wrong:
        raise InputError(
            *(f"{results.folder / name} is not as its run wrote it. See survcore verify." for name in wrong)
        )


def _changed_inputs(old: dict[str, str], new: dict[str, str]) -> Iterator[str]:
    added = {name: sha256 for name, sha256 in new.items() if name not in old}
    for name, sha256 in old.items():
        if name in new:
            if new[name] != sha256:
                yield f"{name}: changed"
            continue
        moved = next((other for other in added if added[other] == sha256), None)
        if moved:
            del added[moved]
            yield f"{name}: the same content, now at {moved}"
        else:
            yield f"{name}: removed"
    yield from (f"{name}: added" for name in added)


def _settings(results: FinishedRun) -> dict[str, object]:
    return results.settings | {"shards": results.manifest.shards}


def _software(results: FinishedRun) -> dict[str, object]:
    manifest = results.manifest
    return {**manifest.packages, **manifest.software, "survcore": manifest.code, "platform": manifest.platform}


def _unshared(old: FinishedRun, new: FinishedRun) -> Iterator[str]:
    """Tables that only one run has. A whole analysis is named once."""
    for ours, theirs, word in ((old, new, "first"), (new, old, "second")):
        folders = {Path(name).parent for name in theirs.tables}
        names = (name for name in ours.tables if name not in theirs.manifest.outputs)
        places = (name if Path(name).parent in folders else f"{Path(name).parent}/" for name in names)
        yield from (f"{place}: only in the {word} run" for place in dict.fromkeys(places))
