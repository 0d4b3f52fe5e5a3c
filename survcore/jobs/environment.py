"""The code and packages that a run uses. None of it names a person, a host or a folder."""

import json
import subprocess
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, distribution
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from survcore.pipeline import PACKAGE
from survcore.pipeline.code import software, source_hash

READERS = ("anndata", "bgen", "excel", "plink", "vcf")  # the extras that a result can depend on


def environment() -> dict[str, Any]:
    return {
        "code": {"version": software()["survcore"], "source_hash": source_hash(), "commit": _commit()},
        "packages": _packages(),
    }


def _commit() -> str | None:
    """Known for a checkout, and for an installation from a git URL."""
    if (PACKAGE.parent / ".git").exists() and (PACKAGE.parent / "Snakefile").exists():
        with suppress(OSError, subprocess.SubprocessError):
            command = ["git", "--no-optional-locks", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
            return subprocess.run(command, cwd=PACKAGE, capture_output=True, text=True, check=True).stdout.strip()
    origin = json.loads(distribution("survcore").read_text("direct_url.json") or "{}")
    return origin.get("vcs_info", {}).get("commit_id")


def _packages() -> dict[str, str]:
    """The version of everything installed that survcore needs, however indirectly."""
    versions: dict[str, str] = {}
    waiting = {("survcore", extra) for extra in ("", *READERS)}
    seen = set()
    while waiting:
        item = waiting.pop()
        seen.add(item)
        name, extra = item
        with suppress(PackageNotFoundError):
            found = distribution(name)
            versions[name] = found.version
            for needed in map(Requirement, found.requires or ()):
                if not needed.marker or needed.marker.evaluate({"extra": extra}):
                    waiting |= {(canonicalize_name(needed.name), each) for each in ("", *needed.extras)} - seen
    return {name: versions[name] for name in sorted(versions) if name != "survcore"}
