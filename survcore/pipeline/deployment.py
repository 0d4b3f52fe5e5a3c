"""Tells each rule's command which Python and which survcore to run, through the environment.

Paths in the command itself would count for Snakemake as changed code whenever survcore is installed elsewhere.
"""

import os
import sys
from contextlib import suppress
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from snakemake_interface_executor_plugins.settings import DeploymentMethod

from survcore.errors import InputError
from survcore.pipeline import PACKAGE, ROOT, SCRIPT
from survcore.pipeline.pool import WorkerPool
from survcore.results.digests import hash_of
from survcore.results.files import is_writable

JOB = '"$SURVCORE_PYTHON" $SURVCORE_FLAGS "$SURVCORE_SCRIPT" {log:q} {threads}'
SCRATCH = Path(".snakemake", "survcore")
_pool = cache(WorkerPool)


def prepare(workflow: Any) -> None:
    if not is_writable(SCRATCH.absolute()):
        raise InputError(f"Snakemake keeps its records in {Path.cwd()}, which is not writable. Add --directory DIR.")
    elsewhere = bool(environment(workflow))
    os.environ.update(
        SURVCORE_PYTHON="python" if elsewhere else sys.executable,
        SURVCORE_SCRIPT=str(SCRIPT),
        SURVCORE_LIBRARY=str(_library_alone() if elsewhere else PACKAGE.parent),
        SURVCORE_POOL="" if elsewhere else _pool().address,
    )
    os.environ["SURVCORE_FLAGS"] = "-IS" if os.environ["SURVCORE_POOL"] else "-P"  # without `site`, it starts at once


def environment(workflow: Any) -> str:
    """The jobs' conda environment, if Snakemake was asked to use it."""
    if DeploymentMethod.CONDA not in workflow.deployment_settings.deployment_method:
        return ""
    return (ROOT / "workflow" / "envs" / "jobs.yaml").read_text(encoding="utf-8")


def _library_alone() -> Path:
    """A folder with survcore and its metadata, and without the libraries that are installed beside it."""
    installed = distribution("survcore")
    metadata = next(file for file in installed.files or () if file.name == "METADATA")
    folder = (SCRATCH / "library" / hash_of([str(PACKAGE), str(metadata)])[:12]).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    for target in (PACKAGE, Path(str(installed.locate_file(metadata))).parent):
        with suppress(FileExistsError):
            (folder / target.name).symlink_to(target)
    return folder
