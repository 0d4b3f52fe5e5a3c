"""Compares the results of two runs that are not tables: fitted models, figures, the report and its workbook."""

import math
import zipfile
from pathlib import Path
from typing import Any

from survcore.audit.results import FinishedRun
from survcore.audit.tables import OF_COLUMN, RELATIVE
from survcore.results.files import read_record

STAMPED = (".html", ".xlsx")  # these state the settings' hash, which also covers where the inputs lay
_SHORT = 12  # characters of the hash at the top of the report


def same_but_for_stamp(old: FinishedRun, new: FinishedRun, name: str) -> bool:
    return _unstamped(old, name) == _unstamped(new, name)


def _unstamped(results: FinishedRun, name: str) -> dict[str, bytes]:
    path = results.folder / name
    stamp = results.manifest.settings_hash.encode()
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            parts = {member: archive.read(member) for member in archive.namelist()}
    else:
        parts = {name: path.read_bytes()}
    return {part: content.replace(stamp, b"").replace(stamp[:_SHORT], b"") for part, content in parts.items()}


def models_agree(first: Path, second: Path) -> bool:
    """Whether two model files differ only by rounding."""
    old, new = (read_record(path) | {"checksum": None} for path in (first, second))
    if old.get("version") == new.get("version"):
        return _close(old, new)
    # A later format adds keys, and keeps less of how the training files were read.
    fitted = {key: value for key, value in old.items() if key not in ("version", "samples", "assays")}
    return _close(fitted, _cut_like(fitted, new))


def _cut_like(old: Any, new: Any) -> Any:
    """`new` with only the keys that `old` has, at every depth."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: _cut_like(old[key], new.get(key)) for key in old}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(_cut_like, old, new))
    return new


def _close(old: Any, new: Any) -> bool:
    if isinstance(old, dict) and isinstance(new, dict):
        return _close([*old, *old.values()], [*new, *new.values()])
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(_close, old, new))
    if isinstance(old, float) and isinstance(new, float):
        return math.isclose(old, new, rel_tol=RELATIVE, abs_tol=OF_COLUMN)
    return old == new
